"""A field does not change under C++ code that another thread is running."""

import operator
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from processes import python

import ironpickle as ip


class Blocked:
    """A call of `is_steady` on another thread, which stays inside C++ until the block ends."""

    def __init__(self, node, which=0):
        self.entered, self.released = threading.Event(), threading.Event()
        self.pool = ThreadPoolExecutor(2)
        self.call = self.pool.submit(node.is_steady, which, self.stay)

    def stay(self):
        self.entered.set()
        self.released.wait()

    def __enter__(self):
        self.entered.wait()
        return self

    def __exit__(self, *error):
        self.released.set()
        self.pool.shutdown()


@pytest.mark.parametrize("which", range(3), ids=["receiver", "child", "parent"])
@pytest.mark.parametrize(
    "change",
    [lambda node: setattr(node, "numbers", [1, 2]), lambda node: node.numbers.append(2)],
    ids=["assign", "append"],
)
def test_a_change_waits_for_a_method_that_can_reach_the_object(tables, which, change):
    child, parent = tables.Node([1]), tables.Node([1])
    nodes = [tables.Node([1], child=child, parent=parent), child, parent]
    with Blocked(nodes[0], which) as blocked:
        changing = blocked.pool.submit(change, nodes[which])
        with pytest.raises(TimeoutError):
            changing.result(timeout=0.1)
    changing.result()
    assert (blocked.call.result(), nodes[which].numbers) == (True, [1, 2])


def test_a_number_and_an_object_that_cpp_cannot_reach_change_at_once(tables):
    node, table = tables.Node([1]), tables.Table()
    with Blocked(node):
        node.flag = 1
        table.bits.append(True)
        assert (node.flag, node.numbers, table.bits) == (1, [1], [True])


def test_code_that_a_method_calls_does_not_wait_for_that_method(tables):
    node, both_inside = tables.Node(), threading.Barrier(2)
    node.on_a_thread(lambda: node.numbers.append(1))

    def append():
        both_inside.wait()
        node.numbers.append(1)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(node.is_steady, [0, 0], [append, append]))
    assert node.numbers == [1, 1, 1]


def test_a_change_does_not_wait_for_a_forward_that_is_all_python(kit):
    entered, released = threading.Event(), threading.Event()

    class Waits(kit.Square):
        def forward(self, x):
            entered.set()
            released.wait()
            return self.weight

    layer = Waits(1)
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(layer, 1.0)
        entered.wait()
        try:
            layer.weight = np.ones(2)
        finally:
            released.set()
    assert result.result().tolist() == [1, 1]


def test_threads_that_call_in_a_loop_neither_starve_a_change_nor_see_one(tables):
    node, done = tables.Node(), threading.Event()

    def look():
        steady = True
        while not done.is_set():
            steady &= node.is_steady(0, lambda: done.wait(0.001))
        return steady

    with ThreadPoolExecutor(3) as pool:
        looking = [pool.submit(look) for _ in range(3)]
        try:
            for number in range(30):
                done.wait(0.001)
                node.numbers.append(number)
        finally:
            done.set()
    assert all(map(operator.methodcaller("result"), looking))
    assert node.numbers == list(range(30))


def test_a_forked_child_does_not_wait_for_its_parents_threads_and_ctrl_c_ends_a_wait(tables_file):
    python(
        """
        import signal, threading
        node = ip.load_plugin("libtables.so").Node([1])
        entered, released = threading.Event(), threading.Event()
        stay = lambda: entered.set() or released.wait()
        threading.Thread(target=node.is_steady, args=(0, stay), daemon=True).start()
        entered.wait()
        if os.fork() == 0:
            node.numbers = []
            os._exit(0)
        assert os.wait()[1] == 0
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        with raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            node.numbers = []
        released.set()
        node.numbers = [2]
        """,
        files=[tables_file],
    )


@pytest.mark.slow
def test_a_change_is_refused_if_the_method_does_not_return(tables):
    node = tables.Node([1])
    with Blocked(node), pytest.raises(ip.Error, match="Wait for that thread"):
        node.numbers = []
    assert node.numbers == [1]


def test_the_key_of_a_sort_may_wait_for_a_thread_that_calls_cpp(tables):
    node, other = tables.Node([1, 3, 2]), tables.Node([1])
    with ThreadPoolExecutor(1) as pool:
        node.numbers.sort(key=lambda x: -x * pool.submit(other.is_steady, 0, lambda: None).result())
    assert node.numbers == [3, 2, 1]


def test_what_a_callback_read_before_it_raised_keeps_its_value(tables):
    node, read = tables.Node([1, 2]), []

    def fail():
        read.append(node.numbers)
        raise ValueError

    node.clear_after(fail)
    assert (read, node.numbers) == ([[1, 2]], [])
