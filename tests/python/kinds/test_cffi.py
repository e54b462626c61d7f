"""cffi's declarations, libraries and data, in each of its modes."""

import pytest
from bridges import assert_arrives, assert_model_arrives, receiver, sender_for
from processes import python

pytestmark = pytest.mark.slow

START = "import cffi; ffi = cffi.FFI()"


@pytest.fixture
def compiled(tmp_path_factory):
    return sender_for(tmp_path_factory, "cffi compiled")


@pytest.mark.parametrize("name", ["cffi ABI", "cffi compiled"])
def test_a_model_runs_without_its_files(name, tmp_path_factory):
    assert_model_arrives(sender_for(tmp_path_factory, name))


def test_declarations_arrive_with_their_packing_includes_and_overrides():
    assert_arrives(
        START,
        """
        base = cffi.FFI()
        base.cdef("typedef struct { char tag; struct { char a; int b; } inner; } tight;", pack=1)
        ffi.cdef("struct loose { char tag; int number; }; short labs(short);")
        ffi.include(base)
        ffi.cdef("struct half { char tag; long number; }; enum colour { red, green };", pack=2)
        ffi.cdef("long labs(long); /* a remark */ // and another", override=True)
        assert b"remark" not in ip.dumps(ffi) and b"another" not in ip.dumps(ffi)
        ffi.cdef("double cos(double); int getpid(void); typedef struct { int n; } *handle;")
        ffi.cdef("int snprintf(char *, size_t, const char *, ...);")
        libc, libm = ffi.dlopen(None), ffi.dlopen("libm.so.6")
        names = "tight", "enum colour", "struct half *[2]", "int(*)(handle, ...)", "void *"
        value = ffi, base, libc, libm.cos, libc.snprintf, [*map(ffi.typeof, names)]
        value += ffi.typeof("tight").fields[1][1].type, ffi.typeof("handle").item
        def check(value):
            ffi, base, libc, cos, snprintf, types, inner, item = value
            assert [*map(ffi.sizeof, ("tight", "struct loose", "struct half"))] == [6, 8, 10]
            assert types == [*map(ffi.typeof, names)] and base.typeof("tight") is types[0]
            assert inner is types[0].fields[1][1].type and item is ffi.typeof("handle").item
            assert (libc.labs(-(2**40)), libc.getpid(), libc.green) == (2**40, os.getpid(), 1)
            snprintf(text := ffi.new("char[9]"), 9, b"%d", ffi.cast("int", 12))
            assert cos(0) == 1 and ffi.string(text) == b"12"
        """,
    )


def test_a_process_has_one_ffi_for_each_that_it_receives():
    sent = python(
        START,
        """
        ffi.cdef("struct point { int x; };")
        point = ip.dumps(ffi.new("struct point *", [3]))
        ffi.cdef("struct line { struct point *start; };")
        assert ip.loads(ip.dumps(ffi)) is ffi
        send(pickle.dumps([point, ip.dumps(lambda start: ffi.new("struct line *", [start]))]))
        """,
    )
    receiver(
        """
        point = pickle.loads(pickle.loads(data)[0])
        gc.collect()
        assert pickle.loads(pickle.loads(data)[1])(point).start.x == 3
        """,
        data=sent,
    )


def test_a_modules_ffi_is_the_receivers_own_if_it_has_that_module(tmp_path):
    (tmp_path / "shapes.py").write_text(f"{START}; ffi.cdef('struct point {{ int x; }};')")
    sent = python(
        "import shapes; send(ip.dumps(shapes.ffi.new('struct point *')))", files=[tmp_path]
    )
    check = "import shapes; assert shapes.ffi.typeof(point) is shapes.ffi.typeof('struct point *')"
    python("point = pickle.loads(data)", check, data=sent, files=[tmp_path])
    receiver("assert pickle.loads(data).x == 0", data=sent)


def test_data_that_owns_its_memory_arrives_with_its_pointers():
    assert_arrives(
        START,
        """
        ffi.cdef('''
            typedef struct node { struct node *next; void *user; unsigned bits : 3; int cells[3];
                                  union { long number; char *text; }; } node;
            typedef struct { int size; short items[]; } list;
            typedef struct { int quot, rem; } div_t;
            div_t div(int, int);
            enum colour { red, green };
        ''')
        class Holder:
            def __init__(self):
                self.handle, self.text = ffi.new_handle(self), ffi.new("char[]", b"text")
                self.first = ffi.new("node *", {"user": self.handle, "bits": 5, "number": 7})
                self.second = ffi.new("node[1]", [{"next": self.first, "text": self.text + 1}])
                self.first.next = self.second
                self.item, self.cells, self.part = self.first[0], self.first.cells, self.text[1:3]
                self.struct, self.array = self.second[0], np.arange(4.0)
                self.borrowed = ffi.from_buffer("double[]", self.array[1:])
                self.raw = ffi.cast("double *", self.array.ctypes.data)
                self.bytes = ffi.buffer(self.text)
                self.guarded = ffi.gc(ffi.new("int *", 4), id)
        third = ffi.new("long double *")
        ffi.buffer(third)[:10] = np.array(np.longdouble(1) / 3).tobytes()[:10]
        casts = ("int8_t", -3), ("uint64_t", 2**64 - 1), ("char", 200), ("wchar_t", "é")
        casts += ("float", 0.1), ("double _Complex", 1j), ("_Bool", 1), ("enum colour", 1)
        value = Holder(), ffi.new("list *", [3, [4, 5, 6]]), ffi.dlopen(None).div(7, 2), ffi.NULL
        value += third[0], [ffi.cast(*one) for one in casts]
        def check(value):
            it, flexible, quotient, null, third, numbers = value
            assert ffi.from_handle(it.first.user) is it and it.first.next.next == it.first
            assert (it.first.bits, it.first.number, ffi.string(it.struct.text)) == (5, 7, b"ext")
            it.cells[2], it.text[1], it.array[1] = 9, b"e", -1
            assert it.item.cells[2] == 9 and it.item is it.first[0]
            assert list(it.part) == [b"e", b"x"] and it.bytes[:] == b"text\\0"
            assert list(it.borrowed) == [-1, 2, 3] and it.raw[1] == -1 and it.guarded[0] == 4
            assert list(flexible.items) == [4, 5, 6] and (quotient.quot, quotient.rem) == (3, 1)
            held = ffi.new("long double *", third)
            assert np.frombuffer(ffi.buffer(held), "g")[0] == np.longdouble(1) / 3
            assert null == ffi.NULL
            assert [*map(repr, numbers)] == [repr(ffi.cast(*one)) for one in casts]
        """,
    )


