#include "core/value/member_graph.hpp"

#include <unordered_map>
#include <unordered_set>

#include "core/system/stack.hpp"
#include "core/value/plain_arrays.hpp"
#include "core/value/walk.hpp"
#include "reflect/cast.hpp"

namespace ironpickle::internal {
namespace {

/// Whether it can lead to a tensor, other than through a weak pointer or a function.
bool may_hold_tensors(const abi::TypeRecord& record) {
  using abi::Kind;
  if (record.kind == Kind::weak || record.kind == Kind::function) return false;
  return record.kind == Kind::tensor || record.kind == Kind::structure ||
         record.kind == Kind::cereal || record.pointer != nullptr ||
         std::any_of(record.parts.begin(), record.parts.end(),
                     [](abi::RecordOf part) { return may_hold_tensors(part()); });
}

/// A single number counts only as a field inside the object, or a list of points would be many.
bool leads_to_plain_arrays(const Object& object, const abi::TypeRecord& whole, const Part& part) {
  const bool is_key = whole.kind == abi::Kind::map && part.key == nullptr;
  if (is_key || (part.field != nullptr && part.field->record->is_const)) return false;
  const auto offset = reinterpret_cast<std::uintptr_t>(part.value) -
                      reinterpret_cast<std::uintptr_t>(object.owner.get());
  const bool is_inside = object.type != nullptr && offset < object.type->record->size;
  return may_hold_plain_arrays(*part.record) ||
         (part.field != nullptr && is_inside && part.record->kind <= abi::Kind::floating);
}

const Object& holder_of(const MemberGraph::Node& node) {
  const bool is_part = node.object.owner.use_count() == 0 && node.lender.holder.type != nullptr;
  return is_part ? node.lender.holder : node.object;
}

}  // namespace

std::string join_names(const std::string& outer, const std::string& inner) {
  return outer.empty() || inner.empty() ? outer + inner : outer + "." + inner;
}

MemberGraph::Node& MemberGraph::add(const Object& object) {
  Node*& node = by_identity_[{object.owner.get(), object.type}];
  if (node == nullptr) node = &nodes_.emplace_back();
  if (node->object.owner.use_count() == 0) node->object = object;
  return *node;
}

MemberGraph::Node& MemberGraph::add(const abi::TypeRecord& record, void* value) {
  return add(Object{std::shared_ptr<void>(std::shared_ptr<void>(), value), &entry_of(record)});
}

void MemberGraph::add_with_copy(const Object& object, const Object& copy) {
  Node& node = add(object);
  if (std::exchange(node.has_fields, true)) return;
  forms_.push_back(copy.owner);
  add_edges(node, "", *copy.type->record, copy.owner.get(), 0);
}

MemberGraph::Node& MemberGraph::add_guest_value(std::shared_ptr<void> value) {
  Node*& node = by_identity_[{value.get(), nullptr}];
  if (node == nullptr) node = &nodes_.emplace_back(Node{.guest_value = std::move(value)});
  return *node;
}

void MemberGraph::read_fields() {
  for (; nodes_read_ != nodes_.size(); ++nodes_read_) read_fields(nodes_[nodes_read_]);
}

void MemberGraph::read_fields(Node& node) {
  if (!std::exchange(node.has_fields, true) && node.object.type != nullptr)
    add_edges(node, "", *node.object.type->record, node.object.owner.get(), 0);
}

void MemberGraph::add_edges(Node& node, const std::string& name, const abi::TypeRecord& record,
                            void* value, int depth) {
  // A part that is held by value needs no node, unless it may be a layer or it nests deeply.
  constexpr int deepest_inline = 16;
  if (in_copy_ && record.has(abi::flag::polymorphic)) copied_classes.push_back(&record);
  const bool lists_plain = lists_plain_arrays && !in_copy_;
  if (lists_plain && add_plain_array(node, name, record, value)) return;
  if (record.kind == abi::Kind::tensor) {
    if (const Tensor& tensor = *static_cast<Tensor*>(value))
      node.members.push_back({name, &add(tensor)});
  } else if (record.kind == abi::Kind::adapted) {
    with_enough_stack([&] { add_form(node, name, record, value, depth); });
  } else if (record.pointer != nullptr) {
    const Object object = pointee_of(record, value);
    if (in_copy_ && record.kind == abi::Kind::unique && object.type != nullptr) {
      with_enough_stack(
          [&] { add_edges(node, name, *object.type->record, object.owner.get(), depth + 1); });
    } else if (object.owner.get() != nullptr) {
      add_inner(node, name, add(object));
      node.members.back().pointee = &record.parts[0]();
    }
  } else if ((!in_copy_ &&
              (depth >= deepest_inline || (depth != 0 && record.has(abi::flag::polymorphic)))) ||
             (depth != 0 && lists_cereal_values && record.kind == abi::Kind::cereal)) {
    add_inner(node, name, add(record, value));
  } else {
    for_each_part(record, value, [&](const Part& part) {
      const bool is_hooks =
          part.field != nullptr && part.field->owner->record->has(abi::flag::builtin);
      if (!is_hooks && (may_hold_tensors(*part.record) ||
                        (lists_plain && leads_to_plain_arrays(node.object, record, part))))
        add_edges(node, join_names(name, part.name()), *part.record, part.value, depth + 1);
    });
  }
}

bool MemberGraph::add_plain_array(Node& node, const std::string& name,
                                  const abi::TypeRecord& record, void* value) {
  const abi::TypeRecord* matrix = as_matrix(record);
  const Tensor tensor = matrix != nullptr
                            ? *static_cast<Tensor*>(LiveForm(*matrix, value).value.get())
                            : inline_tensor(record, value);
  if (!tensor) return false;
  Node& found = add(tensor);
  found.lender = {matrix != nullptr ? matrix : &record, value, holder_of(node)};
  node.members.push_back({name, &found});
  return true;
}

void MemberGraph::add_inner(Node& node, const std::string& name, Node& inner) {
  inner.lender.holder = holder_of(node);
  node.members.push_back({name, &inner});
}

void MemberGraph::add_form(Node& node, const std::string& name, const abi::TypeRecord& adapted,
                           void* subject, int depth) {
  const auto read_into = [&](Node& target) {
    const LiveForm form(adapted, subject);
    forms_.push_back(form.value);
    const bool was_in_copy = std::exchange(in_copy_, in_copy_ || form.is_copy());
    add_edges(target, name, *form.record, form.value.get(), depth + 1);
    in_copy_ = was_in_copy;
    return form;
  };
  const std::size_t first = node.members.size();
  const LiveForm form = read_into(node);
  if (adapted.conversion->property != nullptr) {  // It lends nothing, since it has a setter.
    for (std::size_t i = first; i != node.members.size(); ++i) {
      Lender& lender = node.members[i].target->lender;
      if (lender.record != nullptr) lender = {&adapted, subject, holder_of(node)};
    }
  }
  if (!form.is_copy() || is_probing_ || node.members.size() == first) return;

  // A tensor is on the subject's own memory if a second reading finds it at the same address.
  Node again;
  is_probing_ = true;
  read_into(again);
  is_probing_ = false;
  CopiedForm copied{&adapted, subject, form.value.get(), {}};
  for (std::size_t i = 0; first + i != node.members.size(); ++i) {
    Node& found = *node.members[first + i].target;
    if (!found.tensor || found.tensor.size() == 0) continue;
    const Tensor* second = i < again.members.size() ? &again.members[i].target->tensor : nullptr;
    if (second == nullptr || !*second || second->data() != found.tensor.data()) {
      found.is_copy = true;
      copied.tensors.push_back(&found);
    } else {
      found.lender = {&adapted, subject, holder_of(node)};
    }
  }
  if (!copied.tensors.empty()) copied_forms.push_back(std::move(copied));
}

const std::vector<MemberGraph::Edge>& MemberGraph::members_of(Node& node) {
  read_fields(node);
  if (!std::exchange(node.has_guest_members, true) && add_guest_members && !node.tensor)
    add_guest_members(*this, node);
  return node.members;
}

void MemberGraph::walk(Node& root, const Visitor& enter, std::size_t deepest) {
  struct Step {
    Node* node;
    std::size_t path_size;
    std::size_t next = 0;
  };
  std::vector<Step> steps{{&root, 0}};
  std::string path;
  root.is_on_path = true;
  while (!steps.empty()) {
    Step& step = steps.back();
    if (step.next == members_of(*step.node).size()) {
      step.node->is_on_path = false;
      steps.pop_back();
      continue;
    }
    const Edge& edge = step.node->members[step.next++];
    path.resize(step.path_size);
    path.append(path.empty() || edge.name.empty() ? "" : ".").append(edge.name);
    if (enter(path, edge) && !edge.target->is_on_path && steps.size() < deepest) {
      edge.target->is_on_path = true;
      steps.push_back({edge.target, path.size()});
    }
  }
}

/// Marks the shortest paths, and drops the edges that lead to no tensor. Returns how many are left.
std::size_t MemberGraph::survey(Node& root) {
  std::vector<Node*> reached{&root};
  std::unordered_map<const Node*, std::vector<Node*>> holders{{&root, {}}};
  std::vector<const Node*> useful;
  for (std::size_t i = 0; i != reached.size(); ++i) {
    Node& node = *reached[i];
    if (node.tensor) useful.push_back(&node);
    members_of(node);
    for (Edge& edge : node.members) {
      const auto [entry, is_new] = holders.try_emplace(edge.target);
      entry->second.push_back(&node);
      edge.is_shortest = is_new;
      if (is_new) reached.push_back(edge.target);
    }
  }
  std::unordered_set<const Node*> is_useful(useful.begin(), useful.end());
  for (std::size_t i = 0; i != useful.size(); ++i) {
    for (const Node* holder : holders[useful[i]]) {
      if (is_useful.insert(holder).second) useful.push_back(holder);
    }
  }
  std::size_t edges = 0;
  for (Node* node : reached) {
    std::erase_if(node->members, [&](const Edge& one) { return !is_useful.contains(one.target); });
    edges += node->members.size();
  }
  return edges;
}

std::optional<NamedTensors> MemberGraph::every_name(Node& root, std::size_t limit,
                                                    std::size_t deepest) {
  constexpr std::size_t allowed_per_edge = 256;
  constexpr std::size_t cost_per_path = 16;
  limit += allowed_per_edge * survey(root);
  NamedTensors found;
  std::unordered_set<const Edge*> taken;
  std::size_t cost = 0;
  const auto enter = [&](const std::string& path, const Edge& edge) {
    if (!taken.insert(&edge).second) cost += path.size() + cost_per_path;
    if (edge.target->tensor) found.emplace_back(path, edge.target->tensor);
    return cost <= limit;
  };
  walk(root, enter, deepest);
  return cost <= limit ? std::optional(std::move(found)) : std::nullopt;
}

NamedTensors MemberGraph::shortest_names(Node& root, std::size_t deepest) {
  survey(root);
  NamedTensors found;
  const auto enter = [&](const std::string& path, const Edge& edge) {
    if (edge.target->tensor) found.emplace_back(path, edge.target->tensor);
    return edge.is_shortest;
  };
  walk(root, enter, deepest);
  return found;
}

}  // namespace ironpickle::internal
