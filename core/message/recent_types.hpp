// Messages come in runs of one kind, and finding a small one's types costs as much as the rest of
// it. So each thread keeps its last type table, with all that the load worked out about it.
#pragma once

#include <memory>
#include <string>

#include "core/graph/graph_reader.hpp"
#include "core/message/container.hpp"

namespace ironpickle::internal {

class RecentTypes {
  struct GiveBack {
    void operator()(RecentTypes* recent) const;
  };

 public:
  /// This thread's, with the container's types. Null if the message has more than a graph, tensors
  /// and a short type table, or if a load on this thread is under way.
  static std::unique_ptr<RecentTypes, GiveBack> borrow(const ContainerReader& container);

  TypeTable types;

 private:
  std::string rows_;
  std::uint64_t registrations_ = 0;
  bool is_valid_ = false;
};

}  // namespace ironpickle::internal
