"""Constructors, methods, virtuals and functions that are found in the source."""

import copy
import inspect
import pickle

import pytest
from processes import NO_COMPILER, python

import ironpickle as ip

SOURCE = """
#include <functional>
#include <iostream>
int tickets = 0;
int next_ticket() { return ++tickets; }
double scaled(double x, double by = 2);
double scaled(double x, double by) { return x * by; }
std::string kind(int) { return "int"; }
std::string kind(const std::string&) { return "text"; }
template <class T> std::string kind(T*) { return "pointer"; }
static int hidden() { return 1; }
int only_declared(int);
struct Unfinished { virtual ~Unfinished(); };
namespace { int unnamed() { return hidden(); } }
namespace stats {
constexpr int limit = 5;
inline int clipped(int v = limit) { return v + unnamed(); }
}

class Desk {
  static constexpr int usual = 7;
  int secret() const { return 1; }

 public:
  Desk() = default;
  Desk(int from, int to = usual) : total(to - from) {}
  Desk(const Desk&) = default;
  int serve(int ticket = next_ticket()) const { return ticket; }
  int note(const char* text = nullptr, std::string_view tail = "ab",
           std::vector<int> more = {1, 2}) {
    return (text ? 100 : 0) + int(10 * tail.size() + more.size());
  }
  int print(int width = 3, std::ostream& out = std::cout) const {
    return width + (&out == &std::cout);
  }
  int count(int& into = tickets) { return ++into; }
  static Desk of(int total) { return Desk(0, total); }
  int operator()(int x) const { return x + total; }
  int operator[](int i) const { return i; }
  void gone() = delete;
  int total = 0;
};

class Job {
 public:
  virtual ~Job() = default;
  int run(int times) { int sum = 0; while (times--) sum += step(times) + bonus(); return sum; }
  virtual std::string name(int) const { return "one"; }
  virtual std::string name() const { return "none"; }

 protected:
  explicit Job(int base) : base_(base) {}
  virtual int bonus() noexcept { return base_; }

 private:
  virtual int step(int index) = 0;
  int base_;
};
class Squares : public Job {
  int step(int index) override { return index * index; }

 public:
  Squares() : Job(0) {}
};
struct Last : Squares { std::string name() const final { return "last"; } };
struct AfterLast : Last {};
std::string names(const Job& job) { return job.name() + job.name(1); }

struct Wide { int get(int) const { return 1; } };
struct Wider : Wide { using Wide::get; int get(std::string) const { return 2; } };

struct Cached { int a = 1; [[=ip::transient]] int seen = 0; int see() { return ++seen; } };
struct Around { std::optional<Cached> inner; };
int seen_by(Cached one) { return one.seen; }
int seen_in(Around around) { return around.inner->seen; }

struct Flags { unsigned small : 2 = 1; };
struct Holder { int id = 1; std::function<void()> done; };
int id_of(const Holder& holder) { return holder.id; }
"""


@pytest.fixture(scope="module")
def p():
    return ip.compile_plugin(SOURCE, flags=["-O0"])


def test_functions_have_their_names_and_defaults(p):
    assert (p.scaled(3), p.scaled(by=3, x=2), p.clipped()) == (6, 6, 6)
    assert str(inspect.signature(p.scaled)) == "(x: float, by: float = 2.0) -> float"
    assert (p.kind(1), p.kind("a")) == ("int", "text")


@pytest.mark.parametrize("name", ["hidden", "unnamed", "only_declared", "Unfinished"])
def test_what_is_private_to_the_source_or_has_no_body_is_not_offered(p, name):
    with pytest.raises(AttributeError, match="are not found"):
        getattr(p, name)


def test_only_public_methods_are_offered(p):
    assert [name for name in ("secret", "gone", "__getitem__") if hasattr(p.Desk, name)] == []
    assert (p.Desk().total, p.Desk(2).total, p.Desk(2, to=3).total, p.Desk.of(4)(1)) == (0, 5, 1, 5)


def test_a_default_that_does_something_runs_only_in_a_call(p):
    first = p.next_ticket()
    assert "serve" in p.Desk.serve.__doc__
    assert (p.Desk().serve(), p.Desk().serve(50), p.Desk().serve()) == (first + 1, 50, first + 2)


def test_defaults_of_any_type_apply(p):
    desk = p.Desk()
    assert (desk.note(), desk.note("a", more=[]), desk.print(), desk.print(5)) == (22, 120, 4, 6)
    assert desk.count() + 1 == p.next_ticket()


def test_python_overrides_virtuals_of_any_access_here_and_on_a_worker(p):
    class Ones(p.Job):
        def __init__(self):
            super().__init__(10)

        def step(self, index):
            return 1

        def bonus(self):
            return super().bonus() * 2

        def name(self, *number):
            return f"{len(number)}"

    class Doubled(p.Squares):
        def step(self, index):
            return 2 * super().step(index)

    worker = """
    names, ones, doubled = pickle.loads(data)
    assert (ones.run(2), names(ones), doubled.run(3), names(doubled)) == (42, "01", 10, "noneone")
    """
    assert Ones().run(2) == 42
    python(worker, data=ip.dumps((p.names, Ones(), Doubled())), env=NO_COMPILER)


def test_a_class_with_no_default_constructor_is_not_made_without_one(p):
    class Lazy(p.Job):
        def __init__(self):
            pass

        def step(self, index):
            return 1

    with pytest.raises(TypeError, match="no default constructor"):
        Lazy()


@pytest.mark.parametrize("name", ["Last", "AfterLast"])
def test_a_final_function_seals_its_class(p, name):
    assert p.names(getattr(p, name)()) == "lastone"
    with pytest.raises(TypeError, match=name):
        type("Sub", (getattr(p, name),), {})


def test_a_using_declaration_keeps_the_bases_overloads(p):
    assert (p.Wider().get(0), p.Wider().get("a")) == (1, 2)


def test_passing_by_value_copies_transient_members_as_cpp_does(p):
    cached = p.Cached()
    cached.see()
    assert (p.seen_by(cached), p.seen_in(p.Around(cached))) == (1, 1)
    assert p.seen_by(ip.loads(ip.dumps(cached))) == 0


def test_a_bit_field_refuses_what_it_cannot_hold(p):
    flags = p.Flags()
    with pytest.raises(ValueError, match="does not fit"):
        flags.small = 4
    assert flags.small == 1


@pytest.mark.parametrize("duplicate", [ip.dumps, copy.copy, copy.deepcopy, pickle.dumps])
def test_a_class_that_cannot_be_saved_works_and_no_copy_drops_its_member(p, duplicate):
    holder = p.Holder(id=3)
    assert p.id_of(holder) == 3
    with pytest.raises(ip.SaveError, match=r"'done' has the type std::function<void\(\)>"):
        duplicate(holder)
