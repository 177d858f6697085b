"""The docs' recipes for notebooks, services, MPI and the managed runtimes, run as they are written."""

import json
import os
import shutil
import signal
import subprocess
import time
import urllib.request

from harness import get_conda_prefix, get_python, get_venv_python
from managed import build_csharp, build_java, get_managed_environment

import docs

WSGI_APP_SOURCE = """import runpy
def app(request, respond):
    runpy.run_path("job.py")
    respond("200 OK", [])
    return [b"served"]
"""
KERNEL_CLIENT_SCRIPT = """from jupyter_client.manager import start_new_kernel
import glob
manager, client = start_new_kernel(kernel_name="whofreed")
assert client.execute_interactive("%run job.py", timeout=60)["content"]["status"] == "ok"
print(open(glob.glob("whofreed-*.json")[0]).read())
manager.shutdown_kernel()
"""


def get_tool_directory():
    return get_venv_python(get_python("3.12"), "cffi", "gunicorn", "ipykernel").parent


def assert_reported_while_running(text):
    report = json.loads(text[text.index("{") : text.rindex("}") + 1])
    assert (report["outcome"]["running"], report["findings"][0]["kind"]) == (True, "use-after-free")


def test_jupyter(tmp_path):
    environment = docs.get_environment(get_tool_directory()) | {"HOME": str(tmp_path)}
    docs.run_commands(docs.get_only_block("sh jupyter"), tmp_path, environment)
    assert_reported_while_running(
        subprocess.check_output(
            [get_tool_directory() / "python", "-c", KERNEL_CLIENT_SCRIPT],
            cwd=tmp_path,
            env=environment,
            text=True,
        )
    )
    assert "job.py:17" in (tmp_path / "whofreed.log").read_text()


def test_gunicorn(tmp_path):
    (tmp_path / "app.py").write_text(WSGI_APP_SOURCE)
    docs.run_commands("", tmp_path, os.environ)
    with subprocess.Popen(
        ["bash", "-c", "exec " + docs.get_only_block("sh gunicorn")],
        cwd=tmp_path,
        env=docs.get_environment(get_tool_directory()),
        stderr=subprocess.PIPE,
        text=True,
    ) as service:
        try:
            next(line for line in service.stderr if "Booting worker" in line)
            time.sleep(1)
            assert (
                urllib.request.build_opener(urllib.request.ProxyHandler({}))
                .open("http://127.0.0.1:8000")
                .read()
                == b"served"
            )
            assert_reported_while_running((tmp_path / "found.json").read_text())
        finally:
            service.send_signal(signal.SIGTERM)
        assert service.wait(60) == 0


def test_mpi(tmp_path):
    mpi_settings = {
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    }
    output = docs.run_commands(
        docs.get_only_block("sh mpi"),
        tmp_path,
        docs.get_environment(get_tool_directory(), get_conda_prefix("openmpi") / "bin") | mpi_settings,
    )
    assert "in 2 reports" in output


def test_dotnet(tmp_path):
    dotnet, assembly = build_csharp("EarlyFinalizer.cs")
    shutil.copytree(assembly.parent, tmp_path, dirs_exist_ok=True)
    assert "GC.KeepAlive" in docs.run_commands(
        docs.get_only_block("sh dotnet"),
        tmp_path,
        get_managed_environment(PATH=docs.get_environment(dotnet.parent)["PATH"]),
    )


def test_java():
    (launcher, *_), directory = build_java("EarlyFinalizer.java")
    assert "reachabilityFence" in docs.run_commands(
        docs.get_only_block("sh java"),
        directory,
        get_managed_environment(PATH=docs.get_environment(launcher.parent)["PATH"]),
    )
