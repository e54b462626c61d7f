"""Only what was asked for leaves the process, in any kind of message or file.

leak_search.py runs each case as a script, and says what WANTED, PRIVATE and `planted` are.
"""

import json
import textwrap

import leak_search
import pytest
from processes import python


def tensors(source):
    return textwrap.dedent(source) + "\nhas_parameters = True"


def views(shape, *parts):
    """A dict of views of one array."""
    indexes = ", ".join(f"np.s_[{part}]" for part in parts)
    items = ", ".join(f"'v{number}': whole[{part}]" for number, part in enumerate(parts))
    return f"whole = planted({shape}, {indexes})\nvalue = {{{items}}}\n"


PARTS = {
    "some rows": ("3:5",),
    "the first and last rows": (":2", "-2:"),
    "a column": (":, 3",),
    "two columns": (":, 0", ":, 7"),
    "a block": ("2:4, 2:4",),
    "every other row": ("::2",),
    "every third row, backwards": ("::-3",),
    "a row and a column that cross": ("4", ":, 4"),
    "columns that overlap": (":, 1:3", ":, 2:4"),
    "a column and part of it": (":, 5", "2:6, 5"),
    "rows that interleave": ("0::4", "1::4"),
    "strides that meet now and then": ("::2, 0", "::3, 0"),
    "a column, forwards and backwards": (":, 1", "::-1, 1"),
    "an empty view between two others": ("0", "5:5", "-1"),
}

ARRAYS = {
    **{name: tensors(views((12, 8), *parts)) for name, parts in PARTS.items()},
    "two columns of a large matrix": tensors(views((3000, 100), ":, 0", ":, 50")),
    "a diagonal": tensors("value = {'v': planted((8, 8), np.diag_indices(8)).diagonal()}"),
    "columns, transposed": tensors("value = {'v': planted((8, 8), np.s_[:, :2])[:, :2].T}"),
    "a column, expanded": tensors(
        "value = {'v': np.broadcast_to(planted((8, 8), np.s_[:, 0])[:, :1], (8, 8))}"
    ),
    "windows on a column": """
        column = planted((8, 8), np.s_[:, 0])[:, 0]
        value = column, np.lib.stride_tricks.sliding_window_view(column, 3)
        """,
    "the real parts": "value = planted((8, 2), np.s_[:, 0]).view('c16').real",
    "a field of records": "value = planted((8, 2), np.s_[:, 0]).view('f8,f8')['f0']",
    "part of a buffer": "value = np.frombuffer(b'PRIVATEWANTEDPRIVATE', 'u1', 8, 8)",
    "part of a memoryview": "value = memoryview(b'PRIVATEWANTEDPRIVATE')[8:16]",
    "part of a mapped file": """
        planted(64, np.s_[8:16]).tofile("mapped")
        value = np.memmap("mapped", "f8")[8:16].view(np.ndarray)
        """,
    "columns of dates": "value = list(planted((8, 8), np.s_[:, :2]).view('M8[ns]').T[:2])",
    "part of an array of objects": "value = np.array(['WANTED', 'PRIVATE'], object)[:1]",
    "columns that an object and a closure hold": """
        whole = planted((8, 8), np.s_[:, :3])
        class Model:
            first = whole[:, :2]
        model = Model()
        model.second = whole[:, 1]
        value = model, (lambda third: lambda: third)(whole[:, 1:3])
        """,
}

_FRAME = "import pandas as pd\nframe = pd.DataFrame(planted((8, 4), np.s_[{}]), copy={})\n"
_ARROW = """
import pyarrow as pa
numbers = pa.array(planted(100, np.s_[40:50]))
words = pa.array(["PRIVATE" * 2] * 40 + ["WANTED" * 2] * 10 + ["PRIVATE" * 2] * 50)
"""
TABLES = {
    "a frame's column": _FRAME.format(":, 1", False) + "value = frame[1], frame[[1]]",
    "a frame's columns": _FRAME.format(":, ::3", True) + "value = frame[0], frame[3]",
    "a frame's rows": _FRAME.format("2:4", True) + "value = frame.iloc[2:4], frame.iloc[3]",
    "arrays of a frame's columns": _FRAME.format(":, ::3", False)
    + "value = frame[0].to_numpy(), frame[3].to_numpy()",
    "rows of a series of strings": _ARROW + "value = words.to_pandas().iloc[40:50]",
    **{
        f"rows of Arrow's {name}": f"{_ARROW}value = {whole}.slice(40, 10)"
        for name, whole in {
            "numbers": "numbers",
            "strings": "words",
            "views of strings": "words.cast(pa.string_view())",
            "lists": "pa.ListArray.from_arrays(range(101), numbers)",
            "structs": "pa.StructArray.from_arrays([numbers, words], ['n', 'w'])",
            "chunks": "pa.chunked_array([words[:45], words[45:]])",
            "batch": "pa.record_batch({'n': numbers, 'w': words})",
            "table": "pa.table({'n': numbers, 'w': words})",
        }.items()
    },
}

