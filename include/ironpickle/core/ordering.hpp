// The rules of a set, a map or a priority queue: its comparator, or its hash and its equality.
//
// Most rules are empty classes, so a container's type says all about its order. One with state does
// not: two std::set<int, bool (*)(int, int)> may run in opposite directions. So
//
// - a rule that is a declared or a cereal type is stored before the elements;
// - any other stays behind, and the loaded container keeps the one that its owner constructed it
//   with. The load checks that this is not null, and that it puts the elements in the stored order.
#pragma once

#include "ironpickle/core/cursor.hpp"
#include "ironpickle/core/kinds.hpp"

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle::detail {

template <class C>
concept Hashed = KindIs<C, Kind::set, Kind::map> && requires { typename C::hasher; };
template <class C>
concept Sorted =
    KindIs<C, Kind::set, Kind::map> && !Hashed<C> && requires { typename C::key_compare; };

template <Heap C>
const auto& comparator_of(const C& queue) {
  struct Open : C {
    static const auto& inside(const C& adaptor) { return adaptor.*&Open::comp; }
  };
  return Open::inside(queue);
}

template <class C>
struct RulesOf {
  using type = std::tuple<>;
};
template <Hashed C>
struct RulesOf<C> {
  using type = std::tuple<typename C::hasher, typename C::key_equal>;
};
template <Sorted C>
struct RulesOf<C> {
  using type = std::tuple<typename C::key_compare>;
};
template <Heap C>
struct RulesOf<C> {
  using type = std::tuple<typename C::value_compare>;
};
template <class C>
using Rules = typename RulesOf<C>::type;

template <class Tuple>
inline constexpr bool any_has_state = false;
template <class... R>
inline constexpr bool any_has_state<std::tuple<R...>> = (!std::is_empty_v<R> || ...);

template <class C>
concept HasStatefulRules = any_has_state<Rules<C>>;

template <class R>
concept StoredRule = !std::is_empty_v<R> && KindIs<R, Kind::structure, Kind::cereal>;

/// A function pointer, a std::function and the like.
template <class R>
concept NullableRule =
    !std::is_empty_v<R> && !StoredRule<R> && std::is_constructible_v<bool, const R&>;

template <class R>
bool is_null_rule([[maybe_unused]] const R& rule) {
  if constexpr (NullableRule<R>) {
    return !static_cast<bool>(rule);
  } else {
    return false;
  }
}

/// Copies of them, as the standard containers give no others.
template <class C>
Rules<C> rules_of(const C& container) {
  if constexpr (Hashed<C>) {
    return Rules<C>(container.hash_function(), container.key_eq());
  } else if constexpr (Sorted<C>) {
    return Rules<C>(container.key_comp());
  } else {
    return Rules<C>(comparator_of(container));
  }
}

/// An empty container like `model`, with other rules.
template <class C>
C with_rules([[maybe_unused]] const C& model, const Rules<C>& rules) {
  if constexpr (Hashed<C>) {
    return C(0, std::get<0>(rules), std::get<1>(rules), model.get_allocator());
  } else if constexpr (Sorted<C>) {
    return C(std::get<0>(rules), model.get_allocator());
  } else {
    return C(std::get<0>(rules));
  }
}

/// Call it before inserting elements.
template <class C>
void require_rules([[maybe_unused]] const C& container) {
  if constexpr (HasStatefulRules<C>) {
    std::apply(
        [](const auto&... rule) {
          ((is_null_rule(rule) ? abi::fail_null_rule(typeid(rule)) : void()), ...);
        },
        rules_of(container));
  }
}

template <class C>
void save_rules(abi::Writer& out, const C& container) {
  const auto save = [&]<class R>(const R& rule) {
    if constexpr (StoredRule<R>) {
      write_raw(out, abi::RuleForm::stored);
      out.calls->tagged(out, record_of<R>(), std::addressof(rule));
    } else {
      write_raw(out, is_null_rule(rule) ? abi::RuleForm::null : abi::RuleForm::left_behind);
    }
  };
  write_varint(out, std::tuple_size_v<Rules<C>>);
  std::apply([&](const auto&... rule) { (save(rule), ...); }, rules_of(container));
}

/// Where to insert a key so that it follows any equal ones. `last` is the one inserted before it.
template <class C>
typename C::iterator after_equals(C& container, [[maybe_unused]] const typename C::iterator& last) {
  if constexpr (Hashed<C>) {
    return last;
  } else {
    return container.end();
  }
}

/// Whether C's comparator can be judged yet. In a cycle, the keys may point to objects that are
/// still loading, and the container is sorted again at the end.
template <class C>
bool order_is_known([[maybe_unused]] abi::Reader& in) {
  return pointer_free<PartOf<C>>() || !abi::has_met_cycle(in);
}

/// Checks that an element which has just been loaded and inserted has come last.
template <class C>
void require_last([[maybe_unused]] abi::Reader& in, [[maybe_unused]] C& container,
                  [[maybe_unused]] const typename C::iterator& inserted) {
  if constexpr (HasStatefulRules<C> && Sorted<C>) {
    if (std::next(inserted) != container.end() && order_is_known<C>(in))
      abi::fail_other_order(typeid(typename C::key_compare));
  }
}

/// Checks the stored order of `count` keys, which `key_at` gives.
template <class C, class KeyAt>
void require_order(abi::Reader& in, const C& container, std::size_t count, KeyAt key_at) {
  if (!order_is_known<C>(in)) return;
  auto precedes = std::get<0>(rules_of(container));
  for (std::size_t i = 1; i < count; ++i) {
    if (Heap<C> ? precedes(key_at((i - 1) / 2), key_at(i)) : precedes(key_at(i), key_at(i - 1)))
      abi::fail_other_order(typeid(precedes));
  }
}

/// The stored order of a priority queue need not be a heap under today's comparator.
template <Heap C>
void restore_heap(C& queue) {
  auto& elements = elements_of(queue);
  if (!std::is_heap(elements.begin(), elements.end(), comparator_of(queue))) {
    std::make_heap(elements.begin(), elements.end(), comparator_of(queue));
  }
}

}  // namespace ironpickle::detail
IRONPICKLE_END_LOCAL
