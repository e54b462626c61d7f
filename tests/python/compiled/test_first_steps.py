"""A newcomer's mistakes each give one short error, and registering on use loses no type."""

import re
import subprocess

import pytest
from processes import output_of
from toolchain import IRONPICKLE, PREFIX, Toolchain

MISTAKES = """
#include <ironpickle/ironpickle.hpp>
#include <mutex>
namespace ip = ironpickle;

namespace app {
struct Order { int id; };
IRONPICKLE_FIELDS(Order, id);
}

struct State { std::mutex lock; int count = 0; int add(int more) { return count += more; } };
IRONPICKLE_FIELDS(State, count);
void load(const ip::Bytes& bytes) { State state = ip::loads<State>(bytes); }
void bind(State* state) { ip::closure<&State::add>(state); }
"""
REMEDIES = ["to global scope", "load_into(object, source)", "bind a shared_ptr to the object"]

ON_USE = """
#define IRONPICKLE_REGISTER_ON_USE
#include <iostream>
#include <ironpickle/ironpickle.hpp>

struct Unused { int* unsavable; };
IRONPICKLE_FIELDS(Unused, unsavable);
struct Listed {};
IRONPICKLE_FIELDS(Listed);
IRONPICKLE_REGISTER(Listed);
class Inner { IRONPICKLE_FRIEND; int number = 7; };
IRONPICKLE_FIELDS(Inner, number);
struct Virtual { virtual ~Virtual() = default; Inner inner; };
IRONPICKLE_FIELDS(Virtual, inner);

int main() {
  for (const ironpickle::Type& type : ironpickle::types()) std::cout << type.name() << ' ';
}
"""

# A file with cereal's header stores a bitset through cereal, and one without through its adapter.
ONE_OF_TWO = """
#include <bitset>
#include <iostream>
#include <ironpickle/ironpickle.hpp>
#ifdef OTHER
#include <cereal/types/bitset.hpp>
void other() { ironpickle::dumps(std::bitset<4>()); }
#else
int main() try {
  ironpickle::dumps(std::bitset<4>());
} catch (const ironpickle::SaveError& error) {
  std::cout << error.what();
}
#endif
"""
LINKED = [*IRONPICKLE, f"-Wl,-rpath,{PREFIX}/lib"]


def test_each_mistake_is_one_short_error_that_says_what_to_write():
    command = [Toolchain().compiler, "-std=c++20", "-fsyntax-only", IRONPICKLE[0], "-xc++", "-"]
    printed = subprocess.run(command, input=MISTAKES, capture_output=True, text=True).stderr
    errors = re.findall(r"(?m)^\S+ (error: .*)", printed)  # g++ 16 indents its explanations.
    assert len(errors) == len(REMEDIES), printed
    assert all(any(remedy in error for error in errors) for remedy in REMEDIES), printed
    assert len(printed.splitlines()) < 20 * len(REMEDIES), printed


def test_on_use_a_file_registers_the_types_that_it_reaches_and_compiles_no_other(tmp_path):
    (tmp_path / "on_use.cpp").write_text(ON_USE)
    program = Toolchain().run(tmp_path / "on_use", tmp_path / "on_use.cpp", *LINKED)
    names = set(output_of([program]).decode().split())
    assert names & {"Unused", "Listed", "Inner", "Virtual"} == {"Listed", "Inner", "Virtual"}


@pytest.mark.slow
def test_files_that_would_store_one_type_in_two_ways_are_refused(tmp_path):
    source = tmp_path / "two.cpp"
    source.write_text(ONE_OF_TWO)
    other = Toolchain().run(tmp_path / "other.o", source, "-c", "-DOTHER", IRONPICKLE[0])
    printed = output_of([Toolchain().run(tmp_path / "two", source, other, *LINKED)]).decode()
    assert "std::bitset<4" in printed
    assert "cereal functions" in printed
