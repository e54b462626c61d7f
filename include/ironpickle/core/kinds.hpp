// Sorts C++ types into kinds, and answers questions about them at compile time.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <complex>
#include <deque>
#include <filesystem>
#include <forward_list>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <queue>
#include <set>
#include <stack>
#include <string>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <variant>
#include <vector>

#include "ironpickle/core/cereal_enums.hpp"
#include "ironpickle/core/function.hpp"
#include "ironpickle/core/tensor.hpp"
#include "ironpickle/reflect/access.hpp"
#include "ironpickle/reflect/conversion.hpp"
#include "ironpickle/reflect/items.hpp"
#include "ironpickle/reflect/type.hpp"

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle::detail {

using abi::Kind;

template <class... T>
struct Pack {};

/// The type as which a member of type T is stored. A C array counts as a std::array, which has the
/// same layout.
template <class T>
struct StoredAs {
  using type = std::remove_cv_t<T>;
};
template <class T, std::size_t N>
struct StoredAs<T[N]> {  // NOLINT(*-avoid-c-arrays)
  using type = std::array<typename StoredAs<T>::type, N>;
};
template <class T>
using Stored = typename StoredAs<T>::type;

template <class T>
Stored<T>& stored(const T& member) {
  return *reinterpret_cast<Stored<T>*>(const_cast<std::remove_cv_t<T>*>(std::addressof(member)));
}

template <Kind K, class... Part>
struct Is {
  static constexpr Kind kind = K;
  using Parts = Pack<Stored<Part>...>;
};

template <class T>
concept HasAdapter = std::is_class_v<T> &&
                     (HasAdapterFunctions<T> || AdapterIs<T, AsSequence> || AdapterIs<T, AsSet> ||
                      AdapterIs<T, AsMap> || AdapterIs<T, AsSharedPointer>);

/// The adapter comes last, so that including one never changes how a type is stored.
template <class T>
concept Adapted = HasAdapter<T> && !Declared<T> &&
                  (requires { requires Adapter<T>::has_boost_serialize; } || !CerealType<T>);

/// An adapted container has its own kind, since its elements can be reached where they are.
template <class T>
auto adapted_as() {
  if constexpr (AdapterIs<T, AsSequence>) {
    return Is<Kind::sequence, typename T::value_type>{};
  } else if constexpr (AdapterIs<T, AsSet>) {
    return Is<Kind::set, typename T::key_type>{};
  } else if constexpr (AdapterIs<T, AsMap>) {
    return Is<Kind::map, typename T::key_type, typename T::mapped_type>{};
  } else {
    return Is<Kind::adapted, typename ConversionOf<T>::Form>{};
  }
}

// One line for each type that we know. Classes derived from these do not match: they may have more.
// clang-format off
template <class T> struct Known : Is<Kind::none> {};
template <> struct Known<bool> : Is<Kind::boolean> {};
template <std::signed_integral T> requires(sizeof(T) <= 8) struct Known<T> : Is<Kind::signed_integer> {};
template <std::unsigned_integral T> requires(sizeof(T) <= 8) struct Known<T> : Is<Kind::unsigned_integer> {};
// Their sign depends on the processor, and a schema must not.
template <> struct Known<char> : Is<Kind::signed_integer> {};
template <> struct Known<wchar_t> : Is<Kind::signed_integer> {};
template <> struct Known<float> : Is<Kind::floating> {};
template <> struct Known<double> : Is<Kind::floating> {};
template <> struct Known<long double> : Is<Kind::floating> {};
template <class T> requires std::is_enum_v<T> struct Known<T> : Is<Kind::enumeration, std::underlying_type_t<T>> {};
template <std::floating_point T> struct Known<std::complex<T>> : Is<Kind::complex, T> {};
template <class... T> struct Known<std::basic_string<T...>> : Is<Kind::string> {};
template <> struct Known<std::filesystem::path> : Is<Kind::path> {};
template <class R, class P> struct Known<std::chrono::duration<R, P>> : Is<Kind::duration, R> {};
template <class C, class D> struct Known<std::chrono::time_point<C, D>> : Is<Kind::time_point, D> {};
template <class T, class A> struct Known<std::vector<T, A>> : Is<Kind::sequence, T> {};
template <class T, class A> struct Known<std::deque<T, A>> : Is<Kind::sequence, T> {};
template <class T, class A> struct Known<std::list<T, A>> : Is<Kind::sequence, T> {};
template <class T, class A> struct Known<std::forward_list<T, A>> : Is<Kind::sequence, T> {};
template <class T, class C> struct Known<std::stack<T, C>> : Is<Kind::sequence, T> {};
template <class T, class C> struct Known<std::queue<T, C>> : Is<Kind::sequence, T> {};
template <class T, class... R> struct Known<std::priority_queue<T, R...>> : Is<Kind::sequence, T> {};
template <class T, class... R> struct Known<std::set<T, R...>> : Is<Kind::set, T> {};
template <class T, class... R> struct Known<std::multiset<T, R...>> : Is<Kind::set, T> {};
template <class T, class... R> struct Known<std::unordered_set<T, R...>> : Is<Kind::set, T> {};
template <class T, class... R> struct Known<std::unordered_multiset<T, R...>> : Is<Kind::set, T> {};
template <class K, class V, class... R> struct Known<std::map<K, V, R...>> : Is<Kind::map, K, V> {};
template <class K, class V, class... R> struct Known<std::multimap<K, V, R...>> : Is<Kind::map, K, V> {};
template <class K, class V, class... R> struct Known<std::unordered_map<K, V, R...>> : Is<Kind::map, K, V> {};
template <class K, class V, class... R> struct Known<std::unordered_multimap<K, V, R...>> : Is<Kind::map, K, V> {};
template <class T, std::size_t N> struct Known<std::array<T, N>> : Is<Kind::array, T> {};
template <class... T> struct Known<std::tuple<T...>> : Is<Kind::tuple, T...> {};
template <class A, class B> struct Known<std::pair<A, B>> : Is<Kind::tuple, A, B> {};
template <> struct Known<std::monostate> : Is<Kind::tuple> {};
template <class T> struct Known<std::optional<T>> : Is<Kind::optional, T> {};
template <class... T> struct Known<std::variant<T...>> : Is<Kind::variant, T...> {};
template <class T> requires(!std::is_array_v<T>) struct Known<std::shared_ptr<T>> : Is<Kind::shared, T> {};
template <class T> requires(!std::is_array_v<T>) struct Known<std::weak_ptr<T>> : Is<Kind::weak, T> {};
template <class T> requires(!std::is_array_v<T>) struct Known<std::unique_ptr<T>> : Is<Kind::unique, T> {};
template <class S> struct Known<Function<S>> : Is<Kind::function, abi::Callable> {};
template <> struct Known<Tensor> : Is<Kind::tensor> {};
template <> struct Known<Type> : Is<Kind::type> {};
template <Adapted T> struct Known<T> : decltype(adapted_as<T>()) {};
template <class T, std::size_t I> struct Known<Property<T, I>> : Is<Kind::adapted, typename PropertyConversion<T, I>::Form> {};
// clang-format on

template <class T>
constexpr Kind kind_of() {
  if constexpr (Known<T>::kind != Kind::none) {
    return Known<T>::kind;
  } else if constexpr (Declared<T>) {
    return Kind::structure;
  } else if constexpr (CerealType<T>) {
    return Kind::cereal;
  } else {
    return Kind::none;
  }
}

template <class T, Kind... K>
concept KindIs = ((kind_of<T>() == K) || ...);

template <class T>
concept Pointer = KindIs<T, Kind::shared, Kind::weak, Kind::unique, Kind::function>;

template <class T>
using PartsOf = typename Known<T>::Parts;

template <std::size_t I, class... T>
std::tuple_element_t<I, std::tuple<T...>>* part_at(Pack<T...>);
template <class T, std::size_t I = 0>
using PartOf = std::remove_pointer_t<decltype(part_at<I>(PartsOf<T>{}))>;

/// The type of the field or the property at position I of T's declaration.
template <class T, std::size_t I, class Item = typename Items<T>::template At<I>>
struct MemberType {
  using type = Property<T, I>;
  using Value = typename PropertyConversion<T, I>::Form;
};
template <class T, std::size_t I, class Item>
  requires(Item::role == Role::field)
struct MemberType<T, I, Item> {
  using type = Stored<typename Item::Member>;
  using Value = type;
};
template <class T, std::size_t I>
using MemberAt = typename MemberType<T, I>::type;
/// The same, but for a property the type that its getter returns.
template <class T, std::size_t I>
using ValueAt = typename MemberType<T, I>::Value;

template <class T>
concept Complete = requires { sizeof(T); };

/// Whether T can be saved. A declared class answers for its own fields.
template <class T>
constexpr bool storable() {
  if constexpr (Pointer<T>) {
    using Target = PartOf<T>;
    if constexpr (!Complete<Target>) {
      return false;
    } else if constexpr (std::is_class_v<Target> && Known<Target>::kind == Kind::none) {
      return std::is_polymorphic_v<Target> || storable<Target>();
    } else {
      return storable<Target>();
    }
  } else {
    return kind_of<T>() != Kind::none &&
           []<class... P>(Pack<P...>) { return (storable<P>() && ...); }(PartsOf<T>{});
  }
}

/// A class of a cell that has no default constructor, and has been given one that takes this
/// argument in its place: see found/blank.hpp.
template <class T>
concept GivenBlank = Found<T> && !Constructible<T> &&
                     requires { requires !std::is_void_v<decltype(Description<T>::blank())>; };

/// Whether a load can default-construct a T (a "blank") and then fill it in.
template <class T>
constexpr bool has_blank() {
  if constexpr (KindIs<T, Kind::cereal>) {
    return CerealBlank<T>;
  } else if constexpr (KindIs<T, Kind::structure>) {
    return !Items<T>::template has<Role::construct_from> &&
           (Constructible<T> || (GivenBlank<T> && !std::is_abstract_v<T>));
  } else if constexpr (KindIs<T, Kind::array, Kind::tuple, Kind::variant>) {
    return []<class... P>(Pack<P...>) {
      return ((has_blank<P>() && std::is_default_constructible_v<P>) && ...);
    }(PartsOf<T>{});
  } else if constexpr (KindIs<T, Kind::adapted>) {
    return !is_property<T> && std::is_default_constructible_v<T>;
  } else {
    return kind_of<T>() != Kind::none;
  }
}

template <class T, int Depth, Kind... K>
constexpr bool holds_kind();

/// Whether one of these kinds may be in a member that a found class does not save.
template <class T, int Depth, Kind... K, std::size_t... I>
constexpr bool leaves_out_kind(std::index_sequence<I...> /*transient_members*/) {
  if constexpr (Found<T> && ((K == Kind::none) || ...) &&
                !std::is_trivially_copy_constructible_v<T>) {
    return Items<T>::template has<Role::unsaved> ||
           ((!std::is_trivially_copyable_v<typename Items<T>::template At<I>::Member> &&
             holds_kind<Stored<typename Items<T>::template At<I>::Member>, Depth, K...>()) ||
            ...);
  } else {
    return false;
  }
}

/// Whether a T holds one of these kinds by value. Assumes so for classes nested more than `Depth`
/// deep.
template <class T, int Depth, Kind... K>
constexpr bool holds_kind() {
  if constexpr (KindIs<T, K...>) {
    return true;
  } else if constexpr (Pointer<T>) {
    return false;
  } else if constexpr (!KindIs<T, Kind::structure>) {
    return
        []<class... P>(Pack<P...>) { return (holds_kind<P, Depth, K...>() || ...); }(PartsOf<T>{});
  } else if constexpr (Depth == 0) {
    return true;
  } else if constexpr (leaves_out_kind<T, Depth - 1, K...>(
                           typename Items<T>::template With<Role::transient_member>{})) {
    return true;
  } else {
    return []<std::size_t... B, std::size_t... F>(std::index_sequence<B...>,
                                                  std::index_sequence<F...>) {
      return (holds_kind<typename Items<T>::template At<B>::Base, Depth, K...>() || ...) ||
             (holds_kind<MemberAt<T, F>, Depth - 1, K...>() || ...);
    }(typename Items<T>::template With<Role::base>{},
           typename Items<T>::template With<Role::saved>{});
  }
}

/// Whether loading a T never reaches a pointer.
template <class T>
constexpr bool pointer_free() {
  return !holds_kind<T, 3, Kind::shared, Kind::weak, Kind::unique, Kind::function, Kind::cereal>();
}

/// Whether moving a T compiles, which std::is_move_constructible does not tell. A class with a
/// destructor and a vector<unique_ptr> has no move constructor, and the trait then finds a copy
/// constructor that fails to compile. So a class that may hold a unique_ptr counts only if it has a
/// noexcept move.
template <class T>
constexpr bool movable() {
  if constexpr (std::is_nothrow_move_constructible_v<T> || !std::is_move_constructible_v<T>) {
    return std::is_move_constructible_v<T>;
  } else if constexpr (KindIs<T, Kind::structure>) {
    return !holds_kind<T, 5, Kind::unique, Kind::none>();
  } else if constexpr (KindIs<T, Kind::array, Kind::tuple, Kind::optional, Kind::variant>) {
    return []<class... P>(Pack<P...>) { return (movable<P>() && ...); }(PartsOf<T>{});
  } else {
    return !std::is_polymorphic_v<T>;
  }
}

/// The value is sign-extended as its kind says, which for a char need not be as the processor
/// would.
template <class Enum>
constexpr std::uint64_t enumerator_bits(auto value) {
  if constexpr (requires { requires std::is_same_v<std::underlying_type_t<Enum>, char>; }) {
    return static_cast<std::uint64_t>(std::int64_t{static_cast<signed char>(value)});
  } else {
    return static_cast<std::uint64_t>(value);
  }
}

/// Whether T is stored as its bytes in memory, and any bytes are a valid T.
template <class T>
constexpr bool verbatim() {
  if constexpr (KindIs<T, Kind::signed_integer, Kind::unsigned_integer, Kind::floating>) {
    return sizeof(T) <= 8;
  } else if constexpr (KindIs<T, Kind::complex, Kind::enumeration, Kind::duration,
                              Kind::time_point>) {
    return !CerealEnum<T> && verbatim<PartOf<T>>();
  } else if constexpr (KindIs<T, Kind::array>) {
    return std::tuple_size_v<T> != 0 && verbatim<PartOf<T>>();
  } else {
    return false;
  }
}

/// The container inside a stack or a queue; any other container itself.
template <class C>
auto& elements_of(C& container) {
  if constexpr (requires { typename C::container_type; } && !Adapted<std::remove_const_t<C>>) {
    struct Open : std::remove_const_t<C> {
      static auto& inside(C& adaptor) { return adaptor.*&Open::c; }
    };
    return Open::inside(container);
  } else {
    return container;
  }
}

/// For a set or a map.
template <class C>
concept UniqueKeys = requires {
  typename C::insert_return_type;
} || requires(C& keyed, typename C::value_type&& one) { keyed.emplace(std::move(one)).second; };

template <class C>
concept Heap = KindIs<C, Kind::sequence> && !Adapted<C> && requires { typename C::value_compare; };

}  // namespace ironpickle::detail
IRONPICKLE_END_LOCAL
