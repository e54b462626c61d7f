// Rebuilds a value, and the objects that it points to, from what GraphWriter wrote. The input may
// be hostile, so every number is checked, and depth, objects and memory are counted against limits.
//
// The reader meets the definitions in the writer's order, and so gives them the same numbers. It
// puts each object in its slot before it loads the object's fields, which is what closes a cycle:
//
//   definition(Node)       make a, as object 0
//     definition(Node)     make b, as object 1, for a.next
//       reference(0)       point b.next at a, which is still loading
//
// Where the stored schema equals the type's current one, the type's compiled codec does the
// reading, and sees this class as an abi::Reader. Any other value goes through evolution.hpp.
// `finish` then runs the after-load hooks.
//
// graph_reader.cpp has the roots and the type table, pointer_reader.cpp the objects,
// graph_skipper.cpp the values that are skipped, and depth_probe.cpp a look ahead.
#pragma once

#include <boost/container/small_vector.hpp>
#include <map>
#include <set>
#include <span>

#include "core/graph/cereal_pointers.hpp"
#include "core/graph/pointer_tag.hpp"
#include "core/value/part_path.hpp"
#include "ironpickle/core/cursor.hpp"
#include "ironpickle/messages/load_options.hpp"
#include "ironpickle/messages/serialize.hpp"
#include "reflect/registry.hpp"
#include "reflect/text/byte_string.hpp"
#include "reflect/value.hpp"

namespace ironpickle::internal {

struct FieldPlan;

/// One row of a message's type table.
struct StoredType {
  std::string_view name{};
  std::string_view guest_class{};
  std::string_view schema_bytes{};
  const Module* module = nullptr;
  /// The type with that name in this process. It is looked up on first use, so the type of an
  /// object that is only skipped need not exist.
  const TypeEntry* named = nullptr;
  std::shared_ptr<const Schema> parsed{};

  // A cache for `read_shared`. If `fast` is set, a pointer to `target` gets a `type`, which its
  // compiled codec can load, and points `target_offset` bytes into it.
  abi::RecordOf target = nullptr;
  const TypeEntry* type = nullptr;
  std::ptrdiff_t target_offset = 0;
  bool fast = false;
};

using TypeTable = boost::container::small_vector<StoredType, 4>;

/// For input that needs no limits: this process wrote it, or it comes with a pickle, which could
/// run any code.
inline LoadOptions trusted_without_limits() {
  return {.trust = Trust::all(),
          .max_depth = UINT64_MAX,
          .max_objects = UINT64_MAX,
          .max_memory = UINT64_MAX};
}

class GraphReader : public abi::Reader {
 public:
  /// `message_size` sets the default memory limit. The type table may serve many readers in turn.
  GraphReader(ByteSpan graph, TypeTable& types, const LoadOptions& options,
              std::size_t message_size);
  GraphReader(const GraphReader&) = delete;
  GraphReader& operator=(const GraphReader&) = delete;
  /// Unless the load finished, breaks the cycles among the objects, so that they are freed.
  ~GraphReader();

  TypeTable& types;  // NOLINT(*-avoid-const-or-ref-data-members)
  std::vector<Tensor> tensors;
  std::span<const Object> externals;
  /// Whether the caller will attach the Python halves of objects that need them.
  bool accepts_guests = false;

  /// Reads a graph of one root, finishes, and hands the value over.
  void read_whole(const abi::TypeRecord& record, abi::Receiver receiver);

  /// Roots, as GraphWriter wrote them. A new value stays the reader's until `take_root`.
  void read_root(const abi::TypeRecord& record, bool extended = false);
  void read_root_into(const abi::TypeRecord& record, void* existing);
  void read_object_root();
  bool at_end() const { return position == end; }

  /// Checks that nothing is left over, sorts sets again and runs the after-load hooks.
  void finish();
  Value take_root() { return std::move(root_); }

  /// These take the numbers that the writer gave. One that is out of range is a CorruptError.
  Object object(std::uint64_t id);
  const Tensor& tensor(std::uint64_t index) const;
  const TypeEntry& class_in_row(std::uint64_t index);

  // The rest is for evolution.hpp and FieldLoader, which read by the stored schema.

  /// A place in the input that can be read again.
  struct Mark {
    const std::byte* position;
    std::uint64_t next_id;
  };
  Mark mark() const { return {position, next_id_}; }
  template <class Work>
  void read_at(Mark place, Work work) {
    const Mark resume = mark();
    const std::byte* outer_end = std::exchange(end, graph_end_);
    jump(place);
    work();
    end = outer_end;
    jump(resume);
  }

  StoredType& row(std::uint64_t index);
  const SchemaNode& schema_of(StoredType& stored, const TypeEntry* local);
  std::uint64_t read_object(PointerTag tag, abi::RecordOf target);
  void read_pointer(const abi::TypeRecord& record, void* pointer);
  /// Reads the length and the islands around a cereal value. `load` runs the type's own cereal
  /// functions, and must consume exactly that length.
  void read_cereal(const abi::TypeRecord& record, abi::Callback<> load);
  /// For values that exist, and lie side by side.
  void read_cereal_into(const abi::TypeRecord& record, void* first, std::size_t count = 1);
  void skip(const SchemaNode& stored);
  /// Skips what precedes a container's count, if its schema has rules.
  void skip_rules(const SchemaNode& stored);

