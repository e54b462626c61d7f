// A fixture with a folder of its own.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>

class Scratch : public testing::Test {
 protected:
  Scratch() {
    std::string name = testing::TempDir() + "ironpickle-XXXXXX";
    folder = mkdtemp(name.data());
  }
  ~Scratch() override { std::filesystem::remove_all(folder); }

  std::filesystem::path folder;
};
