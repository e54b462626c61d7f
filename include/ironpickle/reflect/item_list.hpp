// The list that holds a declaration's items. A std::tuple would do, but the checks in its
// constructors and in std::apply were a third of what the compiler's front end spent on a type.
#pragma once

#include <cstddef>
#include <tuple>
#include <utility>

#include "ironpickle/reflect/visibility.hpp"

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle::detail {

template <std::size_t I, class Item>
struct ItemSlot {
  Item item;
};

template <class Positions, class... Item>
struct ItemList;
template <std::size_t... I, class... Item>
struct ItemList<std::index_sequence<I...>, Item...> : ItemSlot<I, Item>... {
  using Every = std::index_sequence<I...>;
};

template <class... Item>
constexpr ItemList<std::index_sequence_for<Item...>, Item...> list_items(Item... items) {
  return {{items}...};
}

template <class... Part>
constexpr ItemList<Part...> as_item_list(const ItemList<Part...>& list) {
  return list;
}
/// For a description that is written without the macros.
template <class... Item>
constexpr auto as_item_list(const std::tuple<Item...>& items) {
  return std::apply([](const auto&... item) { return list_items(item...); }, items);
}

template <std::size_t I, class Item>
constexpr const Item& item_at(const ItemSlot<I, Item>& slot) {
  return slot.item;
}

template <std::size_t I, class Item>
Item type_of_item(const ItemSlot<I, Item>& slot);

template <class Visit, std::size_t... I, class... Item>
constexpr auto apply_items(
    Visit visit, [[maybe_unused]] const ItemList<std::index_sequence<I...>, Item...>& list) {
  return visit(item_at<I>(list)...);
}

}  // namespace ironpickle::detail
IRONPICKLE_END_LOCAL
