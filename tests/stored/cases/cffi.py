"""What cffi makes in its ABI mode."""

import io

import cffi
from forms import Message


class Declarations(Message):
    def make(self):
        ffi = cffi.FFI()
        ffi.cdef("struct row { char tag; int *cells; int (*call)(int); }; int abs(int);", pack=2)
        libc, cells = ffi.dlopen("libc.so.6"), ffi.new("int[]", [1, 2, 3])
        return ffi, libc, cells, cells + 2, ffi.new("struct row *", [b"r", cells + 1, libc.abs])

    def check(self, value):
        ffi, libc, cells, last, row = value
        assert (ffi.sizeof("struct row"), libc.abs(-1), row.call(-2), row.tag) == (18, 1, 2, b"r")
        assert (row.cells, last[0]) == (cells + 1, 3)


class Tables(Message):
    def make(self):
        builder, source, scope = cffi.FFI(), io.StringIO(), {}
        builder.cdef("struct point { int x; };")
        builder.set_source("declared", None)
        builder.emit_python_code(source)
        exec(source.getvalue(), scope)
        return scope["ffi"].new("struct point *", [3]), scope["ffi"]

    def check(self, value):
        point, ffi = value
        assert (point.x, ffi.typeof(point)) == (3, ffi.typeof("struct point *"))
