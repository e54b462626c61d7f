"""Each row of the tables in docs/limits.md, just past its value, in 1 GB and 5 s of CPU."""

import re

import pytest
from processes import python
from toolchain import ROOT

CAPPED = """
import resource, time
resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))
resource.setrlimit(resource.RLIMIT_CPU, (round(time.process_time()) + 5,) * 2)
import reader
plugin = ip.load_plugin("libbounds.so")
attempts, library = plugin.Attempts(), open("libbounds.so", "rb").read()

def load_changed(old, new):
    assert old in library
    with open("changed.so", "wb") as file:
        file.write(library.replace(old, new, 1))
    ip.load_plugin("changed.so")

def with_section(file, bit, section):
    "The path of a copy that goes past a bound, as our own writer would not. It has no tensors."
    parts = [section if one == bit else file[at] for one, at in reader.sections(file)[0].items()]
    body = b"".join([*parts, *(len(part).to_bytes(8, "little") for part in parts)])
    with open("changed.ipk", "wb") as changed:
        size = (32 + len(body)).to_bytes(8, "little")
        changed.write(reader.reseal(bytearray(file[:16] + size + size + body)))
    return "changed.ipk"

def restore_plain(section):
    ip.save(None, "plain.ipk")
    return ip.restore(with_section(open("plain.ipk", "rb").read(), 5, section))

def nested(levels, value=None):
    for _ in range(levels - 1):
        value = [value]
    return value

def doubled(levels, value, hold=list):
    for _ in range(levels):
        value = hold([value, value])
    return value
"""

# By row: what must still work, what is too much, and words that its error must have.
BOUNDS = {
    "A plugin's architecture": (
        "", "load_changed(library[:20], library[:18] + b'\\xf3\\0')", "machine 243",
    ),
    "A plugin's libc": ("", "load_changed(b'\\0GLIBC_2.', b'\\0GLIBC_3.')", "GLIBC_3.", "newer"),
    "A plugin's ABI": (
        "", "load_changed(b'ironpickle\\0\\0\\1', b'ironpickle\\0\\0\\2')", "ABI 2", "ABI 1",
    ),
    "The format": (
        "ip.save(1, 'old.ipk'); file = bytearray(open('old.ipk', 'rb').read())\n"
        "with open('new.ipk', 'wb') as new: new.write(reader.reseal(file, 2))",
        "ip.restore('new.ipk')", "format version 2", "format 1",
    ),
    "Python code with no source": (
        "from unittest import mock\n"
        "stamped = lambda *given, usual=ip._native.section_start: b'\\3c' + usual(*given)[2:]\n"
        "with mock.patch('ironpickle._native.section_start', stamped):\n"
        "    message = ip.dumps(eval('lambda: 0'), 4)",
        "ip.loads(message)", "source is missing",
    ),
    "A tensor's device": (
        """
        import ctypes
        class OnDevice:
            def __dlpack_device__(self):
                return 2, 0
            def __dlpack__(self, **_):
                capsule, get = np.ones(1).__dlpack__(), ctypes.pythonapi.PyCapsule_GetPointer
                get.restype = ctypes.c_void_p
                ctypes.c_int.from_address(get(ctypes.py_object(capsule), b"dltensor") + 8).value = 2
                return capsule
        """,
        "plugin.Load().weight = OnDevice()", "CPU memory",
    ),
    "A tensor's dimensions": (
        "attempts.dimensions(64)", "attempts.dimensions(65)", "64 dimensions",
    ),
    "A type's nesting": ("attempts.nested(False)", "attempts.nested(True)", "64 levels"),
    "A type's name": ("attempts.named(False)", "attempts.named(True)", "1,024 bytes"),
    "A load's depth": (
        """
        attempts.save_two("two.ipk")
        file = open("two.ipk", "rb").read()
        row, link, null = file[reader.sections(file)[0][0]]
        def chain(links):
            return with_section(file, 0, bytes([row]) + bytes([link]) * links + bytes([null]))
        attempts.restore(chain(1000))
        """,
        "attempts.restore(chain(16_000_001))", "max_depth", "16000000",
    ),
    "A load's objects": (  # A message with the default's number would itself take over 1 GB.
        "attempts.chain(1000, 1000)", "attempts.chain(1001, 1000)", "max_objects", "1000",
    ),
    "A load's memory": ("attempts.pages(1040)", "attempts.pages(1043)", "max_memory"),
    "Plain data's nesting": (
        """
        assert restore_plain(b"\\7\\1" * 199 + b"\\0") == nested(200)
        ip.save(nested(201), "deep.ipk")
        assert ip.restore("deep.ipk", trust=True) == nested(201)
        """,
        "restore_plain(b'\\7\\1' * 200 + b'\\0')", "200 levels",
    ),
    "Plain data's sharing": (
        """
        def shared(levels):
            return b"\\7\\2" * levels + b"\\7\\0" + b"".join(bytes([12, i]) for i in range(levels))
        restore_plain(shared(21))
        ip.save(doubled(22, []), "shared.ipk")
        first, second = ip.restore("shared.ipk", trust=True)
        assert first is second
        """,
        "restore_plain(shared(22))", "4,194,304 values",
    ),
    "A state dict's repeated names": (
        """
        class Model(ip.Layer):
            def __init__(self, levels):
                self.parts = doubled(levels, {"w" * 1000: np.ones(1)})
            def forward(self, x):
                return x
        assert len(Model(15).state_dict()) == 1 << 15
        """,
        "Model(16).state_dict()", "64 MiB",
    ),
    "A reducer's recursion": (
        """
        class Endless:
            def __reduce__(self):
                return tuple, ([Endless()],)
        """,
        "ip.dumps(Endless())", "without end",
    ),
    "Shared memory": (
        """
        from pathlib import Path
        read_text = Path.read_text
        Path.read_text = lambda path: (
            "MemAvailable: 1024 kB" if path.name == "meminfo" else read_text(path)
        )
        ip.share(np.ones(1000 << 10, "u1"))
        """,
        "ip.share(np.ones(1024 << 10, 'u1'))", "shared memory", "Free some memory",
    ),
    "Shared handles": (
        "resource.setrlimit(resource.RLIMIT_NOFILE, (50, 50))",
        "[ip.share(1) for _ in range(50)]", "open files", "Close some handles",
    ),
    "Memory": ("zeros = np.zeros(501 * 10**6, 'u1')", "ip.dumps(zeros)"),
}  # fmt: skip

