// Declarations that name every base that matters; with FORGET, also ones that lose a base; and with
// REPEAT, ones that name a member twice. As a program, it prints what becomes of each.
#include <iostream>
#include <ironpickle/ironpickle.hpp>
#include <mutex>

namespace ip = ironpickle;

struct Tag {};
struct Interface {
  virtual ~Interface() = default;
};
struct Plain {
  int id = 0;
};
struct Base {
  virtual ~Base() = default;
  int id = 0;
};
IRONPICKLE_FIELDS(Base, id);

template <class T>
void report(const char* name) {
  T sent;
  sent.x = 7;
  try {
    const auto got = ip::loads<T>(ip::dumps(sent));
    std::cout << name << ": " << got.x << '\n';
  } catch (const ip::SaveError& error) {
    std::cout << name << ": " << error.what() << '\n';
  }
}

#if defined(REPEAT)

struct Range {
  int low = 0;
  int high = 0;
};
IRONPICKLE_TYPE(Range, "Range", field("low", &Range::low), field("high", &Range::low));
struct Again : Base {};
IRONPICKLE_TYPE(Again, "Again", base<Base>(), field("number", &Again::id));
struct Undecided {
  int size = 0;
};
IRONPICKLE_TYPE(Undecided, "Undecided", field("size", &Undecided::size),
                transient(&Undecided::size));
struct Doubled : Base {};
IRONPICKLE_TYPE(Doubled, "Doubled", base<Base>(), base<Base>());

#elif defined(FORGET)

struct Legacy {
  int id = 0;
  template <class Archive>
  void serialize(Archive& archive) {
    archive(id);
  }
};
struct Pair {
  int first = 0;
  int second = 0;
};
IRONPICKLE_FIELDS(Pair, first, second);
struct Middle : Base {
  int in_padding = 0;
};
struct Left : Base {};
IRONPICKLE_TYPE(Left, "Left", base<Base>());
struct Right : Base {};

// clang-format off
struct Derived : Base { int x = 0; };
struct DiskFull : std::runtime_error { DiskFull() : runtime_error("full") {} int x = 0; };
struct Path : std::vector<int> { int x = 0; };
struct Modern : Legacy { int x = 0; };
class Hidden : Plain { public: int x = 0; };
struct Shared : virtual Plain { int x = 0; };
struct Second : Base, Plain { int x = 0; };
struct Skipping : Middle { double x = 0; };
struct Partial : Pair { int x = 0; };
struct Twice : Left, Right { int x = 0; };
// clang-format on
IRONPICKLE_FIELDS(Derived, x);
IRONPICKLE_FIELDS(DiskFull, x);
IRONPICKLE_FIELDS(Path, x);
IRONPICKLE_FIELDS(Modern, x);
IRONPICKLE_FIELDS(Hidden, x);
IRONPICKLE_FIELDS(Shared, x);
IRONPICKLE_TYPE(Second, "Second", base<Base>(), field("x", &Second::x));
IRONPICKLE_TYPE(Skipping, "Skipping", base<Base>(), field("x", &Skipping::x));
IRONPICKLE_FIELDS(Partial, first, x);
IRONPICKLE_TYPE(Twice, "Twice", base<Left>(), field("x", &Twice::x));

#endif

template <class Self>
struct Between : Base {};  // NOLINT(bugprone-crtp-constructor-accessibility)

// clang-format off
struct Tagged : Tag { long cache = 0; int x = 0; };
struct TaggedToo : Base, Tag { long cache = 0; int x = 0; };
struct Owned : std::enable_shared_from_this<Owned> { long cache = 0; int x = 0; };
struct Implements : Tag, Interface { int x = 0; };
struct ImplementsVirtually : virtual Interface { int x = 0; };
struct Locks : Interface { std::mutex* lock = nullptr; int x = 0; };
struct Flattened : Plain { int x = 0; };
struct Relisted : Base { int x = 0; };
struct Curious : Between<Curious> { int x = 0; };
struct OnPurpose : Base, private std::vector<int> { int x = 0; };
// clang-format on
IRONPICKLE_FIELDS(Tagged, x);
IRONPICKLE_TYPE(TaggedToo, "TaggedToo", base<Base>(), field("x", &TaggedToo::x));
IRONPICKLE_FIELDS(Owned, x);
IRONPICKLE_FIELDS(Implements, x);
IRONPICKLE_FIELDS(ImplementsVirtually, x);
IRONPICKLE_TYPE(Locks, "Locks", field("x", &Locks::x), transient(&Locks::lock));
IRONPICKLE_FIELDS(Flattened, id, x);
IRONPICKLE_FIELDS(Relisted, id, x);
IRONPICKLE_TYPE(Curious, "Curious", base<Base>(), field("x", &Curious::x));
IRONPICKLE_TYPE(OnPurpose, "OnPurpose", base<Base>(), transient<std::vector<int>>(),
                field("x", &OnPurpose::x));

template <class T>
void report_members(const char* name) {
  try {
    ip::check_members(T());
    std::cout << name << " members: all named\n";
  } catch (const ip::Error& error) {
    std::cout << name << " members: " << error.what() << '\n';
  }
}

#define REPORT(Type) (report<Type>(#Type), report_members<Type>(#Type))

int main() {
#ifdef FORGET
  report<Derived>("Derived"), report<DiskFull>("DiskFull"), report<Path>("Path");
  report<Modern>("Modern"), report<Hidden>("Hidden"), report<Shared>("Shared");
  report<Second>("Second"), report<Skipping>("Skipping"), report<Partial>("Partial");
  report<Twice>("Twice");
#endif
  REPORT(Tagged), REPORT(TaggedToo), REPORT(Owned), REPORT(Implements);
  REPORT(ImplementsVirtually), REPORT(Locks), REPORT(Flattened), REPORT(Relisted);
  REPORT(Curious), REPORT(OnPurpose);
}
