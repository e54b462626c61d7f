"""Cycles through C++ that have grown old, in a program that never calls the collector."""

from processes import python

CYCLE = """
lib = ip.load_plugin("libkit.so")
class Member(lib.Square):
    pass
def cycle():
    group = lib.Group([Member(3)])
    group.members[0].container = group
    return group
"""


def test_an_old_cycle_is_freed_as_the_heap_grows(kit_file):
    python(
        CYCLE,
        """
        kept, dropped = cycle(), cycle()
        half, heap = weakref.ref(dropped.members[0]), []
        gc.collect()
        del dropped
        while half() is not None:
            heap += [[] for _ in range(10_000)]
            assert len(heap) < 3_000_000
        assert kept.total() == 9 and kept.members[0].container is kept
        """,
        files=[kit_file],
    )


def test_old_cycles_are_freed_on_a_thread_while_the_main_one_waits(kit_file):
    python(
        CYCLE,
        """
        import concurrent.futures
        def work():
            dropped = cycle()
            half, heap = weakref.ref(dropped.members[0]), []
            gc.collect()
            del dropped
            while half() is not None:
                heap += [[] for _ in range(10_000)]
                assert cycle().total() == 9 and len(heap) < 3_000_000
        concurrent.futures.ThreadPoolExecutor(1).submit(work).result()
        """,
        files=[kit_file],
    )


def test_a_disabled_collector_stays_off(kit_file):
    python(
        CYCLE,
        """
        gc.disable()
        kept, seen, heap = cycle(), [], []
        gc.collect()
        gc.callbacks.append(lambda phase, info: seen.append(phase))
        for _ in range(40):
            heap += [[] for _ in range(5000)]
            gc.collect(0)
            cycle()
        assert seen == ["start", "stop"] * 40
        """,
        files=[kit_file],
    )
