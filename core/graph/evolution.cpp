#include "core/graph/evolution.hpp"

#include <algorithm>
#include <optional>
#include <sstream>

#include "core/graph/compose.hpp"
#include "core/graph/field_loader.hpp"
#include "core/graph/long_double.hpp"
#include "core/graph/stored_rules.hpp"
#include "core/value/settle.hpp"
#include "core/value/walk.hpp"
#include "ironpickle/reflect/type.hpp"
#include "reflect/calls.hpp"
#include "reflect/number.hpp"

namespace ironpickle::internal {
namespace {

using abi::Kind;

void load_enumeration(GraphReader& in, const SchemaNode& stored, const abi::TypeRecord& record,
                      void* value) {
  Number number = read_stored_number(in, *stored.parts[0]);
  const std::vector<SchemaEnumerator>& local = entry_of(record).schema().enumerators;
  const std::string* lost = nullptr;
  for (const SchemaEnumerator& old : stored.enumerators) {
    if (old.value != enumerator_bits(number) || local.empty()) continue;
    const auto same = std::find_if(local.begin(), local.end(),
                                   [&](const auto& now) { return now.name == old.name; });
    if (same != local.end())
      return store_exactly(enumerator_number(record.parts[0](), same->value), record.parts[0](),
                           value);
    lost = &old.name;
  }
  if (lost != nullptr)
    throw Mismatch("the stored enumerator " + quote(*lost) + " is not declared any more");
  // A value with no name, such as several flags, means the same only if no name has moved.
  for (const SchemaEnumerator& now : local) {
    for (const SchemaEnumerator& old : stored.enumerators) {
      if (old.name == now.name && old.value != now.value)
        throw Mismatch("the stored value has no name, and the enum has been renumbered");
    }
  }
  store_exactly(number, record.parts[0](), value);
}

/// The alternative that a stored type goes to: an identical one, or else the only one that fits.
std::size_t choose_alternative(const SchemaNode& stored, std::size_t stored_index,
                               const abi::TypeRecord& variant) {
  const auto is_identical = [&](std::size_t i) {
    return identical(stored, entry_of(variant.parts[i]()).schema());
  };
  const auto was_unsigned_char = [&](std::size_t i) {
    return variant.parts[i]().has(abi::flag::character) && stored.kind == Kind::unsigned_integer &&
           stored.extent == 1;
  };
  if (stored_index < variant.parts.size &&
      (is_identical(stored_index) || was_unsigned_char(stored_index)))
    return stored_index;
  std::vector<std::size_t> exact;
  std::vector<std::size_t> same_kind;
  std::vector<std::size_t> fitting;
  for (std::size_t i = 0; i != variant.parts.size; ++i) {
    if (!convertible(stored, variant.parts[i]())) continue;
    fitting.push_back(i);
    if (stored.kind == seen_as(variant.parts[i]()).kind) same_kind.push_back(i);
    if (is_identical(i)) exact.push_back(i);
  }
  for (const auto* candidates : {&exact, &same_kind, &fitting}) {
    if (candidates->size() == 1) return candidates->front();
  }
  throw mismatch_of(stored, variant);
}

/// Reads past the stored optionals and variants that the current type lacks, and returns the schema
/// of the value inside.
const SchemaNode& unwrap(GraphReader& in, const SchemaNode& stored, const abi::TypeRecord& record) {
  if (stored.kind == record.kind || record.kind == Kind::optional) return stored;
  if (stored.kind == Kind::optional) {
    if (!detail::read_bool(in))
      throw Mismatch("the stored optional is empty, and a " + describe(record) + " cannot be");
    return unwrap(in, *stored.parts[0], record);
  }
  if (stored.kind != Kind::variant) return stored;
  const std::uint64_t index = detail::read_varint(in);
  if (index >= stored.parts.size()) detail::fail(in, abi::Fault::bad_value);
  return unwrap(in, *stored.parts[index], record);
}

/// The arguments of a record's `fill` or `assemble`.
struct Elements {
  std::size_t count = 0;
  std::vector<Value> values;
};

/// Reads the number of elements in a list, a map or a tuple.
std::size_t read_length(GraphReader& in, const SchemaNode& stored, const abi::TypeRecord& record) {
  const bool fixed = stored.kind == Kind::array || stored.kind == Kind::tuple;
  const std::size_t count = !fixed                       ? detail::read_count(in)
                            : stored.kind == Kind::array ? stored.extent
                                                         : stored.parts.size();
  if (fixed && count == 0) detail::take(in, 1);
  if (record.kind == Kind::array && count != record.extent) {
    throw Mismatch(std::to_string(count) + " elements were stored, and the array has " +
                   std::to_string(record.extent));
  }
  return count;
}

Elements read_contents(GraphReader& in, const SchemaNode& stored, const abi::TypeRecord& record) {
  Elements contents;
  const auto add = [&](const SchemaNode& from, std::size_t part) {
    contents.values.push_back(load_new(in, from, record.parts[part]()));
  };
  if (record.kind == Kind::optional) {
    contents.count = stored.kind != Kind::optional || detail::read_bool(in) ? 1 : 0;
    if (contents.count != 0) add(stored.kind == Kind::optional ? *stored.parts[0] : stored, 0);
  } else if (record.kind == Kind::variant) {
    const bool was_variant = stored.kind == Kind::variant;
    const std::uint64_t index = was_variant ? detail::read_varint(in) : record.parts.size;
    if (was_variant && index >= stored.parts.size()) detail::fail(in, abi::Fault::bad_value);
    const SchemaNode& alternative = was_variant ? *stored.parts[index] : stored;
    contents.count = choose_alternative(alternative, index, record);
    add(alternative, contents.count);
  } else {
    contents.count = read_length(in, stored, record);
    for (std::size_t i = 0; i != contents.count; ++i) {
      const std::size_t part = record.kind == Kind::tuple ? i : 0;
      add(*stored.parts[part], part);
      if (record.kind == Kind::map) add(*stored.parts[1], 1);
    }
  }
  return contents;
}

bool has_same_elements(const SchemaNode& stored, const abi::TypeRecord& record) {
  return stored.kind == record.kind &&
         std::ranges::equal(stored.parts, entry_of(record).schema().parts,
                            [](auto* first, auto* second) { return identical(*first, *second); });
}

void load_container(GraphReader& in, const SchemaNode& stored, const abi::TypeRecord& record,
                    void* value) {
  const bool wraps = record.kind == Kind::optional || record.kind == Kind::variant;
  const bool checked = !wraps && load_rules(in, stored, record, value);
  const abi::RuleCalls* rules = rule_calls(record);
  if (rules != nullptr && rules->load != nullptr && has_same_elements(stored, record))
    return rules->load(in, value, checked);
  if (record.kind == Kind::array || record.kind == Kind::tuple) {
    read_length(in, stored, record);
    return for_each_part(record, value, [&](const Part& part) {
      load_into(in, *stored.parts[record.kind == Kind::tuple ? part.index : 0], *part.record,
                part.value);
    });
  }
  if (record.fill == nullptr) throw Mismatch("its elements have changed, and they cannot be moved");
  const Elements contents = read_contents(in, stored, record);
  const std::vector<void*> parts = addresses_of(contents.values);
  if (checked && rules != nullptr && rules->check != nullptr && contents.count != 0) {
    rules->require(value);
    rules->check(in, value, contents.count, parts.data());
  }
  if (!record.fill(value, contents.count, parts.data()))
    throw Mismatch("two of the stored keys are equal");
  in.unsettled |= record.reorder != nullptr;
}

/// Whether the compiled codec can read the stored value. For a class, FieldLoader decides.
bool has_fast_path(const SchemaNode& stored, const abi::TypeRecord& record) {
  return record.load != nullptr && record.kind != Kind::cereal && record.kind != Kind::structure &&
         identical(stored, entry_of(record).schema());
}

void load_leaf(GraphReader& in, const SchemaNode& stored, const abi::TypeRecord& record,
               void* value) {
  if (is_number(record.kind)) {
    store_exactly(read_stored_number(in, stored), record, value);
  } else if (record.kind == Kind::enumeration) {
    load_enumeration(in, stored, record, value);
  } else if (record.kind == Kind::tensor) {
    const std::uint64_t index = detail::read_varint(in);
    *static_cast<Tensor*>(value) = index != 0 ? in.tensor(index - 1) : Tensor();
  } else if (record.kind == Kind::type) {
    const std::uint64_t row = detail::read_varint(in);
    *static_cast<Type*>(value) = row != 0 ? Type(&in.class_in_row(row - 1)) : Type();
  } else {
    // A complex number, a duration or a time point, which is its parts side by side.
    const abi::TypeRecord& part = record.parts[0]();
    for (std::size_t offset = 0; offset != record.size; offset += part.size) {
      load_into(in, *stored.parts[0], part, static_cast<std::byte*>(value) + offset);
    }
  }
}

/// A form that is only a copy is gone by the end of the load, so it is settled now.
Value load_form(GraphReader& in, const SchemaNode& stored, const abi::TypeRecord& adapted) {
  const bool was_unsettled = std::exchange(in.unsettled, false);
  Value form;
  detail::nested(in, [&] { form = load_new(in, stored, adapted.parts[0]()); });
  if (in.unsettled && !adapted.conversion->in_place) Settler().run(&form.record(), form.get());
  in.unsettled |= was_unsettled;
  charge_conversion(in, adapted, form.get());
  return form;
}

/// Whether a value that exists already must be replaced, because its constructor takes its state.
bool is_constructed_from_input(const abi::TypeRecord& record) {
  if (record.kind == Kind::cereal) return record.load == nullptr;
  const abi::ConstructorRecord* rebuild =
      record.kind == Kind::structure ? record.declaration->rebuild : nullptr;
  return rebuild != nullptr && rebuild->parameters.size != 0;
}

}  // namespace

Number read_stored_number(GraphReader& in, const SchemaNode& stored) {
  if (stored.kind == Kind::boolean) return detail::read_bool(in) ? 1 : 0;
  if (stored.extent <= sizeof(double))
    return read_number(stored.kind, stored.extent, detail::take(in, stored.extent));
  if (const auto number = read_long_double(in, stored.detail)) return *number;
  throw Mismatch(long_double_does_not_fit);
}

void store_exactly(Number number, const abi::TypeRecord& record, void* value) {
  // On aarch64, 0.1.0 stored a char as unsigned.
  if (record.has(abi::flag::character) && record.kind == Kind::signed_integer && number > 127 &&
      number < 256)
    number -= 256;
  if (write_number_exactly(record, value, number)) return;
  std::ostringstream text;
  text.precision(std::numeric_limits<Number>::digits10 + 2);
  text << "the stored value " << number << " does not fit " << describe(record);
  throw Mismatch(text.str());
}

void load_into(GraphReader& in, const SchemaNode& wrapped, const abi::TypeRecord& record,
               void* existing) {
  if (record.kind == Kind::adapted)
    return write_form(record, existing, load_form(in, wrapped, record).get());
  const SchemaNode& stored = unwrap(in, wrapped, record);
  if (has_fast_path(stored, record)) return record.load(in, existing);
  if (!convertible(stored, record)) throw mismatch_of(stored, record);

  if (record.pointer != nullptr) {
    in.read_pointer(record, existing);
  } else if (is_constructed_from_input(record)) {
    if (record.move_into == nullptr)
      throw Mismatch("a " + describe(record) + " cannot be moved into its place");
    record.move_into(existing, load_new(in, stored, record).get());
  } else if (record.kind == Kind::structure) {
    FieldLoader(in, stored, record).load_into(existing);
  } else if (record.kind == Kind::cereal) {
    in.read_cereal_into(record, existing);
  } else if (record.visit != nullptr) {
    detail::nested(in, [&] { load_container(in, stored, record, existing); });
  } else {
    load_leaf(in, stored, record, existing);
  }
}

void build(GraphReader& in, const SchemaNode& wrapped, const abi::TypeRecord& record, void* memory,
           abi::Callback<> constructed, bool extended) {
  if (record.kind == Kind::adapted && record.conversion->make != nullptr) {
    make_from_form(record, memory, load_form(in, wrapped, record).get());
    return constructed();
  }
  if (record.construct != nullptr && !extended) {
    record.construct(memory);
    constructed();
    return load_into(in, wrapped, record, memory);
  }
  const SchemaNode& stored = unwrap(in, wrapped, record);
  if (!convertible(stored, record)) throw mismatch_of(stored, record);
  if (record.kind == Kind::structure && record.declaration->rebuild != nullptr &&
      memory_of(record, extended).destroy != nullptr) {
    FieldLoader(in, stored, record).build(memory, constructed, extended);
  } else if (record.load_new != nullptr && !extended) {
    auto load = [&] { record.load_new(in, memory, constructed); };
    in.read_cereal(record, abi::Callback<>::to(load));
  } else if (record.assemble != nullptr && !extended) {
    if (record.kind != Kind::variant) in.skip_rules(stored);
    const Elements contents = read_contents(in, stored, record);
    record.assemble(memory, contents.count, addresses_of(contents.values).data());
    constructed();
  } else {
    throw SchemaError("cannot construct a " + describe(record) +
                      ". Give it a default constructor, or declare construct_from(...).");
  }
}

void charge_conversion(GraphReader& in, const abi::TypeRecord& adapted, void* form) {
  if (adapted.conversion->memory_for != nullptr) {
    detail::charge(in, adapted.conversion->memory_for(form), 1);
  } else if (adapted.parts[0]().kind == Kind::tensor) {
    // A tensor whose axes are expanded has far more elements than the input has bytes.
    const Tensor& tensor = *static_cast<const Tensor*>(form);
    if (tensor) detail::charge(in, tensor.size(), size_of(tensor.dtype()));
  }
}

Value load_new(GraphReader& in, const SchemaNode& stored, const abi::TypeRecord& record) {
  detail::charge(in, 1, record.size + sizeof(Value));
  Value value(record);
  auto constructed = [&] { value.mark_constructed(); };
  build(in, stored, record, value.get(), abi::Callback<>::to(constructed), false);
  return value;
}

}  // namespace ironpickle::internal
