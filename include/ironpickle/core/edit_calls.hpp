// The functions through which Python edits a container field in place.
//
// They are compiled for every such field, so they must compile for any element that a load can
// move. A trait may claim an assignment that does not compile, and so elements are assigned only if
// that is noexcept. Where that is not enough, `splice` declines.
#pragma once

#include <iterator>

#include "ironpickle/core/value_calls.hpp"

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle::detail {

template <class C>
struct EditCallsOf {
  using Visitor = abi::Callback<std::size_t, void*>;
  using Element = PartOf<C>;

  static C& whole(void* address) { return *static_cast<C*>(address); }

  static std::size_t size(void* address) {
    auto& elements = elements_of(whole(address));
    if constexpr (requires { elements.size(); }) {
      return elements.size();
    } else {
      return static_cast<std::size_t>(std::distance(elements.begin(), elements.end()));
    }
  }

  /// Walks from the nearer end.
  template <class Elements>
  static auto at(Elements& elements, std::size_t index) {
    if constexpr (requires { --elements.end(); }) {
      if (index > elements.size() / 2)
        return std::prev(elements.end(), static_cast<std::ptrdiff_t>(elements.size() - index));
    }
    return std::next(elements.begin(), static_cast<std::ptrdiff_t>(index));
  }

  static void report(const typename C::value_type& element, Visitor visitor) {
    if constexpr (KindIs<C, Kind::map>) {
      visitor(0, std::addressof(stored(element.first)));
      visitor(1, std::addressof(stored(element.second)));
    } else {
      visitor(0, std::addressof(stored(element)));
    }
  }

  static void visit_at(void* address, std::size_t index, Visitor visitor) {
    report(*at(elements_of(whole(address)), index), visitor);
  }

  template <class T>
  static void overwrite(T& element, void* source) {
    std::destroy_at(std::addressof(element));
    ::new (static_cast<void*>(std::addressof(element))) T(moved<T>(source));
  }

  template <class Place>
  static void emplace(C& container, Place hint, void* const* parts) {
    if constexpr (KindIs<C, Kind::map>) {
      container.emplace_hint(hint, moved<Element>(parts[0]), moved<PartOf<C, 1>>(parts[1]));
    } else {
      container.emplace_hint(hint, moved<Element>(parts[0]));
    }
  }

  template <class Elements>
  static bool splice_sequence(Elements& elements, std::size_t first, std::size_t removed,
                              std::size_t count, void* const* parts) {
    const auto length = static_cast<std::ptrdiff_t>(removed);
    if constexpr (requires { elements.before_begin(); }) {
      auto place = std::next(elements.before_begin(), static_cast<std::ptrdiff_t>(first));
      elements.erase_after(place, std::next(place, length + 1));
      for (std::size_t i = 0; i != count; ++i)
        place = elements.emplace_after(place, moved<Element>(parts[i]));
    } else if constexpr (!requires { elements[0]; }) {
      auto place = at(elements, first);
      place = elements.erase(place, std::next(place, length));
      for (std::size_t i = 0; i != count; ++i) elements.emplace(place, moved<Element>(parts[i]));
    } else if (first + removed == elements.size()) {
      for (std::size_t i = 0; i != removed; ++i) elements.pop_back();
      for (std::size_t i = 0; i != count; ++i) elements.push_back(moved<Element>(parts[i]));
    } else if constexpr (std::is_nothrow_move_assignable_v<Element>) {
      if (count > 1) return false;
      const auto place = elements.erase(at(elements, first), at(elements, first + removed));
      if (count == 1) elements.insert(place, moved<Element>(parts[0]));
    } else {
      return false;
    }
    return true;
  }

  static bool splice(void* address, std::size_t first, std::size_t removed, std::size_t count,
                     void* const* parts) {
    C& container = whole(address);
    auto& elements = elements_of(container);
    if (count != 0) require_rules(container);
    if constexpr (KindIs<C, Kind::set, Kind::map>) {
      if (has_unique_keys && count != 0) return false;
      auto place = at(container, first);
      place = container.erase(place, std::next(place, static_cast<std::ptrdiff_t>(removed)));
      for (std::size_t i = 0; i != count; ++i)
        emplace(container, place, parts + (KindIs<C, Kind::map> ? 2 * i : i));
      return true;
    } else if constexpr (Heap<C>) {
      if (removed != 0) {
        elements.erase(at(elements, first), at(elements, first + removed));
        restore_heap(container);
      }
      for (std::size_t i = 0; i != count; ++i) container.push(moved<Element>(parts[i]));
      return true;
    } else {
      if constexpr (std::is_nothrow_move_constructible_v<Element>) {
        if (removed == count) {
          auto place = at(elements, first);
          for (std::size_t i = 0; i != count; ++i, ++place) {
            if constexpr (std::is_same_v<decltype(*place), Element&>) {
              overwrite(*place, parts[i]);
            } else {
              *place = moved<Element>(parts[i]);  // The bits of a vector<bool>.
            }
          }
          return true;
        }
      }
      return splice_sequence(elements, first, removed, count, parts);
    }
  }

  static void visit_key(void* address, void* key, Visitor visitor) {
    if (whole(address).empty()) return;  // Its hash may be null.
    const auto place = whole(address).find(*static_cast<Element*>(key));
    if (place != whole(address).end()) report(*place, visitor);
  }

  static void put(void* address, void* const* parts) {
    C& container = whole(address);
    require_rules(container);
    auto place = container.end();
    if constexpr (KindIs<C, Kind::map>) {
      place = container.find(*static_cast<Element*>(parts[0]));
      if (place != container.end()) {
        if constexpr (std::is_nothrow_move_constructible_v<PartOf<C, 1>>) {
          return overwrite(stored(place->second), parts[1]);
        } else {
          place = container.erase(place);
        }
      }
    }
    emplace(container, place, parts);
  }

  static void erase_key(void* address, void* key) {
    const auto place = whole(address).find(*static_cast<Element*>(key));
    if (place != whole(address).end()) whole(address).erase(place);
  }

  static constexpr bool has_unique_keys = requires { typename C::insert_return_type; };

  static constexpr abi::EditCalls make() {
    abi::EditCalls made{.size = size, .visit_at = visit_at, .splice = splice};
    if constexpr (has_unique_keys) {
      made.visit_key = visit_key;
      made.put = put;
      made.erase_key = erase_key;
    }
    return made;
  }

  static constexpr abi::EditCalls calls = make();
};

/// For a field of type T. An array needs none, as its record can reach each element.
template <class T, bool IsInside = false>
constexpr const abi::EditCalls* edit_calls_of() {
  if constexpr (KindIs<T, Kind::optional, Kind::unique> && !IsInside) {
    return edit_calls_of<PartOf<T>, true>();
  } else if constexpr (!KindIs<T, Kind::sequence, Kind::set, Kind::map> || Adapted<T> ||
                       !storable<T>()) {
    return nullptr;
  } else if constexpr ([]<class... P>(Pack<P...>) { return (movable<P>() && ...); }(PartsOf<T>{})) {
    return &EditCallsOf<T>::calls;
  } else {
    return nullptr;
  }
}

}  // namespace ironpickle::detail
IRONPICKLE_END_LOCAL
