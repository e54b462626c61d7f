// IRONPICKLE_VIRTUALS. It only describes, and core/extended.hpp makes a subclass from that.
//
// A template cannot choose the name of a function that it overrides. So for each name the macro
// writes a small class template, `Mixin`, whose one function has that name and hands the call on.
#pragma once

#include <string_view>
#include <tuple>

#include "ironpickle/reflect/call_records.hpp"
#include "ironpickle/reflect/declare.hpp"

/// Names the virtual functions that Python may call and override. Derived types inherit them.
///
/// It stands at global scope, before the type's IRONPICKLE_TYPE. One of several overloads is
/// written with its type: `IRONPICKLE_VIRTUALS(Env, step, (reset, void()), (reset, void(int)))`.
#define IRONPICKLE_VIRTUALS(Type, ...)                                                          \
  template <>                                                                                   \
  struct IRONPICKLE_LOCAL IronpickleVirtuals<Type> {                                            \
    IRONPICKLE_DETAIL_BEGIN_HIDING                                                              \
    IRONPICKLE_DETAIL_SCAN(IRONPICKLE_DETAIL_EACH(IRONPICKLE_DETAIL_ENTRY, Entry, __VA_ARGS__)) \
    IRONPICKLE_DETAIL_END_HIDING                                                                \
    static constexpr auto items() {                                                             \
      return ::ironpickle::detail::virtual_items<Type IRONPICKLE_DETAIL_SCAN(                   \
          IRONPICKLE_DETAIL_EACH(IRONPICKLE_DETAIL_LISTED, Entry, __VA_ARGS__))>();             \
    }                                                                                           \
  }

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle::detail {

constexpr const char* name_in_python(const char* name) {
  return std::string_view(name) == "operator()" ? "__call__" : name;
}

/// Takes one member out of a set of overloads. With no `Function`, there must be only one.
template <class... Function>
struct Pick {
  template <class F, class Owner>
  constexpr auto operator()(F Owner::* member) const {
    return member;
  }
};
template <class Function>
struct Pick<Function> {
  template <class Owner>
  constexpr auto operator()(Function Owner::* member) const {
    return member;
  }
};

template <class Entry, class T, class Picker>
concept HasMember = requires { Entry::template Inside<T>::ironpickle_find(Picker()); };

template <class Entry, class T>
struct VirtualItem : Entry {
  using Described = Entry;
  static constexpr auto pointer =
      Entry::template Inside<T>::ironpickle_find(typename Entry::Picker());
};

/// The compiler's note on this error shows the `Entry`, with an I for each one before it.
template <class Entry, class T>
constexpr auto virtual_item() {
  if constexpr (HasMember<Entry, T, typename Entry::Picker>) {
    return std::tuple<VirtualItem<Entry, T>>();
  } else {
    static_assert(
        HasMember<Entry, T, typename Entry::Picker>,
        "ironpickle cannot find a function of this IRONPICKLE_VIRTUALS. Check the names. For an "
        "overload, write (name, Result(Parameters)). For a private one, put "
        "IRONPICKLE_FRIEND in the class");
    return std::tuple<>();
  }
}

template <class T, class... Entry>
constexpr auto virtual_items() {
  return std::tuple_cat(virtual_item<Entry, T>()...);
}

}  // namespace ironpickle::detail
IRONPICKLE_END_LOCAL

// A mixin overrides one overload, and so hides the others.
#define IRONPICKLE_DETAIL_BEGIN_HIDING \
  _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Woverloaded-virtual\"")
#define IRONPICKLE_DETAIL_END_HIDING _Pragma("GCC diagnostic pop")

// Calls `each(id, name, Function)` for each entry, with a new `id` and perhaps no Function.
#define IRONPICKLE_DETAIL_EACH(each, id, entry, ...)                 \
  IRONPICKLE_DETAIL_APPLY(each, id, IRONPICKLE_DETAIL_UNWRAP(entry)) \
  __VA_OPT__(IRONPICKLE_DETAIL_EACH_AGAIN IRONPICKLE_DETAIL_CALL(each, id##I, __VA_ARGS__))
#define IRONPICKLE_DETAIL_EACH_AGAIN() IRONPICKLE_DETAIL_EACH
#define IRONPICKLE_DETAIL_APPLY(macro, ...) macro(__VA_ARGS__)

// Both `x` and `(x)` give `x`: either way a marker comes before it, which is then pasted away.
#define IRONPICKLE_DETAIL_UNWRAP(entry) IRONPICKLE_DETAIL_UNMARK(IRONPICKLE_DETAIL_MARK entry)
#define IRONPICKLE_DETAIL_MARK(...) IRONPICKLE_DETAIL_MARK __VA_ARGS__
#define IRONPICKLE_DETAIL_UNMARK(...) IRONPICKLE_DETAIL_PASTE_AWAY(__VA_ARGS__)
#define IRONPICKLE_DETAIL_PASTE_AWAY(...) IRONPICKLE_NO_##__VA_ARGS__
#define IRONPICKLE_NO_IRONPICKLE_DETAIL_MARK

#define IRONPICKLE_DETAIL_LISTED(id, function, ...) , id

// `Inside` derives from the class, so that it can name protected members.
#define IRONPICKLE_DETAIL_ENTRY(id, function, ...)                                                \
  struct id {                                                                                     \
    static constexpr const char* name = ::ironpickle::detail::name_in_python(#function);          \
    using Picker = ::ironpickle::detail::Pick<__VA_ARGS__>;                                       \
    template <class IpClass>                                                                      \
    struct Inside : IpClass {                                                                     \
      template <class IpPicker, class IpSelf = Inside>                                            \
      static constexpr auto ironpickle_find(IpPicker pick) -> decltype(pick(&IpSelf::function)) { \
        return pick(&IpSelf::function);                                                           \
      }                                                                                           \
    };                                                                                            \
    template <class IpCall, class IpClass, class IpBase, bool IpConst, class... IpArgs>           \
    struct Mixin;                                                                                 \
    IRONPICKLE_DETAIL_MIXIN(function, false, )                                                    \
    IRONPICKLE_DETAIL_MIXIN(function, true, const)                                                \
  };

// The lambda is generic, so that it is compiled only for a function that is not pure.
#define IRONPICKLE_DETAIL_MIXIN(function, is_const, qualifier)                       \
  template <class IpCall, class IpClass, class IpBase, class... IpArgs>              \
  struct Mixin<IpCall, IpClass, IpBase, is_const, IpArgs...> : IpBase {              \
    using IpBase::IpBase;                                                            \
    typename IpCall::Result function(IpArgs... args) qualifier                       \
        noexcept(IpCall::is_noexcept) override {                                     \
      return IpCall::dispatch(                                                       \
          *this, ironpickle_slot,                                                    \
          [](auto& self, auto&&... given) -> typename IpCall::Result {               \
            return self.IpClass::function(static_cast<decltype(given)&&>(given)...); \
          },                                                                         \
          static_cast<IpArgs&&>(args)...);                                           \
    }                                                                                \
    mutable ::ironpickle::abi::OverrideSlot ironpickle_slot;                         \
  };
