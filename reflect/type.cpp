#include "ironpickle/reflect/type.hpp"

#include <algorithm>

#include "reflect/cast.hpp"
#include "reflect/factory.hpp"
#include "reflect/guest_types.hpp"
#include "reflect/registry.hpp"
#include "reflect/text/byte_string.hpp"

namespace ironpickle {

using internal::TypeEntry;

namespace {

std::atomic<internal::GuestTypes*> guest_types = nullptr;

}  // namespace

void internal::set_guest_types(GuestTypes& guest) { guest_types = &guest; }

const TypeEntry& internal::guest_entry(const GuestTypes::Class& guest_class) {
  static std::mutex mutex;
  static auto& entries = *new std::map<std::pair<std::string, const TypeEntry*>, TypeEntry>;
  const std::lock_guard lock(mutex);
  const auto [place, added] = entries.try_emplace({guest_class.name, guest_class.native_base},
                                                  *guest_class.native_base->record);
  if (added) {
    place->second.name = guest_class.name;
    place->second.naming = abi::Naming::declared;
    place->second.guest_of = guest_class.native_base;
  }
  return place->second;
}

const TypeEntry& Type::entry() const {
  if (entry_ == nullptr)
    throw Error("this Type is empty. Get one from find_type, types or a Plugin.");
  return *entry_;
}

const std::string& Type::name() const { return entry().name; }

std::string Type::origin() const {
  if (entry().guest_of != nullptr) return "python";
  return entry_->module != nullptr ? "plugin " + entry_->module->name : "host";
}

std::vector<Type> Type::bases() const {
  if (entry().guest_of != nullptr) return {Type(entry_->guest_of)};
  std::vector<Type> bases;
  for (const internal::Ancestor& ancestor : entry_->ancestors) {
    if (ancestor.path.size() == 1)
      bases.emplace_back(&canonical(internal::entry_of(*ancestor.record)));
  }
  return bases;
}

std::vector<std::string> Type::fields() const {
  std::vector<std::string> names;
  for (const internal::Field& field : entry().fields) {
    if (!field.owner->record->has(abi::flag::builtin)) names.emplace_back(field.name());
  }
  return names;
}

std::shared_ptr<void> Type::create_as(const abi::TypeRecord& base,
                                      abi::List<abi::Argument> arguments) const {
  std::vector<abi::Given> copies;
  for (const abi::Argument& argument : arguments)
    copies.push_back({argument.type, argument.value, abi::Passing::value, nullptr});
  return create_from(base, {copies.data(), copies.size()});
}

std::shared_ptr<void> Type::create_from(const abi::TypeRecord& base,
                                        abi::List<abi::Given> arguments) const {
  const abi::TypeRecord& record = *entry().record;
  if (!internal::is_a(record, base)) {
    throw Error("cannot create " + name() +
                " as that base: " + internal::explain_not_a(record, base) + ".");
  }
  const internal::Object object = entry_->guest_of != nullptr
                                      ? guest_types.load()->create(name(), arguments)
                                      : internal::create(*entry_, arguments);
  void* as_base = internal::upcast(*object.type->record, object.owner.get(), base);
  if (as_base == nullptr)
    throw Error(name() + " was redefined with another base. Look it up again.");
  return {object.owner, as_base};
}

std::vector<Type> types() {
  std::vector<Type> all;
  for (const TypeEntry* entry : internal::listed_types()) all.emplace_back(entry);
  if (internal::GuestTypes* guest = guest_types) {
    for (const auto& guest_class : guest->classes()) all.emplace_back(&guest_entry(guest_class));
  }
  return all;
}

Type find_type(std::string_view name) {
  const auto named = [&](const Type& type) { return type.name() == name; };
  const std::vector<const TypeEntry*> native = internal::listed_types();
  const auto found =
      std::find_if(native.rbegin(), native.rend(), [&](auto* entry) { return named(Type(entry)); });
  if (found != native.rend()) {
    require_unambiguous(**found);
    return Type(*found);
  }
  const std::vector<Type> all = types();  // Only this asks Python, which takes its lock.
  if (const auto guest = std::find_if(all.begin(), all.end(), named); guest != all.end())
    return *guest;
  throw Error("no type is registered as " + internal::quote(name) +
              ". Load the plugin that defines it, or declare it with IRONPICKLE_TYPE; types() "
              "lists them all." +
              internal::static_library_hint);
}

}  // namespace ironpickle
