#include "tests/cpp/support/expect.hpp"

namespace {

float affine(float scale, float shift, float x) { return (scale * x) + shift; }

TEST(Closure, ALambdaReturnsWithItsBoundArguments) {
  const ip::Function<float(float)> twice =
      ip::closure([](float k, float x) { return k * x; }, 2.0F);
  const ip::Function<float(float)> plus_two =
      ip::closure([](float k, float x) { return k + x; }, 2);
  const auto loaded = round_trip(std::vector{twice, plus_two});
  EXPECT_EQ(loaded[0](5), 10);
  EXPECT_EQ(loaded[1](5), 7);
}

TEST(Closure, AFunctionReturnsWithItsBoundArguments) {
  EXPECT_EQ(round_trip(ip::closure<&affine>(2, 1))(3), 7);
}

TEST(Closure, BoundArgumentsKeepTheirSharing) {
  const auto counter = std::make_shared<int>(0);
  const auto bump = ip::closure(
      [](const std::shared_ptr<int>& count, const std::string& by) { *count += std::stoi(by); },
      counter, "3");
  const auto [loaded_counter, loaded_bump] = round_trip(std::pair(counter, bump));
  loaded_bump();
  EXPECT_EQ(std::pair(*counter, *loaded_counter), std::pair(0, 3));
}

TEST(Closure, ItsOwnParametersNeedNotBeStorable) {
  std::ostringstream out;
  round_trip(ip::closure([](int value, std::ostream& stream) { stream << value; }, 4))(out);
  EXPECT_EQ(out.str(), "4");
}

TEST(Closure, AnotherSignatureIsASchemaError) {
  expect_error<ip::SchemaError>(
      [] { reload_as<ip::Function<double(double)>>(ip::closure<&affine>(2, 1)); },
      {"float (float)", "double (double)"});
}

TEST(Closure, AnEmptyFunctionReturnsEmptyAndCannotBeCalled) {
  const auto empty = round_trip(ip::Function<void()>());
  expect_error<ip::Error>([&] { empty(); }, {"empty"});
}

}  // namespace
