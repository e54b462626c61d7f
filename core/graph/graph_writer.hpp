// Writes values and the objects that they point to. docs/format.md has the encoding.
#pragma once

#include <array>
#include <boost/container/small_vector.hpp>
#include <map>
#include <string>
#include <vector>

#include "core/graph/identity_map.hpp"
#include "core/graph/output.hpp"
#include "core/tensor/tensor_table.hpp"
#include "reflect/registry.hpp"
#include "reflect/value.hpp"

namespace ironpickle::internal {

/// One row of the type table.
struct UsedType {
  const TypeEntry* type;
  /// False for the schema of a plain value, which the reader does not look up by name.
  bool named;
  /// The Python class, for objects that work only together with their Python halves.
  std::string guest_class;
};

/// Lets the bindings save the Python halves of the objects that a save meets.
class ObjectObserver {
 public:
  virtual ~ObjectObserver() = default;
  /// For each object that has more than one owner, after the objects inside it.
  virtual void written(std::uint64_t id, const Object& object) = 0;
};

class GraphWriter : public Output {
 public:
  GraphWriter();

  /// Without an observer, an object that has a Python half is refused.
  ObjectObserver* observer = nullptr;
  /// If set, shared objects are not written: they are appended here, and referred to by position.
  std::vector<Object>* externals = nullptr;

  boost::container::small_vector<UsedType, 4> types;
  TensorTable tensors;

  /// A graph is a sequence of roots, and the reader must ask for each in the same way.
  void write_root(const abi::TypeRecord& record, const void* value);
  /// The same, and a class is named, and brings its plugin, for a reader that cannot ask for it.
  void write_named_root(const abi::TypeRecord& record, const void* value);
  /// Writes an object of any type, and returns its number.
  std::uint64_t write_root(const Object& object);

  /// The row of a class that is used as a value.
  std::uint64_t add_class(const TypeEntry& type);

  /// Keeps the type table, for another graph.
  void forget_objects();

 private:
  /// What is known about one dynamic type behind one kind of pointer.
  struct Resolved {
    const std::type_info* dynamic_type = nullptr;
    abi::RecordOf target = nullptr;
    const TypeEntry* type = nullptr;
    std::uint64_t row = 0;
    bool extended = false;
  };
  struct Refusal;

  static const abi::WriterCalls table;

  template <class Work>
  void as_root(const abi::TypeRecord& record, const void* value, Work work);

  void write(const abi::TypeRecord& record, const void* value);
  void write_tagged(const abi::TypeRecord& record, const void* value);
  void write_cereal(const abi::TypeRecord& record, const void* value);
  void write_pointer(const abi::TypeRecord& record, const void* pointer);
  void write_shared(const abi::TypeRecord& record, const void* pointer, abi::Pointee pointee,
                    bool sole);
  std::uint64_t write_kept(const Object& object, std::uint64_t row, bool sole);

  Resolved& cached(const abi::TypeRecord& record, abi::Pointee pointee);
  Resolved resolve(const abi::TypeRecord& record, abi::Pointee pointee);
  std::uint64_t row_of_object(const TypeEntry& type, bool extended, const void* address);
  std::uint64_t row_of(const TypeEntry& type, bool named, std::string guest_class = {});

  IdentityMap identities_;
  /// Open addressing over a few slots that start in place, and move to the heap if they fill.
  boost::container::small_vector<Resolved, 4> resolved_ = decltype(resolved_)(4);
  std::size_t resolved_count_ = 0;
  std::map<std::tuple<const TypeEntry*, bool, std::string>, std::uint64_t> rows_;

  /// Users' code can free an object during the save, and another could then take its address.
  /// Once any may run, every object is kept until the end.
  bool keeping_ = false;
  std::optional<Blocks<std::shared_ptr<void>>> kept_;
  std::shared_ptr<void>& keep() { return (kept_ ? *kept_ : kept_.emplace()).emplace_back(); }

  /// Where the objects inside the open cereal values begin, so that a reader can skip those values.
  std::vector<std::uint64_t> islands_;
  bool inside_cereal_ = false;
};

}  // namespace ironpickle::internal
