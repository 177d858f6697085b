"""The docs' commands and samples are true."""

import re
import sys

import pytest
from harness import ROOT, SYSTEM_PYTHON, run_whofreed

import docs

HEAVY_TEST_NAMES = {"checkout", "jupyter", "gunicorn", "mpi", "dotnet", "java"}


@pytest.mark.parametrize(("page", "commands"), docs.find_blocks("sh"), ids=lambda text: text[:30])
def test_commands(page, commands, tmp_path):
    (tmp_path / "python").symlink_to(SYSTEM_PYTHON)
    (tmp_path / "pytest").write_text(
        f'#!/bin/sh\nPYTHONPATH="{ROOT}/python" exec "{sys.executable}" -m pytest -p pytest_whofreed "$@"'
    )
    (tmp_path / "pytest").chmod(0o755)
    (tmp_path / "test_job.py").write_text("def test_job(): pass")
    (tmp_path / "widget.toml").write_text(docs.get_only_block("toml contract"))
    assert re.search(
        "whofreed: |1 passed", docs.run_commands(commands, tmp_path, docs.get_environment(tmp_path))
    )


def test_every_command_has_a_test_and_every_link_resolves():
    for page in docs.PAGES:
        text = page.read_text()
        assert set(re.findall(r"^```sh (\w+)", text, re.M)) <= HEAVY_TEST_NAMES
        assert not re.search(r"^    (whofreed|pytest|make|pip|benchmarks)[ /](?!.*[A-Z]{4})", text, re.M), (
            page
        )
        for link in re.findall(r"]\(([\w./-]+)[#)]", text):
            assert (page.parent / link).exists(), link


def test_sample_settings_are_valid(tmp_path):
    (tmp_path / "whofreed.toml").write_text(docs.get_only_block("toml settings"))
    (tmp_path / "widget.toml").write_text(docs.get_only_block("toml contract"))
    assert len(run_whofreed("true", cwd=tmp_path).report["unused_suppressions"]) == 2


def test_readme_quotes_the_demo():
    finding = run_whofreed(SYSTEM_PYTHON, ROOT / "examples/dangling_field.py").get_only_error(
        "use-after-free"
    )
    assert finding["summary"] in (ROOT / "README.md").read_text()
