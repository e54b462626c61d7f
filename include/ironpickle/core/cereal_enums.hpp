// Enums that have cereal functions of their own, as when one is stored by its name so that
// enumerators can be inserted:
//
//   template <class Archive>
//   std::string save_minimal(const Archive&, const Access& access);
//
// Such an enum is stored as its stand-in, which here is a std::string, and has that type's schema.
// In memory, and so to Python, it is an enum like any other.
#pragma once

#include "ironpickle/core/cereal_archives.hpp"
#include "ironpickle/reflect/error.hpp"
#include "ironpickle/reflect/items.hpp"

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle::detail {

namespace minimal_probe {

/// cereal has a `save_minimal` for all enums. This one ties with it, so that a call is ambiguous
/// unless the user has written a better one.
template <class Archive, class T>
void CEREAL_SAVE_MINIMAL_FUNCTION_NAME(const Archive&, const T&);

template <class T>
concept HasOwn = requires(const OutputArchive& archive, const T& value) {
  CEREAL_SAVE_MINIMAL_FUNCTION_NAME(archive, value);
};

}  // namespace minimal_probe

/// An enum's `serialize`, or its `save` and `load`, compile only with a cereal specialization.
template <class T>
concept SpecializedEnum =
    cereal::traits::detail::is_specialized_non_member_serialize<T, OutputArchive>::value ||
    cereal::traits::detail::is_specialized_non_member_load_save<T, OutputArchive>::value;

template <class T>
concept CerealEnum =
    std::is_enum_v<T> && !Declared<T> && (SpecializedEnum<T> || minimal_probe::HasOwn<T>);

template <class T>
struct EnumHolder {
  template <class Archive>
  void CEREAL_SERIALIZE_FUNCTION_NAME(Archive& archive) {
    archive(value);
  }
  T value;
};

template <CerealEnum T>
auto to_stand_in([[maybe_unused]] abi::Writer& out, const T& value) {
  if constexpr (SpecializedEnum<T>) {
    return EnumHolder<T>{value};
  } else {
    const OutputArchive archive(out);
    return CEREAL_SAVE_MINIMAL_FUNCTION_NAME(archive, value);
  }
}

template <class T>
using StandIn = decltype(to_stand_in(std::declval<abi::Writer&>(), std::declval<const T&>()));

template <CerealEnum T>
void from_stand_in([[maybe_unused]] abi::Reader& in, const StandIn<T>& stand_in, T& value) {
  if constexpr (SpecializedEnum<T>) {
    value = stand_in.value;
  } else {
    const InputArchive archive(in);
    try {
      CEREAL_LOAD_MINIMAL_FUNCTION_NAME(archive, value, stand_in);
    } catch (const Error&) {
      throw;
    } catch (const std::exception& error) {
      abi::fail_in_cereal(record_of<T>(), error);
    }
  }
}

}  // namespace ironpickle::detail
IRONPICKLE_END_LOCAL
