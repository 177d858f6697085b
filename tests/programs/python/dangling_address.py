"""Keeps only the address of an object, as a buggy extension would, and reads it after deallocation."""

import ctypes
import sys


class Cache:
    def fill(self):
        self.blob = bytes(range(200))  # allocated
        return id(self.blob)

    def clear(self):
        self.blob = None  # freed


def call_each(functions):
    yield from (function() for function in functions)


def read_bytes(address):
    return ctypes.string_at(address + 100, 4)  # used


def main():
    cache = Cache()
    (address,) = call_each([cache.fill])
    if "fixed" not in sys.argv:
        sorted([0], key=lambda _: cache.clear())
    print(len(read_bytes(address)))


main()
