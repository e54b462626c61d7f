// The one walk that names a value's tensors: for files, state dicts and a layer's children.
//
// A value is a graph. Its nodes are tensors, C++ objects and the guest's values, and its edges are
// fields, attributes, keys and indices. A tensor's name is a path to it from the root:
//
//     model --blocks.0--> Linear --weight--> tensor       "blocks.0.weight"
//           --head------> (the same Linear)               "head.weight"
//
// A shared object has several paths, so its tensors have several names. No path passes through a
// node twice, which makes their number finite, but it can still be exponential: sixty layers that
// each hold the next one twice have 2^60. So `every_name` has a limit, and `shortest_names` is
// there for when that is reached.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/value/form.hpp"
#include "ironpickle/core/tensor.hpp"
#include "reflect/value.hpp"

namespace ironpickle::internal {

using NamedTensors = std::vector<std::pair<std::string, Tensor>>;

/// An adapted value whose form is a tensor, or a plain array, and the object that has it by value
/// or by unique_ptr.
struct Lender {
  const abi::TypeRecord* record = nullptr;
  void* value = nullptr;
  Object holder{};
};

std::string join_names(const std::string& outer, const std::string& inner);

/// A node's members are read when they are first needed. Nodes live as long as the graph.
class MemberGraph {
 public:
  struct Node;
  struct Edge {
    std::string name;
    Node* target;
    bool is_shortest = false;
    /// For a C++ pointer: the type that it is declared to point to.
    const abi::TypeRecord* pointee = nullptr;
  };
  struct Node {
    // It is one of these three. An object of a type that is not declared has no `type`.
    Tensor tensor{};
    Object object{};
    std::shared_ptr<void> guest_value{};

    /// For a tensor that is an adapter's form. For an object that is part of another, only
    /// `holder`.
    Lender lender{};
    /// For a tensor that a conversion has made for this graph. Writing to it changes nothing else.
    bool is_copy = false;

    std::vector<Edge> members{};
    bool has_fields = false;
    bool has_guest_members = false;
    bool is_on_path = false;
  };

  /// A form that holds such tensors, and what it was read from. Inner ones come first.
  struct CopiedForm {
    const abi::TypeRecord* adapted;
    void* subject;
    void* form;
    std::vector<Node*> tensors;
  };
  std::vector<CopiedForm> copied_forms;
  /// The polymorphic classes that such forms hold by value. They are copies, and get no node.
  std::vector<const abi::TypeRecord*> copied_classes;

  /// Adds what the guest knows: a guest value's members, or those of an object's Python half.
  std::function<void(MemberGraph&, Node&)> add_guest_members;
  /// Whether a value of a cereal type gets a node, though its members are hidden.
  bool lists_cereal_values = false;
  /// Whether vectors, arrays and fields of numbers count as tensors: see plain_arrays.hpp.
  bool lists_plain_arrays = false;

  Node& add(const Tensor& tensor) { return nodes_.emplace_back(Node{.tensor = tensor}); }
  // Each of these returns the node that the graph has for it, if there is one.
  Node& add(const Object& object);
  Node& add(const abi::TypeRecord& record, void* value);
  /// An object that was saved as this copy of it, so its matrices are the copy's.
  void add_with_copy(const Object& object, const Object& copy);
  Node& add_guest_value(std::shared_ptr<void> value);

  /// Reads the C++ fields of every node now, and of all that they reach, before they can change.
  void read_fields();

  const std::vector<Edge>& members_of(Node& node);

  /// Depth first. `enter` gets each edge with its path, and says whether to go on through it.
  using Visitor = std::function<bool(const std::string& path, const Edge& edge)>;
  void walk(Node& root, const Visitor& enter, std::size_t deepest = SIZE_MAX);

  // These two drop the edges that lead to no tensor.

  /// Nothing if the paths to nodes that have one already take more than about `limit` bytes.
  std::optional<NamedTensors> every_name(Node& root, std::size_t limit,
                                         std::size_t deepest = SIZE_MAX);
  /// Each object is entered once, by its shortest path.
  NamedTensors shortest_names(Node& root, std::size_t deepest);

 private:
  void read_fields(Node& node);
  void add_edges(Node& node, const std::string& name, const abi::TypeRecord& record, void* value,
                 int depth);
  void add_form(Node& node, const std::string& name, const abi::TypeRecord& adapted, void* subject,
                int depth);
  /// Returns whether it was one.
  bool add_plain_array(Node& node, const std::string& name, const abi::TypeRecord& record,
                       void* value);
  void add_inner(Node& node, const std::string& name, Node& inner);
  std::size_t survey(Node& root);

  std::deque<Node> nodes_;
  std::size_t nodes_read_ = 0;
  std::vector<std::shared_ptr<void>> forms_;
  /// Inside a form that is a copy, and inside the second reading of one.
  bool in_copy_ = false;
  bool is_probing_ = false;
  std::map<std::pair<const void*, const TypeEntry*>, Node*> by_identity_;
};

}  // namespace ironpickle::internal