CODE = {
    "a global that is not read": """
        token, greeting = "PRIVATE", "WANTED"
        def value(): return greeting
        """,
    "a global that only another function reads": """
        token = "PRIVATE"
        def other(): return token
        class value:
            def run(self): return "WANTED"
        """,
    "a global with the name of an attribute or a local": """
        token = name = "PRIVATE"
        def value(request):
            name = "WANTED"
            return request.token, name
        """,
    "a variable that the closure does not use": """
        def make(token, greeting):
            other = lambda: token
            return lambda: greeting
        value = make("PRIVATE", "WANTED")
        """,
    "comments": """
        # PRIVATE
        def value(  # PRIVATE
            x,
        ):
            # PRIVATE
            return [  # PRIVATE
                "# WANTED",
            ]  # PRIVATE
            # PRIVATE
        """,
    "comments in a class": """
        class value:  # PRIVATE
            size = 1  # PRIVATE
            def run(self):
                def inner():  # PRIVATE
                    return "WANTED"
                return inner
        """,
    "a decorator's arguments": """
        def tracked(key): return lambda definition: definition
        @tracked(
            key="PRIVATE")
        def function(): return "WANTED"
        @tracked("PRIVATE")
        class Model:
            @tracked("PRIVATE")
            def run(self): pass
        value = function, Model
        """,
    "what a default was made from": """
        def function(size=len("PRIVATE")): return "WANTED"
        value = function, lambda size=len("PRIVATE"): size
        """,
    "the functions before and after": """
        def before(): return "PRIVATE"
        def value(): return "WANTED"
        def after(): return "PRIVATE"
        """,
    "the function around": """
        def make():
            token = "PRIVATE"
            def inner(): return "WANTED"
            return inner
        value = make()
        """,
    "the rest of a lambda's line": """
        value = dict(a="PRIVATE", run=lambda: "WANTED", b=lambda: "PRIVATE")["run"]
        """,
    "the rest of a lambda's lines": """
        value = ["PRIVATE", lambda: (
            "WANTED"), "PRIVATE"][1]
        """,
    "the class of a static method": """
        class Model:
            token = "PRIVATE"
            @staticmethod
            def run(): return "WANTED"
        value = Model.run
        """,
    "what a class no longer has": """
        class value:
            token = "PRIVATE"
            def login(self): return "PRIVATE"
            def run(self): return "WANTED"
        del value.token, value.login
        """,
    "a class's subclasses and other instances": """
        class Model: pass
        class Other(Model): token = "PRIVATE"
        other, value = Model(), Model()
        other.name, value.name = "PRIVATE", "WANTED"
        """,
    "what __getstate__ leaves out": """
        class Model:
            def __getstate__(self): return {"weight": self.weight}
        value = Model()
        value.weight, value.PRIVATE = planted(4, ...), planted(4)
        """,
    "the target of a weak reference": """
        import weakref
        class Model: pass
        other = Model()
        other.token = "PRIVATE"
        value = weakref.ref(other), weakref.WeakSet([other]), "WANTED"
        """,
    "a cache's entries and a thread's values": """
        import functools, threading
        @functools.cache
        def lookup(key): return "WANTED"
        local = threading.local()
        local.token = lookup("PRIVATE") and "PRIVATE"
        value = lookup, local
        """,
    "the locals of an exception's frames": """
        def fail(token):
            raise ValueError("WANTED")
        token = "PRIVATE"
        try:
            fail(token)
        except ValueError as error:
            value = error
        """,
    "comments on an exception's lines": """
        try:
            raise ValueError("WANTED")  # PRIVATE
        except ValueError as error:
            value = error
        """,
    "the script's folder": "value = lambda: 'WANTED'",
    "the script's docstring": "'PRIVATE'\nclass value:\n    def run(self): return 'WANTED'",
}

_KIT = """
import os, shutil, tempfile
kit = ip.load_plugin(shutil.copy(os.environ["KIT"], tempfile.mkdtemp(dir=".")))
is_native = True
"""
_IN_FIELDS = """
squares = [kit.Square() for _ in value]
for square, view in zip(squares, value.values()):
    square.weight = view
value = kit.Group()
value.members = squares
"""
NATIVE = {
    **{
        f"in C++ fields, {name}": _KIT + views((12, 8), *PARTS[name]) + _IN_FIELDS
        for name in ("some rows", "a column", "two columns", "a row and a column that cross")
    },
    "a layer's weight": tensors(
        _KIT + "value = kit.Square()\nvalue.weight = planted((8, 8), np.s_[:, 2])[:, 2]"
    ),
    "a C++ field and a Python view of it": _KIT
    + views((12, 8), ":, 1:3")
    + "square = kit.Square()\nsquare.weight = value['v0']\nvalue = square, square.weight[:, 0]",
}

