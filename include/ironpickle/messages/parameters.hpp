// Parameters by name, without the model's classes.
#pragma once

#include <optional>

#include "ironpickle/core/layer.hpp"
#include "ironpickle/messages/archive.hpp"

namespace ironpickle {

/// Options for `save_parameters`, `read_parameters` and `load_parameters`.
struct ParameterOptions {
  /// Tells the library which options the caller was compiled with. Leave it as it is.
  std::uint32_t record_size = sizeof(ParameterOptions);

  /// The parameters to take, or the layers that hold them, such as "blocks.0". Empty for all.
  std::vector<std::string> only{};
  /// What comes before their names in the file, such as "model". Other tensors there are ignored.
  std::string prefix{};
  /// Floating tensors are rounded to this, to the nearest and ties to even. Others stay as they
  /// are. A finite value that would become infinite is refused.
  std::optional<DType> dtype{};
  /// For a save: the path is a folder, which gets one file for each parameter. They are replaced
  /// in one step, and its other files stay.
  bool separate = false;

  /// For a read or a load: maps the tensors, and does not copy them. The file must then not change.
  alignas(8) bool mmap = false;
};
IRONPICKLE_DETAIL_LOCAL_MEMBERS("16ParameterOptions");

/// Saves tensors by name, such as a layer's `state_dict()`, in a file that holds no code.
IRONPICKLE_API void save_parameters(const StateDict& parameters, const std::filesystem::path& path,
                                    const ParameterOptions& options = {},
                                    const SaveOptions& file = {});

/// Reads tensors by name from any archive, or from a folder of them. It runs no code.
IRONPICKLE_API StateDict read_parameters(const std::filesystem::path& path,
                                         const ParameterOptions& options = {});

/// Copies stored values into live ones, such as a layer's `state_dict()`, widening floats if they
/// need it. Missing, unexpected and mismatched names are one SchemaError, before anything changes.
IRONPICKLE_API void load_parameters(const StateDict& parameters, const std::filesystem::path& path,
                                    const ParameterOptions& options = {});

}  // namespace ironpickle
