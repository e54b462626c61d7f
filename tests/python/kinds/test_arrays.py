"""How an array travels depends on what holds it."""

import pytest
from processes import python

FRAMES = """
import pandas as pd
if pd.__version__ < "3":
    pd.options.mode.copy_on_write = True
DERIVATIONS = [
    "raw.drop(columns='b')", "raw[['a']]", "raw.rename(columns={'b': 'c'})", "raw.iloc[:2]",
    "raw.reset_index(drop=True)", "raw.copy(deep=False)", "raw.assign(c=1)", "raw['a'].to_frame()",
    "raw.set_index('b')", "raw.T.T", "pd.concat([raw, raw[['b']].add_prefix('x')], axis=1)",
]
"""


@pytest.mark.parametrize("dtype", ["float64", "Int64"])
def test_frames_that_were_independent_stay_so(tmp_path, dtype):
    sent = python(
        FRAMES,
        f"""
        raw = pd.DataFrame({{"a": [1, 2, 3], "b": [4, 5, 6]}}, dtype={dtype!r})
        frames = [raw, *map(eval, DERIVATIONS)]
        ip.save(frames, {str(tmp_path / "frames.ipk")!r})
        send(ip.dumps(frames))
        """,
    )
    python(
        """
        for frames in (pickle.loads(data), ip.restore("frames.ipk", trust=True)):
            for number, frame in enumerate(frames):
                frame.iloc[0, 0] = 100 + number
            assert [frame.iloc[0, 0] for frame in frames] == [*range(100, 112)]
        """,
        data=sent,
        files=[tmp_path],
    )


def test_views_stay_views_in_the_users_own_state_and_in_standard_containers():
    sent = python("""
        import collections
        class Flat:
            def __getstate__(self): return dict(vars(self))
        flat = Flat()
        flat.whole = np.zeros(6)
        flat.parts = collections.OrderedDict(head=flat.whole[:2])
        send(ip.dumps((flat, collections.deque([flat.whole[1:3]]))))
        """)
    python(
        """
        flat, [middle] = pickle.loads(data)
        flat.whole[1] = 7
        assert flat.parts["head"].tolist() == [0, 7] and middle.tolist() == [7, 0]
        """,
        data=sent,
    )


def test_a_pools_tasks_get_their_own_arrays_and_a_model_keeps_its_ties():
    python("""
        import multiprocessing
        ip.install()
        def doubled(window):
            window *= 2
            return window.tolist(), window.flags.c_contiguous
        class Tied(ip.Layer):
            def forward(self, x): return x
            def __init__(self):
                self.whole = np.zeros(4)
                self.views = {"head": self.whole[:2]}
        def tied(layer):
            layer.whole += 1
            return layer.views["head"].tolist()
        series = np.arange(8.0)
        tasks = [series[0:3], series[1:4], series[2::2], series[::-1]]
        tasks.append(np.lib.stride_tricks.sliding_window_view(series, 3))
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            assert pool.map(doubled, tasks, 5) == [((2 * one).tolist(), True) for one in tasks]
            assert pool.apply(tied, [Tied()]) == [1, 1]
        """)


@pytest.mark.parametrize("protocol", [4, 5])
def test_a_window_that_overlaps_itself_stays_read_only(protocol):
    sent = python(f"""
        send(ip.dumps(np.lib.stride_tricks.sliding_window_view(np.arange(4), 2), {protocol}))
        """)
    python(
        """
        window = pickle.loads(data)
        assert window.tolist() == [[0, 1], [1, 2], [2, 3]] and not window.flags.writeable
        """,
        data=sent,
    )


