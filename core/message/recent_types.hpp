// A per-thread cache of the last message's type table, with its types already looked up. Programs
// tend to load many messages of one kind in a row, and for a small one the lookups cost as much as
// the rest of the load.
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
  /// Borrows this thread's cache, filled with the container's types. Null if the message carries
  /// code, belongs to a connection or has a long type table, or if an outer load has borrowed the
  /// cache.
  static std::unique_ptr<RecentTypes, GiveBack> borrow(const ContainerReader& container);

  TypeTable types;

 private:
  std::string rows_;
  std::uint64_t registrations_ = 0;
  bool is_valid_ = false;
};

}  // namespace ironpickle::internal
