// The one pair of conversions behind adapters and properties.
//
// Some state cannot be stored as it lies in memory, and is stored as another value, its *form*.
// A conversion is a struct with two functions:
//
//   read(subject)          gives the form, by value or as a reference into the subject
//   write(subject, form)   changes the subject so that it has that form
//
// For an adapter the subject is the adapted value. For a property it is the object that has the
// property, and the functions are the getter and the setter. Either gets a record of the kind
// `adapted`, whose one part is the form, and whose schema is the form's. So the library has one
// case for both, and the stored bytes do not show which was used.
#pragma once

#include <functional>
#include <memory>
#include <type_traits>
#include <utility>

#include "ironpickle/reflect/adapter.hpp"
#include "ironpickle/reflect/items.hpp"
#include "ironpickle/reflect/record.hpp"

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle::detail {

template <class T, class Tag>
concept AdapterIs = std::is_base_of_v<Tag, Adapter<T>>;

template <class T>
concept HasAdapterFunctions = requires(const T& value) { Adapter<T>::save(value); };

template <class T>
struct AdapterConversion {
  using Subject = T;
  using Form = std::remove_cvref_t<decltype(Adapter<T>::save(std::declval<const T&>()))>;

  static constexpr bool fills =
      requires(T& value, Form&& form) { Adapter<T>::load(value, std::move(form)); };
  static constexpr bool makes = requires(Form&& form) { T(Adapter<T>::load(std::move(form))); };

  static decltype(auto) read(const T& value) { return Adapter<T>::save(value); }

  static void write(T& value, Form&& form) {
    if constexpr (fills) {
      Adapter<T>::load(value, std::move(form));
    } else if constexpr (makes && std::is_move_assignable_v<T>) {
      value = Adapter<T>::load(std::move(form));
    } else if constexpr (makes && std::is_move_constructible_v<T>) {
      T made(Adapter<T>::load(std::move(form)));
      // If the move threw, the value would be destroyed twice.
      [&]() noexcept {
        std::destroy_at(std::addressof(value));
        ::new (static_cast<void*>(std::addressof(value))) T(std::move(made));
      }();
    } else {
      static_assert(fills,
                    "ironpickle: this Adapter needs `static void load(T&, Form)`, or for a type "
                    "that can be moved `static T load(Form)`, where Form is what `save` returns");
    }
  }

  static void make(void* memory, Form&& form)
    requires makes
  {
    ::new (memory) T(Adapter<T>::load(std::move(form)));
  }

  static std::uint64_t memory_for(const Form& form)
    requires requires { Adapter<T>::memory_for(form); }
  {
    return Adapter<T>::memory_for(form);
  }
};

/// The deleter of somebody's shared pointer to an object that a std::shared_ptr owns.
template <class Element>
struct KeepsShared {
  std::shared_ptr<Element> owner;
  void operator()(const void* /*object*/) { owner.reset(); }
};

/// Each kind of pointer keeps one of the other kind alive, so both own the same object.
template <class T>
struct SharedPointerConversion {
  using Subject = T;
  using Element = typename T::element_type;
  using Form = std::shared_ptr<Element>;

  /// The std::shared_ptr that this pointer was made from, or null.
  static Form* origin_of([[maybe_unused]] const T& pointer) {
    if constexpr (requires { get_deleter<KeepsShared<Element>>(pointer); }) {
      auto* deleter = get_deleter<KeepsShared<Element>>(pointer);
      if (deleter != nullptr && deleter->owner.get() == pointer.get()) return &deleter->owner;
    }
    return nullptr;
  }

  static Form* own_form(const T& pointer) {
    return pointer.use_count() == 1 ? origin_of(pointer) : nullptr;
  }

  static Form read(const T& pointer) {
    if (const Form* origin = origin_of(pointer)) return *origin;
    return pointer.get() != nullptr ? Form(std::make_shared<T>(pointer), pointer.get()) : Form();
  }

  static void write(T& pointer, Form&& form) {
    Element* object = form.get();
    pointer = object != nullptr ? T(object, KeepsShared<Element>{std::move(form)}) : T();
  }
};

/// The property at position I of T's declaration.
template <class T, std::size_t I>
struct PropertyConversion {
  static constexpr auto item = item_at<I>(Items<T>::all);
  using Getter = decltype(item.getter);
  static_assert(std::is_invocable_v<Getter, T&>,
                "ironpickle: a property's getter takes the object, and nothing else");

  using Subject = T;
  using Form = std::remove_cvref_t<std::invoke_result_t<Getter, T&>>;
  static constexpr bool has_setter = !std::is_null_pointer_v<decltype(item.setter)>;

  static decltype(auto) read(T& object) { return std::invoke(item.getter, object); }

  static void write(T& object, Form&& form)
    requires has_setter
  {
    constexpr bool takes_it = std::is_invocable_v<decltype(item.setter), T&, Form&&>;
    static_assert(takes_it,
                  "ironpickle: a property's setter takes the object, and what its getter returns");
    if constexpr (takes_it) static_cast<void>(std::invoke(item.setter, object, std::move(form)));
  }
};

template <class Conversion>
struct ConversionCallsOf {
  using Subject = typename Conversion::Subject;
  using Form = typename Conversion::Form;

  static constexpr bool returns_reference =
      std::is_lvalue_reference_v<decltype(Conversion::read(std::declval<Subject&>()))>;
  static constexpr bool may_have_own_form =
      requires(Subject& subject) { Conversion::own_form(subject); };

  static std::shared_ptr<void> unowned(const Form* form) {
    return {std::shared_ptr<void>(), const_cast<Form*>(form)};
  }

  static std::shared_ptr<void> read(void* address) {
    Subject& subject = *static_cast<Subject*>(address);
    if constexpr (returns_reference) {
      return unowned(std::addressof(Conversion::read(subject)));
    } else {
      if constexpr (may_have_own_form) {
        if (const Form* own = Conversion::own_form(subject)) return unowned(own);
      }
      struct Copy {
        explicit Copy(Subject& from) : form(Conversion::read(from)) {}
        Form form;
      };
      const auto copy = std::make_shared<Copy>(subject);
      return {copy, std::addressof(copy->form)};
    }
  }

  static Form&& taken(void* form) { return std::move(*static_cast<Form*>(form)); }

  static constexpr abi::ConversionCalls make() {
    abi::ConversionCalls made{.in_place = returns_reference || may_have_own_form,
                              .moves_memory = std::is_nothrow_move_constructible_v<Subject>,
                              .read = read};
    if constexpr (requires { Conversion::item; }) made.property = Conversion::item.name;
    if constexpr (requires(Subject& subject) { Conversion::write(subject, taken(nullptr)); }) {
      made.write = [](void* subject, void* form) {
        Conversion::write(*static_cast<Subject*>(subject), taken(form));
      };
    }
    if constexpr (requires { Conversion::make(nullptr, taken(nullptr)); })
      made.make = [](void* memory, void* form) { Conversion::make(memory, taken(form)); };
    if constexpr (requires { Conversion::memory_for(taken(nullptr)); })
      made.memory_for = [](void* form) { return Conversion::memory_for(taken(form)); };
    return made;
  }

  static constexpr abi::ConversionCalls calls = make();
};

/// Stands for a property where a type is needed, as for its record. It has no objects.
template <class T, std::size_t I>
struct Property {};

template <class T>
inline constexpr bool is_property = false;
template <class T, std::size_t I>
inline constexpr bool is_property<Property<T, I>> = true;

template <class T>
struct ChooseConversion {
  using type = std::conditional_t<AdapterIs<T, AsSharedPointer>, SharedPointerConversion<T>,
                                  AdapterConversion<T>>;
};
template <class T, std::size_t I>
struct ChooseConversion<Property<T, I>> {
  using type = PropertyConversion<T, I>;
};
template <class T>
using ConversionOf = typename ChooseConversion<T>::type;

}  // namespace ironpickle::detail
IRONPICKLE_END_LOCAL
