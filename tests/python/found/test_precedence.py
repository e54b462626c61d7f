"""Found types beside declared ones, and source for which finding does not work out."""

import gc
import os

import pytest
from doc_examples import output_of_cells
from processes import NO_COMPILER, python

import ironpickle as ip

MIXED = """
struct Inner { int kept = 0; };
struct Chosen { int kept = 0, left_out = 0; Inner inner; };
using Alias = Chosen;
IRONPICKLE_TYPE(Alias, "mixed.Chosen", field("kept", &Chosen::kept), field("inner", &Chosen::inner),
                method("bump", +[](Chosen& one) { return ++one.left_out; }));
namespace other { struct Chosen { int number = 5; }; }
struct Extends : Chosen { int more = 0; };

// Neither base is named in the declaration.
struct Named { virtual ~Named() = default; virtual int number() const = 0; };
struct Parts { int first = 0, second = 0; };
struct Whole : Named, Parts { int number() const override { return first + second; } };
IRONPICKLE_TYPE(Whole, "mixed.Whole", field("first", &Whole::first));
struct Shelf {
  std::shared_ptr<Named> item = std::make_shared<Whole>();
  int ask() const { return item->number(); }
};

struct Packed {
  Packed() = default;
  explicit Packed(int value) : value(value), cache(&this->value) {}
  template <class Archive> void serialize(Archive& archive) { archive(value); }
  bool has_cache() const { return cache != nullptr; }
  int value = 0;
  int* cache = nullptr;
};
struct MorePacked : Packed { void load(int number) { forgotten = number; } int forgotten = 0; };
struct BothPacked : Packed, Inner {};
struct Outside { int a = 0, b = 0; };
template <class Archive> void serialize(Archive& archive, Outside& one) { archive(one.b); }

struct Celsius { double* degrees = nullptr; };
template <> struct ip::Adapter<Celsius> {
  static double save(const Celsius&) { return 20; }
  static Celsius load(double) { return {}; }
};
struct Room { Celsius warmth; };

int round_trip_here(int kept) { return ip::loads<Inner>(ip::dumps(Inner{kept})).kept; }
ip::Function<int()> bound(Inner inner) {
  return ip::closure([](Inner one) { return one.kept; }, inner);
}
"""


@pytest.fixture(scope="module")
def mixed():
    return ip.compile_plugin(MIXED, flags=["-O0"])


def holds_on_a_worker(value, condition):
    python(f"x = pickle.loads(data); assert {condition}", data=ip.dumps(value), env=NO_COMPILER)


def test_a_declaration_wins_and_keeps_its_name(mixed):
    assert not hasattr(mixed.Chosen, "left_out")
    assert mixed.other_Chosen().number == 5
    value = mixed.Extends(kept=1, inner=mixed.Inner(2), more=3)
    holds_on_a_worker(value, "(x.kept, x.inner.kept, x.more) == (1, 2, 3)")


def test_a_declaration_need_not_name_a_found_base(mixed):
    holds_on_a_worker(mixed.Shelf(mixed.Whole(first=4)), "x.ask() == 4")


def test_cereal_functions_and_adapters_win(mixed):
    packed = mixed.Packed(3)
    assert packed.has_cache()
    holds_on_a_worker(
        (packed, mixed.Outside(a=1, b=2), mixed.Room()),
        "(x[0].value, x[0].has_cache(), x[1].a, x[1].b, x[2].warmth) == (3, False, 0, 2, 20)",
    )


def test_inherited_cereal_functions_do_not_drop_a_member(mixed):
    holds_on_a_worker(mixed.MorePacked(forgotten=2), "x.forgotten == 2")
    holds_on_a_worker(mixed.BothPacked(kept=3), "x.kept == 3")


def test_the_source_itself_can_save_a_found_type(mixed):
    assert mixed.round_trip_here(3) == 3
    holds_on_a_worker(mixed.bound(mixed.Inner(4)), "x() == 4")


def test_what_does_not_compile_is_left_out_and_the_rest_stays():
    source = """
    template <class T> struct Pair {
      T product() const { return a * b; }
      T sum() const { return a + b; }
      T a, b;
    };
    using Words = Pair<std::string>;
    using Number = int&;
    struct Counter { static inline int all = 0; Number count = all; };
    """
    with pytest.warns(UserWarning, match="Python cannot call Pair::product: .*opera(tor|nds)"):
        plugin = ip.compile_plugin(source)
    holds_on_a_worker(plugin.Words("a", "b"), "x.sum() == 'ab' and not hasattr(x, 'product')")
    with pytest.raises(ip.SaveError, match="'count' has the type Number"):
        ip.dumps(plugin.Counter())


