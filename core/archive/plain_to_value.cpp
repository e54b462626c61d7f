#include "core/archive/plain_to_value.hpp"

#include <bit>

#include "core/graph/compose.hpp"
#include "core/graph/copy.hpp"
#include "core/graph/evolution.hpp"
#include "core/system/stack.hpp"
#include "core/value/settle.hpp"
#include "reflect/cast.hpp"
#include "reflect/number.hpp"

namespace ironpickle::internal {
namespace {

using abi::Kind;
using Tag = Plain::Tag;

[[noreturn]] void refuse(const Plain& plain, const abi::TypeRecord& record) {
  constexpr std::array names{"None",  "a bool", "an int", "an int",   "a float",  "a str",
                             "bytes", "a list", "a dict", "a tensor", "an object"};
  throw Mismatch(std::string(names.at(static_cast<std::size_t>(plain.tag))) + " was stored where " +
                 describe(record) + " is wanted");
}

const Plain* find(const Plain& dict, std::string_view key) {
  for (std::size_t i = 0; i != dict.items.size(); i += 2) {
    if (dict.items[i]->tag == Tag::text && dict.items[i]->text == key) return dict.items[i + 1];
  }
  return nullptr;
}

void set_number(const Plain& plain, const abi::TypeRecord& record, void* value) {
  if (plain.tag < Tag::boolean || plain.tag > Tag::real ||
      (plain.tag == Tag::boolean) != (record.kind == Kind::boolean))
    refuse(plain, record);
  const auto whole = static_cast<Number>(plain.number);
  store_exactly(plain.tag == Tag::real       ? std::bit_cast<double>(plain.number)
                : plain.tag == Tag::negative ? -whole - 1
                                             : whole,
                record, value);
}

Value to_form(GraphReader& graph, const Plain& stored, const abi::TypeRecord& adapted) {
  Value form = to_value(graph, stored, adapted.parts[0]());
  if (!adapted.conversion->in_place) Settler().run(&form.record(), form.get());
  charge_conversion(graph, adapted, form.get());
  return form;
}

void set_fields(GraphReader& graph, const Plain& dict, const abi::TypeRecord& record, void* value) {
  bool is_related = dict.items.empty();
  for (const Field& field : entry_of(record).fields) {
    const Plain* item = find(dict, field.name());
    for (const char* earlier : field.record->earlier_names)
      item = item != nullptr ? item : find(dict, earlier);
    if (item == nullptr) continue;
    is_related = true;
    try {
      const Value given = field.is_property()
                              ? to_form(graph, *item, field.type())
                              : to_value(graph, *item, field.type(), field.locate(value));
      assign(field, value, given.get(), Settle::later);
    } catch (const Mismatch& mismatch) {
      throw Mismatch("in " + quote(field.name()) + ", " + mismatch.what());
    }
  }
  if (!is_related) throw Mismatch("no key of the stored dict is a field of " + describe(record));
}

void set_leaf(GraphReader& graph, const Plain& stored, const abi::TypeRecord& record, void* value) {
  const Plain& plain = stored.untyped();
  const bool is_link = record.kind == Kind::shared || record.kind == Kind::weak;
  const bool is_text = record.kind == Kind::string || record.kind == Kind::path;
  if (plain.tag == Tag::none && (record.pointer != nullptr || record.kind == Kind::tensor)) return;
  if (stored.tag == Tag::typed && stored.text == "integer")
    throw Mismatch("a stored int has over 64 bits");
  if (record.kind == Kind::boolean || is_number(record.kind)) {
    set_number(plain, record, value);
  } else if (record.kind == Kind::enumeration || record.kind == Kind::duration ||
             record.kind == Kind::time_point) {
    set_leaf(graph, stored, record.parts[0](), value);
  } else if (record.kind == Kind::complex && plain.tag == Tag::list && plain.items.size() == 2) {
    set_number(plain.items[0]->untyped(), record.parts[0](), value);
    set_number(plain.items[1]->untyped(), record.parts[0](),
               static_cast<std::byte*>(value) + (record.size / 2));
  } else if (is_text && record.extent == 1 && (plain.tag == Tag::text || plain.tag == Tag::bytes)) {
    detail::charge(graph, plain.text.size(), 1);
    void* characters = const_cast<char*>(plain.text.data());
    record.fill(value, plain.text.size(), &characters);
  } else if (record.kind == Kind::tensor && plain.tag == Tag::tensor) {
    *static_cast<Tensor*>(value) = graph.tensor(plain.number);
  } else if (is_link && plain.tag == Tag::object) {
    const Object object = graph.object(plain.number);
    if (!point_at(record, value, object))
      throw Mismatch(explain_not_a(*object.type->record, record.parts[0]()));
  } else if (record.kind == Kind::structure && plain.tag == Tag::dict) {
    set_fields(graph, plain, record, value);
  } else {
    refuse(plain, record);
  }
}

Value to_variant(GraphReader& graph, const Plain& stored, const abi::TypeRecord& record) {
  // Prefer an alternative of the same kind, since an int also fits a float, and 2.0 fits an int.
  for (const bool same_kind : {true, false}) {
    for (std::size_t index = 0; index != record.parts.size; ++index) {
      const abi::TypeRecord& part = record.parts[index]();
      if (same_kind !=
          ((seen_as(part).kind == Kind::floating) == (stored.untyped().tag == Tag::real)))
        continue;
      std::vector<Value> alternative;
      try {
        alternative.push_back(to_value(graph, stored, part));
      } catch (const Mismatch&) {
        continue;
      }
      return compose(record, index, alternative, Settle::later);
    }
  }
  refuse(stored.untyped(), record);
}

Value to_container(GraphReader& graph, const Plain& stored, const abi::TypeRecord& record,
                   const void* model) {
  const Plain& plain = stored.untyped();
  std::vector<Value> parts;
  if (record.kind == Kind::optional) {
    if (plain.tag != Tag::none) parts.push_back(to_value(graph, stored, record.parts[0]()));
    return compose(record, parts.size(), parts, Settle::later);
  }
  if (record.parts.size == 0 && plain.tag == Tag::none) return Value::blank(record);
  const std::size_t count = plain.items.size();
  if (plain.tag != (record.kind == Kind::map ? Tag::dict : Tag::list) ||
      (record.kind == Kind::array && count != record.extent) ||
      (record.kind == Kind::tuple && count != record.parts.size))
    refuse(plain, record);
  for (std::size_t i = 0; i != count; ++i)
    parts.push_back(to_value(graph, *plain.items[i], record.parts[i % record.parts.size]()));
  return compose(record, record.kind == Kind::map ? count / 2 : count, parts, Settle::later, model);
}

}  // namespace

Value to_value(GraphReader& graph, const Plain& stored, const abi::TypeRecord& record,
               const void* model) {
  detail::charge(graph, 1, record.size + sizeof(Value));
  const Plain& plain = stored.untyped();
  Value value;
  with_enough_stack([&] {
    if (record.kind == Kind::adapted) {
      value = from_form(record, to_form(graph, stored, record).get());
    } else if (record.kind == Kind::variant) {
      value = to_variant(graph, stored, record);
    } else if (record.kind >= Kind::sequence && record.kind <= Kind::optional) {
      value = to_container(graph, stored, record, model);
    } else if (plain.tag == Tag::object &&
               same_type(*graph.object(plain.number).type->record, record)) {
      value = shallow_copy(record, graph.object(plain.number).owner.get(), Settle::later);
    } else {
      if (record.construct == nullptr) refuse(plain, record);
      value = Value::blank(record);
      set_leaf(graph, stored, record, value.get());
    }
  });
  return value;
}

const Plain& entry_of(const Plain& dict, std::string_view key) {
  const Plain* found = dict.untyped().tag == Tag::dict ? find(dict.untyped(), key) : nullptr;
  if (found == nullptr) throw Mismatch("the file holds no dict with the key " + quote(key));
  return *found;
}

}  // namespace ironpickle::internal
