// Enums that cereal's users store by name. `Newer` is `Older` with an enumerator inserted.
#include "tests/cpp/support/expect.hpp"

namespace by_name {

enum class Older : std::uint8_t { read, write };
enum class Newer : std::uint8_t { read, admin, write };
/// The same as `Newer`, with no cereal functions.
enum class Plain : std::uint8_t { read, admin, write };

template <class Archive>
std::string save_minimal(const Archive& /*archive*/, const Older& access) {
  return access == Older::read ? "read" : "write";
}
template <class Archive>
void load_minimal(const Archive& /*archive*/, Older& access, const std::string& name) {
  if (name == "admin") throw std::invalid_argument("no such access");
  access = name == "read" ? Older::read : Older::write;
}

template <class Archive>
std::string save_minimal(const Archive& /*archive*/, const Newer& access) {
  return std::array{"read", "admin", "write"}.at(static_cast<std::size_t>(access));
}
template <class Archive>
void load_minimal(const Archive& /*archive*/, Newer& access, const std::string& name) {
  access = name == "read" ? Newer::read : name == "admin" ? Newer::admin : Newer::write;
}

/// Its minimal form has the enum's own underlying type.
enum class Port { web, mail };  // NOLINT(performance-enum-size)
template <class Archive>
int save_minimal(const Archive& /*archive*/, const Port& port) {
  return port == Port::web ? 80 : 25;
}
template <class Archive>
void load_minimal(const Archive& /*archive*/, Port& port, const int& number) {
  port = number == 80 ? Port::web : Port::mail;
}

enum class Split : std::uint8_t { off, on };
template <class Archive>
void save(Archive& archive, const Split& split) {
  archive(split == Split::on ? 'y' : 'n');
}
template <class Archive>
void load(Archive& archive, Split& split) {
  char letter = 0;
  archive(letter);
  split = letter == 'y' ? Split::on : Split::off;
}

struct Letter {
  template <class Archive>
  void serialize(Archive& archive) {
    archive(letter);
  }
  char letter = 0;
};

template <class Access>
struct Account {
  Access access{};
};
using OlderAccount = Account<Older>;
using NewerAccount = Account<Newer>;

}  // namespace by_name

CEREAL_SPECIALIZE_FOR_ALL_ARCHIVES(by_name::Older,
                                   cereal::specialization::non_member_load_save_minimal);
CEREAL_SPECIALIZE_FOR_ALL_ARCHIVES(by_name::Split, cereal::specialization::non_member_load_save);
IRONPICKLE_TYPE(by_name::OlderAccount, "by_name.Older",
                field("access", &by_name::OlderAccount::access));
IRONPICKLE_TYPE(by_name::NewerAccount, "by_name.Newer", was("by_name.Older"),
                field("access", &by_name::NewerAccount::access));

namespace by_name {
namespace {

using testing::ElementsAre;

template <class Access>
auto everywhere() {
  constexpr Access write = Access::write;
  return std::tuple(write, std::vector{write}, std::array{write}, std::optional(write),
                    std::map<Access, Access>{{write, write}});
}

TEST(CerealEnums, AnEnumWithSaveMinimalKeepsItsMeaningWhereverItIs) {
  EXPECT_EQ(reload_as<decltype(everywhere<Newer>())>(everywhere<Older>()), everywhere<Newer>());
  EXPECT_EQ(reload_as<NewerAccount>(OlderAccount{Older::write}).access, Newer::write);
  EXPECT_EQ(*reload_as<std::shared_ptr<Newer>>(std::make_shared<Older>(Older::write)),
            Newer::write);
}

TEST(CerealEnums, AMinimalFormThatIsANumberIsStoredToo) {
  EXPECT_EQ(reload_as<int>(Port::mail), 25);
  EXPECT_EQ(round_trip(Port::mail), Port::mail);
}

TEST(CerealEnums, AnEnumWithSaveAndLoadGoesThroughThem) {
  EXPECT_EQ(reload_as<Letter>(Split::on).letter, 'y');
  EXPECT_THAT(round_trip(std::vector{Split::on, Split::off}), ElementsAre(Split::on, Split::off));
}

TEST(CerealEnums, WhatWasStoredByNumberLoadsByNumber) {
  EXPECT_THAT(reload_as<std::vector<Newer>>(std::vector{Plain::write, Plain::admin}),
              ElementsAre(Newer::write, Newer::admin));
}

TEST(CerealEnums, ANameIsNeverTakenForANumber) {
  expect_error<ip::SchemaError>([] { reload_as<Plain>(Older::write); }, {"stored as string"});
  expect_error<ip::SchemaError>([] { reload_as<Port>(Older::write); }, {"stored as string"});
}

TEST(CerealEnums, AnExceptionFromLoadMinimalIsALoadError) {
  expect_error<ip::LoadError>([] { reload_as<Older>(Newer::admin); },
                              {"by_name::Older", "no such access"});
}

}  // namespace
}  // namespace by_name
