// Lets Python hold the graph, and save and load it in C++ between its own turns.
#include "workloads.hpp"

namespace bench {

struct Harness {
  Link make(std::size_t count) { return graph = make_graph(count); }
  void save() { bytes = ironpickle::dumps(graph); }
  Link load() const { return ironpickle::loads<Link>(bytes); }
  bool is_right(const Link& loaded) const { return fingerprint(loaded) == fingerprint(graph); }

  Link graph;
  ironpickle::Bytes bytes;
};

}  // namespace bench

IRONPICKLE_TYPE(bench::Harness, "bench.Harness", method("make", &bench::Harness::make),
                method("save", &bench::Harness::save), method("load", &bench::Harness::load),
                method("is_right", &bench::Harness::is_right));
IRONPICKLE_PLUGIN("graph");
