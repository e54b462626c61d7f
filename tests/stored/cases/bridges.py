"""What ctypes makes, on the system's libraries, and a class in the form of SWIG's proxies."""

import ctypes as c

from forms import Message


class Library(Message):
    def make(self):
        libm = c.CDLL("libm.so.6", use_errno=True)
        libm.cos.argtypes, libm.cos.restype = [c.c_double], c.c_double
        return libm

    def check(self, value):
        assert value.cos(0) == 1


class Pointers(Message):
    def make(self):
        class Node(c.Structure):
            pass

        unary = c.CFUNCTYPE(c.c_int, c.c_int)
        others = [("name", c.c_char_p), ("call", unary), ("held", c.py_object)]
        Node._fields_ = [("next", c.POINTER(Node)), *others]
        node = Node(None, b"first", unary(abs), [1])
        node.next = c.pointer(node)
        return node, c.byref(node, 8)

    def check(self, value):
        node, reference = value
        assert (node.name, node.call(-2), node.held) == (b"first", 2, [1])
        assert c.addressof(node.next[0]) == c.addressof(node)
        assert c.cast(reference, c.POINTER(c.c_char_p))[0] == b"first"


class ProxySubclass(Message):
    def make(self):
        class Proxy:
            thisown = True

            def __init__(self, size):
                self.this = size

            def __getstate__(self):
                return (self.this,)

            def __setstate__(self, state):
                self.__init__(*state)

        class Labelled(Proxy):
            def __init__(self, label):
                super().__init__(3)
                self.label = label

        return Labelled("three")

    def check(self, value):
        assert (value.this, value.label) == (3, "three")
