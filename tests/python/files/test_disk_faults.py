"""Whatever a system call does, the target is wholly old or wholly new, and nobody is misled."""

import json
from pathlib import Path

import disk_model
import pytest
from processes import output_of, script
from toolchain import LAYERS


def in_memory(program):
    """Thousands of syncs would take long on a real disk."""
    mount = 'mkdir memory && mount -t tmpfs none memory && cd memory && exec "$@"'
    paths = f"sys.path.append({str(Path(disk_model.__file__).parent)!r})"
    return output_of(["unshare", "-rm", "sh", "-c", mount, "sh", *script(paths, program)])


def faults_at_every_call(writer, disk):
    counts = json.loads(
        in_memory(f"""
        import disk_model, json
        print(json.dumps(disk_model.check({writer!r}, {disk!r})))
        """)
    )
    assert counts.keys() == {
        *("error old", "error new", "kill old", "kill new", "short new", "signal new")
    }


@pytest.mark.parametrize("writer", disk_model.WRITERS)
def test_a_fault_at_any_system_call_leaves_the_old_target_or_the_new(writer):
    faults_at_every_call(writer, "local_disk")


@pytest.mark.parametrize(
    "writer", ["save over a link", "save with no overwrite", "separate, again"]
)
def test_so_does_one_on_a_network_disk(writer):
    faults_at_every_call(writer, "network_disk")


def test_so_does_one_on_a_disk_with_no_hard_links():
    faults_at_every_call("save with no overwrite", "disk_without_links")


def test_a_fault_in_writing_a_plugin_to_the_cache_leaves_no_part_of_it_and_the_plugin_loads():
    in_memory(f"""
        import shutil
        from pathlib import Path
        from disk_model import FAULTS
        from tracer import Child

        cache = Path(os.environ["XDG_CACHE_HOME"])
        def cached():
            return {{one: one.read_bytes() for one in cache.rglob("*") if one.is_file()}}

        def writes(child):
            return (call for call in child if call.name in ("mkdir", "write", "fchmod", "linkat"))

        def load():
            assert ip.load_plugin({str(LAYERS)!r}).Linear(2, 2, 0).weight.shape == (2, 2)

        names = [call.name for call in writes(Child(load))]
        whole = cached()
        assert whole and "write" in names
        for place in range(names.index("write") - 1, len(names)):
            for fault in "error", "kill", *["short"] * (names[place] == "write"):
                shutil.rmtree(cache, ignore_errors=True)
                child = Child(load)
                for number, call in enumerate(writes(child)):
                    if number == place:
                        FAULTS[fault](child, call)
                assert child.outcome == ("killed" if fault == "kill" else "done"), child.message
                assert cached().items() <= whole.items()
        """)
