// Gives a changed message valid checksums again, as an attacker would.
#pragma once

#include <cstring>
#include <span>

#include "core/message/container.hpp"
#include "core/system/checksum.hpp"
#include "core/system/memory.hpp"

namespace forge {

namespace internal = ironpickle::internal;

inline void reseal_head(std::span<std::byte> message) {
  internal::ContainerHeader header{};
  std::memcpy(&header, message.data(), sizeof(header));
  header.total_size = message.size();
  header.head_size = std::clamp<std::uint64_t>(header.head_size, sizeof(header), message.size());
  std::memcpy(message.data(), &header, sizeof(header));
  header.checksum = internal::head_checksum(message.first(header.head_size));
  std::memcpy(message.data(), &header, sizeof(header));
}

inline std::span<std::byte> section(std::span<std::byte> message, internal::Section which) {
  const internal::ByteSpan found = internal::ContainerReader(message).section(which);
  return {const_cast<std::byte*>(found.data()), found.size()};
}

inline void reseal(std::span<std::byte> message) {
  if (message.size() < sizeof(internal::ContainerHeader)) return;
  reseal_head(message);
  try {
    internal::ContainerHeader header{};
    std::memcpy(&header, message.data(), sizeof(header));
    std::span<std::byte> checksums = section(message, internal::Section::checksums);
    std::size_t offset = header.head_size;
    for (internal::Parser in(internal::as_text(section(message, internal::Section::storages)), "");
         !in.done();) {
      std::uint64_t size = in.varint();
      in.varint();
      offset = internal::round_up(offset, internal::storage_alignment);
      in.require(offset <= message.size() && size <= message.size() - offset);
      while (size != 0 && checksums.size() >= sizeof(std::uint64_t)) {
        const std::size_t block = std::min<std::size_t>(size, internal::block_size);
        const std::uint64_t checksum = internal::checksum(message.subspan(offset, block));
        std::memcpy(checksums.data(), &checksum, sizeof(checksum));
        checksums = checksums.subspan(sizeof(checksum));
        offset += block;
        size -= block;
      }
    }
  } catch (const ironpickle::LoadError&) {  // NOLINT(bugprone-empty-catch): the load will find the
                                            // same fault.
  }
  reseal_head(message);
}

}  // namespace forge