@pytest.mark.parametrize(
    "writer", ["ip.dumps", "ip.install() or cloudpickle.dumps", "saved", "out_of_band"]
)
def test_each_object_gets_what_it_had_put_in_a_scratch_array(writer):
    sent = python(f"""
        import copyreg, functools
        SCRATCH = np.zeros(4)
        class Cell:
            def __init__(self, value): self.value = value
        class Filling(Cell):
            def __getstate__(self):
                SCRATCH[:] = self.value
                return {{"value": SCRATCH[::2]}}
        class Yielding(list):
            def __reduce__(self):
                return list, (), None, ((SCRATCH.fill(one), SCRATCH[:2]) for one in self)
        class Net(ip.Layer):
            def forward(self, x): return x
            __getstate__ = Filling.__getstate__
            def __init__(self, value): self.value = value
        copyreg.pickle(Cell, lambda cell: (Cell, (SCRATCH.fill(cell.value) or SCRATCH[1:3],)))
        def saved(value):
            ip.save(value, "value.ipk")
            return open("value.ipk", "rb").read()
        def out_of_band(value):
            buffers = []
            message = ip.dumps(value, 5, lambda buffer: buffers.append(bytes(buffer)))
            class Message:
                def __reduce__(self):
                    return functools.partial(pickle.loads, buffers=buffers), (message,)
            return pickle.dumps(Message())
        cells = [kind(value) for kind in (Cell, Filling, Net) for value in (1, 2)]
        send(({writer})([Yielding([5]), cells]))
        """)
    python(
        """
        open("value.ipk", "wb").write(data)
        is_file = b"IPK" in data[:4]
        [(_, first)], cells = ip.restore("value.ipk", trust=True) if is_file else pickle.loads(data)
        assert [cell.value.tolist() for cell in cells] == [[1, 1], [2, 2]] * 3
        assert first.tolist() == [5, 5]
        """,
        data=sent,
    )


READ_ONLY = """
def with_buffers(value):
    buffers = []
    message = ip.dumps(value, 5, buffers.append)
    send(pickle.dumps((message, [bytes(one) for one in buffers])))
def loaded():
    message, buffers = pickle.loads(data)
    return pickle.loads(message, buffers=buffers)
"""


def test_in_read_only_buffers_an_attribute_is_writable_and_a_bare_array_is_not():
    sent = python(
        READ_ONLY,
        """
        class Holder: pass
        holder, both = Holder(), np.ones(64)
        holder.both, holder.table = both, {"deep": [np.ones(64)]}
        holder.dates = np.arange(64).astype("M8[D]").reshape(8, 8).T
        with_buffers([both, np.ones(64), np.ones(128)[::2], holder])
        """,
    )
    python(
        READ_ONLY,
        """
        both, bare, strided, holder = loaded()
        arrays = both, holder.table["deep"][0], holder.dates, strided
        assert both is holder.both and all(one.flags.writeable for one in arrays)
        assert (holder.dates == np.arange(64).astype("M8[D]").reshape(8, 8).T).all()
        assert not bare.flags.writeable
        """,
        data=sent,
    )


def test_an_estimator_goes_on_learning_from_read_only_buffers():
    setup = """
        from sklearn import linear_model, svm, tree
        X, y = np.random.default_rng(0).random((40, 3)), np.arange(40) % 2
        def use(sgd, *others):
            return [one.predict(X).tolist() for one in (sgd.partial_fit(X, y), *others)]
        """
    sent = python(
        READ_ONLY,
        setup,
        """
        models = [linear_model.SGDClassifier(random_state=0), svm.SVC(), tree.ExtraTreeClassifier()]
        models = [one.fit(X, y) for one in models]
        with_buffers((models, use(*copy.deepcopy(models))))
        """,
    )
    python(READ_ONLY, setup, "models, right = loaded(); assert use(*models) == right", data=sent)


@pytest.mark.parametrize("protocol", [4, 5])
def test_a_read_only_view_still_guards_its_writable_parent(protocol):
    sent = python(f"""
        matrix, buffers = np.ones((2, 2)), []
        callback = buffers.append if {protocol} == 5 else None
        message = ip.dumps([matrix.diagonal(), matrix], {protocol}, callback)
        send(pickle.dumps((message, list(map(bytearray, buffers)))))
        """)
    python(
        """
        message, buffers = pickle.loads(data)
        diagonal, matrix = pickle.loads(message, buffers=buffers)
        matrix[1, 1] = 5
        assert diagonal.tolist() == [1, 5] and not diagonal.flags.writeable
        """,
        data=sent,
    )
