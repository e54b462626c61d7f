#include "bindings/native/messages/checksum_line.hpp"

#include <array>
#include <charconv>
#include <optional>

#include "bindings/native/interpreter/arrays.hpp"
#include "bindings/native/interpreter/builtins.hpp"
#include "core/system/checksum.hpp"

namespace ironpickle::python {
namespace {

constexpr char proto_opcode = '\x80';
constexpr std::string_view line_marker = "V\\u0023";
constexpr std::size_t longest_line = 64;

std::string_view protocol_of(std::string_view pickle) {
  return pickle.substr(0, pickle.starts_with(proto_opcode) ? 2 : 0);
}

class ChecksumLine {
 public:
  ChecksumLine(std::string_view protocol, std::uint64_t size, std::uint64_t sum) {
    add(protocol);
    add(line_marker);
    for (const std::uint64_t number : {size, size, sum}) {
      add(" ");
      size_ = static_cast<std::size_t>(std::to_chars(&text_[size_], text_.end(), number, 16).ptr -
                                       text_.data());
    }
    add(line_end);
  }

  std::string_view text() const { return {text_.data(), size_}; }

 private:
  void add(std::string_view more) { size_ += more.copy(&text_[size_], more.size()); }

  std::array<char, longest_line> text_{};
  std::size_t size_ = 0;
};

[[noreturn]] void throw_damaged_pickle() {
  throw CorruptError("the data is damaged or cut short. Get it again from where it was saved.");
}

struct Claim {
  std::size_t line_size;
  std::uint64_t size;
  std::uint64_t sum;
};

/// A blank and lower-case hex digits. `from_chars` would take upper case too, and is slower.
std::uint64_t take_number(std::string_view& text) {
  if (!text.starts_with(' ')) throw_damaged_pickle();
  std::uint64_t number = 0;
  std::size_t at = 1;
  for (; at != text.size(); ++at) {
    const auto digit = static_cast<unsigned>(text[at] - '0');
    const auto letter = static_cast<unsigned>(text[at] - 'a');
    if (digit > 9 && letter > 5) break;
    number = (number << 4U) | (digit > 9 ? letter + 10 : digit);
  }
  text.remove_prefix(at);
  return number;
}

/// What the line at the start of `data` says, if there is one.
std::optional<Claim> claim_of(std::string_view data) {
  const std::string_view protocol = protocol_of(data);
  const std::string_view line = data.substr(protocol.size(), longest_line);
  if (!line.starts_with(line_marker.front())) return std::nullopt;
  if (!line.starts_with(line_marker)) {
    if (line.substr(std::min(line.find('\n'), line.size())).starts_with(line_end))
      throw_damaged_pickle();
    return std::nullopt;
  }
  std::string_view rest = line.substr(line_marker.size());
  const std::uint64_t size = take_number(rest);
  const std::uint64_t size_again = take_number(rest);
  const std::uint64_t sum = take_number(rest);
  if (size != size_again || !rest.starts_with(line_end)) throw_damaged_pickle();
  return Claim{protocol.size() + line.size() - rest.size() + line_end.size(), size, sum};
}

void verify(const Claim& claim, std::string_view line, std::string_view pickle) {
  std::uint64_t sum = 0;
  without_gil([&] { sum = checksum(as_bytes(pickle)); }, pickle.size() >= worth_releasing_gil);
  if (pickle.size() != claim.size || sum != claim.sum || protocol_of(pickle) != protocol_of(line))
    throw_damaged_pickle();
}

std::string_view text_of(const Storage& memory) { return as_text({memory.data, memory.size}); }

PyObject* checksum_line(PyObject* /*module*/, PyObject* const* parts, Py_ssize_t count) {
  return in_slot<PyObject*>(nullptr, [&] {
    if (count == 0) throw py::type_error("a pickle has at least one part.");
    const std::string_view first = contents_of(parts[0]);
    std::size_t size = first.size();
    std::uint64_t sum = 0;
    if (count == 1) {
      without_gil([&] { sum = checksum(as_bytes(first)); }, size >= worth_releasing_gil);
    } else {
      std::vector pieces{as_bytes(first)};
      for (Py_ssize_t index = 1; index < count; ++index)
        size += pieces.emplace_back(as_bytes(contents_of(parts[index]))).size();
      without_gil([&] { sum = checksum_of_all(pieces); }, size >= worth_releasing_gil);
    }
    const ChecksumLine line(protocol_of(first), size, sum);
    return py::bytes(line.text()).release().ptr();
  });
}

}  // namespace

std::string_view verified_pickle(std::string_view data) {
  const std::optional<Claim> claim = claim_of(data);
  if (!claim) return data;
  const std::string_view pickle = data.substr(claim->line_size, claim->size);
  verify(*claim, data, pickle);
  return pickle;
}

std::string_view requirements_of(std::string_view pickle) {
  pickle.remove_prefix(protocol_of(pickle).size());
  if (!pickle.starts_with(requirements_marker)) return {};
  pickle.remove_prefix(requirements_marker.size());
  return pickle.substr(0, pickle.find('\n'));
}

void bind_checksum_line(py::module_& module) {
  add_function(module, "checksum_line", checksum_line);
  module.def("verify_pickle", [](py::handle data) {
    const std::shared_ptr<Storage> memory = storage_of_buffer(data);
    const std::string_view text = requirements_of(verified_pickle(text_of(*memory)));
    return py::bytes(text);
  });
  module.def("requirements_of",
             [](py::handle pickle) { return py::bytes(requirements_of(contents_of(pickle))); });
  module.def("read_verified", [](std::string_view line, const py::function& read) -> py::object {
    const std::optional<Claim> claim = claim_of(line);
    if (!claim) return py::none();
    const py::object pickle = read(claim->size);
    verify(*claim, line, contents_of(pickle));
    return pickle;
  });
}

}  // namespace ironpickle::python
