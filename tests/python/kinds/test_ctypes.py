"""ctypes' libraries, functions and data."""

import ctypes as c
import pickle

import numpy as np
import pytest
from bridges import assert_arrives, assert_model_arrives, receiver, sender_for
from processes import python
from toolchain import Toolchain

import ironpickle as ip

START = "import ctypes as c"


def test_a_model_on_the_users_own_library_runs_without_its_files(tmp_path_factory):
    assert_model_arrives(sender_for(tmp_path_factory, "ctypes"))


def test_a_system_library_goes_by_name_with_its_settings_and_signatures():
    assert_arrives(
        START,
        """
        import errno, numpy._core._multiarray_umath as installed
        class Maths(c.CDLL):
            __slots__ = ("slot",)
            _func_restype_ = c.c_double
            def __init__(self, label):
                super().__init__("libm.so.6")
                self.label, self.slot, self.me = label, 1, self
        def checked(result, function, arguments):
            assert function is libc.close
            return result, c.get_errno()
        maths, libc = Maths("m"), c.CDLL("libc.so.6", use_errno=True)
        maths.cos.argtypes = [c.c_double]
        libc.close.errcheck, libc.srand.restype, libc.labs.restype = checked, None, str
        c.pythonapi.PyLong_FromLong.restype = c.py_object
        folder, name = os.path.split(installed.__file__)
        value = maths, libc, c.CDLL(None), c.pythonapi, c.cdll.LoadLibrary("libc.so.6")["abs"]
        value += (np.ctypeslib.load_library(name, folder),)
        assert len(ip.dumps(value)) < 20_000
        def check(value):
            maths, libc, program, api, absolute, numpys = value
            assert (maths.cos(0), maths.sqrt(c.c_double(4))) == (1, 2)
            assert (maths.label, maths.slot, maths.me) == ("m", 1, maths)
            assert libc.close(-1) == (-1, errno.EBADF)
            assert (libc.srand(1), libc.labs(3)) == (None, "3")
            assert program.getpid() == os.getpid() and absolute(-2) == 2
            assert api.PyLong_FromLong(7) == 7 and absolute.__name__ == "abs"
            with raises(TypeError):  # It keeps the GIL, and sees Python's errors.
                api.PyLong_AsLong(c.py_object("text"))
            assert numpys._handle == c.CDLL(installed.__file__)._handle
        """,
    )


def test_a_function_from_a_prototype_keeps_its_symbol_and_its_parameters():
    assert_arrives(
        START,
        """
        libc, libm = c.CDLL("libc.so.6"), c.CDLL("libm.so.6")
        Real = c.CFUNCTYPE(c.c_double, c.c_double)
        Split = c.CFUNCTYPE(c.c_double, c.c_double, c.POINTER(c.c_int), use_errno=True)
        value = (
            Real(("cos", libm)),  # The loader chooses one for the CPU, which has no symbol.
            Real(c.cast(libm.sqrt, c.c_void_p).value),
            Split(("frexp", libm), ((1, "x", 8.0), (2, "power"))),
            c.CFUNCTYPE(c.c_long, c.c_void_p)(("time", libc)),  # This one is the kernel's.
            c.memmove,
            Real(),
        )
        def check(value):
            cos, sqrt, split, time, move, null = value
            assert (cos(0), sqrt(9), split(), split(x=1.0)) == (1, 3, 4, 1) and not null
            assert type(split) is Split and Split is c.CFUNCTYPE(
                c.c_double, c.c_double, c.POINTER(c.c_int), use_errno=True
            )
            move(text := c.create_string_buffer(3), b"ab", 2)
            assert text.value == b"ab" and time(None) > 10**9
        """,
    )


