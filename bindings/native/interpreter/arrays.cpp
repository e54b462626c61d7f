#include "bindings/native/interpreter/arrays.hpp"

#include <pybind11/numpy.h>

#include <algorithm>
#include <map>

#include "bindings/native/interpreter/borrowing.hpp"
#include "bindings/native/interpreter/errors.hpp"
#include "bindings/native/interpreter/upcalls.hpp"

namespace ironpickle::python {
namespace {

bool is_in_numpy(DType dtype) {
  return !name_of(dtype).starts_with("float8") && dtype != DType::bfloat16;
}

/// Newer releases of NumPy give the method to scalars too, and those are numbers.
bool is_dlpack_tensor(py::handle object) {
  return py::hasattr(object, "__dlpack__") &&
         !py::isinstance(object, py::module_::import("numpy").attr("generic"));
}

py::dtype numpy_dtype(DType dtype) {
  static auto& known = *new std::map<DType, py::dtype>;
  if (const auto found = known.find(dtype); found != known.end()) return found->second;
  const py::str name{std::string(name_of(dtype))};
  py::dtype made = py::dtype::from_args(
      is_in_numpy(dtype) ? py::object(name) : py::module_::import("ml_dtypes").attr(name));
  return known.emplace(dtype, std::move(made)).first->second;
}

std::optional<DType> tensor_dtype(const py::dtype& dtype) {
  constexpr int first_user_type = 256;
  if (dtype.byteorder() == '>' || dtype.has_fields()) return std::nullopt;
  const bool built_in = dtype.num() < first_user_type;
  const std::string name = built_in ? "" : dtype.attr("name").cast<std::string>();
  for (const DType candidate : all_dtypes()) {
    if (is_in_numpy(candidate) != built_in || (!built_in && name_of(candidate) != name)) continue;
    const py::dtype theirs = numpy_dtype(candidate);
    // `long` and `long long` have two numbers for one type.
    const bool is_same =
        built_in ? theirs.kind() == dtype.kind() && theirs.itemsize() == dtype.itemsize()
                 : theirs.num() == dtype.num();
    if (theirs.is(dtype) || (is_same && dtype.attr("metadata").is_none())) return candidate;
  }
  return std::nullopt;
}

struct Layout {
  std::byte* data;
  std::int64_t item;
  Tensor::Shape shape;
  Tensor::Shape byte_strides;

  std::span<std::byte> extent() const {
    std::int64_t low = 0;
    std::int64_t high = item;
    for (std::size_t axis = 0; axis != shape.size(); ++axis) {
      if (shape[axis] == 0) return {data, data};
      (byte_strides[axis] < 0 ? low : high) += (shape[axis] - 1) * byte_strides[axis];
    }
    return {data + low, data + high};
  }

