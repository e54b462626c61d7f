// Options from callers of other releases. test_releases.py has real ones from earlier releases.
#include "tests/cpp/support/expect.hpp"
#include "tests/cpp/support/scratch.hpp"

namespace {

using GrownOptions = Scratch;

template <class Options>
struct OfALaterRelease {
  OfALaterRelease() { known.record_size = sizeof(OfALaterRelease); }

  Options known;
  std::uint64_t added = 1;
};

TEST_F(GrownOptions, AreRefusedByEveryFunctionAndNotIgnored) {
  const std::filesystem::path path = folder / "state.ipk";
  const ip::StateDict state{{"w", ip::Tensor::zeros({1})}};
  ip::save(state, path);
  const OfALaterRelease<ip::LoadOptions> load;
  const OfALaterRelease<ip::SaveOptions> save;
  const OfALaterRelease<ip::ParameterOptions> parameters;
  const OfALaterRelease<ip::PluginOptions> plugin;
  for (const std::function<void()>& call : std::vector<std::function<void()>>{
           [&] { ip::loads<int>(ip::dumps(1), load.known); },
           [&] { const ip::Decoder decoder(load.known); },
           [&] { ip::restore<ip::StateDict>(path, load.known); },
           [&] { ip::save(state, path, save.known); },
           [&] { ip::save_parameters(state, path, {}, save.known); },
           [&] { ip::save_parameters(state, path, parameters.known); },
           [&] { ip::read_parameters(path, parameters.known); },
           [&] { ip::load_parameters(state, path, parameters.known); },
           [&] { ip::load_plugin(LAYERS_PLUGIN, plugin.known); },
       }) {
    expect_error<ip::IncompatibleError>(call, {"options have", "Upgrade ironpickle"});
  }
}

TEST_F(GrownOptions, KeepTheirFirstMembersForACallerWhoLeftTheSizeAtZero) {
  ip::save(1, folder / "one.ipk");
  EXPECT_THROW(ip::save(2, folder / "one.ipk", {{}, {}, false}), ip::SaveError);
}

}  // namespace
