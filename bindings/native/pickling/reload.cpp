// The native side of `reload`. `_workers/reload.py` drives it.
#include "core/message/reload.hpp"

#include <pybind11/stl.h>

#include "bindings/native/objects/half.hpp"
#include "bindings/native/objects/open_loads.hpp"
#include "bindings/native/pickling/bind.hpp"
#include "ironpickle/plugins/plugin.hpp"

namespace ironpickle::python {
namespace {

std::vector<const Module*> modules_of(const std::vector<Plugin>& plugins) {
  std::vector<const Module*> modules;
  modules.reserve(plugins.size());
  for (const Plugin& plugin : plugins) modules.push_back(&plugin.module());
  return modules;
}

class NativeReload final : public ObjectObserver {
 public:
  explicit NativeReload(const std::vector<Plugin>& plugins, const std::vector<Plugin>& cells = {},
                        const std::vector<Plugin>& stale = {})
      : reload_(std::make_unique<Reload>(modules_of(plugins),
                                         Cells{modules_of(cells), modules_of(stale)})) {}

  Plugin current(const Plugin& plugin) { return Plugin(reload_->builds.current(plugin.module())); }
  bool is_outdated(const Type& type) { return reload_->builds.outdate(*type.entry().record); }

  Type successor_of(const Type& type) {
    if (const TypeEntry* found = reload_->builds.successor_of(type.entry())) return Type(found);
    throw SchemaError(reload_->builds.failure() + ": it has no type " + quote(type.name()) +
                      ". If that was renamed, add was(\"earlier name\") to its declaration.");
  }

  /// The Python halves that are under the object, and that no earlier call has given.
  py::list survey(py::handle object) {
    py::list halves;
    for (const Object& found : reload_->survey(native_of(required_half(object)))) {
      if (const Half* half = find_half(found.owner.get(), found.type))
        halves.append(py::handle(half->self));
    }
    return halves;
  }

  void force(py::handle object) { reload_->force(required_half(object).object.owner.get()); }
  bool moves(py::handle object) { return reload_->moves(required_half(object).object.owner.get()); }

  void rebuild(const py::list& objects) {
    std::vector<Object> roots;
    for (const py::handle object : objects) roots.push_back(native_of(required_half(object)));
    made_ = reload_->rebuild(roots, *this);
    open_.emplace([this] { reload_->finish(); });
  }

  /// The new object at that place in `rebuild`'s list, as a `cls` that has no attributes yet.
  py::object shell(std::size_t index, py::handle cls) {
    const Object& object = made_.at(index);
    if (find_half(object.owner.get(), object.type) != nullptr) return wrap(object);
    return wrap_as(cls, object);
  }

  void finish() {
    open_.value().finish();
    reload_->commit();
  }

  /// The last call.
  void close() {
    open_.reset();
    made_.clear();
    reload_.reset();
  }

 private:
  void written(std::uint64_t /*id*/, const Object& /*object*/) override {}

  std::unique_ptr<Reload> reload_;
  std::vector<Object> made_;
  std::optional<OpenLoad> open_;
};

/// For the live view of a field: its parent, and the field's name.
py::object viewed_field(py::handle object) {
  const Half& half = required_half(object);
  if (!half.parent) return py::none();
  return py::make_tuple(half.parent, half.field->name());
}

}  // namespace

void bind_reload(py::module_& module) {
  py::class_<NativeReload>(module, "Reload", py::module_local())
      .def(py::init<const std::vector<Plugin>&>())
      .def(py::init<std::vector<Plugin>, std::vector<Plugin>, std::vector<Plugin>>())
      .def("current", &NativeReload::current)
      .def("is_outdated", &NativeReload::is_outdated)
      .def("successor_of", &NativeReload::successor_of)
      .def("survey", &NativeReload::survey)
      .def("force", &NativeReload::force)
      .def("moves", &NativeReload::moves)
      .def("rebuild", &NativeReload::rebuild)
      .def("shell", &NativeReload::shell)
      .def("finish", &NativeReload::finish)
      .def("close", &NativeReload::close);
  module.def("viewed_field", viewed_field);
}

}  // namespace ironpickle::python