_TORCH = "import torch\nplanted = lambda *how, plant=planted: torch.tensor(plant(*how))\n"
_PADDLE = "import paddle\nplanted = lambda *how, plant=planted: paddle.to_tensor(plant(*how))\n"
TORCH = {
    **{
        f"torch, {name}": tensors(_TORCH + views((12, 8), *parts))
        for name, parts in PARTS.items()
        if "backwards" not in name
    },
    "torch, a parameter that is a slice": tensors(
        _TORCH
        + "value = torch.nn.Linear(2, 8, bias=False)\n"
        + "value.weight = torch.nn.Parameter(planted((8, 8), np.s_[:, :2])[:, :2])"
    ),
    "torch, a slice that needs gradients": _TORCH
    + "value = planted((8, 8), 2)[2].requires_grad_()",
    "torch, the other layers of a model": tensors(
        _TORCH
        + "model = torch.nn.Sequential(*(torch.nn.Linear(4, 4).double() for _ in 'ab'))\n"
        + "model[0].weight.data, model[1].weight.data = planted((4, 4)), planted((4, 4), ...)\n"
        + "model(torch.zeros(4).double())\nvalue = model[1:]"
    ),
}
PADDLE = {
    f"Paddle, {name}": tensors(_PADDLE + views((12, 8), *PARTS[name]))
    for name in ("some rows", "a column", "two columns", "a block", "a row and a column that cross")
}
_KERAS = """
import keras
def dense(*wanted):
    layer = keras.layers.Dense(4, use_bias=False, dtype="float64")
    layer.build((None, 4))
    layer.set_weights([planted((4, 4), *wanted)])
    return layer
x, other = (keras.Input((4,), dtype="float64") for _ in "ab")
first, middle, last = dense(), dense(...), dense(...)
features = first(x)
model = keras.Model(x, last(middle(features)))
"""
KERAS = {
    "Keras, what feeds a layer": _KERAS + "value = last",
    "Keras, what a layer feeds": _KERAS + "keras.Model(other, first(last(other)))\nvalue = last",
    "Keras, what feeds a model's input": _KERAS + "value = keras.Model(features, model.output)",
    "Keras, layers that are called again": _KERAS
    + "value = keras.Model(other, last(middle(other)))",
    "Keras, a Sequential of later layers": _KERAS
    + "value = keras.Sequential([other, middle, last])",
}

CONTROLS = {
    "an array": tensors("value = {'v': planted((8, 8), 0)[:2]}"),
    "a global": "token = 'PRIVATE'\nvalue = lambda: token",
    "source": """
        def make():
            def inner(x):
                # type: (PRIVATE) -> None
                pass
            return inner
        value = make()
        """,
    "a C++ field": _KIT + "value = kit.Square()\nvalue.weight = planted(8, 0)",
}


def search(cases, **environment):
    report = python(
        """
        import json, leak_search
        sys.stdout = sys.stderr
        send(json.dumps(leak_search.search(json.loads(data))).encode())
        """,
        data=json.dumps({name: textwrap.dedent(one) for name, one in cases.items()}).encode(),
        files=[leak_search.__file__],
        env=environment,
    )
    return json.loads(report)


@pytest.fixture(scope="module")
def faults(kit_file):
    return search(ARRAYS | TABLES | CODE | NATIVE | CONTROLS, KIT=kit_file)


@pytest.mark.parametrize("case", [*ARRAYS, *TABLES, *NATIVE])
def test_part_of_an_array_or_a_table_travels_without_the_rest(faults, case):
    assert faults[case] == {}


@pytest.mark.parametrize("case", CODE)
def test_a_definition_or_an_object_travels_without_what_stands_beside_it(faults, case):
    assert faults[case] == {}


@pytest.mark.parametrize("case", CONTROLS)
def test_the_search_finds_a_marker_that_does_travel(faults, case):
    assert set(faults[case].values()) == {"leaks"}
    assert len(faults[case]) >= 16


@pytest.mark.slow
@pytest.mark.parametrize("cases", [TORCH, PADDLE, KERAS], ids=["torch", "Paddle", "Keras"])
def test_part_of_a_frameworks_tensor_or_model_travels_without_the_rest(cases):
    assert {name: found for name, found in search(cases).items() if found} == {}
