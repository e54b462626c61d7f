// Undeclared types, such as cereal's, are converted to their bases by their type_info alone.
#include "reflect/layout/direct_bases.hpp"

#include <gtest/gtest.h>

namespace lineage {

struct Root {
  virtual ~Root() = default;
  int root = 0;
};
struct Other {
  virtual ~Other() = default;
  int other = 0;
};
struct Single : Root {};
struct Second : Other, Single {};
struct Twin : Root {};
struct Twice : Single, Twin {};
struct Hidden : Other, private Single {};
struct Right : virtual Root {};
struct Shy : private virtual Root {};
struct Diamond : Other, Shy, Right {};
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Winaccessible-base"
struct Apart : Right, Other, Twin {};
#pragma GCC diagnostic pop
struct Deep : virtual Right, virtual Other {};

/// Whether both ways of asking agree with the compiler.
template <class Derived, class Base>
bool converts_as_compiled() {
  Derived object;
  void* address = &object;
  void* none = nullptr;
  const bool converts =
      ironpickle::internal::move_to_public_base(typeid(Derived), address, typeid(Base));
  if (converts != ironpickle::internal::move_to_public_base(typeid(Derived), none, typeid(Base)))
    return false;
  if constexpr (std::is_convertible_v<Derived*, Base*>) {
    return converts && address == static_cast<Base*>(&object) && none == nullptr;
  } else {
    return !converts && address == &object;
  }
}

template <class... Derived>
void check_each() {
  const auto check = []<class One>(One* /*tag*/) {
    EXPECT_TRUE((converts_as_compiled<One, Derived>() && ...)) << typeid(One).name();
  };
  (check(static_cast<Derived*>(nullptr)), ...);
}

TEST(DirectBases, AConversionByTypeInfoAgreesWithTheCompilersForEveryPair) {
  check_each<Root, Other, Single, Second, Twin, Twice, Hidden, Right, Shy, Diamond, Apart, Deep>();
}

}  // namespace lineage