THRESHOLDS = {
    "The path in a tensor's name": """
        for steps, name in (400, ".".join("0" * 400)), (401, "#0"):
            ip.save(nested(steps + 1, np.ones(1)), "deep.ipk")
            assert dict(ip.open("deep.ipk").tensors) == {name: 1}
        """,
    "A file's repeated names": """
        for levels, count in (9, 512), (11, 1):
            ip.save(doubled(levels, {"w" * 1000: np.ones(1)}), "shared.ipk")
            assert len(ip.open("shared.ipk").tensors) == count
            first, second = ip.restore("shared.ipk")
            assert first is second
        """,
    "An `Encoder`'s definitions": """
        encoder, decoder = ip.Encoder(), ip.Decoder()
        for start in range(0, 4200, 100):
            functions = [eval(f"lambda: {start + i}") for i in range(100)]
            assert decoder.loads(message := encoder.dumps(functions))[99]() == start + 99
        assert ip.Decoder().loads(message)[0]() == 4100
        """,
    "The encoders whose weight updates one `Decoder` has loaded": """
        decoder, model = ip.Decoder(), {"w": np.zeros(1)}
        updates = [ip.Encoder().dumps_parameters({"w": np.full(1, i + 0.5)}) for i in range(1025)]
        for update in updates:
            decoder.load_parameters(model, update)
        with raises(ip.LoadError, "repeated"):
            decoder.load_parameters(model, updates[1])
        assert decoder.load_parameters(model, updates[0])["w"] == 0.5
        """,
}


def rows_under(heading):
    """The first and the last cell of each."""
    text = (ROOT / "docs/limits.md").read_text()
    table = re.search(rf"^\| {heading} \|.*\n.*\n((?:\|.*\n)+)", text, re.MULTILINE)[1]
    return re.findall(r"^\| (.*?) \|.*\| (.*?) \|$", table, re.MULTILINE)


def run_capped(plugin, *parts):
    files = [plugin, ROOT / "tests/python/support/reader.py"]
    # The allocator of a free-threaded Python would reserve the whole gigabyte at its start.
    env = {"OPENBLAS_NUM_THREADS": 1, "MIMALLOC_ARENA_RESERVE": "32MiB"}
    python(CAPPED, *parts, files=files, env=env)


@pytest.mark.parametrize(("bound", "error"), rows_under("Bound"))
def test_going_past_a_bound_is_an_error_that_names_it(bound, error, bounds_file):
    within, past, *words = BOUNDS[bound]
    kind = f"getattr(ip, {error.strip('`')!r}, None) or {error.strip('`')}"
    run_capped(bounds_file, within, f"with raises({kind}, *{words!r}):\n    {past}")


@pytest.mark.parametrize("threshold", [row for row, _ in rows_under("Threshold")])
def test_past_a_threshold_the_value_still_arrives(threshold, bounds_file):
    run_capped(bounds_file, THRESHOLDS[threshold])


def test_the_page_has_every_row_that_is_tried():
    assert dict(rows_under("Bound")).keys() == BOUNDS.keys()
    assert dict(rows_under("Threshold")).keys() == THRESHOLDS.keys()
