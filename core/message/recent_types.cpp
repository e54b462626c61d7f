#include "core/message/recent_types.hpp"

#include <algorithm>

#include "core/message/message.hpp"

namespace ironpickle::internal {
namespace {

constexpr std::size_t longest_table = 2048;

/// Null while it is lent, and once the thread has begun to end.
thread_local RecentTypes* available = nullptr;

struct Owner {
  Owner() { available = &recent; }
  Owner(const Owner&) = delete;
  Owner& operator=(const Owner&) = delete;
  ~Owner() { available = nullptr; }

  RecentTypes recent;
};

}  // namespace

std::unique_ptr<RecentTypes, RecentTypes::GiveBack> RecentTypes::borrow(
    const ContainerReader& container) {
  const std::string_view rows = as_text(container.section(Section::types));
  if (rows.size() > longest_table || !container.section(Section::code).empty() ||
      !container.section(Section::connection).empty())
    return nullptr;
  if (available == nullptr) thread_local Owner owner;
  std::unique_ptr<RecentTypes, GiveBack> recent(std::exchange(available, nullptr));
  const std::uint64_t now = registrations();
  if (recent && !(recent->is_valid_ && recent->registrations_ == now && recent->rows_ == rows)) {
    recent->is_valid_ = false;
    recent->types.clear();
    read_types(recent->rows_.assign(rows), {}, recent->types);
    recent->registrations_ = now;
    recent->is_valid_ = true;
  }
  return recent;
}

void RecentTypes::GiveBack::operator()(RecentTypes* recent) const {
  // Types from plugins are not cached. Any `load_plugin` can change which build a name means, even
  // one that registers nothing because its build was loaded already.
  recent->is_valid_ &= std::ranges::none_of(recent->types, [](const StoredType& row) {
    return row.named != nullptr && row.named->module != nullptr;
  });
  available = recent;
}

}  // namespace ironpickle::internal
