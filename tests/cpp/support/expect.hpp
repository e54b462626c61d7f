// What most tests need: a round trip, and a check of an error's type and words.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <ironpickle/ironpickle.hpp>

namespace ip = ironpickle;

template <class T>
T round_trip(const T& value) {
  return ip::loads<T>(ip::dumps(value));
}

/// Saves as one type, and loads as another.
template <class To, class From>
To reload_as(const From& value) {
  return ip::loads<To>(ip::dumps(value));
}

template <class Error>
void expect_error(const std::function<void()>& work, const std::vector<std::string>& words) {
  try {
    work();
    ADD_FAILURE() << "nothing was thrown; expected " << testing::PrintToString(words);
  } catch (const Error& error) {
    for (const std::string& word : words) EXPECT_THAT(error.what(), testing::HasSubstr(word));
  }
}

inline std::vector<float> floats(const ip::Tensor& tensor) {
  const ip::Tensor dense = tensor.contiguous();
  return {dense.values<float>().begin(), dense.values<float>().end()};
}