  std::optional<Tensor> view(std::shared_ptr<Storage> storage, DType dtype) const {
    Tensor::Shape strides;
    for (std::size_t axis = 0; axis != shape.size(); ++axis) {
      if (shape[axis] > 1 && byte_strides[axis] % item != 0) return std::nullopt;
      strides.push_back(byte_strides[axis] / item);
    }
    const std::ptrdiff_t offset = data - storage->data;
    return make_view(std::move(storage), offset, dtype, shape, std::move(strides));
  }
};

Layout layout_of(const py::array& array) {
  return {static_cast<std::byte*>(const_cast<void*>(array.data())),
          array.itemsize(),
          {array.shape(), array.shape() + array.ndim()},
          {array.strides(), array.strides() + array.ndim()}};
}

/// All the memory of the array that owns this one's, so that views of it have one storage.
std::shared_ptr<Storage> storage_of(const py::array& array, std::span<std::byte> needed) {
  py::array root = array;
  while (root.base() && py::isinstance<py::array>(root.base()))
    root = py::reinterpret_borrow<py::array>(root.base());
  if (root.base() && py::isinstance<StorageObject>(root.base()))
    return root.base().cast<StorageObject&>().storage;
  std::span<std::byte> extent = layout_of(root).extent();
  if (needed.data() < extent.data() ||
      needed.data() + needed.size() > extent.data() + extent.size())
    extent = needed;
  return std::make_shared<Storage>(
      Storage{extent.data(), extent.size(), keep_alive(array), array.writeable()});
}

bool is_torch_tensor(py::handle object) {
  if (object.is_none()) return false;
  PyObject* torch = PyDict_GetItemString(PyImport_GetModuleDict(), "torch");
  if (torch == nullptr) return false;
  const py::object type = py::getattr(torch, "Tensor", py::none());
  return PyType_Check(type.ptr()) != 0 &&
         PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(type.ptr())) != 0;
}

/// torch can negate or conjugate a tensor by a flag, which DLPack has no place for. Such a tensor
/// gives a copy that holds its values, and any other object gives itself.
py::object with_signs_applied(py::handle object) {
  const auto has = [&](const char* flag) { return object.attr(flag)().cast<bool>(); };
  if (!is_torch_tensor(object) || !(has("is_conj") || has("is_neg")))
    return py::reinterpret_borrow<py::object>(object);
  return object.attr("resolve_conj")().attr("resolve_neg")();
}

/// The first object under an array or a memoryview that is neither.
py::object source_of(py::object object) {
  while (py::isinstance<py::array>(object) || py::isinstance<py::memoryview>(object))
    object = object.attr(py::isinstance<py::array>(object) ? "base" : "obj");
  return object;
}

/// A capsule or an array keeps a torch tensor alive, but not its memory, which torch frees when it
/// moves the storage. The adapter gives an object that does keep the memory.
Tensor outlasting_moves(Tensor tensor, const py::object& source) {
  if (!is_torch_tensor(source)) return tensor;
  auto& owner = tensor.view().storage->owner;
  owner = std::make_shared<std::pair<std::shared_ptr<void>, std::shared_ptr<void>>>(
      owner, keep_alive(upcalls().keep_torch_memory(source)));
  return tensor;
}

/// For what NumPy cannot import itself, such as a torch tensor of bfloat16.
std::optional<Tensor> from_dlpack(py::handle object, Copy copy) {
  const std::optional<Borrowed> borrowed = borrow(object, copy);
  if (!borrowed) return std::nullopt;
  const DLTensor& tensor = *borrowed->tensor;
  if (tensor.dtype.lanes != 1 || tensor.dtype.bits < 8) return std::nullopt;

  Layout layout{static_cast<std::byte*>(tensor.data) + tensor.byte_offset,
                tensor.dtype.bits / 8,
                {tensor.shape, tensor.shape + tensor.ndim},
                {}};
  layout.byte_strides.resize(layout.shape.size());
  std::int64_t dense = layout.item;
  for (std::size_t axis = layout.shape.size(); axis-- != 0; dense *= layout.shape[axis]) {
    layout.byte_strides[axis] =
        tensor.strides != nullptr ? tensor.strides[axis] * layout.item : dense;
  }
  const Storage storage{layout.extent().data(), layout.extent().size(),
                        keep_alive(borrowed->capsule)};
  const auto dtype = static_cast<DType>((unsigned{tensor.dtype.code} << 8U) | tensor.dtype.bits);
  std::optional<Tensor> view = layout.view(std::make_shared<Storage>(storage), dtype);
  if (view && borrowed->is_writable) return view;
  if (copy == Copy::never || std::ranges::count(all_dtypes(), dtype) == 0) return std::nullopt;
  if (!view && reinterpret_cast<std::uintptr_t>(layout.data) % alignment_of(dtype) == 0)
    return std::nullopt;
  // An array that is given no base copies the data.
  return view_of_array(
      py::array(numpy_dtype(dtype), layout.shape, layout.byte_strides, layout.data));
}

}  // namespace

py::object to_array(const Tensor& tensor) {
  if (!tensor) return py::none();
  const TensorView& view = tensor.view();
  if (view.storage->lender) return to_array(clone_with_layout(tensor));
  Tensor::Shape byte_strides = view.strides;
  for (std::int64_t& stride : byte_strides)
    stride *= static_cast<std::int64_t>(size_of(view.dtype));
  py::array array(numpy_dtype(view.dtype), view.shape, byte_strides, view.data,
                  py::cast(StorageObject{view.storage}));
  if (!view.storage->writable) array.attr("setflags")(false);
  return array;
}

std::optional<Tensor> view_of_array(py::handle array) {
  const auto as_array = py::reinterpret_borrow<py::array>(array);
  const std::optional<DType> dtype = tensor_dtype(as_array.dtype());
  if (!dtype) return std::nullopt;
  const Layout layout = layout_of(as_array);
  return layout.view(storage_of(as_array, layout.extent()), *dtype);
}

