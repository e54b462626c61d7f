// Writes a value, and the objects that it points to, as one stream of bytes. docs/format.md has the
// encoding.
//
// The walk is depth-first. When it first meets a shared object it writes a definition: the row of
// the object's type in the type table, and then the object's value. The object gets the next
// number, and every later pointer to it is a reference to that number. This keeps sharing, and ends
// cycles. For two nodes that point at each other:
//
//   definition(Node) a's fields, definition(Node) b's fields, reference(0)
//
// Weak pointers, and pointers to parts of objects, can make it write a graph twice: ownership.hpp.
//
// A tensor is written as a row of the tensor table, and its memory follows the graph.
//
// Most of the writing is done by the codecs that were compiled with each type, which see this class
// as an abi::Writer. They call back through `table` for pointers, tensors and types with no codec.
#pragma once

#include <array>
#include <boost/container/small_vector.hpp>
#include <map>
#include <set>
#include <string>
#include <unordered_set>
#include <vector>

#include "core/graph/cereal_pointers.hpp"
#include "core/graph/identity_map.hpp"
#include "core/graph/output.hpp"
#include "core/graph/ownership.hpp"
#include "core/tensor/tensor_table.hpp"
#include "reflect/registry.hpp"
#include "reflect/value.hpp"

namespace ironpickle::internal {

/// One row of the type table.
struct UsedType {
  const TypeEntry* type;
  /// False for a row that only gives a value's schema, since the reader knows which type it wants.
  bool named;
  /// The name of the objects' Python class, if they cannot work without their Python halves.
  std::string guest_class;
};

/// Lets the bindings save the Python half of each object that a save meets: the Python object that
/// wraps it, with its attributes.
class ObjectObserver {
 public:
  virtual ~ObjectObserver() = default;
  /// Called for each object that has more than one owner, after the objects inside it. A Python
  /// half is an owner, so no other object can have one.
  virtual void written(std::uint64_t id, const Object& object) = 0;
};

class GraphWriter : public Output {
 public:
  GraphWriter();

  /// Without an observer, an object that has a Python half is refused.
  ObjectObserver* observer = nullptr;
  /// If set, shared objects are not written: they are appended here, and referred to by position.
  std::vector<Object>* externals = nullptr;
  /// The positions there that weak pointers have added.
  std::vector<std::size_t> weak_externals;
  /// If set too, only the objects at these addresses are externals.
  const std::unordered_set<const void*>* only_external = nullptr;
  /// If set, weak pointers and functions are written as null.
  bool only_members = false;
  /// If set, gets the root, each pointee of a unique_ptr, and each declared class that a cereal
  /// function saves by value. They may be gone by the end of the write.
  std::vector<std::pair<const abi::TypeRecord*, const void*>>* held = nullptr;

  boost::container::small_vector<UsedType, 4> types;
  TensorTable tensors;
  SavedCerealPointers cereal_pointers;

  /// What earlier passes over the same value have learnt, if there were any.
  std::shared_ptr<Ownership> ownership;

  /// Writes a graph of one root, in as many passes as that needs.
  void write_root(const abi::TypeRecord& record, const void* value);
  /// The same, but also stores the name of the root's class and carries its plugin. Python needs
  /// those, as it cannot ask for a C++ type.
  void write_named_root(const abi::TypeRecord& record, const void* value);
  /// Adds an object of any type to a graph of many roots, and returns its number.
  std::uint64_t write_root(const Object& object);
  /// Must follow the last such root. If true, a new writer must write them all again, with this
  /// one's `ownership`, and this one must live until then.
  bool needs_another_pass();

  /// That many, which lie side by side.
  void write_cereal(const abi::TypeRecord& record, const void* first, std::size_t values = 1);

  /// The row of a class that is used as a value.
  std::uint64_t add_class(const TypeEntry& type);

  /// Prepares for another graph that uses the same type table.
  void forget_objects();

 private:
  /// The cached result of looking up a dynamic type behind a pointer to `target`.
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

  template <class Work>
  void as_whole_graph(const abi::TypeRecord& record, const void* value, Work work);
  void forget_pass();

  void write(const abi::TypeRecord& record, const void* value);
  void write_tagged(const abi::TypeRecord& record, const void* value);
  void write_adapted(const abi::TypeRecord& record, const void* value);
  std::uint64_t add_tensor(const Tensor& tensor);
  void write_pointer(const abi::TypeRecord& record, const void* pointer);
  /// Weak pointers to different objects stay different, so that they can be a map's keys.
  void write_expired(const void* weak_pointer);
  bool is_external(const void* address) const {
    return externals != nullptr && (only_external == nullptr || only_external->contains(address));
  }
  bool is_unknown_member(const abi::TypeRecord& record, const void* pointer) const;
  void write_shared(const abi::TypeRecord& record, const void* pointer, abi::Pointee pointee,
                    bool sole);
  /// The slow path of `write_shared`, which also keeps the object alive and tells the observer.
  std::uint64_t write_kept(const Object& object, std::uint64_t row, bool sole);

  std::uint64_t write_part(const Object& part, std::uint64_t row, const Ownership::Place& place);
  Ownership::Notes& notes() {
    return notes_ ? *notes_ : *(notes_ = std::make_unique<Ownership::Notes>());
  }
  void refuse_guest_state(const void* object, const TypeEntry& type) const;

  Resolved& cached(const abi::TypeRecord& record, abi::Pointee pointee);
  Resolved resolve(const abi::TypeRecord& record, abi::Pointee pointee);
  std::uint64_t row_of_object(const TypeEntry& type, bool extended, const void* address);
  std::uint64_t row_of(const TypeEntry& type, bool named, std::string guest_class = {});

  IdentityMap identities_;
  std::unique_ptr<Ownership::Notes> notes_;
  /// The objects that have parts, and that are being written.
  std::multiset<const void*> open_wholes_;
  /// A hash table with open addressing. Its first slots need no allocation.
  boost::container::small_vector<Resolved, 4> resolved_ = decltype(resolved_)(4);
  std::size_t resolved_count_ = 0;
  std::map<std::tuple<const TypeEntry*, bool, std::string>, std::uint64_t> rows_;

  /// Identity is by address. But a user's cereal function or an observer can free an object during
  /// the save, and a new one could take its address. So from the first moment that such code may
  /// run, every written object is kept alive until the end.
  bool keeping_ = false;
  std::optional<Blocks<std::shared_ptr<void>>> kept_;
  std::shared_ptr<void>& keep() { return (kept_ ? *kept_ : kept_.emplace()).emplace_back(); }

  /// A cereal value has no schema, so a reader can skip it only as a whole. It must still number
  /// the objects that are defined inside, so the value ends with a list of their offsets, called
  /// islands. These are the islands of the cereal values that are being written. Each is twice its
  /// offset, plus 1 if it is a nested cereal value and not a definition.
  std::vector<std::uint64_t> islands_;
  bool inside_cereal_ = false;
  bool has_met_cereal_ = false;
  /// Inside the form of an adapted value or of a property.
  bool converting_ = false;
};

}  // namespace ironpickle::internal
