"""Calls the extension `references` as argv[1] selects."""

import ctypes
import gc
import sys

import references

shared = [1, 2]


def pass_arguments():
    for index in range(200):
        temporary = [index]
        del temporary
        items = [str(index), {"index": index}]  # root of arguments
        references.get_length(items)


def pass_native_objects():
    global shared
    for _ in range(200):
        shared = references.make_list()  # root of native_objects
        references.get_length(shared)


def read_stored_objects():
    for _ in range(200):
        references.store_new_object()
        references.get_stored_object()


def pass_through_two_calls():
    for _ in range(200):
        items = []  # root of two_calls
        references.get_length(references.return_argument(items))


def pass_shared_object():
    global shared
    shared = [3]  # root of shared
    for _ in range(200):
        references.get_length(shared)


def drop_results():
    for index in range(200):
        references.format_argument([index])  # root of results


def keep_memory():
    gc.disable()
    for _ in range(200):
        cycle = {}
        cycle["self"] = [cycle, bytearray(100)]
    libc = ctypes.CDLL(None)
    libc.malloc.restype = ctypes.c_void_p
    shared.extend(libc.malloc(100) for _ in range(200))


{
    "arguments": pass_arguments,
    "native_objects": pass_native_objects,
    "two_calls": pass_through_two_calls,
    "stored": read_stored_objects,
    "shared": pass_shared_object,
    "results": drop_results,
    "kept": keep_memory,
}[sys.argv[1]]()
