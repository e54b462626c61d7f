"""IRONPICKLE_REFLECT, with g++ 16, over the library that the system's compiler has built."""

import subprocess
import types

import pytest
from environments import COMPILED_WITH, environment
from processes import output_of, python
from toolchain import IRONPICKLE, PREFIX, REFLECTION, ROOT, Toolchain, in_parallel

NATIVE = ROOT / "tests/matrix/native"
LINKED = [*IRONPICKLE, f"-Wl,-rpath,{PREFIX}/lib", f"-I{ROOT}"]


@pytest.fixture(scope="module")
def newest():
    prefix = ROOT / "build/conda/gxx-16"
    programs = environment(prefix, "python=3.11", "gxx=16", *COMPILED_WITH)
    return types.SimpleNamespace(
        toolchain=Toolchain(str(programs / "g++")),
        # Its linker has an older C library than the one that ours links.
        flags=[*REFLECTION, "-Wpedantic", *LINKED, "-Wl,--allow-shlib-undefined"],
        runtime={"LD_PRELOAD": prefix / "lib/libstdc++.so.6"},
    )


@pytest.fixture(scope="module")
def sends(newest, tmp_path_factory):
    """Evaluates an expression in one process, and checks `value` in another."""
    plugin = tmp_path_factory.mktemp("plugin") / "libreflected.so"
    newest.toolchain.library(plugin, NATIVE / "reflected.cpp", *newest.flags)

    def run(code, check=None):
        load = "import inspect; app = ip.load_plugin('libreflected.so')"
        send = "send(ip.dumps((app, value)))" if check else ""
        data = python(load, code, send, files=[plugin], env=newest.runtime)
        if check:
            python("app, value = ip.loads(data)", check, data=data, env=newest.runtime)

    return run


def test_the_zoo_has_the_macros_bytes_and_each_reads_the_others(newest, tmp_path):
    source = NATIVE / "zoo_keeper.cpp"
    declared, reflected = in_parallel(
        lambda: Toolchain().run(tmp_path / "declared", source, *LINKED),
        lambda: newest.toolchain.run(
            tmp_path / "reflected", source, "-DZOO_REFLECTED", *newest.flags
        ),
    )
    by_macro, by_reflection = output_of([declared, "write"]), output_of([reflected, "write"])
    assert b"zoo.Bird" in by_macro
    assert by_reflection == by_macro
    assert output_of([reflected, "copy"], by_macro) == by_macro
    assert output_of([declared, "copy"], by_reflection) == by_macro


def test_every_base_and_member_arrives_and_a_transient_one_is_made_anew(sends):
    check = """
        kept = (4, 4, 4, 4, 4, 4, app.Colour.green, 5, app.State.busy, 0.5, "next")
        assert value.state() == (*kept, -1)
        with raises(ValueError, "bit-field"): value.bits_ = 8
    """
    sends("value = app.Everything(seed=4)", check)


def test_types_have_their_qualified_names(sends):
    sends("""
        names = {one.name for one in ip.types()}
        assert {"app::Everything::Inner", "app::Everything::point", "app::Colour"} <= names
        assert {"app::Grid<float, 2>", "app::Grid<int, 2>", "app::Grid::Cell<float, 2>"} <= names
        assert {"Whole", "Part", "Box<Part>", "Box<int>"} <= names
        assert not {"app::Scratch", "app::Undefined", "timespec", "Unused"} & names
    """)


def test_one_type_brings_its_bases_and_the_types_of_its_members(sends):
    check = "assert (value.number, value.boxes[0].content.number) == (3, 7)"
    sends("value = app.Whole(number=3); assert app.Box_int(content=2).get() == 2", check)


def test_methods_and_functions_have_overloads_keywords_and_defaults(sends):
    sends("""
        calls = app.MoreCalls()
        assert (calls.add(1), calls.add(second=2, first=1), calls.add("a")) == (11, 3, "a!")
        assert calls.add(1, 2, third=3) == 6
        assert calls.bump(0, by=2).count == 2 and calls.twice() == 4
        assert (calls(3), app.Calls.limit(), calls.limit(scale=1), calls.old()) == (-3, 8, 4, 1)
        public = {name for name in dir(calls) if not name.startswith("_")}
        assert public == {"add", "bump", "twice", "limit", "old", "count"}, public
        assert str(inspect.signature(app.play)) == "(env: Env) -> int"
        assert all(inspect.signature(one) for one in (calls.add, calls.bump, calls.__call__))
        assert (app.area(3), app.area(height=1, width=3), app.area(app.Circle(1))) == (6, 3, 2)
        assert app.renamed(number=1) == 1
        pool = app.Pool()
        assert pool.self() is pool and isinstance(app.Pools().first(), app.Pool)
    """)


def test_a_class_with_no_default_constructor_arrives_as_it_was(sends):
    send = """
        value = [app.Circle(1.5), app.Ring(2, marks=[5]), app.Key(3, "note"), app.keyed(5)]
        value[0].moves = 2
        assert app.Percent(2).share == 200 and app.Key(1).note == ""
        value += [app.Scale(np.ones(2, "f")), app.Wheel(app.Circle(4)), app.Loop(None, 7)]
        value[-1].self = value[-1]
    """
    check = """
        circle, ring, key, keyed, scale, wheel, loop = value
        assert (wheel.rim.radius_, loop.id) == (8, 7) and loop.self is loop
        assert (circle.radius_, circle.marks_, circle.moves) == (3, [1], 2)
        assert (ring.radius_, ring.marks_) == (4, [5, 1])
        assert (key.id, key.note, keyed.id, keyed.root) == (3, "note", 5, 6)
        assert scale([0.0]).tolist() == [1, 1] and list(scale.state_dict()) == ["weight"]
        assert scale.backward([0.0, 0.0], [2.0, 3.0]).tolist() == [2, 3]
    """
    sends(send, check)


