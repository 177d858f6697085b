"""CPython-specific bugs, in a small extension that is built as a buggy and as a fixed variant."""

import pytest
from harness import (
    MODES,
    SYSTEM_PYTHON,
    get_extension_environment,
    get_function_names,
    get_python,
    get_venv_python,
    run_whofreed,
)

GIL_VERSIONS = ["3.6", "3.8", "3.10", "system", "3.12", "3.13", "3.14", "3.15"]
MORTAL_SINGLETON_VERSIONS = ["3.6", "3.8", "3.10", "system"]
ALL_VERSIONS = [*GIL_VERSIONS, "3.13t", "3.14t", "3.15t"]
PRELUDE = "import gc, weakref, c_api\nclass Item: pass\n"

# name: (kind, mode, versions, script, expected substring of the summary)
CASES = {
    "visits twice": (
        "traverse-mismatch",
        "run",
        GIL_VERSIONS,
        "box = c_api.DoubleVisit(Item());other = c_api.Correct(gc.get_referents(box)[0]); gc.collect()",
        "traverse_twice, the traversal of a c_api.DoubleVisit, "
        "reports a reference that it does not own to an Item",
    ),
    "visits a borrowed object, seen at shutdown": (
        "traverse-mismatch",
        "run",
        GIL_VERSIONS,
        "class Sub(c_api.BorrowedVisit): pass\n"
        "item = Item(); other = c_api.Correct(item); box = Sub(0, item)",
        "traverse_borrowed",
    ),
    "visits a deallocated object": (
        "traverse-mismatch",
        "run",
        GIL_VERSIONS,
        "item = Item(); box = c_api.BorrowedVisit(0, item); del item; gc.collect()",
        "traverse_borrowed, the traversal of a c_api.BorrowedVisit, visits an Item that",
    ),
    "clears a shared object": (
        "traverse-mismatch",
        "exact",
        GIL_VERSIONS,
        "item = Item(); item.box = c_api.Shared(item); c_api.share_with_registry(item.box);"
        "del item; gc.collect()",
        "cleared the attributes of an Item",
    ),
    "refcount change of a deallocated object": (
        "over-release",
        "run",
        GIL_VERSIONS,
        "c_api.release_twice(Item)",
        "changed the reference count of an Item",
    ),
    "second deallocation": (
        "over-release",
        "no-guards",
        GIL_VERSIONS[1:],
        "c_api.release_twice(Item)",
        "tried to deallocate an Item",
    ),
    "refcount too low": (
        "over-release",
        "run",
        GIL_VERSIONS,
        "items = [Item()] * 3; box = c_api.Correct(items[0]);c_api.return_borrowed(items[0]); gc.collect()",
        "an Item has 4 references, but its reference count is only 3",
    ),
    "None refcount underflow": (
        "over-release",
        "run",
        MORTAL_SINGLETON_VERSIONS,
        "for _ in range(100000): c_api.return_borrowed(None)",
        "the reference count of None",
    ),
    "static type refcount underflow": (
        "over-release",
        "run",
        MORTAL_SINGLETON_VERSIONS,
        "for _ in range(100): c_api.return_borrowed(c_api.Correct)",
        "the type c_api.Correct",
    ),
    "list from a free list": (
        "use-after-free",
        "exact",
        GIL_VERSIONS,
        "c_api.store_borrowed([1, 2]); replacement = [3]; c_api.get_stored_size()",
        "read a list that",
    ),
    "tuple from a free list": (
        "use-after-free",
        "exact",
        GIL_VERSIONS,
        "c_api.store_borrowed((gc, 1)); replacement = (1, gc); c_api.get_stored_size()",
        "read a tuple that",
    ),
    "freed by the collector": (
        "use-after-free",
        "exact",
        GIL_VERSIONS,
        "cycle = []; cycle.append(cycle); c_api.store_borrowed(cycle);"
        "del cycle; gc.collect(); c_api.get_stored_size()",
        "during a garbage collection",
    ),
    "freed by __del__": (
        "use-after-free",
        "run",
        GIL_VERSIONS,
        "items = [bytes(99)]; c_api.store_borrowed(items[0])\n"
        "class Owner:\n def __del__(self): items.clear()\nOwner(); c_api.get_stored_size()",
        "in a __del__ method",
    ),
    "freed by a weakref callback": (
        "use-after-free",
        "run",
        GIL_VERSIONS,
        "items = [bytes(99)]; c_api.store_borrowed(items[0]); item = Item()\n"
        "ref = weakref.ref(item, lambda _: items.clear()); del item; c_api.get_stored_size()",
        "in a weakref callback",
    ),
    "GIL released": (
        "missing-gil",
        "run",
        ALL_VERSIONS,
        "for _ in range(5): c_api.get_size_without_gil([1])",
        "called PyList_Size without holding the GIL",
    ),
    "GIL held by another thread": (
        "missing-gil",
        "run",
        ALL_VERSIONS,
        "c_api.get_size_in_thread([1])",
        "run_size_thread",
    ),
    "exit handler": (
        "use-after-shutdown",
        "run",
        ALL_VERSIONS[:6],
        "c_api.call_at_exit()",
        "called PyGILState_Ensure after the interpreter had shut down",
    ),
    "type cleared first": (
        "use-after-shutdown",
        "run",
        ["3.10", "system", "3.12"],
        "gc.disable(); MroReader = c_api.make_mro_reader_type();"
        "cycle = [MroReader(0)]; cycle.append(cycle); del cycle",
        "the type c_api.MroReader that had been cleared before its instances",
    ),
}
CASE_PARAMETERS = [
    pytest.param(name, version, id=f"{name}-{version}") for name, case in CASES.items() for version in case[2]
]


