// Reads the plain data that Python saved in one file, and saves C++ values for Python in others.
#include <iostream>
#include <ironpickle/ironpickle.hpp>

namespace ip = ironpickle;

struct Group {
  double lr = 0;
  std::pair<double, double> betas;
  std::optional<bool> fused = true;
  std::vector<int> params;
  std::variant<double, std::int64_t, std::string> mode;
};
IRONPICKLE_FIELDS(Group, lr, betas, fused, params, mode);

struct Optimizer {
  std::map<int, ip::StateDict> state;
  std::vector<Group> param_groups;
  int loads = 0;
};
IRONPICKLE_TYPE(Optimizer, "Optimizer", field("state", &Optimizer::state),
                field("param_groups", &Optimizer::param_groups), field("loads", &Optimizer::loads),
                after_load([](Optimizer& self) { ++self.loads; }));

int main() try {
  ip::load_plugin("liblayers.so");
  const ip::Archive archive = ip::open("python.ipk");
  ip::save(archive.load<Optimizer>("optimizer", {}), "optimizer.ipk");
  ip::save(archive.load<std::shared_ptr<ip::Layer>>("model", {}), "model.ipk");
  try {
    archive.load<Optimizer>();
  } catch (const ip::SchemaError& error) {
    std::cout << error.what();
  }
  archive.load<std::uint8_t>("step", {});
} catch (const std::exception& error) {
  std::cout << error.what();
}
