// Moves live objects to new builds of their plugins, by writing them and reading them back.
//
// Not every object may be made again. Take actors that point at the host's one World:
//
//   value -> Team (host's) -> Actor (old build) -> World (host's)
//
// The Actor must move, and so the Team must get a new pointer. But a copy of the World would split
// it from the rest of the host. So a reload has three steps:
//
// 1. The survey writes each shared object alone, to learn its types and what it points to. The
//    writer does that, and not reflection, because only it sees inside cereal types.
// 2. An object moves if it has an outdated type, or points to one that moves. Objects that have one
//    owner, as a whole and its parts do, move together.
// 3. Those that move are written as one graph, and read with the new builds' types. The others are
//    externals, so the new objects point to them as they are.
//
// The old objects are only read, except that the new ones share their tensors' memory. A hook may
// write to that, so it is put back if the reload fails.
#pragma once

#include <optional>
#include <set>
#include <unordered_set>

#include "core/graph/graph_reader.hpp"
#include "core/graph/graph_writer.hpp"
#include "core/message/new_builds.hpp"

namespace ironpickle::internal {

class Reload {
 public:
  explicit Reload(std::span<const Module* const> modules, Cells cells = {})
      : builds(modules, std::move(cells)) {}
  Reload(const Reload&) = delete;
  Reload& operator=(const Reload&) = delete;
  ~Reload();

  NewBuilds builds;

  /// All three steps, for a C++ value.
  void move_value(const abi::TypeRecord& record, const void* value, abi::Receiver receiver);

  // The bindings have many roots, and know of more references, so they take the steps themselves.

  /// Surveys the object and all that it owns. Returns those that no earlier call has.
  std::vector<Object> survey(const Object& root);
  /// Makes a surveyed object move, with all that leads to it.
  void force(const void* object);
  bool moves(const void* object) const { return moving_.contains(object); }
  /// Makes the objects again, and returns the new one for each. Their hooks have not run yet.
  std::vector<Object> rebuild(std::span<const Object> roots, ObjectObserver& observer);
  /// Runs the hooks.
  void finish();
  /// Says that the reload has succeeded.
  void commit() { backups_.clear(); }

 private:
  /// Adds the objects that the value owns to `found`, unless they are known.
  void survey_one(const abi::TypeRecord& record, const void* value, const void* holder,
                  std::vector<Object>& found);
  void survey_all(std::vector<Object>& found);
  void add(const Object& object, std::vector<Object>& found);
  void add_link(const void* holder, const void* held);

  std::unique_ptr<GraphWriter> new_writer();
  GraphReader& start_reading();
  template <class Work>
  void explaining(Work work);
  std::string list_stuck() const;

  /// The surveyed objects, which must keep their addresses.
  std::map<std::pair<const void*, const TypeEntry*>, std::shared_ptr<void>> surveyed_;
  /// For an object or a control block: those that must move if it does.
  std::unordered_multimap<const void*, const void*> holders_;
  std::unordered_set<const void*> moving_;
  std::unordered_set<const void*> staying_;

  /// For the paths in an error.
  const abi::TypeRecord* root_record_ = nullptr;
  const void* root_ = nullptr;

  std::vector<Object> externals_;
  std::unique_ptr<GraphWriter> writer_;
  TypeTable types_;
  /// The outdated types that the new builds lack. They are no fault in a field that has gone too.
  std::vector<const TypeEntry*> stuck_;
  std::vector<std::pair<Tensor, std::vector<std::byte>>> backups_;
  std::optional<GraphReader> reader_;
};

}  // namespace ironpickle::internal
