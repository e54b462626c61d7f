// The parameter functions, with what only the bindings need: other sources, progress and `strict`.
#pragma once

#include <variant>

#include "core/archive/archive_file.hpp"
#include "core/model/state_dict.hpp"
#include "ironpickle/messages/parameters.hpp"

namespace ironpickle::internal {

/// The path of a file or of a folder, or an archive that is open.
using ParameterSource = std::variant<std::filesystem::path, std::shared_ptr<const ArchiveFile>>;

/// Makes `message` the file that `save_parameters` writes without `separate`.
void seal_parameters(MessageWriter& message, const StateDict& parameters,
                     const ParameterOptions& options, const SaveOptions& file);
void save_separately(const StateDict& parameters, const std::filesystem::path& path,
                     const ParameterOptions& options, const SaveOptions& file,
                     const Progress& progress = {});

StateDict read_parameters_from(const ParameterSource& source, const ParameterOptions& options,
                               const Progress& progress = {});
Unmatched load_parameters_from(const StateDict& parameters, const ParameterSource& source,
                               const ParameterOptions& options, bool strict = true,
                               const Progress& progress = {});

}  // namespace ironpickle::internal
