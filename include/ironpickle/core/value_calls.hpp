// The small functions through which the library handles values whose type it does not know.
#pragma once

#include "ironpickle/core/codec.hpp"

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle::detail {

template <class T>
T&& moved(void* value) {
  return std::move(*static_cast<T*>(value));
}

template <class T>
void construct_blank(void* memory) {
  if constexpr (KindIs<T, Kind::cereal>) {
    T* object = static_cast<T*>(memory);
    cereal::access::construct(object);
  } else if constexpr (GivenBlank<T>) {
    Access::construct<T>(memory, Description<T>::blank());
  } else {
    Access::construct<T>(memory);
  }
}

template <class T>
void move_into(void* existing, void* source) {
  if constexpr (KindIs<T, Kind::structure, Kind::cereal> && std::is_move_assignable_v<T>) {
    *static_cast<T*>(existing) = moved<T>(source);
  } else {
    // A container's assignment does not compile if its elements have const members.
    T taken(moved<T>(source));
    std::destroy_at(static_cast<T*>(existing));
    ::new (existing) T(std::move(taken));
  }
}

template <class T>
void visit_parts(const void* address, abi::Callback<std::size_t, void*> visitor) {
  const T& value = *static_cast<const T*>(address);
  const auto report = [&](std::size_t index, const auto& part) {
    visitor(index, std::addressof(stored(part)));
  };
  if constexpr (KindIs<T, Kind::string>) {
    report(value.size(), *value.c_str());
  } else if constexpr (KindIs<T, Kind::path>) {
    report(value.native().size(), *value.c_str());
  } else if constexpr (KindIs<T, Kind::map>) {
    for (const auto& [key, mapped] : value) {
      report(0, key);
      report(1, mapped);
    }
  } else if constexpr (KindIs<T, Kind::sequence, Kind::set, Kind::array>) {
    for (const typename T::value_type& element : elements_of(value)) report(0, element);
  } else if constexpr (KindIs<T, Kind::optional>) {
    if (value) report(0, *value);
  } else if constexpr (KindIs<T, Kind::variant>) {
    if (value.valueless_by_exception()) return;
    std::visit([&](const auto& alternative) { report(value.index(), alternative); }, value);
  } else {
    std::size_t index = 0;
    visit_fixed(stored(value), [&](auto& member) { report(index++, member); });
  }
}

template <class T>
bool fill_parts(void* address, std::size_t count, void* const* parts) {
  T& value = *static_cast<T*>(address);
  if constexpr (KindIs<T, Kind::string, Kind::path>) {
    const auto* text = static_cast<const typename T::value_type*>(parts[0]);
    value.assign(text, text + count);
  } else if constexpr (KindIs<T, Kind::optional>) {
    value.reset();
    if (count != 0) value.emplace(moved<PartOf<T>>(parts[0]));
  } else if constexpr (KindIs<T, Kind::variant>) {
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      ((count == I ? void(value.template emplace<I>(moved<PartOf<T, I>>(parts[0]))) : void()), ...);
    }(std::make_index_sequence<std::variant_size_v<T>>{});
  } else if constexpr (KindIs<T, Kind::set, Kind::map>) {
    if (count != 0) require_rules(value);
    value.clear();
    auto last = value.end();
    for (std::size_t i = 0; i != count; ++i) {
      if constexpr (KindIs<T, Kind::map>) {
        last = value.emplace_hint(after_equals(value, last), moved<PartOf<T>>(parts[2 * i]),
                                  moved<PartOf<T, 1>>(parts[(2 * i) + 1]));
      } else {
        last = value.emplace_hint(after_equals(value, last), moved<PartOf<T>>(parts[i]));
      }
    }
    return value.size() == count || KindIs<PartOf<T>, Kind::weak>;
  } else {
    if (count != 0) require_rules(value);
    auto& elements = elements_of(value);
    elements.clear();
    grow_sequence(value, count, [&] {
      for (std::size_t i = 0; i != count; ++i) {
        if constexpr (requires { value.push(moved<PartOf<T>>(parts[i])); }) {
          value.push(moved<PartOf<T>>(parts[i]));
        } else if constexpr (requires { elements.before_begin(); }) {
          elements.push_front(moved<PartOf<T>>(parts[count - 1 - i]));
        } else {
          elements.push_back(moved<PartOf<T>>(parts[i]));
        }
      }
    });
  }
  return true;
}

