// boost::intrusive_ptr, taught to cereal as its users teach it: through the archive's table of
// pointers.
#pragma once

#include <boost/intrusive_ptr.hpp>
#include <cereal/cereal.hpp>
#include <memory>

namespace counted {

/// For any class of this namespace that has a member `owners`.
template <class T>
void intrusive_ptr_add_ref(T* object) {
  ++object->owners;
}
template <class T>
void intrusive_ptr_release(T* object) {
  if (--object->owners == 0) delete object;
}

template <class T>
std::shared_ptr<void> keep(const boost::intrusive_ptr<T>& pointer) {
  return {pointer.get(), [pointer](void* /*object*/) {}};
}

template <class Archive, class T>
void save(Archive& archive, const boost::intrusive_ptr<T>& pointer) {
  const std::uint32_t number = archive.registerSharedPointer(keep(pointer));
  archive(number);
  if ((number & cereal::detail::msb_32bit) != 0) archive(*pointer);
}

template <class Archive, class T>
void load(Archive& archive, boost::intrusive_ptr<T>& pointer) {
  std::uint32_t number = 0;
  archive(number);
  if ((number & cereal::detail::msb_32bit) == 0) {
    pointer = static_cast<T*>(archive.getSharedPointer(number).get());
    return;
  }
  pointer = new T;
  archive.registerSharedPointer(number, keep(pointer));
  archive(*pointer);
}

}  // namespace counted
