"""One bug per function, selected by sys.argv[1]. Fingerprints hash the line numbers."""

import gc
import sys
import threading
import time

import extension


class Item:
    pass


def trigger_traverse_mismatch():
    container = extension.Container(Item())
    referrers = gc.get_referents(container)
    gc.collect()
    return referrers


def trigger_missing_gil():
    extension.get_size_without_gil([1])


def trigger_api_call_after_shutdown():
    extension.acquire_gil_at_exit()


def trigger_read_after_shutdown():
    global payload
    payload = bytes(range(200))
    extension.read_bytes_at_exit(payload)


def trigger_release_of_deallocated_object():
    extension.release_twice(Item)


def trigger_refcount_too_low():
    items = [Item()] * 3
    extension.return_borrowed(items[0])
    gc.collect()


def trigger_none_refcount_underflow():
    for _ in range(100_000):
        extension.return_borrowed(None)


def trigger_type_refcount_underflow():
    for _ in range(100):
        extension.return_borrowed(extension.Container)


def trigger_double_free_under_library():
    # To whofreed, code whose file name is under site-packages belongs to a library.
    source = "def call_extension(): extension.free_block_twice()\ndef forward_call(): call_extension()"
    namespace = {"extension": extension}
    exec(compile(source, "/usr/lib/python3/site-packages/library.py", "exec"), namespace)
    namespace["forward_call"]()


def trigger_crash():
    extension.store_to_address(8)


def trigger_deadlock():
    first_lock, second_lock, barrier = threading.Lock(), threading.Lock(), threading.Barrier(2)

    def lock_in_reverse_order():
        with second_lock:
            barrier.wait()
            with first_lock:
                pass

    threading.Thread(target=lock_in_reverse_order).start()
    with first_lock:
        barrier.wait()
        with second_lock:
            pass


def trigger_hang():
    time.sleep(600)


globals()[f"trigger_{sys.argv[1]}"]()