def test_source_that_compiles_by_itself_always_does():
    source = """
    #define AS_IT_IS(one) one
    AS_IT_IS(struct Wrapped { Wrapped(int) {} });
    struct Kept { int b = 2; };
    IRONPICKLE_FIELDS(Kept, b);
    """
    with pytest.warns(UserWarning, match="needs a declaration: Wrapped"):
        assert ip.compile_plugin(source).Kept().b == 2


def test_unused_code_that_could_not_be_loaded_stays_out():
    source = "int missing(); int unused() { return missing(); } struct Kept { int b = 2; };"
    with pytest.warns(UserWarning, match="Only what is declared.*undefined symbol"):
        assert ip.compile_plugin(source + "IRONPICKLE_FIELDS(Kept, b);").Kept().b == 2


def test_a_cell_with_declarations_neither_takes_a_name_nor_loses_one_to_a_helper():
    helpers = "int relu() { return 1; } int sum() { return 2; } int abs(short) { return 9; }"
    own = "struct Own { short a = -3; }; IRONPICKLE_FIELDS(Own, a);"
    cells = [
        "%load_ext ironpickle\nrelu = 'mine'",
        f"%%cpp\n{helpers} int free_name() {{ return 3; }} struct A {{}}; IRONPICKLE_FIELDS(A);",
        f"%%cpp\n{own} int size_of(Own own) {{ return abs(own.a); }}",
        "assert (relu, sum([4]), free_name(), size_of(Own())) == ('mine', 4, 3, 3)",
        "%%cpp\nint relu(int x) { return x; } int round() { return 6; }",
        "assert (relu(5), round()) == (5, 6)",
    ]
    said = output_of_cells(cells, env={"XDG_CACHE_HOME": os.environ["XDG_CACHE_HOME"]}).decode()
    assert "round now hides Python's own" in said
    assert "Overloads belong in one cell" in said


def test_an_error_in_a_class_is_shown_with_none_that_follow_from_it():
    with pytest.raises(ip.Error) as raised:
        ip.compile_plugin("struct A {\n  int a;\n}; struct B { Unknown b; int c; };\n")
    assert "source.cpp:3:15: error" in str(raised.value)
    assert str(raised.value).count("error") == 1
    assert "ronpickle" not in str(raised.value)


def test_a_file_from_an_earlier_edit_loads_by_field_name(tmp_path):
    first = """
    enum class Mode { slow, fast };
    struct Run { Run(int steps) : steps(steps) {} Mode mode{1}; int steps, old = 6 / steps; };
    """
    second = """
    struct Extra { int size = 8; };
    enum class Mode { off, slow, fast };
    struct Run {
      Run(long steps) : steps(steps) {}
      long steps;
      Extra extra{};
      float rate = 0.5;
      Mode mode;
    };
    """
    original = ip.compile_plugin(first, name="run")
    ip.save(original.Run(3), tmp_path / "run.ipk")
    edited = ip.compile_plugin(second, name="run")
    run = ip.reload(ip.restore(tmp_path / "run.ipk", trust=True), edited)
    assert type(run) is edited.Run
    assert (run.steps, run.mode, run.extra.size, run.rate) == (3, edited.Mode.fast, 8, 0.5)
    with pytest.raises(ip.SchemaError, match=r"no field 'old' for Run.*initializer"):
        ip.reload(run, original)


def test_a_destructor_does_not_run_on_what_a_failed_load_has_left_empty():
    source = """
    int closed = 0;
    int closings() { return closed; }
    struct File {
      explicit File(int n) : size(std::make_unique<int>(n)) {}
      ~File();
      KIND mode{};
      std::unique_ptr<int> size;
    };
    File::~File() { closed += *size; }
    """
    first, second = (
        ip.compile_plugin(source.replace("KIND", one)) for one in ("int", "std::string")
    )
    file = first.File(3)
    with pytest.raises(ip.SchemaError, match="'mode'"):
        ip.reload(file, second)
    ip.loads(ip.dumps(file))
    gc.collect()
    assert (first.closings(), second.closings()) == (3, 0)


def test_a_byte_order_mark_and_other_line_ends_change_nothing():
    source = "#define TWO \\\n  int a = 1, b = 2;\nstruct Saved {\n  TWO // end \\\n  int no;\n};"
    for end in "\r\n", "\r":
        plugin = ip.compile_plugin("\N{BYTE ORDER MARK}" + source.replace("\n", end))
        assert plugin.Saved.__native_type__.fields == ["a", "b"]