def test_a_callback_keeps_its_callable_and_what_it_does_on_an_error():
    assert_arrives(
        START,
        """
        seen = []
        value = ffi.callback("int(int)", lambda n: 6 // n, -1, lambda kind, *_: seen.append(kind))
        def check(divide):
            assert (divide(2), divide(0), seen[-1]) == (3, -1, ZeroDivisionError)
        """,
    )


def test_a_raw_pointer_is_refused_with_its_path(compiled):
    compiled(
        """
        abi = cffi.FFI()
        abi.cdef("void *malloc(size_t); void free(void *);")
        libc, taps = abi.dlopen(None), ffi.new("double[2]")
        lib.hide_pointer(hiding := ffi.new("partial *"))
        for pointer, field in [
            (libc.malloc(8), ""),
            (abi.gc(libc.malloc(8), libc.free), ""),
            (taps + 1, ""),
            (ffi.new("filter[2]", [{}, {"taps": taps}]), "[1].taps"),
            (hiding, ".<a field that is not declared>"),
        ]:
            held = {"it": pointer}
            with raises(ip.SaveError, f'raw pointer at held["it"]{field}: ', "Keep the owner"):
                ip.dumps(held)
        class Mine(cffi.FFI): pass
        with raises(ip.SaveError, "do not derive from it"):
            ip.dumps(Mine())
        """,
    )


@pytest.mark.parametrize("expression", ["native", "lib", "lib.halve_twice"])
def test_extern_python_goes_wherever_its_module_goes(compiled, expression):
    assert_arrives(
        f"""
        value = {expression}
        def check(it):
            it = getattr(it, "lib", it)
            assert getattr(it, "halve_twice", it)(8) == 2
        """,
        sender=compiled,
    )


def test_extern_python_follows_a_function_that_imports_its_module(compiled):
    assert_arrives(
        """
        sys.modules[native.__name__] = native
        exec(f"def value(): from {native.__name__} import lib; return lib.halve_twice(8)")
        def check(function):
            assert function() == 2
        """,
        sender=compiled,
    )


def test_extern_python_stays_the_senders_own_when_it_comes_back(compiled):
    compiled(
        """
        calls = []
        ffi.def_extern("halve")(lambda value: calls.append(value) or 0)
        function, pointer = ip.loads(ip.dumps((lib.halve_twice, ffi.addressof(lib, "halve_twice"))))
        assert function is lib.halve_twice and pointer(8) == 0 and calls == [8, 0]
        """,
    )


@pytest.mark.parametrize(
    "importing",
    [
        "sys.path.insert(0, 'out'); import _declared as module; ip.carry()",
        """
        import importlib.util
        spec = importlib.util.spec_from_file_location("_declared", "out/_declared.py")
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        """,
    ],
    ids=["carried", "from a path"],
)
def test_a_module_of_the_abi_mode_travels_with_what_it_has_opened(importing):
    assert_arrives(
        START,
        """
        ffi.cdef("struct point { int x; }; int abs(int);")
        ffi.set_source("_declared", None)
        ffi.compile("out")
        """,
        importing,
        """
        libc = module.ffi.dlopen("libc.so.6")
        value = module.ffi, libc, libc.abs, module.ffi.new("struct point *", [-2])
        def check(value):
            ffi, libc, absolute, point = value
            assert libc.abs(point.x) == 2 == absolute(-2)
            assert ffi.typeof(point) is ffi.typeof("struct point *")
        """,
    )


def test_a_pointers_target_outlives_the_copy_of_a_class_attribute_that_held_it():
    data = python(
        START,
        """
        ffi.cdef("typedef struct { int (*step)(int); } machine;")
        class Model:
            step = ffi.callback("int(int)", lambda x: x + 1)
            def __init__(self):
                self.machine = ffi.new("machine *", [self.step])
        message = ip.dumps(Model())
        back = ip.loads(message)
        gc.collect()
        assert back.machine.step(1) == 2
        send(message)
        """,
    )
    load = "models = [ip.loads(data) for _ in range(3)]; gc.collect()"
    python(load, "assert [one.machine.step(1) for one in models] == [2, 2, 2]", data=data)