template <class T>
void assemble_parts(void* memory, std::size_t count, void* const* parts) {
  if constexpr (KindIs<T, Kind::variant>) {
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      ((count == I ? void(::new (memory) T(std::in_place_index<I>, moved<PartOf<T, I>>(parts[0])))
                   : void()),
       ...);
    }(std::make_index_sequence<std::variant_size_v<T>>{});
  } else {
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      ::new (memory) T{moved<Stored<std::tuple_element_t<I, T>>>(parts[I])...};
    }(std::make_index_sequence<std::tuple_size_v<T>>{});
  }
}

template <class T>
bool reorder_keys(void* address) {
  T& container = *static_cast<T*>(address);
  if constexpr (Heap<T>) {
    restore_heap(container);
    return true;
  } else if constexpr (!requires { container.extract(container.begin()); }) {
    // The keys are moved from, so nothing may compare them before they are gone.
    std::deque<PartOf<T>> keys;
    std::deque<PartOf<T, KindIs<T, Kind::map> ? 1 : 0>> values;
    std::vector<void*> parts;
    const std::size_t count = container.size();
    for (auto& element : container) {
      if constexpr (KindIs<T, Kind::map>) {
        parts.push_back(&keys.emplace_back(std::move(stored(element.first))));
        parts.push_back(&values.emplace_back(std::move(stored(element.second))));
      } else {
        parts.push_back(&keys.emplace_back(std::move(stored(element))));
      }
    }
    return fill_parts<T>(address, count, parts.data());
  } else {
    std::vector<typename T::node_type> nodes;
    while (!container.empty()) nodes.push_back(container.extract(container.begin()));
    auto last = container.end();
    for (auto& node : nodes)
      last = container.insert(after_equals(container, last), std::move(node));
    return container.size() == nodes.size();
  }
}

template <class C, class Tuple = Rules<C>>
struct RuleCallsOf;
template <class C, class... R>
struct RuleCallsOf<C, std::tuple<R...>> {
  template <class Rule>
  static constexpr abi::RecordOf record_if_stored() {
    if constexpr (StoredRule<Rule>) {
      return record_of<Rule>;
    } else {
      return nullptr;
    }
  }
  static constexpr std::array<abi::RecordOf, sizeof...(R)> records{record_if_stored<R>()...};

  /// A stored rule loads into a copy of the present one, so members that it leaves out stay.
  static void edit(void* address, abi::Callback<std::size_t, void*> editor) {
    C& container = *static_cast<C*>(address);
    Rules<C> rules = rules_of(container);
    std::size_t index = 0;
    std::apply([&](auto&... rule) { (editor(index++, std::addressof(stored(rule))), ...); }, rules);
    if constexpr ((StoredRule<R> || ...)) {
      C replacement = with_rules(container, rules);
      move_into<C>(address, &replacement);
    }
  }

  static void construct_like(void* memory, const void* address) {
    const C& model = *static_cast<const C*>(address);
    ::new (memory) C(with_rules(model, rules_of(model)));
  }

  static void load(abi::Reader& in, void* address, bool checked) {
    if constexpr (Heap<C>) {
      load_heap(in, *static_cast<C*>(address), checked);
    } else {
      load_keyed(in, *static_cast<C*>(address), checked);
    }
  }

  static void check(abi::Reader& in, const void* address, std::size_t count, void* const* parts) {
    require_order(in, *static_cast<const C*>(address), count, [&](std::size_t i) -> PartOf<C>& {
      return *static_cast<PartOf<C>*>(parts[KindIs<C, Kind::map> ? 2 * i : i]);
    });
  }

