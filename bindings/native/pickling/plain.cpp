#include "bindings/native/pickling/plain.hpp"

#include <bit>
#include <unordered_map>

#include "bindings/native/interpreter/errors.hpp"
#include "core/system/stack.hpp"

namespace ironpickle::python {
namespace {

using Tag = Plain::Tag;

class PlainWriter {
 public:
  explicit PlainWriter(py::handle split) : split_(split) {}

  std::string bytes;

  bool write(py::handle value, int depth) {
    if (depth == PlainTree::deepest) return false;
    const bool is_string = PyBytes_CheckExact(value.ptr()) || PyUnicode_CheckExact(value.ptr());
    if (is_string && !seen_.contains(value.ptr())) return write_string(value);
    if (write_scalar(value.ptr())) return true;
    constexpr std::size_t unfinished = SIZE_MAX;
    const auto [entry, is_new] =
        seen_.try_emplace(value.ptr(), unfinished, py::reinterpret_borrow<py::object>(value));
    std::size_t& index = entry->second.first;
    if (!is_new) return index != unfinished && begin(Tag::again, index);
    bool is_plain = false;
    with_enough_stack([&] { is_plain = write_compound(value, depth); });
    if (!is_plain) return false;
    index = finished_++;
    return true;
  }

 private:
  bool begin(Tag tag, std::uint64_t number) {
    bytes.push_back(static_cast<char>(tag));
    append_varint(bytes, number);
    return true;
  }

  bool counted(Tag tag, std::string_view text) {
    begin(tag, text.size());
    bytes += text;
    return true;
  }

  bool write_string(py::handle value) {
    const bool is_text = PyUnicode_CheckExact(value.ptr());
    const auto kept = py::reinterpret_borrow<py::object>(value);
    const py::bytes encoded =
        is_text ? checked(PyUnicode_AsEncodedString(value.ptr(), "utf-8", "surrogatepass")) : kept;
    if (py::len(encoded) >= Plain::long_string) seen_.try_emplace(value.ptr(), finished_++, kept);
    return counted(is_text ? Tag::text : Tag::bytes, std::string_view(encoded));
  }

  bool write_scalar(PyObject* value) {
    if (value == Py_None) {
      bytes.push_back(static_cast<char>(Tag::none));
      return true;
    }
    if (PyBool_Check(value)) return begin(Tag::boolean, value == Py_True ? 1 : 0);
    if (PyFloat_CheckExact(value)) {
      bytes.push_back(static_cast<char>(Tag::real));
      bytes.append(std::bit_cast<std::array<char, 8>>(PyFloat_AS_DOUBLE(value)).data(), 8);
      return true;
    }
    if (!PyLong_CheckExact(value)) return false;
    int overflow = 0;
    const long long small = PyLong_AsLongLongAndOverflow(value, &overflow);
    const auto bits = static_cast<std::uint64_t>(small);
    if (overflow == 0) return small < 0 ? begin(Tag::negative, ~bits) : begin(Tag::natural, bits);
    const std::uint64_t large = PyLong_AsUnsignedLongLong(value);
    if (PyErr_Occurred() == nullptr) return begin(Tag::natural, large);
    PyErr_Clear();
    return false;
  }

  bool write_compound(py::handle value, int depth) {
    py::list items;
    if (PyList_CheckExact(value.ptr())) {
      items = value.attr("copy")();
      begin(Tag::list, items.size());
    } else if (PyDict_CheckExact(value.ptr())) {
      for (const auto& [key, item] : py::reinterpret_borrow<py::dict>(value)) {
        items.append(key);
        items.append(item);
      }
      begin(Tag::dict, items.size() / 2);
    } else {
      const py::object parts = split_(value);
      if (parts.is_none()) return false;
      items = py::list(parts);
      const auto name = items.attr("pop")(0).cast<std::string>();
      if (name == "tensor" || name == "object")
        return begin(name == "tensor" ? Tag::tensor : Tag::object, items[0].cast<std::uint64_t>());
      counted(Tag::typed, name);
      append_varint(bytes, items.size());
    }
    for (const py::handle item : items) {  // NOLINT(readability-use-anyofallof)
      if (!write(item, depth + 1)) return false;
    }
    return true;
  }

  py::handle split_;
  std::unordered_map<PyObject*, std::pair<std::size_t, py::object>> seen_;
  std::size_t finished_ = 0;
};

class PlainReader {
 public:
  PlainReader(py::handle join, Lookup array, Lookup native)
      : join_(join), array_(std::move(array)), native_(std::move(native)) {}

  py::object read(const Plain& plain) {
    if (!plain.is_shareable()) return read_scalar(plain);
    if (const auto found = made_.find(&plain); found != made_.end()) return found->second;
    return made_[&plain] = plain.tag < Tag::list ? read_scalar(plain) : read_compound(plain);
  }

 private:
  static py::object read_scalar(const Plain& plain) {
    switch (plain.tag) {
      case Tag::boolean:
        return py::bool_(plain.number != 0);
      case Tag::natural:
        return py::int_(plain.number);
      case Tag::negative:
        return py::int_(static_cast<std::int64_t>(~plain.number));
      case Tag::real:
        return py::float_(std::bit_cast<double>(plain.number));
      case Tag::text:
        return checked(PyUnicode_DecodeUTF8(
            plain.text.data(), static_cast<Py_ssize_t>(plain.text.size()), "surrogatepass"));
      case Tag::bytes:
        return py::bytes(plain.text);
      default:
        return py::none();
    }
  }

  py::object read_compound(const Plain& plain) {
    if (plain.tag == Tag::tensor) return array_(plain.number);
    if (plain.tag == Tag::object) return native_(plain.number);
    py::list items;
    with_enough_stack([&] {
      for (const Plain* item : plain.items) items.append(read(*item));
    });
    if (plain.tag == Tag::list) return items;
    if (plain.tag == Tag::typed) return join_(py::str(plain.text), *items);
    py::dict dict;
    for (std::size_t i = 0; i != items.size(); i += 2) dict[items[i]] = items[i + 1];
    return dict;
  }

  py::handle join_;
  Lookup array_;
  Lookup native_;
  std::unordered_map<const Plain*, py::object> made_;
};

}  // namespace

py::object encode_plain(py::handle value, py::handle split) {
  PlainWriter writer(split);
  if (!writer.write(value, 0)) return py::none();
  try {
    const PlainTree within_bounds(writer.bytes);
  } catch (const CorruptError&) {
    return py::none();
  }
  return py::bytes(writer.bytes);
}

py::object decode_plain(std::string_view section, py::handle join, const Lookup& array,
                        const Lookup& native) {
  return decode_value(PlainTree(section).root(), join, array, native);
}

py::object decode_value(const Plain& value, py::handle join, const Lookup& array,
                        const Lookup& native) {
  return PlainReader(join, array, native).read(value);
}

}  // namespace ironpickle::python
