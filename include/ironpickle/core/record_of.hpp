// Builds the TypeRecord of a C++ type. Records are constants, so they are usable before any static
// initialiser has run.
#pragma once

#include "ironpickle/core/cereal_codec.hpp"
#include "ironpickle/core/declaration_of.hpp"

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle::detail {

template <class Types>
struct PartRecords;
template <class... P>
struct PartRecords<Pack<P...>> {
  static constexpr std::array<abi::RecordOf, sizeof...(P)> list{record_of<P>...};
};

template <class F>
struct FunctionRecords;
template <class R, class... Args>
struct FunctionRecords<Function<R(Args...)>> {
  static constexpr std::array<abi::RecordOf, 2> parts{record_of<abi::Callable>,
                                                      record_or_none<R>()};
  static constexpr auto parameters = parameters_of(Pack<Args...>{});
};

template <class T>
constexpr std::uint16_t flags_of() {
  unsigned flags = 0;
  if (std::is_polymorphic_v<T>) flags |= abi::flag::polymorphic;
  if (std::is_abstract_v<T>) flags |= abi::flag::abstract;
  if (std::is_final_v<T>) flags |= abi::flag::sealed;
  if (std::is_same_v<T, char>) flags |= abi::flag::character;
  if (std::is_same_v<T, Layer>) flags |= abi::flag::builtin;
  if (Found<T>) flags |= abi::flag::found;
  if (pointer_free<T>()) flags |= abi::flag::pointer_free;
  if constexpr (KindIs<T, Kind::structure>) {
    if (Items<T>::template has<Role::sealed>) flags |= abi::flag::sealed;
  } else if constexpr (KindIs<T, Kind::time_point>) {
    if (std::is_same_v<typename T::clock, std::chrono::system_clock>)
      flags |= abi::flag::system_clock;
  } else if constexpr (KindIs<T, Kind::set, Kind::map>) {
    if (!UniqueKeys<T>) flags |= abi::flag::repeats;
  }
  return static_cast<std::uint16_t>(flags);
}

template <class T>
constexpr void add_lifetime(abi::TypeRecord& record) {
  if constexpr (has_blank<T>()) record.construct = construct_blank<T>;
  if constexpr (std::is_destructible_v<T>) {
    record.destroy = [](void* value) { std::destroy_at(static_cast<T*>(value)); };
    if constexpr (KindIs<T, Kind::structure, Kind::cereal> || Adapted<T>)
      record.heap = &HeapCallsOf<T>::calls;
  }
  // A move may fall back on a copy, which may not compile for members that the declaration leaves
  // out. So a class without a noexcept move gets `move_into` only if a load needs it, which is when
  // it has no default constructor.
  if constexpr (std::is_nothrow_move_constructible_v<T> ||
                (movable<T>() && !(KindIs<T, Kind::structure, Kind::cereal> && has_blank<T>()))) {
    record.move_into = move_into<T>;
  }
}

template <class T>
constexpr void add_codec(abi::TypeRecord& record) {
  if constexpr (save_compiles<T>()) {
    record.save = [](abi::Writer& out, const void* value) {
      save_value(out, *static_cast<const T*>(value));
    };
  }
  if constexpr (load_compiles<T>()) {
    record.load = [](abi::Reader& in, void* value) { load_value(in, *static_cast<T*>(value)); };
  }
  if constexpr (CerealEnum<T>) record.stand_in = record_of<StandIn<T>>;
  if constexpr (HasStatefulRules<T>) record.rules = &RuleCallsOf<T>::calls;
  if constexpr (KindIs<T, Kind::cereal>) {
    record.save = save_cereal<T>;
    if constexpr (cereal::traits::is_input_serializable<T, InputArchive>::value)
      record.load = load_cereal<T>;
    if constexpr (CerealConstructed<T>) record.load_new = load_new_cereal<T>;
  }
}

template <class T>
constexpr void add_parts(abi::TypeRecord& record) {
  record.parts = list_of(PartRecords<PartsOf<T>>::list);
  if constexpr (KindIs<T, Kind::string, Kind::path, Kind::sequence, Kind::set, Kind::map,
                       Kind::optional, Kind::variant>) {
    record.visit = visit_parts<T>;
    if constexpr ([]<class... P>(Pack<P...>) { return (movable<P>() && ...); }(PartsOf<T>{})) {
      record.fill = fill_parts<T>;
    }
  }
  if constexpr (KindIs<T, Kind::array, Kind::tuple>) record.visit = visit_parts<T>;
  if constexpr (KindIs<T, Kind::array, Kind::tuple, Kind::variant> && !has_blank<T>() &&
                movable<T>()) {
    record.assemble = assemble_parts<T>;
  }
  if constexpr (KindIs<T, Kind::set, Kind::map> || Heap<T>) {
    if constexpr (!pointer_free<PartOf<T>>() || holds_kind<PartOf<T>, 1, Kind::structure>())
      record.reorder = reorder_keys<T>;
  }
  if constexpr (KindIs<T, Kind::string, Kind::path>) record.extent = sizeof(typename T::value_type);
  if constexpr (KindIs<T, Kind::array>) record.extent = std::tuple_size_v<T>;
  if constexpr (KindIs<T, Kind::duration>) {
    record.extent = T::period::num;
    record.denominator = T::period::den;
  }
  if constexpr (KindIs<T, Kind::adapted>)
    record.conversion = &ConversionCallsOf<ConversionOf<T>>::calls;
  if constexpr (Pointer<T>) record.pointer = &PointerCallsOf<T>::calls;
  if constexpr (KindIs<T, Kind::function>) {
    record.parts = list_of(FunctionRecords<T>::parts);
    record.parameters = list_of(FunctionRecords<T>::parameters);
  }
}

/// Whether a type has cereal functions can depend on a file's includes. The linker would keep some
/// code for each answer, so each file reports its own, and the library refuses a mixture.
template <class T, bool IsAdapted>
struct FormReport {
  static inline const bool sent = abi::report_form(record_of<T>(), IsAdapted);
};

template <class T>
constexpr abi::TypeRecord make_record() {
  abi::TypeRecord record{.cpp_type = &typeid(T)};
  if constexpr (!std::is_void_v<T>) {
    record.kind = kind_of<T>();
    record.flags = flags_of<T>();
    record.size = sizeof(T);
    record.alignment = alignof(T);
    if constexpr (!KindIs<T, Kind::none>) {
      if constexpr (!is_property<T>) add_lifetime<T>(record);
      add_codec<T>(record);
      add_parts<T>(record);
    }
    if constexpr (HasAdapter<T> && !Declared<T>)
      static_cast<void>(&FormReport<T, Adapted<T>>::sent);
    if constexpr (Described<T>) record.declaration = &DeclarationOf<T>::declaration;
  }
  return record;
}

template <class T>
const abi::TypeRecord& record_of() {
  if constexpr (std::is_const_v<T>) {
    return record_of<std::remove_const_t<T>>();
  } else {
    static constinit abi::TypeRecord record = make_record<T>();
    return record;
  }
}

/// The record of a value that a user passes to one of our functions.
template <class T>
const abi::TypeRecord& checked_record() {
  static_assert(
      storable<T>(),
      "ironpickle cannot save this type. Declare it with IRONPICKLE_TYPE, or give it a cereal "
      "serialize function or an ip::Adapter (ironpickle/eigen.hpp has Eigen's)");
  return record_or_none<T>()();
}

}  // namespace ironpickle::detail
IRONPICKLE_END_LOCAL
