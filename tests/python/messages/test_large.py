"""Values that are very deep, or very large."""

import pytest
from processes import python

CHAINS = """
class Link:
    def __init__(self, rest): self.rest = rest
class Slot:
    __slots__ = ["rest"]
    def __init__(self, rest): self.rest = rest
class Reduced(Link):
    def __reduce__(self): return Reduced, (self.rest,)
def chain(make, length=100_000):
    head = np.arange(3)
    for _ in range(length):
        head = make(head)
    return head
def length_of(head):
    length = 0
    while type(head) is not np.ndarray:
        head, length = head[0] if isinstance(head, list | dict) else head.rest, length + 1
    return length if head.tolist() == [0, 1, 2] else None
"""


def test_a_chain_of_a_hundred_thousand_objects_round_trips(tmp_path):
    sent = python(
        CHAINS,
        f"""
        kinds = Link, Slot, Reduced, lambda rest: [rest], lambda rest: {{0: rest}}
        limit, chains = sys.getrecursionlimit(), list(map(chain, kinds))
        ip.save(chains[0], {str(tmp_path / "chain.ipk")!r})
        ip.install()
        send(pickle.dumps([ip.dumps(chains), cloudpickle.dumps(chains[:1])]))
        def depth():
            try: return 1 + depth()
            except RecursionError: return 1
        assert limit - 10 < depth() < limit == sys.getrecursionlimit()
        """,
    )
    python(
        CHAINS,
        """
        chains = sum(map(pickle.loads, pickle.loads(data)), [ip.restore("chain.ipk", trust=True)])
        assert list(map(length_of, chains)) == [100_000] * 7
        """,
        data=sent,
        files=[tmp_path],
    )


@pytest.mark.parametrize("setup", ["sys.setrecursionlimit(10**6)", "threading.stack_size(1 << 17)"])
def test_neither_a_high_limit_nor_a_small_stack_crashes(setup):
    sent = python(
        CHAINS,
        f"""
        import threading
        {setup}
        head = chain(Link)
        thread = threading.Thread(target=lambda: send(ip.dumps(head)))
        thread.start(), thread.join()
        """,
    )
    python(CHAINS, "assert length_of(pickle.loads(data)) == 100_000", data=sent)


@pytest.mark.parametrize(
    "body",
    [
        "def __reduce__(self): return Endless, (self,)",
        "def __getstate__(self): return {'copy': Endless(), 'load': os.urandom(1 << 16)}",
        "def __getstate__(self): return self.__getstate__()",
    ],
)
def test_a_value_without_an_end_is_refused(body):
    python(f"""
        class Endless:
            {body}
        with raises(ip.SaveError, "without end", "Break that cycle"):
            ip.dumps(Endless())
        """)


def test_a_refusal_at_the_end_of_a_long_chain_has_its_path():
    python(
        CHAINS,
        """
        head = (one for one in ())
        for _ in range(5000):
            head = Link(head)
        with raises(ip.SaveError, "a generator at head....rest.rest"):
            ip.dumps(head)
        """,
    )


PEAK = """
def peak():
    return int(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]) / 1024
SIZE = 64
ip.loads(ip.dumps(lambda: 2))  # The first use imports the rest of the package.
"""


def test_large_bytes_beside_a_function_are_copied_once_each_way(tmp_path):
    path = str(tmp_path / "message.pkl")
    python(
        PEAK,
        f"""
        value, before = (b"x" * (SIZE << 20), lambda: 1), peak()
        with open({path!r}, "wb") as file:
            ip.dump(value, file), ip.dump([2], file)
        assert peak() - before < 1.25 * SIZE
        """,
    )
    python(
        PEAK,
        f"""
        before, file = peak(), open({path!r}, "rb")
        large, function = ip.load(file)
        assert peak() - before < 2.25 * SIZE  # The value itself, and one copy.
        assert (large.count(b"x"), function(), ip.load(file)) == (SIZE << 20, 1, [2])
        """,
    )
