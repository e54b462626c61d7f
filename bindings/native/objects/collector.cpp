#include "bindings/native/objects/collector.hpp"

#include <array>
#include <limits>
#include <map>

#include "bindings/native/objects/half.hpp"
#include "core/value/walk.hpp"
#include "reflect/cast.hpp"

namespace ironpickle::python {
namespace {

/// Young collections are frequent, so they leave the rest of a larger graph to a full one.
constexpr std::size_t most_young_nodes = 8192;

struct Node {
  std::weak_ptr<void> object;
  void* address;
  const TypeEntry* type;
  long owners = 0;
  std::vector<Half*> halves{};
  std::vector<Node*> children{};
  bool closed = false;
  PyObject* stand_in = nullptr;
};

struct StandIn {
  PyObject base;
  const Node* node;
  PyObject* references;
};

struct Snapshot {
  int generation = 0;
  std::map<std::weak_ptr<void>, Node, std::owner_less<>> nodes;
  /// The nodes that have all their owners, and whose fields have not been read yet.
  std::vector<Node*> ready;

  [[nodiscard]] bool is_full() const {
    return generation != oldest_generation && nodes.size() >= most_young_nodes;
  }
};

Snapshot* snapshot = nullptr;

/// The snapshot holds one reference to each stand-in, which the stand-in reports as its own. It
/// stops doing so if the native object gains an owner, and so keeps alive all that it refers to.
int traverse_stand_in(PyObject* self, visitproc visit, void* arg) {
  const auto& stand_in = *reinterpret_cast<StandIn*>(self);
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(stand_in.references);
  if (stand_in.node != nullptr && stand_in.node->object.use_count() <= stand_in.node->owners)
    Py_VISIT(self);
  return 0;
}

int clear_stand_in(PyObject* self) {
  Py_CLEAR(reinterpret_cast<StandIn*>(self)->references);
  return 0;
}

PyTypeObject* stand_in_type() {
  static PyObject* const type = [] {
    std::array slots{PyType_Slot{Py_tp_traverse, reinterpret_cast<void*>(traverse_stand_in)},
                     PyType_Slot{Py_tp_clear, reinterpret_cast<void*>(clear_stand_in)},
                     PyType_Slot{}};
    PyType_Spec spec{"ironpickle._native.StandIn", sizeof(StandIn), 0,
                     Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC, slots.data()};
    return PyType_FromSpec(&spec);
  }();
  return reinterpret_cast<PyTypeObject*>(type);
}

Node& count_owners(const std::weak_ptr<void>& object, void* address, const TypeEntry* type,
                   long count) {
  Node& node = snapshot->nodes.try_emplace(object, Node{object, address, type}).first->second;
  node.owners += count;
  if (!node.closed && node.owners == object.use_count()) {
    node.closed = true;
    snapshot->ready.push_back(&node);
  }
  return node;
}

void read_fields(Node& node) {
  const std::shared_ptr<void> kept = node.object.lock();
  if (node.type == nullptr || !kept) return;
  for_each_link(*node.type->record, node.address, [&](const abi::TypeRecord& link, void* pointer) {
    if (link.kind == abi::Kind::weak || snapshot->is_full()) return;
    Object child = pointee_of(link, pointer);
    if (child.owner.use_count() == 0) return;
    const std::weak_ptr<void> weak = child.owner;
    void* child_address = std::exchange(child.owner, nullptr).get();
    node.children.push_back(&count_owners(weak, child_address, child.type, 1));
  });
}

void make_stand_ins() {
  for (auto& [object, node] : snapshot->nodes) {
    if (node.closed) node.stand_in = PyType_GenericAlloc(stand_in_type(), 0);
    if (node.closed && node.stand_in == nullptr) throw py::error_already_set();
  }
  for (auto& [object, node] : snapshot->nodes) {
    if (!node.closed) continue;
    py::list references;
    for (const Node* child : node.children) {
      if (child->closed) references.append(py::handle(child->stand_in));
    }
    for (Half* half : node.halves) {
      if (half->pinned) references.append(py::handle(half->self));
      half->stand_in = Py_NewRef(node.stand_in);
    }
    auto& stand_in = *reinterpret_cast<StandIn*>(node.stand_in);
    stand_in.node = &node;
    stand_in.references = references.release().ptr();
  }
}

bool is_held_by_cpp(const Half* half) {
  return half->pinned && half->object.owner.use_count() > half->own_count;
}

void take_snapshot(int generation) {
  const std::vector<Half*> halves = halves_up_to(generation);
  if (std::ranges::none_of(halves, is_held_by_cpp)) return;

  snapshot = new Snapshot;
  snapshot->generation = generation;
  for (Half* half : halves) {
    if (Py_REFCNT(half->self) == 0) continue;
    count_owners(half->object.owner, half->object.owner.get(), half->object.type, half->own_count)
        .halves.push_back(half);
  }
  while (!snapshot->ready.empty()) {
    Node* node = snapshot->ready.back();
    snapshot->ready.pop_back();
    read_fields(*node);
  }
  make_stand_ins();
}

void drop_snapshot() {
  const std::unique_ptr<Snapshot> taken(std::exchange(snapshot, nullptr));
  if (!taken) return;
  for (Half* half : halves_up_to(taken->generation)) Py_CLEAR(half->stand_in);
  // The links go first, or freeing one stand-in would recurse down a long chain of them.
  for (auto& [object, node] : taken->nodes) {
    if (node.stand_in == nullptr) continue;
    reinterpret_cast<StandIn*>(node.stand_in)->node = nullptr;
    clear_stand_in(node.stand_in);
  }
  for (auto& [object, node] : taken->nodes) Py_XDECREF(node.stand_in);
}

bool full_collection_is_due = false;

/// In blocks of Python's allocator. A pinned half counts for many, as it may hold a whole model.
std::size_t heap_size() {
  constexpr std::size_t blocks_per_half = 64;
  return py::module_::import("sys").attr("getallocatedblocks")().cast<std::size_t>() +
         (blocks_per_half * count_pinned_halves());
}

void plan_full_collection(int generation) {
  constexpr unsigned between_measurements = 8;
  static unsigned collections = 0;
  static std::size_t least_size = std::numeric_limits<std::size_t>::max();
  if (generation == oldest_generation) {
    full_collection_is_due = false;
    least_size = heap_size();
    return;
  }
  if (count_pinned_halves() == 0 || ++collections % between_measurements != 0) return;
  const std::size_t size = heap_size();
  least_size = std::min(least_size, size);
  if (size - least_size <= least_size / 4) return;
  least_size = size;
  if (std::ranges::none_of(halves_up_to(oldest_generation), is_held_by_cpp)) return;
  full_collection_is_due = true;  // One collection cannot begin inside another.
  Py_AddPendingCall(
      [](void* /*unused*/) {
        collect_if_due();
        return 0;
      },
      nullptr);
}

}  // namespace

void on_collection(const std::string& phase, const py::dict& info) {
  drop_snapshot();
  const int generation = generation_covered(info["generation"].cast<int>());
  if (phase == "start") return take_snapshot(generation);
  age_halves(generation);
  if (collects_in_increments()) plan_full_collection(generation);
}

void collect_if_due() {
  if (std::exchange(full_collection_is_due, false)) PyGC_Collect();
}

}  // namespace ironpickle::python
