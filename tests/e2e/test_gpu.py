"""`run --gpu` without a GPU: OpenCL on PoCL, and CUDA on a test double of the driver."""

import json

import pytest
from gpu_programs import CUDA_BUGS, ORDERING_METHODS, build_driver_double, check_gpu_bug, run_gpu_mode
from harness import PROGRAMS, WHOFREED, build_program, get_function_names, get_native_output, run_whofreed

STREAM_ORDERED_FREE = PROGRAMS / "gpu/cuda_stream_ordered_free.c"
OPENCL_SOURCE = PROGRAMS / "gpu/opencl_host_buffer.c"
OPENCL_WAITS = ["finish", "event", "query", "callback", "blocking-read", "marker", "barrier"]


def build_cuda_program(source, *flags):
    return build_program(source, *flags, *build_driver_double())


def run_opencl_program(*arguments):
    return run_gpu_mode(build_program(OPENCL_SOURCE, "-lOpenCL"), *arguments)


@pytest.mark.parametrize("source", CUDA_BUGS, ids=lambda source: source.stem)
def test_cuda_bug_is_explained_and_fixed_variant_is_silent(source):
    check_gpu_bug(run_gpu_mode(build_cuda_program(source)), source)
    result = run_gpu_mode(build_cuda_program(source, "-DFIXED"))
    result.assert_clean()
    assert result.unwatched == ""


@pytest.mark.parametrize("method", ORDERING_METHODS)
def test_each_way_to_order_streams_is_observed(method):
    result = run_gpu_mode(build_cuda_program(STREAM_ORDERED_FREE, "-DFIXED"), method)
    result.assert_clean()
    assert result.unwatched == ""


def test_unobservable_ordering_is_a_coverage_gap():
    result = run_gpu_mode(build_cuda_program(STREAM_ORDERED_FREE, "-DFIXED"), "interprocess-event")
    result.assert_clean()
    assert "recorded elsewhere" in result.unwatched


def test_driver_without_parameter_queries_is_a_coverage_gap():
    program = build_program(STREAM_ORDERED_FREE, *build_driver_double("-DWITHOUT_PARAMETER_INFO"))
    result = run_gpu_mode(program)
    result.assert_clean()
    assert "CUDA 12.4" in result.unwatched


def test_report_names_kernel_and_draws_a_lane_for_each_stream(tmp_path):
    result = run_gpu_mode(build_cuda_program(STREAM_ORDERED_FREE))
    finding = result.get_only_error("use-after-free")
    assert "kernel consume_block" in finding["summary"]
    assert get_function_names(finding, "used")[0] == "cuLaunchKernel"
    streams = {event["stream"] for event in finding["events"] if "stream" in event}
    assert len(streams) == 2
    (tmp_path / "report.json").write_text(json.dumps(result.report))
    page = get_native_output(WHOFREED, "report", "--format", "html", tmp_path / "report.json")
    assert all(f">{stream}</text>" in page for stream in streams)
    saved = get_native_output(WHOFREED, "report", "--format", "json", tmp_path / "report.json")
    assert json.loads(saved)["findings"][0]["events"] == finding["events"]


def test_log_wraps_around_without_losing_records():
    source = PROGRAMS / "gpu/cuda_many_launches.c"
    assert check_gpu_bug(run_gpu_mode(build_cuda_program(source), "50000"), source)["count"] == 1


def test_halt_stops_the_command():
    result = run_gpu_mode(
        "sh", "-c", f"{build_cuda_program(STREAM_ORDERED_FREE)}; echo continued", options=["--halt"]
    )
    result.get_only_error("use-after-free")
    assert (result.report["outcome"]["halted"], result.stdout) == (True, "")


@pytest.mark.parametrize("flags", [(), ("-DFIXED",)], ids=["bug", "fixed"])
def test_quarantine_exposes_address_that_the_pool_handed_out_again(flags):
    pool = build_program(
        "gpu/torch_pool_double.cpp", "-shared", "-fPIC", "-Wl,-soname,libc10_cuda.so", suffix=".so"
    )
    if not (library := pool.with_name("libc10_cuda.so")).exists():
        library.hardlink_to(pool)
    launcher = build_program("gpu/torch_pool_launcher.c", "-c", suffix=".o")
    source = PROGRAMS / "gpu/torch_pool_client.cpp"
    program = build_cuda_program(source, *flags, "-fPIC", launcher, library, f"-Wl,-rpath,{library.parent}")
    result = run_gpu_mode(program)
    assert result.stdout == get_native_output(program)
    if flags:
        result.assert_clean()
    else:
        assert "kept it out of use" in " ".join(check_gpu_bug(result, source)["remarks"])


@pytest.mark.parametrize("order", ["in-order", "out-of-order"])
def test_opencl_heap_buffer_freed_under_queued_write(order):
    finding = check_gpu_bug(run_opencl_program(order, "heap", "none"), OPENCL_SOURCE)
    assert get_function_names(finding, "used").count("clEnqueueWriteBuffer") == 1


@pytest.mark.parametrize("order", ["in-order", "out-of-order"])
@pytest.mark.parametrize("method", OPENCL_WAITS)
def test_opencl_buffer_freed_after_completion_is_silent(order, method):
    result = run_opencl_program(order, "heap", method)
    result.assert_clean()
    assert result.unwatched == ""


def test_opencl_later_event_proves_completion_only_in_order():
    run_opencl_program("in-order", "heap", "other-event").assert_clean()
    run_opencl_program("out-of-order", "heap", "other-event").get_only_error("use-after-free")


def test_opencl_mapping_unmapped_under_queued_write():
    check_gpu_bug(run_opencl_program("in-order", "mapping", "none"), OPENCL_SOURCE)
    run_opencl_program("in-order", "mapping", "finish").assert_clean()


def test_program_without_driver_runs_and_coverage_says_so():
    result = run_gpu_mode("echo", "hello")
    result.assert_clean()
    assert result.stdout == "hello\n"
    assert "--gpu checked nothing" in result.unwatched


def test_plain_run_loads_no_gpu_code_and_mentions_the_option():
    result = run_whofreed(build_cuda_program(STREAM_ORDERED_FREE))
    result.assert_clean()
    assert "--gpu" in result.unwatched
    for options, is_loaded in [([], False), (["--gpu"], True)]:
        assert (
            "/whofreed/gpu/" in run_whofreed("cat", "/proc/self/maps", options=options).stdout
        ) == is_loaded
