// The codecs: save and load functions that are compiled for each type, and work directly on a
// cursor. They are the fast path. A load uses one only if the stored schema equals the type's
// current schema, and otherwise goes through core/graph/evolution.hpp.
#pragma once

#include <algorithm>
#include <iterator>
#include <limits>

#include "ironpickle/core/cursor.hpp"
#include "ironpickle/core/ordering.hpp"

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle::detail {

template <class T>
void save_value(abi::Writer& out, const T& value);
template <class T>
void load_value(abi::Reader& in, T& value);

template <class Derived, class Base>
concept VirtualBase = !requires(Base* base) { static_cast<Derived*>(base); };

/// Whether a T is or contains an adapted value, other than inside a class or behind a pointer.
template <class T>
constexpr bool needs_conversion() {
  if constexpr (Pointer<T> || KindIs<T, Kind::adapted>) {
    return !Pointer<T>;
  } else {
    return []<class... P>(Pack<P...>) { return (needs_conversion<P>() || ...); }(PartsOf<T>{});
  }
}

/// Whether a codec can be compiled for the class. One with `construct_from` or a virtual base has
/// none, and the library walks its record instead. So it does if a conversion may refuse a value,
/// as it can then name the field.
template <class T>
constexpr bool fields_compile() {
  using All = Items<T>;
  return !All::template has<Role::construct_from> &&
         []<std::size_t... F>(std::index_sequence<F...>) {
           return (!needs_conversion<MemberAt<T, F>>() && ...);
         }(typename All::template With<Role::saved>{}) &&
         []<std::size_t... B>(std::index_sequence<B...>) {
           return ((!VirtualBase<T, typename All::template At<B>::Base> &&
                    fields_compile<typename All::template At<B>::Base>()) &&
                   ...);
         }(typename All::template With<Role::base>{});
}

template <class T>
constexpr bool save_compiles() {
  if constexpr (KindIs<T, Kind::structure>) {
    return fields_compile<T>();
  } else {
    return !KindIs<T, Kind::none, Kind::weak, Kind::unique, Kind::function, Kind::cereal,
                   Kind::tensor, Kind::type, Kind::adapted>;
  }
}

template <class T>
constexpr bool parts_have_blanks() {
  return []<class... P>(Pack<P...>) {
    return ((has_blank<P>() && std::is_default_constructible_v<P>) && ...);
  }(PartsOf<T>{});
}

/// The library reads a container's stored rules, and then calls the codec in its RuleCalls.
template <class T>
constexpr bool load_compiles() {
  if constexpr (KindIs<T, Kind::sequence, Kind::set, Kind::map, Kind::optional, Kind::variant>) {
    return !HasStatefulRules<T> && parts_have_blanks<T>();
  } else {
    return save_compiles<T>();
  }
}

template <bool PointerFree, std::size_t I, class T, class Visitor>
[[gnu::always_inline]] inline void visit_field(T& object, Visitor visitor) {
  if constexpr (storable<MemberAt<T, I>>()) {
    if constexpr (pointer_free<MemberAt<T, I>>() == PointerFree) {
      constexpr auto member = item_at<I>(Items<T>::all).member;
      visitor(stored(object.*member));
    }
  }
}

template <bool PointerFree, class T, class Visitor>
[[gnu::always_inline]] inline void visit_fields(T& object, Visitor visitor) {
  using All = Items<T>;
  [&]<std::size_t... B, std::size_t... F>(std::index_sequence<B...>, std::index_sequence<F...>) {
    (visit_fields<PointerFree, typename All::template At<B>::Base>(object, visitor), ...);
    (visit_field<PointerFree, F>(object, visitor), ...);
  }(typename All::template With<Role::base>{}, typename All::template With<Role::field>{});
}

template <class T>
constexpr bool has_after_load() {
  return Items<T>::template has<Role::after_load> ||
         []<std::size_t... B>(std::index_sequence<B...>) {
           return (has_after_load<typename Items<T>::template At<B>::Base>() || ...);
         }(typename Items<T>::template With<Role::base>{});
}

/// Runs `work`, which handles the elements of the container C. It checks the depth and the stack
/// unless they are known to hold no pointer and no recursive class.
template <class C, class Cursor, class Work>
[[gnu::always_inline]] inline void over_elements(Cursor& cursor, Work work) {
  if constexpr (pointer_free<C>()) {
    work();
  } else {
    nested(cursor, work);
  }
}

template <class C>
concept VerbatimBlock = verbatim<typename C::value_type>() && requires(C block) { block.data(); } &&
                        (!Adapted<C> || std::contiguous_iterator<typename C::iterator>);

template <class C>
concept CerealBlock = KindIs<typename C::value_type, Kind::cereal> && !Adapted<C> &&
                      std::contiguous_iterator<typename C::iterator>;

template <class C>
void save_elements(abi::Writer& out, const C& container) {
  if constexpr (VerbatimBlock<C>) {
    write_counted(out, container.size(), container.data(),
                  container.size() * sizeof(typename C::value_type));
  } else {
    if constexpr (requires { container.size(); }) {
      write_varint(out, container.size());
    } else {
      write_varint(out,
                   static_cast<std::size_t>(std::distance(container.begin(), container.end())));
    }
    over_elements<C>(out, [&] {
      using Element = typename C::value_type;
      if constexpr (CerealBlock<C>) {
        abi::save_cereal_values(out, record_of<Element>(), container.data(), container.size());
      } else {
        for (const Element& element : container) save_value(out, element);
      }
    });
  }
}

/// Somebody's sequence may have a capacity, and drop or refuse what is over it.
template <class C, class Grow>
void grow_sequence(C& container, std::size_t count, Grow grow) {
  if constexpr (Adapted<C>) {
    if constexpr (requires { container.max_size(); }) {
      if (count > container.max_size()) abi::fail_capacity(typeid(C), count);
    }
    grow();
    if (container.size() != count) abi::fail_capacity(typeid(C), count);
  } else {
    grow();
  }
}

template <class C>
void resize_sequence(C& container, std::size_t count) {
  grow_sequence(container, count, [&] { container.resize(count); });
}

/// For a few elements, `append` is quicker than `assign`, and a constructor than `resize`.
template <VerbatimBlock C>
void load_block(abi::Reader& in, C& container) {
  using Element = typename C::value_type;
  const std::size_t count = read_count(in, sizeof(Element));
  const std::byte* from = take(in, count * sizeof(Element));
  if constexpr (std::is_same_v<Element, char> && !Adapted<C>) {
    const auto* text = reinterpret_cast<const char*>(from);
    if constexpr (KindIs<C, Kind::string>) {
      container.clear();
      container.append(text, count);
    } else {
      container.assign(text, text + count);
    }
  } else {
    if constexpr (KindIs<C, Kind::sequence> && !Adapted<C>) {
      if (container.capacity() == 0) container = C(count, container.get_allocator());
    }
    resize_sequence(container, count);
    copy_bytes(container.data(), from, count * sizeof(Element));
  }
}

template <class C>
void load_sequence(abi::Reader& in, C& container) {
  using Element = typename C::value_type;
  if constexpr (VerbatimBlock<C>) {
    load_block(in, container);
  } else if constexpr (std::is_class_v<Element> && pointer_free<C>() && !Adapted<C> &&
                       std::is_nothrow_move_constructible_v<Element> &&
                       requires { container.reserve(0); }) {
    // Each element is filled while it is still in the cache.
    const std::size_t count = read_count(in);
    charge(in, count, sizeof(Element));
    container.clear();
    container.reserve(count);
    for (std::size_t i = 0; i != count; ++i) load_value(in, container.emplace_back());
  } else {
    const std::size_t count = read_count(in);
    charge(in, count, sizeof(Element));
    if constexpr (Adapted<C>) {
      container.clear();
      resize_sequence(container, count);
    } else {
      container = C(count, container.get_allocator());
    }
    over_elements<C>(in, [&] {
      if constexpr (CerealBlock<C>) {
        abi::load_cereal_values(in, record_of<Element>(), container.data(), count);
      } else if constexpr (std::is_same_v<Element, bool>) {
        for (auto&& element : container) element = read_bool(in);
      } else {
        for (auto&& element : container) load_value(in, element);
      }
    });
  }
}

/// With `checked`, this and `load_keyed` throw unless the elements stay in their stored order.
template <Heap C>
void load_heap(abi::Reader& in, C& queue, [[maybe_unused]] bool checked = false) {
  auto& elements = elements_of(queue);
  load_sequence(in, elements);
  if constexpr (HasStatefulRules<C>) {
    if (!elements.empty()) require_rules(queue);
    if (checked) {
      require_order(in, queue, elements.size(),
                    [&](std::size_t i) -> decltype(auto) { return elements[i]; });
    }
  }
  if constexpr (pointer_free<C>()) {
    restore_heap(queue);
  } else {
    in.unsettled = true;
  }
}

template <class C>
void load_keyed(abi::Reader& in, C& container, bool checked = false) {
  const std::size_t count = read_count(in);
  charge(in, count, sizeof(typename C::value_type) + (4 * sizeof(void*)));
  container.clear();
  if (count != 0) require_rules(container);
  over_elements<C>(in, [&] {
    auto last = container.end();
    for (std::size_t loaded = 1; loaded <= count; ++loaded) {
      PartOf<C> key{};
      load_value(in, key);
      if constexpr (KindIs<C, Kind::map>) {
        last = container.emplace_hint(after_equals(container, last), std::piecewise_construct,
                                      std::forward_as_tuple(std::move(key)), std::tuple<>());
        load_value(in, last->second);
      } else {
        last = container.emplace_hint(after_equals(container, last), std::move(key));
      }
      if (checked) require_last(in, container, last);
      // 0.1.0 wrote all expired weak pointers as one empty key.
      if (container.size() != loaded && !KindIs<PartOf<C>, Kind::weak>) {
        fail(in, pointer_free<PartOf<C>>() ? abi::Fault::equal_keys : abi::Fault::equal_pointees);
      }
    }
  });
  if constexpr (!pointer_free<PartOf<C>>()) in.unsettled |= count != 0;
}

template <class T>
abi::Pointee pointee_of(T* pointer) {
  if constexpr (std::is_polymorphic_v<T>) {
    if (pointer == nullptr) return {};
    return {const_cast<void*>(dynamic_cast<const void*>(pointer)), &typeid(*pointer)};
  } else {
    return {const_cast<std::remove_const_t<T>*>(pointer), nullptr};
  }
}

/// Visits the values inside a T that has a fixed number of them, in their stored order.
///
/// A class's pointer-free fields come first. So they have loaded by the time that a cycle leads
/// back to the object, and puts it in a set that is ordered by one of them.
template <class T, class Visitor>
[[gnu::always_inline]] inline void visit_fixed(T& value, Visitor visitor) {
  if constexpr (KindIs<T, Kind::structure>) {
    visit_fields<true>(value, visitor);
    if constexpr (!pointer_free<T>()) visit_fields<false>(value, visitor);
  } else if constexpr (KindIs<T, Kind::array>) {
    for (auto& element : value) visitor(stored(element));
  } else if constexpr (KindIs<T, Kind::complex>) {
    for (auto& half : reinterpret_cast<std::array<PartOf<T>, 2>&>(value)) visitor(half);
  } else if constexpr (KindIs<T, Kind::enumeration, Kind::duration, Kind::time_point>) {
    visitor(reinterpret_cast<PartOf<T>&>(value));
  } else if constexpr (!std::is_same_v<T, std::monostate>) {
    std::apply([&](auto&... member) { (visitor(stored(member)), ...); }, value);
  }
}

/// Whether a T has nothing to store. It is written as one zero byte, so that a valid element count
/// never exceeds the bytes that remain.
template <class T>
constexpr bool hollow() {
  if constexpr (KindIs<T, Kind::structure>) {
    return !Items<T>::template has<Role::field> && []<std::size_t... B>(std::index_sequence<B...>) {
      return (hollow<typename Items<T>::template At<B>::Base>() && ...);
    }(typename Items<T>::template With<Role::base>{});
  } else if constexpr (KindIs<T, Kind::array>) {
    return std::tuple_size_v<T> == 0;
  } else {
    return KindIs<T, Kind::tuple> && std::is_same_v<PartsOf<T>, Pack<>>;
  }
}

template <class T>
void save_value(abi::Writer& out, const T& value) {
  if constexpr (verbatim<T>() || KindIs<T, Kind::boolean>) {
    write_raw(out, value);
  } else if constexpr (!save_compiles<T>()) {
    out.calls->value(out, record_of<T>(), std::addressof(value));
  } else if constexpr (CerealEnum<T>) {
    save_value(out, to_stand_in(out, value));
  } else if constexpr (KindIs<T, Kind::floating>) {
    std::array<std::byte, sizeof(T)> padded{};  // x87's long double leaves six bytes undefined.
    std::memcpy(padded.data(), &value, std::numeric_limits<T>::digits == 64 ? 10 : sizeof(T));
    write_raw(out, padded);
  } else if constexpr (KindIs<T, Kind::string, Kind::sequence, Kind::set, Kind::map>) {
    if constexpr (HasStatefulRules<T>) save_rules(out, value);
    save_elements(out, elements_of(value));
  } else if constexpr (KindIs<T, Kind::path>) {
    save_elements(out, value.native());
  } else if constexpr (KindIs<T, Kind::optional>) {
    write_raw(out, value.has_value());
    if (value) save_value(out, stored(*value));
  } else if constexpr (KindIs<T, Kind::variant>) {
    if (value.valueless_by_exception())
      return out.calls->value(out, record_of<T>(), std::addressof(value));
    write_varint(out, value.index());
    std::visit([&](const auto& alternative) { save_value(out, alternative); }, value);
  } else if constexpr (KindIs<T, Kind::shared>) {
    if (!value) return write_raw(out, std::uint8_t{0});
    out.calls->shared(out, record_of<T>(), &value, pointee_of(value.get()), value.use_count() == 1);
  } else if constexpr (hollow<T>()) {
    write_raw(out, std::uint8_t{0});
  } else {
    if constexpr (KindIs<T, Kind::structure> && !pointer_free<T>()) {
      // Saving a graph is bound by cache misses, so prefetch the objects that the fields point to
      // before writing the first of them.
      visit_fields<false>(stored(value), []<class Part>(const Part& part) {
        if constexpr (KindIs<Part, Kind::shared>) __builtin_prefetch(part.get());
      });
    }
    visit_fixed(stored(value), [&](const auto& part) { save_value(out, part); });
  }
}

template <class T>
void load_value(abi::Reader& in, T& value) {
  if constexpr (KindIs<T, Kind::boolean>) {
    value = read_bool(in);
  } else if constexpr (verbatim<T>() || KindIs<T, Kind::floating>) {
    std::memcpy(static_cast<void*>(&value), take(in, sizeof(T)), sizeof(T));
  } else if constexpr (!load_compiles<T>()) {
    in.calls->value(in, record_of<T>(), std::addressof(value));
  } else if constexpr (CerealEnum<T>) {
    StandIn<T> stand_in{};
    load_value(in, stand_in);
    from_stand_in(in, stand_in, value);
  } else if constexpr (Heap<T>) {
    load_heap(in, value);
  } else if constexpr (KindIs<T, Kind::string, Kind::sequence>) {
    load_sequence(in, elements_of(value));
  } else if constexpr (KindIs<T, Kind::set, Kind::map>) {
    load_keyed(in, value);
  } else if constexpr (KindIs<T, Kind::path>) {
    std::string text;
    load_sequence(in, text);
    value = std::move(text);
  } else if constexpr (KindIs<T, Kind::optional>) {
    value.reset();
    if (read_bool(in)) load_value(in, stored(value.emplace()));
  } else if constexpr (KindIs<T, Kind::variant>) {
    const std::uint64_t index = read_varint(in);
    if (index >= std::variant_size_v<T>) fail(in, abi::Fault::bad_value);
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      ((index == I ? load_value(in, stored(value.template emplace<I>())) : void()), ...);
    }(std::make_index_sequence<std::variant_size_v<T>>{});
  } else if constexpr (KindIs<T, Kind::shared>) {
    if (in.position != in.end && *in.position == std::byte{0}) {
      ++in.position;
      value.reset();
    } else {
      in.calls->shared(in, record_of<T>(), &value);
    }
  } else {
    if constexpr (KindIs<T, Kind::structure>) in.unsettled |= has_after_load<T>();
    if constexpr (hollow<T>()) take(in, 1);
    visit_fixed(value, [&](auto& part) { load_value(in, part); });
  }
}

}  // namespace ironpickle::detail
IRONPICKLE_END_LOCAL
