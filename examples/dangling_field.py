"""A common bug in cffi programs: a struct field does not keep its target alive."""

import cffi

ffi = cffi.FFI()
ffi.cdef("struct options { char *pattern; };")


def make_options(pattern: bytes) -> "cffi.FFI.CData":
    options = ffi.new("struct options *")
    text = ffi.new("char[]", pattern)
    options.pattern = text
    return options


options = make_options(b"*.csv")
print(ffi.string(options.pattern))
