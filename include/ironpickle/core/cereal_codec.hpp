// Saves and loads types that have cereal functions, and adds the types of CEREAL_REGISTER_TYPE to
// our registry.
#pragma once

#include "ironpickle/core/cereal_containers.hpp"
#include "ironpickle/core/codec.hpp"
#include "ironpickle/core/layer.hpp"

// These live in cereal's memory and polymorphic headers, which triple a plugin's compile time. Code
// that needs them has included them.
namespace cereal {
namespace memory_detail {
template <class Archive, class T>
struct LoadAndConstructLoadWrapper;
}
namespace detail {
template <class T>
struct binding_name;  // NOLINT(readability-identifier-naming)
template <class Archive, class T>
struct OutputBindingCreator;

template <class T>
struct OutputBindingCreator<ironpickle::detail::OutputArchive, T> {
  OutputBindingCreator() {
    if constexpr (!ironpickle::detail::Described<T>) {
      ironpickle::abi::register_type(ironpickle::detail::record_of<T>(),
                                     ironpickle::abi::Naming::declared, binding_name<T>::name());
    }
  }
};
}  // namespace detail
}  // namespace cereal

CEREAL_REGISTER_ARCHIVE(ironpickle::detail::OutputArchive)

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle::detail {

// With these, cereal's traits take numbers for serializable.
template <class T>
  requires std::is_arithmetic_v<T>
void CEREAL_SAVE_FUNCTION_NAME(OutputArchive& archive, const T& value) {
  if constexpr (std::is_same_v<T, long double>) {
    abi::save_in_cereal(archive.cursor(), value);
  } else {
    save_value(archive.cursor(), value);
  }
}
template <class T>
  requires std::is_arithmetic_v<T>
void CEREAL_LOAD_FUNCTION_NAME(InputArchive& archive, T& value) {
  if constexpr (std::is_same_v<T, long double>) {
    abi::load_in_cereal(archive.cursor(), value);
  } else {
    load_value(archive.cursor(), value);
  }
}

template <OurArchive Archive, class T>
void CEREAL_SERIALIZE_FUNCTION_NAME(Archive& archive, cereal::NameValuePair<T>& pair) {
  archive(pair.value);
}

template <class T>
void CEREAL_SAVE_FUNCTION_NAME(OutputArchive& archive, const cereal::SizeTag<T>& tag) {
  write_varint(archive.cursor(), tag.size);
}
template <class T>
void CEREAL_LOAD_FUNCTION_NAME(InputArchive& archive, cereal::SizeTag<T>& tag) {
  tag.size = static_cast<std::remove_reference_t<T>>(archive.read_size_tag(&tag.size));
}

/// The first element of a block of long doubles. Null for any other block, which is only bytes.
template <class T>
auto* long_doubles_in(const cereal::BinaryData<T>& block) {
  using Element = std::remove_all_extents_t<std::remove_pointer_t<std::remove_reference_t<T>>>;
  constexpr bool is_of_them = std::is_same_v<std::remove_const_t<Element>, long double>;
  return static_cast<long double*>(is_of_them ? const_cast<void*>(block.data) : nullptr);
}

template <class T>
void CEREAL_SAVE_FUNCTION_NAME(OutputArchive& archive, const cereal::BinaryData<T>& block) {
  abi::Writer& out = archive.cursor();
  if (const long double* values = long_doubles_in(block)) {
    for (std::size_t i = 0; i != block.size / sizeof(*values); ++i)
      abi::save_in_cereal(out, values[i]);
    return;
  }
  copy_bytes(reserve(out, block.size), block.data, block.size);
  out.position += block.size;
}
template <class T>
void CEREAL_LOAD_FUNCTION_NAME(InputArchive& archive, cereal::BinaryData<T>& block) {
  if (long double* values = long_doubles_in(block)) {
    for (std::size_t i = 0; i != block.size / sizeof(*values); ++i)
      abi::load_in_cereal(archive.cursor(), values[i]);
    return;
  }
  const std::byte* from = take(archive.cursor(), block.size);
  if constexpr (std::is_same_v<std::decay_t<T>, bool*>) {
    for (std::size_t i = 0; i != block.size; ++i) {
      if (from[i] > std::byte{1}) fail(archive.cursor(), abi::Fault::bad_value);
    }
  }
  copy_bytes(block.data, from, block.size);
}

/// The types that our codecs write in place of cereal, when a cereal function passes them to its
/// archive.
template <class T>
concept Ours = Known<T>::kind == Kind::shared || Known<T>::kind == Kind::weak ||
               Known<T>::kind == Kind::unique || Known<T>::kind == Kind::function ||
               Known<T>::kind == Kind::tensor || Known<T>::kind == Kind::type ||
               Known<T>::kind == Kind::string;

template <class T>
concept DeclaredClass = std::is_class_v<T> && Declared<T>;

/// cereal::base_class of a declared class. Layer is left out: every layer's hooks are saved anyway.
template <class T>
concept DeclaredBase = requires(T wrapper) {
  requires std::is_base_of_v<cereal::traits::detail::BaseCastBase, T>;
  requires DeclaredClass<std::remove_cvref_t<decltype(*wrapper.base_ptr)>>;
};

template <class T, class Archive>
void route_save(Archive& archive, const T& value) {
  abi::Writer& out = archive.cursor();
  if constexpr (std::is_arithmetic_v<T>) {
    detail::CEREAL_SAVE_FUNCTION_NAME(archive, value);
  } else if constexpr (Ours<T>) {
    save_value(out, value);
  } else if constexpr (DeclaredClass<T> || Adapted<T>) {
    out.calls->tagged(out, record_of<T>(), std::addressof(value));
  } else if constexpr (DeclaredBase<T>) {
    route_save(archive, *value.base_ptr);
  } else if constexpr (std::is_base_of_v<cereal::detail::DeferredDataCore, T>) {
    archive.defer([&archive, value] { archive(value.value); });
  } else {
    if constexpr (std::is_convertible_v<const T*, const Layer*>) abi::note_layer_in_cereal(value);
    nested(out, [&] { archive.through_cereal(value); });
  }
}

template <class T, class Archive>
void route_load(Archive& archive, T& value) {
  abi::Reader& in = archive.cursor();
  if constexpr (std::is_arithmetic_v<T>) {
    detail::CEREAL_LOAD_FUNCTION_NAME(archive, value);
  } else if constexpr (Ours<T>) {
    load_value(in, value);
  } else if constexpr (DeclaredClass<T> || Adapted<T>) {
    in.calls->tagged(in, record_of<T>(), std::addressof(value));
  } else if constexpr (DeclaredBase<T>) {
    route_load(archive, *value.base_ptr);
  } else if constexpr (std::is_base_of_v<cereal::detail::DeferredDataCore, T>) {
    archive.defer([&archive, value] { archive(value.value); });
  } else if constexpr (KeysNeedCare<T>) {
    nested(in, [&] { load_cereal_keys(archive, value); });
  } else {
    nested(in, [&] { archive.through_cereal(value); });
  }
}

template <class T>
void save_cereal(abi::Writer& out, const void* address) {
  const T& value = *static_cast<const T*>(address);
  OutputArchive archive(out);
  archive.through_cereal(value);
  archive.serializeDeferments();
  if constexpr (std::is_base_of_v<Layer, T>) save_value<Layer>(out, value);
}

template <class T>
void load_cereal(abi::Reader& in, void* address) {
  T& value = *static_cast<T*>(address);
  InputArchive archive(in);
  archive.through_cereal(value);
  archive.serializeDeferments();
  if constexpr (std::is_base_of_v<Layer, T>) load_value<Layer>(in, value);
}

template <class T>
void load_new_cereal(abi::Reader& in, void* memory, abi::Callback<> constructed) {
  InputArchive archive(in);
  T* value = nullptr;
  cereal::memory_detail::LoadAndConstructLoadWrapper<InputArchive, T> wrapper(
      static_cast<T*>(memory), [&] {
        value = static_cast<T*>(memory);
        constructed();
      });
  archive.through_cereal(wrapper);
  archive.serializeDeferments();
  if (value == nullptr) fail(in, abi::Fault::bad_value);
  if constexpr (std::is_base_of_v<Layer, T>) load_value<Layer>(in, *value);
}

}  // namespace ironpickle::detail
IRONPICKLE_END_LOCAL
