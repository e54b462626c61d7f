# The same module as with_pybind11.cpp.
cdef extern from *:
    """__attribute__((visibility("default"))) int helper_offset();"""
    int helper_offset()


def offset():
    return helper_offset()


cdef class Tally:
    cdef int value

    def __init__(self, value):
        self.value = value

    def read(self):
        return self.value + helper_offset()
