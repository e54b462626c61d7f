import sys

from processes import output_of
from toolchain import ROOT


def test_the_cache_on_disk_serves_later_runs_until_the_code_changes(tmp_path):
    source = (ROOT / "examples/cache/disk_cache.py").read_text()
    source = source.replace('Path("results")', f"Path({str(tmp_path / 'results')!r})")

    def run(name, text, seed):
        (tmp_path / name).write_text(text)
        return output_of([sys.executable, tmp_path / name], env={"PYTHONHASHSEED": seed}).split(
            b"\n"
        )

    first = run("first.py", source, 1)
    assert first[0] == b"computing"
    assert run("moved.py", source.replace("# Each place", "\n\n    # A place"), 2) == first[1:]
    edited = run("first.py", source.replace(") / 2", ") / 2.001"), 1)
    assert edited[0] == b"computing"
    assert edited[1] != first[1]
