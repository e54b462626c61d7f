// Loads the standard sets and maps that a cereal function passes to its archive, where cereal's own
// functions would go wrong: they reverse each run of equal keys, and call a comparator that is null
// or gives another order. The bytes are cereal's.
#pragma once

#include "ironpickle/core/ordering.hpp"

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle::detail {

namespace load_probe {

struct Probed {};

// These tie with cereal's functions, so a call finds a third one only if the user has written it.
template <class Archive, template <class...> class Map, class... Args,
          class = typename Map<Args...>::mapped_type>
Probed CEREAL_LOAD_FUNCTION_NAME(Archive&, Map<Args...>&);
template <class Archive, class K, class C, class A>
Probed CEREAL_LOAD_FUNCTION_NAME(Archive&, std::set<K, C, A>&);
template <class Archive, class K, class C, class A>
Probed CEREAL_LOAD_FUNCTION_NAME(Archive&, std::multiset<K, C, A>&);
template <class Archive, class K, class H, class E, class A>
Probed CEREAL_LOAD_FUNCTION_NAME(Archive&, std::unordered_set<K, H, E, A>&);
template <class Archive, class K, class H, class E, class A>
Probed CEREAL_LOAD_FUNCTION_NAME(Archive&, std::unordered_multiset<K, H, E, A>&);

template <class C>
concept CerealsOwn = cereal::traits::has_non_member_load<C, InputArchive>::value &&
                     !cereal::traits::is_specialized<C, InputArchive>::value &&
                     !requires(InputArchive& archive, C& container) {
                       CEREAL_LOAD_FUNCTION_NAME(archive, container);
                     };

}  // namespace load_probe

template <class C>
concept KeysNeedCare = (Known<C>::kind == Kind::set || Known<C>::kind == Kind::map) &&
                       (HasStatefulRules<C> || !requires { typename C::insert_return_type; }) &&
                       load_probe::CerealsOwn<C>;

template <class C>
void load_cereal_keys(InputArchive& archive, C& container) {
  const std::uint64_t count = archive.read_count_of<typename C::value_type>();
  container.clear();
  if (count != 0) require_rules(container);
  auto last = container.end();
  for (std::uint64_t i = 0; i != count; ++i) {
    typename C::key_type key{};
    archive(key);
    if constexpr (KindIs<C, Kind::map>) {
      auto mapped = typename C::mapped_type();
      archive(mapped);
      last =
          container.emplace_hint(after_equals(container, last), std::move(key), std::move(mapped));
    } else {
      last = container.emplace_hint(after_equals(container, last), std::move(key));
    }
    require_last(archive.cursor(), container, last);
  }
}

}  // namespace ironpickle::detail
IRONPICKLE_END_LOCAL
