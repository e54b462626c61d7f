"""The commits whose plugins and messages must load today."""

import subprocess

from toolchain import ROOT

_LINES = (ROOT / "tests/released-commits.txt").read_text().splitlines()
# HEAD is no release, but it will be the next, and it keeps these tests in use.
COMMITS = [
    *(line.split()[0] for line in _LINES if line.strip() and not line.startswith("#")),
    "HEAD",
]


def check(*command, **options):
    result = subprocess.run(command, capture_output=True, **options)
    assert result.returncode == 0, (result.stdout[-3000:], result.stderr[-3000:])
    return result.stdout


def export(commit, folder):
    folder.mkdir()
    check("tar", "-x", "-C", folder, input=check("git", "-C", ROOT, "archive", commit))
    return folder


def build_with_cmake(source, folder, *definitions):
    check(
        "cmake", "-S", source, "-B", folder, "-G", "Ninja", "-DCMAKE_BUILD_TYPE=None", *definitions
    )
    check("cmake", "--build", folder)
    return folder
