"""A reader that was written from docs/format.md alone, and uses nothing of ironpickle."""

import io
import itertools
import struct

from xxhash import xxh3_64_intdigest as checksum

TENSORS, NAMES, STORAGES, CHECKSUMS = 3, 6, 9, 10
BLOCK = 1 << 16
FORMATS = {0x0040: "q", 0x0108: "B", 0x0220: "f", 0x0240: "d"}


def head_checksum(data, head_size):
    return checksum(data[16:head_size]) ^ int.from_bytes(data[:8], "little")


def sections(data):
    """Where each lies, by its bit; and the size of the head."""
    magic, version, mask, _, head_size, size = struct.unpack_from("<4sHHQQQ", data)
    assert (magic, version, size) == (b"\x89IPK", 1, len(data))
    bits = [bit for bit in range(16) if mask >> bit & 1]
    sizes = struct.unpack_from(f"<{len(bits)}Q", data, head_size - 8 * len(bits))
    bounds = itertools.pairwise(itertools.accumulate(sizes, initial=32))
    return {bit: slice(*pair) for bit, pair in zip(bits, bounds, strict=True)}, head_size


def varint(stream):
    byte = stream.read(1)[0]
    return byte & 127 | (varint(stream) << 7 if byte > 127 else 0)


def rows(data, bit, read_row):
    section = data[sections(data)[0].get(bit, slice(0))]
    stream = io.BytesIO(section)
    while stream.tell() < len(section):
        yield read_row(stream)


def storages(data):
    end = sections(data)[1]
    for size, _flags in rows(data, STORAGES, lambda row: (varint(row), varint(row))):
        start = -(-end // 64) * 64
        yield data[start : (end := start + size)]


def block_checksums(data):
    blocks = (one[at : at + BLOCK] for one in storages(data) for at in range(0, len(one), BLOCK))
    return b"".join(struct.pack("<Q", checksum(block)) for block in blocks)


def read_view(row):
    dtype, storage, offset, rank = (varint(row) for _ in range(4))
    axes = [(varint(row), varint(row)) for _ in range(rank)]
    return (
        dtype,
        storage,
        offset,
        [(length, zigzag >> 1 ^ -(zigzag & 1)) for length, zigzag in axes],
    )


def values(storage, form, offset, axes):
    if not axes:
        return struct.unpack_from(form, storage, offset)[0]
    length, step = axes[0][0], axes[0][1] * struct.calcsize(form)
    return [values(storage, form, offset + i * step, axes[1:]) for i in range(length)]


def tensors(data):
    """Each tensor by its name, as nested lists."""
    places, head_size = sections(data)
    assert head_checksum(data, head_size) == int.from_bytes(data[8:16], "little")
    assert block_checksums(data) == data[places[CHECKSUMS]]
    memory, views, found = list(storages(data)), list(rows(data, TENSORS, read_view)), {}
    for name, index in rows(data, NAMES, lambda row: (row.read(varint(row)), varint(row))):
        dtype, storage, offset, axes = views[index]
        found[name.decode()] = values(memory[storage], FORMATS[dtype], offset, axes)
    return found


def reseal(data, version=1):
    """Makes the checksums of a changed file fit again, as an attacker would."""
    places, head_size = sections(data)
    if CHECKSUMS in places:
        data[places[CHECKSUMS]] = block_checksums(data)
    data[4] = version
    struct.pack_into("<Q", data, 8, head_checksum(data, head_size))
    return data