def run_with_extension(interpreter, script, mode, *flags):
    environment = get_extension_environment(interpreter, *flags)
    return run_whofreed(
        interpreter, "-S", "-c", PRELUDE + script, options=[*MODES[mode], "--timeout", "60"], env=environment
    )


@pytest.mark.parametrize(("name", "version"), CASE_PARAMETERS)
def test_bug_is_explained(name, version):
    kind, mode, _, script, summary = CASES[name]
    assert summary in run_with_extension(get_python(version), script, mode).get_only_error(kind)["summary"]


@pytest.mark.parametrize(("name", "version"), CASE_PARAMETERS)
def test_fixed_variant_is_silent(name, version):
    _, mode, _, script, _ = CASES[name]
    run_with_extension(get_python(version), script, mode, "-DFIXED").assert_clean()


@pytest.mark.parametrize("flags", [["-fno-plt"], ["-Wl,-z,now,-z,relro"]])
def test_other_link_options_and_repeat_count(flags):
    result = run_with_extension(SYSTEM_PYTHON, CASES["GIL released"][3], "run", *flags)
    assert result.get_only_error("missing-gil")["count"] == 5


@pytest.mark.parametrize("version", GIL_VERSIONS)
def test_thread_state_used_by_another_thread(version):
    run_with_extension(get_python(version), "c_api.use_state_in_other_thread()", "run").assert_clean()


def test_refcount_check_during_a_deallocation():
    script = (
        "class AllocatingFinalizer:\n def __del__(self): [[str(i)] for i in range(9)]\n"
        "gc.disable(); c_api.LateUntrack(AllocatingFinalizer())"
    )
    run_with_extension(SYSTEM_PYTHON, script, "exact").assert_clean()


def test_debug_build():
    result = run_with_extension(f"{SYSTEM_PYTHON}-dbg", "c_api.get_size_without_gil([1])", "run")
    assert "<module>" in get_function_names(result.get_only_error("missing-gil"), "used")


def test_program_gc_callbacks_are_unchanged():
    script = (
        "import gc; print(gc.callbacks)\n"
        "gc.disable(); gc.callbacks.append(lambda phase, info: print(phase, info['generation']))\n"
        "gc.collect(); gc.callbacks.clear(); gc.collect()"
    )
    assert run_whofreed(SYSTEM_PYTHON, "-c", script).stdout == "[]\nstart 2\nstop 2\n"


@pytest.mark.parametrize("mode", ["run", "exact"])
@pytest.mark.parametrize(
    ("version", "script"),
    [
        ("system", "import _xxsubinterpreters as s; i = s.create(); s.run_string(i, CODE); s.destroy(i)"),
        ("3.14", "from concurrent import interpreters; i = interpreters.create(); i.exec(CODE); i.close()"),
    ],
)
def test_subinterpreters(version, script, mode):
    code = "CODE = 'import json; print(len(json.dumps([[i] for i in range(3000)])), flush=True)'\n"
    result = run_whofreed(get_python(version), "-c", code + script, options=MODES[mode])
    result.assert_clean()
    assert result.stdout == "22890\n"


def test_greenlets():
    script = (
        "import ctypes, gc, greenlet\n"
        "def run_worker():\n"
        "    for i in range(300): main.switch([str(i)])\n"
        "    blob = bytes(range(99)); address = id(blob); del blob; gc.collect()\n"
        "    ctypes.string_at(address + 40, 4)\n"
        "main, worker = greenlet.getcurrent(), greenlet.greenlet(run_worker)\n"
        "while not worker.dead: worker.switch()"
    )
    result = run_whofreed(
        get_venv_python(get_python("3.15"), "greenlet"), "-c", script, options=MODES["exact"]
    )
    assert "run_worker" in get_function_names(result.get_only_error("use-after-free"), "freed")


@pytest.mark.parametrize(("version", "numpy"), [("3.8", "numpy 1.19.*"), ("3.12", "numpy 2.*")])
def test_numpy_small_block_cache(version, numpy):
    script = (
        "import ctypes, numpy, sys; small = numpy.ones(8); address = small.ctypes.data\n"
        "if sys.argv[1:]: del small\n"
        "replacement = numpy.empty(8); ctypes.string_at(address, 8)"
    )
    run_whofreed(get_python(version, numpy), "-c", script, "bug", options=MODES["exact"]).get_only_error(
        "use-after-free"
    )
    run_whofreed(get_python(version, numpy), "-c", script, options=MODES["exact"]).assert_clean()


def test_refcount_checks_are_invisible_to_the_program():
    script = """import gc, sys
events = []
sys.addaudithook(lambda event, _: event.startswith("gc.") and events.append(event))
gc.collect()
counts = set()
for i in range(50):
    function = eval(f"lambda: 'x' * 999 + str({i})")
    before = gc.get_count()
    function()
    counts.add(gc.get_count()[0] - before[0] <= 1)
print(events, counts)
"""
    assert run_whofreed(SYSTEM_PYTHON, "-c", script).stdout == "[] {True}\n"
