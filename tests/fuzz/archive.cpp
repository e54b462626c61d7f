// A file with plain data, names and notes, whose checksums have been recomputed.
#include <sys/mman.h>

#include <ironpickle/ironpickle.hpp>

#include "core/message/message.hpp"
#include "core/system/file.hpp"
#include "tests/cpp/support/forge.hpp"
#include "tests/fuzz/target.hpp"

namespace ip = ironpickle;

struct Settings {
  std::variant<double, std::string, std::vector<std::int32_t>> a;
  std::map<std::string, ip::Tensor> b;
  std::vector<Settings> c;
};
IRONPICKLE_FIELDS(Settings, a, b, c);

std::vector<std::string> seeds() {
  using namespace std::string_view_literals;
  ip::internal::MessageWriter message;
  message.graph.tensors.add(ip::Tensor::zeros({2, 2}), false);
  // {"a": (5, -1), "b": {"w": tensor}, "c": [{"a": the same tuple}]}
  message.seal(
      {.plain = "\10\3\5\1a\13\5tuple\1\7\2\2\5\3\0\5\1b\10\1\5\1w\11\0\5\1c\7\1\10\1\5\1a\14\1"sv,
       .names = "\3b.w\0"sv,
       .notes = "\6python\1X"});
  return {std::string(ip::internal::as_text(message.container.take()))};
}

void parse(std::string_view input) {
  ip::Bytes bytes(ip::internal::as_bytes(input));
  forge::reseal(bytes);
  const ip::internal::Descriptor file(memfd_create("input", 0));
  if (!file.write_all(ip::internal::as_text(bytes))) std::abort();
  const ip::Archive archive = ip::open(file.path());
  for (const ip::TensorInfo& info : archive.tensors()) archive.tensor(info.name);
  archive.types();
  archive.code();
  ip::read_parameters(file.path());
  archive.digest();
  archive.load<Settings>();
}
