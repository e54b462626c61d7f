// What a declaration, or a reference to a base, could lose without a word.
#include "tests/cpp/support/expect.hpp"

namespace whole {

struct Actor {
  virtual ~Actor() = default;
};
struct Account : Actor {
  int cents = 0;
};
struct Undeclared : Account {};

struct Index {
  int size = 0;
  std::string steps;
};
struct OldIndex {
  int length = 0;
};

struct Cache {
  int hits = 3;
};
struct Store : Cache, std::enable_shared_from_this<Store> {
  char grade = 0;
  double price = 0;
  std::string label = "fresh";
};

struct Top {
  virtual ~Top() = default;
  int top = 0;
};
struct Side : virtual Top {
  char side = 0;
};
struct Bottom : Side {
  alignas(32) short bottom = 0;
};

struct Leaky {
  std::string first;
  double cached = 0;
  std::vector<int> items;
  std::string last;
};
struct Heir : Leaky {
  int own = 0;
};
struct Squeezed {
  int count = 0;
  bool in_padding = false;
  double mean = 0;
};

}  // namespace whole

IRONPICKLE_TYPE(whole::Actor, "whole.Actor");
IRONPICKLE_TYPE(whole::Account, "whole.Account", base<whole::Actor>(),
                field("cents", &whole::Account::cents));
IRONPICKLE_TYPE(whole::Index, "whole.Index", was("whole.OldIndex"),
                field("size", &whole::Index::size),
                after_load([](whole::Index& index) { index.steps += 'a'; }),
                migrate([](whole::Index& index, ip::StoredFields&) { index.steps += '1'; }),
                after_load([](whole::Index& index) { index.steps += 'b'; }),
                migrate([](whole::Index& index, ip::StoredFields&) { index.steps += '2'; }));
IRONPICKLE_TYPE(whole::OldIndex, "whole.OldIndex", field("length", &whole::OldIndex::length));
IRONPICKLE_TYPE(whole::Store, "whole.Store", transient<whole::Cache>(),
                field("grade", &whole::Store::grade), field("price", &whole::Store::price),
                transient(&whole::Store::label));
IRONPICKLE_FIELDS(whole::Top, top);
IRONPICKLE_TYPE(whole::Side, "whole.Side", base<whole::Top>(), field("side", &whole::Side::side));
IRONPICKLE_TYPE(whole::Bottom, "whole.Bottom", base<whole::Side>(),
                field("bottom", &whole::Bottom::bottom));
IRONPICKLE_FIELDS(whole::Leaky, first, items);
IRONPICKLE_TYPE(whole::Heir, "whole.Heir", base<whole::Leaky>(), field("own", &whole::Heir::own));
IRONPICKLE_FIELDS(whole::Squeezed, count, mean);

namespace whole {
namespace {

TEST(Whole, AReferenceToABaseIsRefusedByEveryCallThatSaves) {
  const Account account;
  const Actor& actor = account;
  const std::filesystem::path file = std::filesystem::path(testing::TempDir()) / "sliced.ipk";
  const std::vector<std::string> words{"whole::Account", "its base whole.Actor", "shared_ptr"};
  expect_error<ip::SaveError>([&] { ip::dumps(actor); }, words);
  expect_error<ip::SaveError>([&] { ip::clone(actor); }, words);
  expect_error<ip::SaveError>([&] { ip::Encoder().dumps(actor); }, words);
  expect_error<ip::SaveError>([&] { ip::save(actor, file); }, words);
  EXPECT_FALSE(std::filesystem::remove(file));
  expect_error<ip::SaveError>([] { ip::dumps<Account>(Undeclared()); }, {"whole::Undeclared"});
}

TEST(Whole, APolymorphicObjectOfTheReferencesOwnTypeSaves) {
  Account account;
  account.cents = 7;
  EXPECT_EQ(round_trip(account).cents, 7);
}

TEST(Whole, EveryHookRunsInTheOrderOfTheDeclaration) {
  EXPECT_EQ(round_trip(Index{}).steps, "ab");
  EXPECT_EQ(reload_as<Index>(OldIndex{}).steps, "12ab");
}

TEST(Whole, WhatIsTransientArrivesAsTheConstructorMadeIt) {
  Store store;
  store.hits = 9;
  store.price = 2;
  store.label = "stale";
  const Store loaded = round_trip(store);
  EXPECT_EQ(std::tuple(loaded.hits, loaded.price, loaded.label), std::tuple(3, 2, "fresh"));
}

TEST(CheckMembers, AcceptsPaddingVtablesVirtualBasesAndWhatIsTransient) {
  EXPECT_NO_THROW(ip::check_members(Store()));
  EXPECT_NO_THROW(ip::check_members(Account()));
  EXPECT_NO_THROW(ip::check_members(Bottom()));
}

TEST(CheckMembers, SaysWhereEachMemberThatIsNotNamedLiesAlsoInABase) {
  const std::vector<std::string> words{"8 bytes after the field 'first'",
                                       "32 bytes after the field 'items'", "transient("};
  expect_error<ip::Error>([] { ip::check_members(Leaky()); }, words);
  expect_error<ip::Error>([] { ip::check_members(Heir()); }, words);
  expect_error<ip::Error>([] { ip::check_members<Actor>(Account()); }, {"derives from"});
}

#ifndef __clang__
TEST(CheckMembers, WithGccFindsAMemberThatTakesTheRoomOfPadding) {
  expect_error<ip::Error>([] { ip::check_members(Squeezed()); },
                          {"1 byte after the field 'count'"});
}
#endif

}  // namespace
}  // namespace whole