def test_a_class_that_no_load_could_make_exactly_is_refused_when_it_is_saved(sends):
    sends("""
        for value in (app.Linear(2, 3), app.Counted(0)):
            with raises(ip.SaveError, type(value).__name__, "default constructor"): ip.dumps(value)
    """)


def test_what_cannot_be_saved_is_refused_by_name_unless_it_is_transient(sends):
    send = """
        awkward = app.Awkward(fine=1)
        names = [f"'{name}'" for name in "raw alias callback pimpl handle flag whole".split()]
        with raises(ip.SaveError, "its base timespec", *names): ip.dumps(awkward)
        value = app.Tidy(size=2)
    """
    sends(send, "assert value.size == 2")


def test_a_declaration_cereal_functions_and_an_adapter_win_but_not_inherited_functions(sends):
    send = "value = [app.Winners(), app.ByCereal(kept=2, left_out=3)]; value[0].fill()"
    sends(send, "assert value[0].sums() == (1, 1, 1, 1, 2) and value[1].sum() == 2")


def test_python_overrides_the_virtuals_that_are_listed(sends):
    send = """
        class Maze(app.Env):
            def step(self, action, repeat):
                return 10 * super().step(action, repeat=repeat)

            def size(self):
                return 300

        value = Maze(seed=1)
        assert app.play(app.Fixed()) == 3
        with raises(TypeError, "Fixed"): type("Sub", (app.Fixed,), {})
    """
    sends(send, "assert app.play(value) == 321")


def test_a_cell_reflects_a_header_beside_the_types_that_it_finds_itself(newest, tmp_path):
    (tmp_path / "lib.hpp").write_text("namespace lib { struct Outside { int x = 0; }; }")
    (tmp_path / "cell").write_text("""
        #include "lib.hpp"
        namespace lib {
        enum class Kind { plain };
        struct Inside { Outside outside; Kind kind{}; };
        int read(const Inside& inside) { return inside.outside.x; }
        }
        IRONPICKLE_REFLECT(lib);
    """)
    send = f"""
        with open("cell") as cell:
            lib = ip.compile_plugin(cell.read(), flags={[*REFLECTION, "-I."]})
        send(ip.dumps((lib.read, lib.Inside(lib.Outside(3)))))
    """
    variables = {"CXX": newest.toolchain.compiler, "PYTHONWARNINGS": "error", **newest.runtime}
    data = python(send, files=[tmp_path], env=variables)
    python("read, inside = ip.loads(data); assert read(inside) == 3", data=data, env=variables)


@pytest.mark.parametrize("order", [1, -1])
def test_a_member_that_only_some_files_can_save_is_refused_in_all(newest, tmp_path, order):
    header = """
        #include <ironpickle/ironpickle.hpp>
        struct Widget { struct Impl; std::shared_ptr<Impl> impl; };
        IRONPICKLE_REFLECT(Widget);
    """
    main = """
        #include <iostream>
        struct Widget::Impl { int value = 1; };
        int main() try { ironpickle::dumps(Widget()); } catch (const ironpickle::SaveError& error) {
          std::cout << error.what();
        }
    """
    files = [tmp_path / "other.cpp", tmp_path / "main.cpp"]
    files[0].write_text(header)
    files[1].write_text(header + main)
    program = newest.toolchain.run(tmp_path / "program", *files[::order], *newest.flags)
    assert b"member 'impl'" in output_of([program])


def test_register_on_use_registers_only_what_is_used_or_polymorphic(newest, tmp_path):
    source = tmp_path / "main.cpp"
    source.write_text("""
        #include <iostream>
        #include <ironpickle/ironpickle.hpp>
        namespace app {
        struct Saved {}; struct Asked {}; struct Idle {}; struct Shape { virtual ~Shape() {} };
        }
        IRONPICKLE_REFLECT(app);
        IRONPICKLE_REGISTER(app::Asked);
        int main() {
          ironpickle::dumps(app::Saved());
          for (const auto& type : ironpickle::types()) std::cout << type.name() << ' ';
        }
    """)
    flags = ["-DIRONPICKLE_REGISTER_ON_USE", *newest.flags]
    names = output_of([newest.toolchain.run(tmp_path / "program", source, *flags)]).split()
    assert {one for one in names if b"app" in one} == {b"app::Saved", b"app::Asked", b"app::Shape"}


def test_what_cannot_be_reflected_is_one_error_each(newest):
    wrong = ["std", "int", "::", "Undefined", "variable"]
    source = "#include <ironpickle/ironpickle.hpp>\nstruct Undefined; int variable;\n"
    source += "".join(f"IRONPICKLE_REFLECT({name});\n" for name in wrong)
    command = [newest.toolchain.compiler, *REFLECTION, "-fsyntax-only", IRONPICKLE[0], "-xc++", "-"]
    errors = subprocess.run(command, input=source, capture_output=True, text=True).stderr
    assert errors.count("error:") == errors.count("takes a namespace of yours") == len(wrong)