  /// The cost of an object beyond its size: its slot, its control block and the allocator's header.
  static constexpr std::size_t object_overhead = 64;
  /// Counts an object of this many bytes against the limits.
  void count_object(std::size_t size);
  /// Whether a pointer has led back to an object that was still loading.
  bool has_met_cycle() const { return cyclic_; }

  LoadedCerealPointers cereal_pointers;

  std::map<std::pair<const SchemaNode*, const abi::TypeRecord*>, std::shared_ptr<const FieldPlan>>
      plans;

 private:
  enum class State : std::uint8_t { skipped, constructing, loading, whole, part };
  struct Slot {
    Slot(std::shared_ptr<void> owner, const TypeEntry* type, std::uint32_t row, State state)
        : owner(std::move(owner)), type(type), row(row), state(state) {}

    std::shared_ptr<void> owner;
    const TypeEntry* type;
    std::uint32_t row;
    State state;
  };
  /// Where the value of a skipped object lies in the input.
  struct Extent {
    const std::byte* begin;
    Mark after;
  };

  static const abi::ReaderCalls table;

  void jump(Mark place) {
    position = place.position;
    next_id_ = place.next_id;
  }
  [[noreturn]] void fail(abi::Fault fault) const;
  const TypeEntry& type_for(StoredType& stored, const abi::TypeRecord* target);

  template <class Load>
  void read_framed(const abi::TypeRecord& record, Load load);
  /// With the type's compiled codec, or its cereal function.
  void read_blank(const abi::TypeRecord& record, void* blank) {
    record.kind == abi::Kind::cereal ? read_cereal_into(record, blank) : record.load(*this, blank);
  }
  void read_tagged(const abi::TypeRecord& record, void* value);
  void read_shared(const abi::TypeRecord& record, void* pointer);
  void read_shared_slowly(const abi::TypeRecord& record, void* pointer, PointerTag tag);
  void read_unique(const abi::TypeRecord& record, void* pointer);
  Located begin_unique(const abi::TypeRecord& record, void* pointer);
  std::uint64_t read_part(PointerTag tag);
  std::uint64_t claim_part(PointerTag tag);
  PartPath read_path();
  void require_parts_unmoved() const;
  void build_object(std::uint64_t id, abi::RecordOf target_of);
  void refer_to_unconstructed(std::uint64_t id, abi::RecordOf target_of);
  /// Loads a value that may lie inside a cereal type. Reflection cannot see into those, so `finish`
  /// would not find it, and its after-load hooks run as soon as it has loaded.
  template <class Work>
  void read_hidden(const abi::TypeRecord& record, void* value, Work work);
  void reserve_slots();
  std::uint64_t claim_id(std::uint64_t row_index);

  /// The values inside another, as positions for `part_at`.
  struct Inside {
    std::uint64_t next = 0;
    std::uint64_t end = 0;
  };
  static const SchemaNode& part_at(const SchemaNode& stored, std::uint64_t index);
  static bool is_pointer(abi::Kind kind) {
    return kind >= abi::Kind::shared && kind <= abi::Kind::function;
  }
  /// Skips all of a value but the values inside it. Not for a pointer or a cereal value.
  Inside skip_start(const SchemaNode& stored);
  void skip_pointer(bool shared);
  void skip_body(std::uint64_t id, std::uint64_t row_index);
  void skip_cereal();

  /// A root that `refuse_if_too_deep` has yet to look at, and the depth of its value.
  struct Unprobed {
    const std::byte* position = nullptr;
    bool is_pointer = false;
    std::uint8_t depth = 0;
  };
  void begin_root(Unprobed root) {
    // Each level takes a byte.
    if (detail::remaining(*this) > limits_.max_depth) unprobed_ = root;
  }
  void refuse_if_too_deep();

  struct Limits {
    std::uint64_t max_depth;
    std::uint64_t max_objects;
    std::uint64_t max_memory;
  };
  Limits limits_;
  const std::byte* graph_begin_;
  const std::byte* graph_end_;
  boost::container::small_vector<Slot, 4> objects_;
  std::uint64_t next_id_ = 0;
  std::uint64_t objects_left_;
  std::map<std::uint64_t, Extent> extents_;

  /// What few graphs need.
  struct Rare {
    struct Part {
      std::uint64_t id;
      std::uint64_t whole;
      PartPath path;
    };
    std::vector<Part> parts;
    PartFinder part_finder;
    /// By their numbers: owners of nothing, for the weak pointers that arrive expired.
    std::map<std::uint64_t, std::shared_ptr<void>> expiring;
  };
  Rare& rare() { return rare_ ? *rare_ : *(rare_ = std::make_unique<Rare>()); }
  std::unique_ptr<Rare> rare_;
  Unprobed unprobed_;

  Value root_;
  const abi::TypeRecord* root_record_ = nullptr;
  void* root_address_ = nullptr;
  /// The objects that pointers refer to already, and that are not constructed yet.
  std::set<std::uint64_t> awaited_;
  bool inside_cereal_ = false;
  bool cyclic_ = false;
  bool finished_ = false;
  /// Whether a failed load should empty the caller's root. It may hold a chain of objects whose
  /// destructors would overflow the caller's stack.
  bool owns_root_ = false;
};

}  // namespace ironpickle::internal
