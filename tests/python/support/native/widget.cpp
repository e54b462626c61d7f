// The library of widget.hpp, or with -DHOST a program that uses it: `host save TITLE`, `host load`.
#include "widget.hpp"

#include <ironpickle/ironpickle.hpp>

namespace ip = ironpickle;

#ifndef HOST

struct Widget::Parts {
  template <class Archive>
  void serialize(Archive& archive) {
    archive(title);
  }
  std::string title;
  std::string theme;
};

Widget::Widget(std::string title) : parts_(new Parts{std::move(title), ""}) {}
Widget::Widget(Widget&& other) noexcept = default;
Widget::~Widget() = default;

std::string Widget::describe() const { return parts_->title + " " + parts_->theme; }

template <class Archive>
void Widget::serialize(Archive& archive, std::uint32_t version) {
  archive(parts_);
  if constexpr (Archive::is_loading::value)
    parts_->theme = cereal::get_user_data<std::string>(archive) + std::to_string(version);
}
template void Widget::serialize(ip::OutputArchive&, std::uint32_t);
template void Widget::serialize(ip::InputArchive&, std::uint32_t);

#else

#include <iostream>

int main(int count, char** arguments) {
  if (count == 3) {
    const ip::Bytes bytes = ip::dumps(Widget(arguments[2]));
    std::cout.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
    return 0;
  }
  std::string theme = "dark";
  const ip::UserData given(theme);
  const std::string bytes(std::istreambuf_iterator<char>(std::cin), {});
  std::cout << ip::loads<Widget>(std::as_bytes(std::span(bytes))).describe();
}

#endif
