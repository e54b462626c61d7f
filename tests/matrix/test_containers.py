"""The containers of Boost and Abseil, from one process to another."""

import subprocess

import pytest
from processes import output_of
from toolchain import IRONPICKLE, PREFIX, Toolchain

# With an argument it writes each container. With none it reads them, and checks each.
PROGRAM = r"""
#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>
#include <absl/container/fixed_array.h>
#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/container/inlined_vector.h>
#include <absl/container/node_hash_map.h>
#include <absl/container/node_hash_set.h>

#include <boost/array.hpp>
#include <boost/circular_buffer.hpp>
#include <boost/container/deque.hpp>
#include <boost/container/flat_map.hpp>
#include <boost/container/flat_set.hpp>
#include <boost/container/list.hpp>
#include <boost/container/map.hpp>
#include <boost/container/set.hpp>
#include <boost/container/slist.hpp>
#include <boost/container/small_vector.hpp>
#include <boost/container/stable_vector.hpp>
#include <boost/container/static_vector.hpp>
#include <boost/container/string.hpp>
#include <boost/container/vector.hpp>
#include <boost/dynamic_bitset.hpp>
#include <boost/unordered_map.hpp>
#include <boost/unordered_set.hpp>
#include <iostream>
#include <ironpickle/ironpickle.hpp>

namespace ip = ironpickle;
namespace bc = boost::container;

struct Node {
  explicit Node(absl::FixedArray<int> fixed) : fixed(std::move(fixed)) {}

  absl::flat_hash_map<std::string, std::shared_ptr<Node>> links;
  bc::small_vector<std::unique_ptr<int>, 2> owned;
  absl::FixedArray<int> fixed;
};
IRONPICKLE_TYPE(Node, "Node", construct_from("fixed"), field("links", &Node::links),
                field("owned", &Node::owned), field("fixed", &Node::fixed));

namespace {

bool is_writing = false;

/// The reader checks the value, and then that it was stored as a `Standard` would be.
template <class Standard, class T>
void pass(const T& value) {
  if (is_writing) {
    for (int i = 0; i != 2; ++i) ip::dump(value, std::cout);
    return;
  }
  const bool is_equal = ip::load<T>(std::cin) == value;
  const bool is_standard = ip::load<Standard>(std::cin).size() == value.size();
  std::cout << (is_equal && is_standard ? "right" : typeid(T).name()) << '\n';
}

template <class... T>
void pass_lists() {
  (pass<std::vector<std::string>>(T{"b", "a", "b"}), ...);
}

template <class... T>
void pass_maps() {
  (pass<std::multimap<int, std::string>>(T{{2, "b"}, {1, "a"}, {2, "c"}}), ...);
}

}  // namespace

int main(int count, char** /*arguments*/) {
  using std::string;
  is_writing = count > 1;
  pass_lists<bc::vector<string>, bc::small_vector<string, 2>, bc::static_vector<string, 4>,
             bc::stable_vector<string>, bc::deque<string>, bc::list<string>, bc::slist<string>,
             absl::InlinedVector<string, 2>, absl::FixedArray<string>, boost::array<string, 3>,
             bc::multiset<string>, bc::flat_set<string>, boost::unordered_set<string>,
             absl::flat_hash_set<string>, absl::node_hash_set<string>,
             absl::btree_multiset<string>>();
  pass_maps<bc::map<int, string>, bc::flat_map<int, string>, bc::flat_multimap<int, string>,
            boost::unordered_map<int, string>, boost::unordered_multimap<int, string>,
            absl::flat_hash_map<int, string>, absl::node_hash_map<int, string>,
            absl::btree_map<int, string>, absl::btree_multimap<int, string>>();
  pass<string>(bc::string("text"));
  pass<string>(boost::dynamic_bitset<>(70, 5));

  using Ring = boost::circular_buffer<int>;
  using Mixed = std::pair<Ring, std::shared_ptr<Node>>;
  if (is_writing) {
    Mixed mixed{Ring(3), std::make_shared<Node>(absl::FixedArray<int>{4, 5})};
    for (int i = 0; i != 5; ++i) mixed.first.push_back(i);
    mixed.first.pop_back();
    const auto shared = std::make_shared<Node>(absl::FixedArray<int>{6});
    mixed.second->links = {{"a", shared}, {"b", shared}};
    mixed.second->owned.push_back(std::make_unique<int>(7));
    ip::dump(mixed, std::cout);
  } else {
    auto [ring, node] = ip::load<Mixed>(std::cin);
    std::cout << ring.capacity() << ring.front() << ring.back() << node->fixed[1] << *node->owned[0]
              << node->links["a"]->fixed[0] << (node->links["a"] == node->links["b"]) << '\n';
  }
}
"""


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_each_arrives_equal_and_is_stored_as_a_standard_one(compiler, tmp_path):
    modules = ["absl_flat_hash_map", "absl_btree", "absl_inlined_vector", "absl_hash"]
    abseil = subprocess.check_output(["pkg-config", "--libs", *modules], text=True).split()
    (tmp_path / "containers.cpp").write_text(PROGRAM)
    program = Toolchain(compiler).run(
        tmp_path / "containers",
        tmp_path / "containers.cpp",
        *(*IRONPICKLE, f"-Wl,-rpath,{PREFIX}/lib", *abseil),
    )
    lines = output_of([program], data=output_of([program, "write"])).decode().splitlines()
    assert lines == [*["right"] * 27, "3235761"]
