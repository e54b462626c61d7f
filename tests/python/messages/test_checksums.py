"""A damaged message gives an error or the right value, also if it holds only plain values."""

import io
import os
import pickle
import random

import pytest
from processes import python

import ironpickle as ip

PROTOCOLS = range(pickle.HIGHEST_PROTOCOL + 1)
SMALL = {"loss": 0.25, "step": 12345, "name": "run seven", "tags": [1, 2]}
LARGE = {"losses": [step / 7 for step in range(5000)], "blob": bytes(range(256)) * 4200}


def flipped(message, bit):
    damaged = bytearray(message)
    damaged[bit // 8] ^= 1 << bit % 8
    return bytes(damaged)


def through_pickler(value, protocol):
    ip.Pickler(file := io.BytesIO(), protocol).dump(value)
    return file.getvalue()


def through_dump(value, protocol):
    ip.dump(value, file := io.BytesIO(), protocol)
    return file.getvalue()


READERS = {
    "loads": ip.loads,
    "loads of a view": lambda data: ip.loads(memoryview(data)),
    "loads with options": lambda data: ip.loads(data, device="cpu"),
    "load": lambda data: ip.load(io.BufferedReader(io.BytesIO(data))),
}
each_reader = pytest.mark.parametrize("read", READERS.values(), ids=READERS)


@each_reader
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_flip_of_any_bit_of_a_small_message_is_refused(read, protocol):
    message = ip.dumps(SMALL, protocol)
    assert len(message) >= 100
    assert read(message) == SMALL
    for bit in range(8 * len(message)):
        with pytest.raises(ip.CorruptError, match="damaged"):
            read(flipped(message, bit))


@pytest.mark.parametrize("write", [ip.dumps, through_dump, through_pickler])
def test_a_thousand_flips_in_a_large_message_are_refused(write):
    message = write(LARGE, 5)
    assert ip.loads(message) == LARGE
    for bit in random.Random(0).sample(range(8 * len(message)), 1000):
        with pytest.raises(ip.CorruptError):
            ip.loads(flipped(message, bit))


@each_reader
def test_a_message_that_is_cut_short_anywhere_is_refused(read):
    message = ip.dumps(SMALL)
    for size in range(len(message)):
        with pytest.raises((ip.CorruptError, pickle.UnpicklingError, EOFError)):
            read(message[:size])


def test_nothing_is_built_from_a_damaged_message(tmp_path):
    class Makes:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    message = ip.dumps([Makes(), "the end"])
    with pytest.raises(ip.CorruptError):
        ip.loads(message.replace(b"the end", b"the End"))
    assert not (tmp_path / "made").exists()


@each_reader
def test_an_error_of_the_value_itself_is_not_called_damage(read):
    class Fails:
        def __reduce__(self):
            return int, ("x",)

    with pytest.raises(ValueError, match="invalid literal"):
        read(ip.dumps(Fails()))


@each_reader
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_stock_pickle_that_resembles_the_line_loads(read, protocol):
    line = ip.dumps(1, 0).partition(b"\n")[0]
    for value in ("#", "# 1 1 0\n0", line.decode(), line, line[2:].ljust(ord("\\")), "\\u0023 "):
        assert read(pickle.dumps(value, protocol)) == value


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_both_stock_unpicklers_read_it_where_ironpickle_is_absent(protocol):
    printed = python(
        """
        sys.modules["ironpickle"] = sys.modules["ironpickle._rebuild"] = None
        print(pickle.loads(data) == pickle._loads(data), pickle.loads(data))
        """,
        data=ip.dumps(SMALL, protocol),
    )
    assert printed.decode() == f"True {SMALL}\n"


def test_load_reads_no_further_than_its_own_message():
    values = [SMALL, None, "text", len, SMALL]
    writers = [ip.dumps, pickle.dumps, lambda value: pickle.dumps(value, 0), ip.dumps, ip.dumps]
    reading, writing = os.pipe()
    with io.FileIO(reading) as source, io.FileIO(writing, "w") as target:
        for value, write in zip(values, writers, strict=True):
            target.write(write(value))
            assert ip.load(source) == value


def test_no_flip_in_a_connections_message_gives_a_wrong_value():
    python(
        """
        class First: ...
        class Second: ...

        values = [First, Second, {"step": 12345}, First, Second(), [First(), 7]]
        encoder = ip.Encoder()
        messages = [encoder.dumps(value) for value in values]
        for at in range(2, len(values)):
            for bit in range(8 * min(len(messages[at]), 120)):  # A container covers the rest.
                decoder = ip.Decoder()
                for earlier in messages[:at]:
                    decoder.loads(earlier)
                damaged = bytearray(messages[at])
                damaged[bit // 8] ^= 1 << bit % 8
                try:
                    value = decoder.loads(bytes(damaged))
                except Exception:
                    continue
                assert ip.dumps(value) == ip.dumps(values[at]), (at, bit)
        """
    )
