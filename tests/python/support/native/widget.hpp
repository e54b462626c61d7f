// A class whose cereal function is compiled in its library, and not by those who use it.
#pragma once

#include <cereal/cereal.hpp>
#include <cstdint>
#include <memory>
#include <string>

class __attribute__((visibility("default"))) Widget {
 public:
  explicit Widget(std::string title = "");
  Widget(Widget&& other) noexcept;
  ~Widget();

  std::string describe() const;

  template <class Archive>
  void serialize(Archive& archive, std::uint32_t version);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};
CEREAL_CLASS_VERSION(Widget, 3)
