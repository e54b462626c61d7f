#include "core/archive/foreign_file.hpp"

#include <algorithm>

namespace ironpickle::internal {

std::string explain_foreign_file(std::string_view start, std::string_view otherwise) {
  using namespace std::string_view_literals;
  const auto has = [&](std::size_t offset, std::string_view bytes) {
    return start.size() >= offset && start.substr(offset).starts_with(bytes);
  };
  const std::string_view text =
      start.substr(std::min(start.find_first_not_of("\xEF\xBB\xBF \r\n"), start.size()));
  if (start.empty()) return "empty. Save or download it again.";
  if (text.starts_with("version https://git-lfs"))
    return "a Git LFS pointer, and not the file itself. Run: git lfs pull";
  if (has(4, "\0\0\0\0{"sv))
    return "a safetensors file. Convert it with: ironpickle convert FILE NEW.ipk";
  if (has(0, "PK\3\4") || has(0, "PK\5\6")) {
    return "a zip file, such as torch.save, Keras and numpy.savez write. Load it with the library "
           "that wrote it, and pass the result to save.";
  }
  if (has(0, "\x80") && start.size() > 1 && start[1] >= 2 && start[1] <= 5) {
    // torch's number is the first value, after a frame's header in the later protocols.
    constexpr std::string_view torch_magic = "\x8A\x0A\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19";
    if (has(2, torch_magic) || has(11, torch_magic)) {
      return "in the older format of torch.save. Read it with torch.load(FILE, weights_only=True), "
             "and pass the result to save.";
    }
    return "a pickle, which can run code. If you trust it, read it with ironpickle.load, and pass "
           "the result to save.";
  }
  if (has(0, "\x93NUMPY")) return "a NumPy array. Read it with numpy.load.";
  if (has(0, "GGUF")) return "a GGUF file. Read it with the gguf library.";
  if (text.starts_with('{'))
    return "JSON. If it is the index of safetensors shards, run: ironpickle convert FILE.json "
           "NEW.ipk";
  if (has(0, "\x89HDF")) return "an HDF5 file. Load it with the library that wrote it.";
  if (has(0,
          "\x7F"
          "ELF"))
    return "a program or a library. Load a plugin with load_plugin.";
  if (has(0, "\x1F\x8B") || has(0, "\x28\xB5\x2F\xFD")) return "compressed. Unpack it first.";
  if (text.starts_with('<'))
    return "HTML or XML, perhaps a server's error page. Download it again.";
  return std::string(otherwise);
}

}  // namespace ironpickle::internal