def test_a_global_library_is_global_there_and_comes_before_one_that_needs_it(tmp_path):
    def build(folder, name, source):
        (tmp_path / f"{name}.cpp").write_text(f'extern "C" {{ {source} }}')
        Toolchain(visibility="default").library(
            tmp_path / folder / f"lib{name}.so",
            tmp_path / f"{name}.cpp",
            "-fsemantic-interposition",
        )

    build("first", "low", "int low_answer() { return 1; }")
    build("first", "high", "int low_answer(); int high_answer() { return low_answer() + 10; }")
    build("second", "low", "int low_answer() { return 2; } int ask() { return low_answer(); }")
    opening = "low = c.CDLL('./liblow.so', c.RTLD_GLOBAL)"
    sent = python(
        START,
        opening,
        """
        high = c.CDLL("./libhigh.so")
        os.chdir("/")
        send(pickle.dumps([ip.dumps(high), ip.dumps(c.CDLL(None).low_answer)]))
        """,
        files=[tmp_path / "first"],
    )
    rebuilt = python(
        START,
        "local = ip.dumps(c.CDLL('./liblow.so'))",
        opening,
        "send(pickle.dumps([local, ip.dumps(low)]))",
        files=[tmp_path / "second"],
    )
    receiver(
        START,
        """
        (high, _), rebuilt = pickle.loads(data)
        assert pickle.loads(high).high_answer() == 11 and c.CDLL(None).low_answer() == 1
        assert not hasattr(c.CDLL(None), "high_answer")
        for message in pickle.loads(rebuilt):
            with raises(ip.IncompatibleError, "another build", "low_answer"):
                pickle.loads(message)
        """,
        data=pickle.dumps((pickle.loads(sent), rebuilt)),
    )
    receiver("assert pickle.loads(data)() == 1", data=pickle.loads(sent)[1])


def test_a_library_never_loses_its_own_symbols_to_the_receivers(tmp_path):
    (tmp_path / "own.cpp").write_text(
        'extern "C" { int getpgrp() { return -5; } int group() { return getpgrp(); } }'
    )
    built = Toolchain(visibility="default").library(
        tmp_path / "libown.so", tmp_path / "own.cpp", "-fsemantic-interposition"
    )
    sent = python(
        START,
        """
        own = c.CDLL("./libown.so", os.RTLD_DEEPBIND)
        assert ip.loads(ip.dumps(own)).group() == -5
        send(ip.dumps(own))
        """,
        files=[built],
    )
    receiver(
        START,
        f"""
        with raises(ip.IncompatibleError, "its own getpgrp", "-Bsymbolic"):
            pickle.loads(data)
        # One that goes by name is opened in that mode.
        name = ip._rebuild.make("dlopen", (), {str(built)!r}, None, False, {{"getpgrp": True}})
        assert c.CDLL(name).group() == -5
        """,
        data=sent,
    )


def test_a_closed_library_or_one_that_the_receiver_lacks_is_named():
    python(
        START,
        """
        import _ctypes, ironpickle._rebuild
        held = {"z": c.CDLL("libresolv.so.2")}
        with raises(ip.LoadError, "the function getpix", "libc.so.6"):
            ip._rebuild.make("dlsym", "libc.so.6", "getpix")
        with raises(ip.LoadError, "the library libabsent.so.1", "Install it"):
            ip._rebuild.make("dlopen", (), "libabsent.so.1", None, False, {})
        _ctypes.dlclose(held["z"]._handle)
        with raises(ip.SaveError, 'a library at held["z"]', "closed"):
            ip.dumps(held)
        """,
    )


def test_structures_keep_their_numbers_text_objects_and_null_pointers():
    assert_arrives(
        START,
        """
        class Either(c.Union):
            _fields_ = [("number", c.c_int64), ("real", c.c_double), ("text", c.c_char_p)]
        class Head(c.Structure):
            _fields_ = [("low", c.c_uint, 3), ("high", c.c_uint, 9), ("name", c.c_char_p)]
        class Record(Head):
            _fields_ = [
                ("wide", c.c_wchar_p), ("either", Either * 3), ("held", c.py_object),
                ("nothing", c.c_void_p), ("words", c.c_char_p * 2),
            ]
            def __init__(self, held):
                super().__init__(5, 300, wide="wíde", held=held, words=(b"a", None))
                self.name = b"name"  # ctypes now forgets the third field of the subclass.
                self.either[0].number, self.either[1].real, self.either[2].text = 7, 0.5, b"text"
                self.me = self
        class Handle(c.c_void_p):
            def __init__(self, label): self.label = label
        grown = (c.c_char * 4)()
        c.resize(grown, 64)
        c.memset(grown, 7, 64)
        held = ["held"]
        value = Record(held), held, c.c_char_p(b"a\\0b"), c.c_wchar_p("é"), Handle("h"), grown
        value += c.py_object(held), c.py_object(), c.py_object(None), c.POINTER(Head)()
        assert ip.loads(ip.dumps(c.c_char_p(b""))).value == b""
        def check(value):
            record, held, text, wide, handle, grown, boxed, empty, none, null = value
            assert (record.low, record.high, record.name, record.wide) == (5, 300, b"name", "wíde")
            first, second, third = record.either
            assert (first.number, second.real, third.text) == (7, 0.5, b"text")
            assert record.held is held is boxed.value and record.me is record
            assert (record.nothing, list(record.words)) == (None, [b"a", None])
            assert c.string_at(text, 3) == b"a\\0b" and wide.value == "é"
            assert (handle.value, handle.label) == (None, "h") and bytes(grown) == b"\\7" * 64
            assert not empty and none.value is None and not null
        """,
    )