  static constexpr abi::RuleCalls make() {
    abi::RuleCalls made{
        .rules = {records.data(), records.size()},
        .blank_is_null = ((NullableRule<R> && std::is_constructible_v<R, std::nullptr_t>) || ...),
        .edit = edit,
        .require = [](const void* address) { require_rules(*static_cast<const C*>(address)); }};
    made.construct_like = construct_like;
    if constexpr (parts_have_blanks<C>()) made.load = load;
    if constexpr (!Hashed<C>) made.check = check;
    return made;
  }

  static constexpr abi::RuleCalls calls = make();
};

/// Registers an undeclared pointee, so that it can be named when it travels on its own.
template <class T>
struct Unlisted {
  static inline const bool registered =
      abi::register_type(record_of<T>(), abi::Naming::unlisted, nullptr);
};

template <class T>
struct PointerCallsOf {
  using Target = PartOf<T>;

  static abi::Pointee get(const void* address, std::shared_ptr<void>* owner) {
    if constexpr (!KindIs<Target, Kind::structure, Kind::none> && !Found<Target>)
      static_cast<void>(Unlisted<Target>::registered);
    const T& pointer = *static_cast<const T*>(address);
    const auto report = [&](const auto& shared) {
      const abi::Pointee pointee = pointee_of(shared.get());
      if (owner != nullptr) *owner = std::shared_ptr<void>(shared, pointee.address);
      return pointee;
    };
    if constexpr (KindIs<T, Kind::unique>) {
      return pointee_of(pointer.get());
    } else if constexpr (KindIs<T, Kind::weak>) {
      return report(pointer.lock());
    } else if constexpr (KindIs<T, Kind::function>) {
      return report(pointer.callable());
    } else {
      return report(pointer);
    }
  }

  static void set(void* address, [[maybe_unused]] std::shared_ptr<void>&& owner, void* target) {
    T& pointer = *static_cast<T*>(address);
    if constexpr (KindIs<T, Kind::unique>) {
      pointer.reset(static_cast<Target*>(target));
    } else {
      pointer = T(std::shared_ptr<Target>(std::move(owner), static_cast<Target*>(target)));
    }
  }

  static constexpr abi::PointerCalls calls{.get = get, .set = set};
};

template <class T>
struct HeapCallsOf {
  static constexpr bool own_new = requires { T::operator new(sizeof(T)); };

  static void* allocate() {
    if constexpr (own_new) {
      return T::operator new(sizeof(T));
    } else {
      return std::allocator<T>().allocate(1);
    }
  }

  static void deallocate(void* memory) {
    if constexpr (requires { T::operator delete(memory); }) {
      T::operator delete(memory);
    } else if constexpr (own_new) {
      T::operator delete(memory, sizeof(T));
    } else {
      std::allocator<T>().deallocate(static_cast<T*>(memory), 1);
    }
  }

  static void release(T* object) {
    std::destroy_at(object);
    deallocate(object);
  }

  /// The standard has no way to do this. But the base's one member is that weak pointer.
  template <class Self>
  static void adopt(std::enable_shared_from_this<Self>* base, const std::shared_ptr<void>& owner) {
    static_assert(sizeof(*base) == sizeof(std::weak_ptr<Self>));
    *reinterpret_cast<std::weak_ptr<Self>*>(base) =
        std::shared_ptr<Self>(owner, static_cast<T*>(owner.get()));
  }

  static constexpr abi::HeapCalls make() {
    abi::HeapCalls made{.allocate = allocate, .deallocate = deallocate};
    if constexpr (requires(T& object) { object.weak_from_this(); }) {
      made.share = [](void* object) -> std::shared_ptr<void> {
        return {static_cast<T*>(object), release};
      };
      if constexpr (requires(T* object) { adopt(object, {}); }) {
        made.adopt = [](const std::shared_ptr<void>& object) {
          adopt(static_cast<T*>(object.get()), object);
        };
      }
    }
    if constexpr (has_blank<T>() && std::is_default_constructible_v<T>) {
      made.make_shared = []() -> std::shared_ptr<void> { return std::make_shared<T>(); };
    }
    return made;
  }

  static constexpr abi::HeapCalls calls = make();
};

}  // namespace ironpickle::detail
IRONPICKLE_END_LOCAL
