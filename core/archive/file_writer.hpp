// Streams a sealed container from its tensors' own memory to a file, or to a caller's function.
#pragma once

#include "core/message/message.hpp"
#include "core/system/file.hpp"
#include "core/system/parallel.hpp"
#include "ironpickle/messages/archive.hpp"

namespace ironpickle::internal {

/// Makes `message` the archive of a C++ value.
void seal_value(MessageWriter& message, const abi::TypeRecord& record, const void* value,
                const SaveOptions& options);

/// Makes `copy` an equal container that shares no memory with the sealed one.
void copy_sealed(ContainerWriter& sealed, ContainerWriter& copy);

/// The container must have room for a signature if the options ask for one. Throws SaveError.
void write_file(ContainerWriter& container, const std::filesystem::path& path,
                const SaveOptions& options, const Progress& progress = {});

/// The same for a target that takes its bytes in order. The tensors are read twice.
void write_stream(ContainerWriter& container, std::function<void(ByteSpan)> append,
                  const SaveOptions& options, const Progress& progress = {});

/// Writes to an empty memfd. Throws SaveError if memory runs out.
void write_to_memory(ContainerWriter& container, const Descriptor& file);

}  // namespace ironpickle::internal