bool holds_arrays(py::handle object) {
  if (!PyTuple_Check(object.ptr()) && !PyList_Check(object.ptr())) return false;
  // NumPy refuses rows of different depths, so the first item of each level speaks for the rest.
  constexpr int most_axes = 64;
  auto row = py::reinterpret_borrow<py::object>(object);
  for (int axis = 0; axis != most_axes && py::len(row) != 0; ++axis) {
    for (const py::handle item : row) {
      if (PyFloat_CheckExact(item.ptr()) || PyLong_CheckExact(item.ptr())) continue;
      if (is_dlpack_tensor(item)) return true;
    }
    row = row[py::int_(0)];
    if (!PyTuple_Check(row.ptr()) && !PyList_Check(row.ptr())) break;
  }
  return false;
}

Tensor to_tensor(py::handle object) {
  if (object.is_none()) return {};
  if (PyTuple_Check(object.ptr()) && holds_arrays(object))
    throw py::type_error("expected one tensor, and got a tuple of them. Pass numpy.stack(values).");
  const bool is_array = py::isinstance<py::array>(object);
  if (!is_array && is_dlpack_tensor(object)) {
    const py::object values = with_signs_applied(object);
    if (std::optional<Tensor> tensor = from_dlpack(values, Copy::if_needed))
      return outlasting_moves(std::move(*tensor), values);
  }
  const bool is_buffer =
      !is_array && PyObject_CheckBuffer(object.ptr()) != 0 && !py::hasattr(object, "__array__");
  const py::array array(is_buffer ? py::memoryview(py::reinterpret_borrow<py::object>(object))
                                  : py::reinterpret_borrow<py::object>(object));
  if (is_array && py::hasattr(object, "mask"))
    throw py::type_error("a Tensor has no mask. Pass the masked array's filled().");
  std::optional<Tensor> tensor = array.writeable() ? view_of_array(array) : std::nullopt;
  if (tensor) return outlasting_moves(std::move(*tensor), source_of(array));
  if (array.dtype().kind() != 'O') {
    const py::object dtype = array.dtype().byteorder() == '>'
                                 ? array.dtype().attr("newbyteorder")("=")
                                 : py::object(array.dtype());
    tensor = view_of_array(array.attr("astype")(dtype, "C"));
  }
  if (!tensor) {
    throw py::type_error(
        "expected a tensor, and got " +
        (is_array ? "an array of " + std::string(py::str(array.dtype())) : type_name(object)) +
        ". Pass a NumPy array of numbers, or a DLPack or buffer object.");
  }
  return std::move(*tensor);
}

Tensor view_or_copy_of(py::handle object) {
  const bool is_plain = py::isinstance<py::array>(object) && !py::hasattr(object, "mask");
  const std::optional<Tensor> view = is_plain ? view_of_array(object) : std::nullopt;
  return view ? *view : to_tensor(object);
}

Tensor view_of(py::handle object) {
  std::optional<Tensor> view;
  if (py::isinstance<py::array>(object)) {
    if (py::reinterpret_borrow<py::array>(object).writeable()) view = view_of_array(object);
  } else if (is_dlpack_tensor(object) && with_signs_applied(object).is(object)) {
    view = from_dlpack(object, Copy::never);
  }
  if (!view) {
    throw py::type_error("cannot write into this " + type_name(object) +
                         ", which is read-only or has an odd layout" +
                         ". Use read_parameters, and assign the values yourself.");
  }
  return std::move(*view);
}

std::shared_ptr<Storage> storage_of_buffer(py::handle object) {
  const py::memoryview view(py::reinterpret_borrow<py::object>(object));
  const Py_buffer& buffer = *PyMemoryView_GET_BUFFER(view.ptr());
  if (PyBuffer_IsContiguous(&buffer, 'A') == 0)
    throw py::type_error("expected contiguous bytes. Pass bytes(buffer).");
  return std::make_shared<Storage>(Storage{static_cast<std::byte*>(buffer.buf),
                                           static_cast<std::size_t>(buffer.len), keep_alive(view),
                                           buffer.readonly == 0});
}

}  // namespace ironpickle::python
