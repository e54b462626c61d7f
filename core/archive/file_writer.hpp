// Streams a sealed container from its tensors' own memory to a file.
#pragma once

#include "core/message/message.hpp"
#include "core/system/file.hpp"
#include "core/system/parallel.hpp"
#include "ironpickle/messages/archive.hpp"

namespace ironpickle::internal {

/// The container must have room for a signature if the options ask for one. Throws SaveError.
void write_file(ContainerWriter& container, const std::filesystem::path& path,
                const SaveOptions& options, const Progress& progress = {});

/// Writes to an empty memfd. Throws SaveError if memory runs out.
void write_to_memory(ContainerWriter& container, const Descriptor& file);

}  // namespace ironpickle::internal
