"""A sample of tests/matrix/test_other_cpus.py that needs no emulator.

TBM is an instruction set that no CPU has had since 2016, so each process here lacks it.
"""

import re
import shutil
import struct

import pytest
from processes import NO_COMPILER, error_of, output_of, python
from toolchain import IRONPICKLE, Toolchain

import ironpickle as ip
from ironpickle._compiled import instruction_sets

SSE3, SSSE3, TBM = 1 << 0, 1 << 1, 1 << 32
NOTE = struct.pack("<3I", 11, 16, 2) + b"ironpickle\0\0"
SOURCE = """
struct Probe {
  int number = 0;
#ifdef __TBM__
  bool has_tbm() const { return true; }
#else
  bool has_tbm() const { return false; }
#endif
};
"""


@pytest.fixture(scope="module")
def probe():
    """This process has had to compile it again too, into the cache of the tests."""
    return ip.compile_plugin(SOURCE, flags=["-O0", "-mtbm"]).Probe(number=7)


def test_what_is_compiled_again_stays_in_the_cache_and_the_senders_build_travels_on(probe):
    cache = {"XDG_CACHE_HOME": ip._native.cache_folder().parent}
    reply = python(
        "probe = ip.loads(data); assert not probe.has_tbm()",
        "probe.number += 1; send(ip.dumps(probe))",
        data=ip.dumps(probe),
        env=NO_COMPILER | cache,
    )
    back = ip.loads(reply)
    assert (type(back), back.number) == (type(probe), 8)
    (part,) = ip.explain(back).carries
    assert re.fullmatch(r"x86-64 with tbm; .*GLIBCXX_[\d.]+.*", *part.needs)


def test_without_a_compiler_the_error_says_what_is_missing(probe):
    python(
        """
        sys.base_prefix = "/nonexistent"  # It may be a conda environment that has a compiler.
        with raises(ip.IncompatibleError, "'Probe' needs tbm, which this CPU", "no C++ compiler"):
            ip.loads(data)
        """,
        data=ip.dumps(probe),
        env=NO_COMPILER | {"CXX": ""},
    )


def test_only_a_trusted_load_runs_the_compiler(probe, tmp_path):
    ip.save(probe, tmp_path / "probe.ipk")
    (tmp_path / "spy").write_text("#!/bin/sh\n: > ran\necho 'error: it is a spy' >&2\nexit 1\n")
    (tmp_path / "spy").chmod(0o755)
    python(
        """
        with ip.open("probe.ipk") as archive:
            archive.verify(), repr(archive)
        with raises(ip.TrustError, "Probe"):
            ip.restore("probe.ipk")
        assert not os.path.exists("ran")
        with raises(ip.IncompatibleError, "needs tbm", "it is a spy"):
            ip.restore("probe.ipk", trust=True)
        assert os.path.exists("ran")
        """,
        files=[tmp_path],
        env={"CXX": "./spy"},
    )


def needing(build, folder, sets):
    """A copy of a build of the plugin "base", whose notes ask for those sets."""
    file = shutil.copytree(build, folder) / "libbase.so"
    changed = NOTE + struct.pack("<Q", sets)
    contents, count = re.subn(re.escape(NOTE) + b"(?s:.{8})", lambda _: changed, file.read_bytes())
    assert count
    file.write_bytes(contents)
    return str(file)


@pytest.mark.parametrize(
    ("first", "second", "reading"),
    [(0, SSE3, 1005), (SSE3 | SSSE3, SSE3, 5), (0, SSE3 | TBM, 5), (TBM, 0, 1005), (0, 0, 5)],
)
def test_a_receiver_runs_the_best_build_that_it_can(build, tmp_path, first, second, reading):
    main = needing(build.first, tmp_path / "first", first)
    other = needing(build.second, tmp_path / "second", second)
    message = python(
        f"base = ip.load_plugin({main!r}, builds=[{other!r}])",
        f"assert base.Adder().read() == {reading}",
        "send(ip.dumps(base.Adder()))",
    )
    shutil.rmtree(tmp_path)
    python(f"assert ip.loads(data).read() == {reading}", data=message)


def test_builds_that_are_sent_by_reference_are_found_from_the_first(build, tmp_path):
    needing(build.first, tmp_path / "first", TBM)
    needing(build.second, tmp_path / "second", 0)
    data = python(
        "base = ip.load_plugin('first/libbase.so', builds=['second/libbase.so'], by_value=False)",
        "send(ip.dumps(base.Adder()))",
        files=[tmp_path],
    )
    own = {"IRONPICKLE_PLUGIN_PATH": tmp_path / "first"}
    python("assert len(data) < 5000 and ip.loads(data).read() == 1005", data=data, env=own)


def test_a_plugin_with_no_source_is_refused_before_it_runs(build, tmp_path):
    file, marker = needing(build.first, tmp_path / "first", TBM), tmp_path / "marker"
    error = error_of([build.host, "send", file, "base.Adder"], env={"MARKER": marker})
    assert re.search("IncompatibleError: .* needs tbm, which this CPU lacks.* no source", error)
    assert not marker.exists()


def test_builds_of_different_plugins_are_refused(build, kit_file):
    with pytest.raises(ip.LoadError, match=r"libkit\.so is not a build of the same plugin"):
        ip.load_plugin(build.first / "libbase.so", builds=[kit_file])


def test_a_file_that_is_called_only_on_some_cpus_adds_no_need(tmp_path):
    header = "#include <ironpickle/reflect/needs.hpp>\n"
    (tmp_path / "fast.cpp").write_text(f"{header}int fast() {{ return 1; }}")
    (tmp_path / "plain.cpp").write_text(f"{header}int plain() {{ return 1; }}")
    run, headers = Toolchain().run, IRONPICKLE[0]
    fast = run(tmp_path / "fast.o", tmp_path / "fast.cpp", "-c", "-mtbm", headers)
    both = run(tmp_path / "both.so", tmp_path / "plain.cpp", "-shared", fast, headers)
    output_of([Toolchain().compiler, "-shared", fast, "-o", tmp_path / "alone.so"])
    assert ip._native.unmet_needs(both.read_bytes(), "it") == ""
    alone = (tmp_path / "alone.so").read_bytes()
    assert ip._native.unmet_needs(alone, "it") == "it needs tbm, which this CPU lacks"


@pytest.mark.parametrize(
    ("given", "architecture", "needed", "adapted"),
    [
        ("-O3 -lm", "x86-64", "", "-O3 -lm"),
        ("-march=native -mtune=znver1 -O3", "x86-64", "sse3 tbm", "-O3 -march=x86-64 -msse3"),
        ("-mtbm -mfpmath=sse", "x86-64", "tbm", "-mfpmath=sse -march=x86-64"),
        ("-march=armv8-a+sve -DA", "AArch64", "sve", "-funsigned-char -DA -march=x86-64"),
    ],
)
def test_flags_ask_only_for_what_this_process_has(given, architecture, needed, adapted):
    flags = instruction_sets.flags_for_this_cpu(given.split(), architecture, needed.split())
    assert flags == adapted.split()