def test_pointers_lead_to_the_same_places_in_what_travels():
    assert_arrives(
        START,
        """
        class Node(c.Structure): pass
        Node._fields_ = [("next", c.POINTER(Node)), ("items", c.c_int * 3), ("any", c.c_void_p)]
        first, second, loose = Node(items=(1, 2, 3)), Node(), bytearray(b"loose")
        first.next, second.next = c.pointer(second), c.pointer(first)
        second.any = c.addressof(c.c_char.from_buffer(loose, 2))  # A number keeps nothing alive.
        matrix = np.asfortranarray(np.arange(6.0).reshape(2, 3))
        chain = None
        for number in range(3000):
            chain = c.pointer(Node(chain, (number,)))
        value = {
            "first": first, "items": first.items, "inner": c.cast(first.items, c.POINTER(c.c_int)),
            "loose": loose, "letter": c.c_char.from_buffer(loose, 1), "chain": chain,
            "cells": matrix.ctypes.data_as(c.POINTER(c.c_double)), "matrix": matrix,
            "row": np.ctypeslib.as_ctypes(matrix.T[1]), "reference": c.byref(first.items, 4),
        }
        def check(value):
            first = value["first"]
            assert c.addressof(first.next[0].next[0]) == c.addressof(first)
            first.items[1] = 20
            assert value["inner"][:3] == value["items"][:] == [1, 20, 3]
            assert c.string_at(value["reference"], 1) == b"\\x14"
            value["letter"].value, value["loose"][2] = b"O", ord("O")
            assert value["loose"] == b"lOOse" and c.string_at(first.next[0].any, 3) == b"Ose"
            value["matrix"][1, 1] = -1
            assert value["cells"][:4] == [0, 3, 1, -1] and value["row"][:] == [1, -1]
            node, count = value["chain"], 0
            while node:
                node, count = node[0].next, count + node[0].items[0]
            assert count == sum(range(3000))
        """,
    )


def test_a_view_without_its_owner_is_a_copy_that_shows_nothing_else():
    class Outer(c.Structure):
        _fields_ = [("shown", c.c_int * 2), ("hidden", c.c_char * 8)]

    sent = ip.dumps(Outer((1, 2), b"password").shown)
    assert b"password" not in sent
    receiver("assert pickle.loads(data)[:] == [1, 2]", data=sent)


def test_a_callback_gets_new_code_for_its_callable():
    assert_arrives(
        START,
        """
        Compare = c.CFUNCTYPE(c.c_int, c.POINTER(c.c_int), c.POINTER(c.c_int))
        Unary = c.CFUNCTYPE(c.c_int, c.c_int)
        class Table(c.Structure):
            _fields_ = [("compare", Compare), ("any", c.c_void_p), ("unary", Unary * 2)]
        class Sorter:
            def __init__(self):
                self.libc, self.calls = c.CDLL("libc.so.6"), 0
                self.callback = Compare(self.compare)
                unary = Unary(lambda number: number + 1), c.cast(self.libc.abs, Unary)
                self.table = Table(self.callback, c.cast(self.callback, c.c_void_p), unary)
            def compare(self, left, right):
                self.calls += 1
                return right[0] - left[0]
        value = Sorter().callback, Sorter()
        def check(value):
            for compare in value[0], value[1].table.compare:
                value[1].libc.qsort(numbers := (c.c_int * 3)(1, 3, 2), 3, 4, compare)
                assert numbers[:] == [3, 2, 1]
            table = value[1].table
            assert value[1].calls and table.any == c.cast(value[1].callback, c.c_void_p).value
            assert [one(-2) for one in table.unary] == [-1, 2]
        """,
    )


@pytest.mark.parametrize("writer", ["ip", "ip.Encoder()"])
def test_structures_that_refer_to_each_other_have_their_sizes_whichever_comes_first(writer):
    sent = python(
        START,
        f"""
        class Item(c.Structure):
            def empty(self): return EMPTY
        class Row(c.Structure): pass
        class Pair(c.Structure): pass
        Item._fields_ = [("row", c.POINTER(Row)), ("pair", c.POINTER(Pair)), ("size", c.c_long)]
        Row._fields_ = [("items", Item * 3)]
        Pair._fields_ = [("left", Item), ("visit", c.CFUNCTYPE(None, c.POINTER(Row)))]
        EMPTY = Row()
        send({writer}.dumps(Item))
        """,
    )
    receiver(
        START,
        f"""
        Item = {"ip" if writer == "ip" else "ip.Decoder()"}.loads(data)
        Row, Pair = (field[1]._type_ for field in Item._fields_[:2])
        assert [*map(c.sizeof, (Item, Row, Pair, Item().empty()))] == [24, 72, 32, 72]
        assert type(Item().empty()) is Row and Pair._fields_[0][1] is Item
        """,
        data=sent,
    )


