#include "core/value/walk.hpp"

#include <algorithm>
#include <deque>
#include <unordered_set>

#include "core/system/stack.hpp"
#include "core/value/form.hpp"
#include "ironpickle/reflect/error.hpp"
#include "reflect/cast.hpp"
#include "reflect/number.hpp"

namespace ironpickle::internal {
namespace {

using abi::Kind;
using PartCallback = abi::Callback<std::size_t, void*>;

class PathFinder {
 public:
  explicit PathFinder(const void* object) : wanted_(object) {}

  /// From the object outwards.
  std::vector<std::string> steps;

  bool search(const abi::TypeRecord& record, void* value) {
    if (record.has(abi::flag::pointer_free)) return false;
    bool found = false;
    with_enough_stack([&] {
      if (record.kind == Kind::adapted) {
        const LiveForm& form = forms_.emplace_back(record, value);
        found = search(*form.record, form.value.get());
      } else {
        found = record.pointer != nullptr ? follow(record, value) : search_parts(record, value);
      }
    });
    return found;
  }

 private:
  bool follow(const abi::TypeRecord& record, void* pointer) {
    const Object object = pointee_of(record, pointer);
    if (object.owner.get() == wanted_) return true;
    return object.type != nullptr && seen_.insert(object.owner.get()).second &&
           search(*object.type->record, object.owner.get());
  }

  bool search_parts(const abi::TypeRecord& record, void* value) {
    bool found = false;
    for_each_part(record, value, [&](const Part& part) {
      if (found || !search(*part.record, part.value)) return;
      found = true;
      if (part.field != nullptr) steps.push_back("." + part.name());
      if (part.indexed) steps.push_back("[" + part.name() + "]");
    });
    return found;
  }

  const void* wanted_;
  std::unordered_set<const void*> seen_;
  std::deque<LiveForm> forms_;
};

/// Null if it is a copy, or if a getter throws. Those who ask are cleaning up, and cannot report
/// it.
void* form_in_place(const abi::TypeRecord& adapted, void* subject) try {
  if (!adapted.conversion->in_place) return nullptr;
  const LiveForm form(adapted, subject);
  return form.is_copy() ? nullptr : form.value.get();
} catch (const Error&) {
  return nullptr;
}

}  // namespace

std::string Part::name() const {
  if (field != nullptr) return field->name();
  if (key != nullptr && key->record->kind == Kind::string && key->record->extent == 1) {
    std::string text;
    auto copy = [&](std::size_t size, void* characters) {
      text.assign(static_cast<const char*>(characters), size);
    };
    key->record->visit(key->value, PartCallback::to(copy));
    return text;
  }
  const abi::TypeRecord* integer = key != nullptr ? key->record : nullptr;
  if (integer != nullptr && integer->kind == Kind::enumeration) integer = &integer->parts[0]();
  if (integer != nullptr && integer->kind >= Kind::boolean &&
      integer->kind <= Kind::unsigned_integer) {
    const Number number = read_number(integer->kind, integer->size, key->value);
    return number < 0 ? std::to_string(static_cast<std::int64_t>(number))
                      : std::to_string(enumerator_bits(number));
  }
  return indexed ? std::to_string(index) : "";
}

void for_each_part(const abi::TypeRecord& record, void* value,
                   const std::function<void(const Part&)>& visitor) {
  if (record.kind == Kind::structure) {
    for (const Field& field : entry_of(record).fields)
      visitor({&field.type(), field.locate(value), &field});
    return;
  }
  if (record.visit == nullptr || record.parts.size == 0) return;

  const bool indexed = record.kind != Kind::optional && record.kind != Kind::variant;
  std::size_t index = 0;
  Part key{};
  auto report = [&](std::size_t which, void* address) {
    const Part part{&record.parts[which](),
                    address,
                    nullptr,
                    indexed,
                    index,
                    key.record != nullptr ? &key : nullptr};
    visitor(part);
    const bool is_key = record.kind == Kind::map && which == 0;
    key = is_key ? part : Part{};
    if (!is_key) ++index;
  };
  record.visit(value, PartCallback::to(report));
}

void for_each_link(const abi::TypeRecord& record, void* value,
                   const std::function<void(const abi::TypeRecord&, void*)>& visitor) {
  if (record.has(abi::flag::pointer_free)) return;
  with_enough_stack([&] {
    if (record.kind == Kind::unique) {
      const Object object = pointee_of(record, value);
      if (object.type != nullptr) for_each_link(*object.type->record, object.owner.get(), visitor);
    } else if (record.pointer != nullptr) {
      visitor(record, value);
    } else if (record.kind == Kind::adapted) {
      if (void* form = form_in_place(record, value))
        for_each_link(record.parts[0](), form, visitor);
    } else {
      for_each_part(record, value,
                    [&](const Part& part) { for_each_link(*part.record, part.value, visitor); });
    }
  });
}

std::string path_to(const abi::TypeRecord& record, void* value, const void* object) {
  constexpr std::size_t most_steps = 40;
  PathFinder finder(object);
  finder.search(record, value);
  std::string path = finder.steps.size() > most_steps ? "..." : "";
  for (std::size_t i = std::min(finder.steps.size(), most_steps); i != 0; --i)
    path += finder.steps[i - 1];
  return path;
}

}  // namespace ironpickle::internal
