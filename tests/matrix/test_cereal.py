"""cereal's own unit tests, with our archives in place of its binary ones.

Debian's binary package has no tests, so they come from its source package. Every case that cereal
runs on its binary archives runs here, unchanged, through native/cereal_streams.hpp.
"""

import re
from pathlib import Path
from xml.etree import ElementTree

from debian_sources import unpack_source
from processes import run
from toolchain import IRONPICKLE, PREFIX, Toolchain

SOURCE = "pool/main/libc/libcereal/libcereal_1.3.2+dfsg.orig.tar.xz"
SHA256 = "387053deac860f685c58041f220e062ac12cb53dd2eef23af883f3f50a148e9c"
SHARED_GUARD = "CEREAL_TEST_STRUCTS_MINIMAL_H_"  # Two of the headers have it.
CASE = re.compile(r"^\s*(\w+)<cereal::BinaryInputArchive, cereal::BinaryOutputArchive>\(\);", re.M)


def one_program(tests):
    """The cases as one source file, since they share most of what is slow to compile."""
    includes, cases = [], []
    for source in sorted(tests.rglob("*.cpp")):
        functions = CASE.findall(source.read_text())
        if functions:
            includes += [f"#undef {SHARED_GUARD}", f'#include "{source.with_suffix(".hpp")}"']
        cases += [
            f'TEST_CASE("{name}") {{ {name}<streams::Input, streams::Output>(); }}'
            for name in functions
        ]
    return "\n".join(['#include "cereal_streams.hpp"', *includes, *cases, ""])


def test_all_of_its_cases_pass(tmp_path):
    root = unpack_source("libcereal-dev", SOURCE, SHA256, tmp_path)
    (root / "suite.cpp").write_text(one_program(root / "unittests"))
    suite = Toolchain().run(
        root / "suite",
        root / "suite.cpp",
        *("-O0", "-w", "-DDOCTEST_CONFIG_IMPLEMENT_WITH_MAIN", "-DCEREAL_THREAD_SAFE=1"),
        f"-I{Path(__file__).parent}/native",
        *(*IRONPICKLE, f"-Wl,-rpath,{PREFIX}/lib"),
    )
    result = run([suite, "--reporters=xml"])
    outcomes = {
        case.get("name"): case.find("OverallResultsAsserts").attrib
        for case in ElementTree.fromstring(result.stdout).iter("TestCase")
    }
    assert result.returncode == 0, result.stdout[-5000:].decode()
    assert len(outcomes) == 42
    assert [name for name, counts in outcomes.items() if int(counts["successes"]) == 0] == []