class Slot(c.Union):
    _fields_ = [("number", c.c_long), ("address", c.c_void_p)]


class Buffer(c.Structure):
    _fields_ = [("size", c.c_int), ("parts", c.POINTER(c.c_char) * 2), ("slot", Slot)]


ELSEWHERE = c.create_string_buffer(32)
ADDRESS = c.addressof(ELSEWHERE)


@pytest.mark.parametrize(
    ("pointer", "field"),
    [
        (c.c_void_p(ADDRESS), ""),
        (c.c_void_p(8), ""),
        (c.c_char_p(ADDRESS), ""),
        (c.pointer(c.c_int.from_address(ADDRESS)), ""),
        (c.byref(c.c_int.from_address(ADDRESS)), ""),
        (c.CFUNCTYPE(None)(ADDRESS), ""),
        (np.arange(9)[::2].ctypes.data_as(c.c_void_p), ""),
        (Buffer(parts=(None, c.cast(ADDRESS, c.POINTER(c.c_char)))), ".parts[1]"),
        (Buffer(slot=Slot(address=ADDRESS)), ".slot.address"),
    ],
    ids=lambda one: one if isinstance(one, str) else type(one).__name__,
)
def test_a_raw_pointer_is_refused_with_its_path(pointer, field, tmp_path):
    model = {"parts": [pointer]}
    for save in ip.dumps, ip.Encoder().dumps, lambda it: ip.save(it, tmp_path / "model.ipk"):
        with pytest.raises(ip.SaveError, match="Keep the owner in the value") as caught:
            save(model)
        assert f'["parts"][0]{field}: ' in str(caught.value)


def test_simple_values_load_where_ironpickle_is_absent():
    outer = ((c.c_int * 2) * 2)((1, 2), (3, 4))
    outer.label = "outer"
    receiver(
        """
        sys.modules["ironpickle"] = sys.modules["ironpickle._rebuild"] = None
        number, outer, inner = pickle.loads(data)
        inner[0] = 30
        assert (number.value, outer.label, outer[1][:]) == (1.5, "outer", [30, 4])
        """,
        data=ip.dumps((c.c_double(1.5), outer, outer[1])),
    )


def test_cffi_is_not_imported_for_other_values():
    python(
        START,
        """
        ip.loads(ip.dumps([c.CDLL("libc.so.6").abs, c.pointer(c.c_int()), np, lambda: 0]))
        assert not {"cffi", "_cffi_backend"} & sys.modules.keys()
        """,
    )


def test_a_structures_own_state_replaces_its_raw_pointer_and_none_is_inherited_unseen():
    assert_arrives(
        START,
        """
        class Base(c.Structure):
            _fields_ = [("handle", c.c_void_p)]
        class Careless(Base):
            _fields_ = [("size", c.c_int)]
            def __getstate__(self):
                return self.size
        class Careful(Careless):
            def __setstate__(self, size):
                self.size = size
        with raises(ip.SaveError, "raw pointer"):
            ip.dumps(Careless(0x1000, 3))
        value = ip.loads(ip.dumps(Careful(0x1000, 3)))
        def check(it):
            assert (it.handle, it.size) == (None, 3)
        """,
    )


def test_a_pointer_takes_along_the_array_that_numpy_has_lent():
    assert_arrives(
        START,
        """
        value = c.cast(np.ctypeslib.as_ctypes(np.arange(3.0)), c.POINTER(c.c_double))
        def check(it):
            assert it[:3] == [0, 1, 2]
        """,
    )


def test_a_library_that_was_opened_by_a_relative_path_and_then_replaced_is_refused(tmp_path):
    for build in 1, 2:
        Toolchain().library(tmp_path / f"{build}.so", "deep.cpp", f"-DBUILD={build}")
    python(
        START,
        """
        library = c.CDLL("./1.so")
        os.replace("2.so", "1.so")
        with raises(ip.SaveError, "rebuilt"):
            ip.dumps(library)
        """,
        files=[tmp_path],
    )
