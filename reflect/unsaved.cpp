#include "reflect/unsaved.hpp"

#include <array>
#include <set>

#include "ironpickle/reflect/error.hpp"
#include "reflect/type_entry.hpp"

namespace ironpickle::internal {
namespace {

std::string cause_of(const abi::Unsaved& part) {
  const std::string name = part.name;
  switch (part.what) {
    case abi::Unsaved::member:
      return "its member '" + name + "' has the type " + part.type + ", which cannot be saved";
    case abi::Unsaved::base:
      return std::string("its base ") + part.type + " has members that cannot be saved";
    default:
      return "'" + name + "' in its source could not be read, and may be a member";
  }
}

constexpr std::array<const char*, 3> unsaved_remedies{
    " Use a type that can be, such as a vector or a shared_ptr for a raw pointer, or an "
    "ip::Function for a std::function. A class from a header needs IRONPICKLE_TYPE. To leave a "
    "member out, write [[=ip::transient]] before it.",
    " Declare that base with IRONPICKLE_TYPE, or give this class cereal functions of its own.",
    " Write that more simply, or declare the class with IRONPICKLE_TYPE."};

}  // namespace

void require_all_saved(const abi::TypeRecord& record) {
  if (!record.has(abi::flag::found)) return;
  std::string message = "cannot save " + entry_of(record).label() + ": ";
  if (record.declaration->unsaved.size == 0) {
    const abi::Unsaved* elsewhere = entry_of(record).seen_unsaved;
    if (elsewhere == nullptr) return;
    throw SaveError(message + "in some source files, " + cause_of(*elsewhere) +
                    ". Include what defines and declares that type in all that see this class.");
  }
  std::set<std::size_t> remedies;
  for (const abi::Unsaved& part : record.declaration->unsaved) {
    message += (remedies.empty() ? "" : "; ") + cause_of(part);
    remedies.insert(part.what);
  }
  message += '.';
  for (const std::size_t remedy : remedies) message += unsaved_remedies.at(remedy);
  throw SaveError(message);
}

}  // namespace ironpickle::internal

bool ironpickle::abi::report_unsaved(const TypeRecord& record, const Unsaved& part) noexcept {
  internal::make_entry(record).seen_unsaved = &part;
  return true;
}
