"""Sources that each define `obj`, with places that can be changed.

`«a¦b»` stands for `a`, and in one variant for `b`, which must then have another fingerprint. A case
may define `use()`, which must leave the fingerprint as it is, and `sent`, the part of it that
a load does not change. Text after `--- name.py` is a file.
"""

import re
import textwrap

_CHOICE = re.compile("«(.*?)¦(.*?)»", re.DOTALL)

# docs/fingerprint.md promises that the digest of such data never changes.
DATA = """(lambda shared, array: [
    None, True, -2**70, 0.5, 1j, 'é', 'x' * 300, b'b', b'y' * 300, bytearray(b'z'), shared, shared,
    {'k': (1, ())}, {'a', 'b', 3, ('c', 1), ('d', 2), frozenset('ef')}, [*range(200)], array,
    array.T, np.float32(2), np.array([True]), np.array(['ab']),
])([], np.arange(6, dtype='<i4').reshape(2, 3))"""
DATA_DIGEST = "81a7f1eb7b39a6a720f252b1fd9308bed33b0917fcc2ec525a9f744ddf37fe0d"

PLAIN = {
    "numbers": "obj = [«1¦1.0», «1¦True», «0.0¦-0.0», «2**70¦2**70 + 1», «None¦()», «1j¦2j»]",
    "texts": """
        obj = [«'a'¦b'a'», «'ab', 'c'¦'a', 'bc'», 'x' * 999 + «'é'¦'\\ud800'», b'y' * «999¦998»]
    """,
    "containers": """
        obj = [«[1]¦(1,)», «{1}¦frozenset({1})», «{1: 2, 3: 4}¦{3: 4, 1: 2}», «[[], 1]¦[[1]]»]
        obj += [«bytearray¦bytes»(b'a'), {'a', 'b', 1, None, ('c', frozenset('de«f¦g»'))}]
    """,
    "sharing": "one = []; obj = [one, «one¦[]», {'k': («one¦[]»,)}]; obj.append(«obj¦obj[2]»)",
    "sets of objects": """
        class Node:
            def __init__(self, size=0): self.size, self.links = size, set()
        ring = [Node() for _ in range(7)]
        for a, b in zip(ring, ring[1:] + ring[:«1¦0»]): a.links.add(b); b.links.add(a)
        a, b = Node(), Node()
        obj = [set(ring), a, {«a¦Node()», b, Node(«1¦2»), object(), object()}]
    """,
    "set subclasses": """
        class Tags(set): pass
        class Fixed(frozenset): pass
        obj = Tags('abc«d¦e»'), Fixed('abcd')
        obj[0].note = «1¦2»
    """,
    "standard values": """
        import array, collections, datetime, decimal, fractions, pathlib, queue, re, threading, uuid
        obj = [datetime.date(2020, 1, «1¦2»), decimal.Decimal(«'1.0'¦'1.00'»), range(«3¦4»),
               fractions.Fraction(1, «3¦4»), pathlib.Path('«a¦b»'), re.compile('a', «0¦re.I»),
               uuid.UUID(int=«1¦2»), collections.deque('ab', «3¦4»), array.array('«i¦I»', [1]),
               collections.defaultdict(«list¦set»), collections.OrderedDict(a=«1¦2»),
               threading.Lock(), queue.Queue(«1¦2»), KeyError('«a¦b»'), «len¦abs», ..., type(None),
               AttributeError(name='«a¦b»')]
        def use(): hash(obj[4]), str(obj[4]), obj[4].parts, hash(obj[3])
    """,
    "arrays": """
        import ml_dtypes, numpy as np
        big = np.zeros((700, 300)); big[-1, -1] = «0¦5e-324»
        record = np.zeros(2, np.dtype([('a', 'u1'), ('«b¦c»', 'f8')], align=«True¦False»))
        masked = np.ma.array([1, 2], mask=[0, «0¦1»])
        obj = [big, big[::2, 1:]«¦.T», np.zeros(4, '«i4¦f4»'), np.zeros(«(2, 3)¦(3, 2)»), record,
               np.array([{'a', 'b'}, «1¦2»]), np.«float32¦float64»(1), np.ones(2, 'g') / «3¦7»,
               np.zeros(1, 'M8[«s¦ms»]'), np.zeros(2, ml_dtypes.float8_«e5m2¦e4m3fn»), masked,
               np.array(['a', '«b¦c»'], 'T'), np.random.default_rng(«1¦2»), np.«sin¦cos»]
        weight = np.eye(2); obj += [weight, weight.T«¦.copy()»]
        def use(): masked.fill_value, repr(masked)
    """,
    "functions": """
        import math
        SCALE, UNREAD = «2¦3», object()
        def helper(x): return x «+¦-» SCALE
        def make(step):
            def f(x: «int¦float», y=«1¦2», *, z=«[]¦{}»):
                '''«Adds¦Sums».'''
                try:
                    pass
                    if x in {'a', 'b', '«c¦d»', None}: return (lambda: «0¦1»)
                except «KeyError¦IndexError»:
                    pass
                class Inner:
                    def set(self): self.a = self.b = self.c = «1¦2»
                while x «<¦<=» 3:
                    x += math.«sin¦cos»(y) + step
                «    ¦»return helper(x) + f(«x, y¦y, x»)
            f.label = «1¦2»
            return f
        obj = make(«1¦2»)
        def use(): obj.__annotations__, obj.__dict__, helper.__annotations__, obj('a')
    """,
    "names that are not plain globals": """
        import builtins
        builtins.added, SIZE = «1¦2», «1¦2»
        «¦len = max»
        def obj(is_small):
            class Inner:
                if is_small: SIZE = 0
                total = SIZE + added + len([])
            return Inner
        sent = 0
    """,
    "globals that a library finds in a text": """
        LOW, HIGH, loss = «1¦2», «3¦4», (one for one in 'a')
        def obj(frame, model):
            text = 'a > @LOW'
            model.eval(), print('loss')
            return frame.query(text), frame.eval('HIGH + 1')
        sent = 0
    """,
    "random generators": """
        import numpy as np, random
        from numpy.random import rand
        from random import choice
        own = random.Random(«1¦2»), np.random.RandomState(«1¦2»)
        def obj(): return choice([rand()]), own
        use, sent = obj, own
    """,
    "decorators": """
        import contextlib, functools
        @functools.lru_cache(«8¦16»)
        def cached(x): return x + «1¦2»
        @functools.singledispatch
        def show(x): return «0¦1»
        @show.register
        def _(x: «int¦str»): return «2¦3»
        @contextlib.contextmanager
        def scope(): yield «1¦2»
        obj = cached, show, scope, functools.partial(max, «1¦2»), 'a'.«upper¦lower»
        def use(): cached(1), show(1), show(1.5)
    """,
    "classes": """
        import abc, copy, functools, typing
        T = typing.TypeVar('T', bound=«int¦str»)
        class Base(abc.ABC, typing.Generic[T]):
            size: «int¦'Later'» = «1¦2»
            @abc.abstractmethod
            def run(self): self.a, self.b, self.c = 1, 2, «3¦4»
        class Other: pass
        class Third: pass
        Base.register(Other); «Base.register(Third)¦»
        class Model(Base[int]):
            __slots__ = 'x', '«y¦z»'
            def run(self): return super().run() or «1¦2»
            @property
            def p(self): return «1¦2»
            @«staticmethod¦classmethod»
            def s(*args): return Third
            @functools.cached_property
            def c(self): return «1¦2»
        model = Model(); model.x = «1¦2»
        obj = model.run, typing.Optional[«Other¦Third»], list[typing.ForwardRef('Other')]
        def use():
            copy.copy(model), Model.__annotations__, Base.__annotations__, isinstance(1, Base)
            typing.get_type_hints(Model), Model.s.__annotations__
    """,
    "generated classes": """
        import collections, dataclasses, enum, typing
        class Marker: pass
        @dataclasses.dataclass(frozen=True, order=«False¦True»)
        class Config:
            rate: float = «0.1¦0.2»
            marker: object = Marker()
            names: frozenset = frozenset('abcd')
            sizes: list = dataclasses.field(default_factory=«list¦dict»)
        class Mode(enum.Flag):
            A = 1
            B = «2¦4»
            def show(self): return «1¦2»
        class Pair(typing.NamedTuple):
            a: int
            b: int = «0¦1»
        Point = collections.namedtuple('Point', '«x¦z» y')
        obj = Config(sizes=[«1¦2»]), Mode.A, Pair(«1¦2», 0), Point(1, 2)
        def use(): Mode.A | Mode.B, ~Mode.A, Mode(0), repr(obj), Pair.__annotations__
    """,
    "attrs and msgspec": """
        import attrs, msgspec
        @attrs.frozen
        class Box:
            size: int = attrs.field(default=«1¦2», validator=attrs.validators.«gt¦ge»(0))
        class Row(msgspec.Struct, frozen=«True¦False»):
            a: int = «1¦2»
        obj = Box(«3¦4»), Row(«3¦4»)
        def use(): hash(obj[0]), repr(obj), msgspec.json.encode(obj[1])
    """,
    "pydantic": """
        import pydantic
        class Inner(pydantic.BaseModel):
            size: int = pydantic.Field(«1¦2», gt=«0¦-1»)
        class Outer(pydantic.BaseModel):
            a: Inner = Inner()
            b: list[Inner] = []
            c: int = 0
            @pydantic.field_validator('b')
            @classmethod
            def check(cls, value): return value[:«1¦2»]
        obj = Outer(a=Inner(size=«5¦6»), b=[], c=1), pydantic.TypeAdapter(list[Inner])
        def use():
            Outer().c = 3
            obj[0].model_dump(), Outer.model_json_schema(), Outer.__signature__
    """,
    "state that stays behind": """
        import contextvars, threading, weakref
        class Item:
            def __init__(self, n): self.n = n
        variable, local = contextvars.ContextVar('v'), threading.local()
        variable.set(«1¦2»); local.n = «1¦2»
        items = [Item(n) for n in range(«5¦6»)]
        obj = variable, local, weakref.ref(items[«0¦1»]), weakref.WeakSet(items)
        sent = items, obj[2:]
    """,
    "own modules": """
        import tools, kit.parts
        from tools import Model, T, cached, named
        def obj(): return tools.scale(1), kit.parts.SIZE, Model(), T, cached, named
        --- tools.py
        import functools, socket, typing
        T = typing.TypeVar('T', bound=«int¦str»)
        FACTOR = «2¦3»
        UNREAD = (n for n in [])
        def inner(x): return x «*¦+» FACTOR
        def scale(x): return inner(x)
        class Base:
            def run(self): return «1¦2»
        class Model(Base): pass
        @functools.cache
        def cached(): return «1¦2»
        class Named:
            def __reduce__(self): return 'named'
        named = Named(); named.size = «1¦2»
        --- kit/__init__.py
        --- kit/parts.py
        SIZE = «1¦2»
    """,
    "imports in a function": """
        import importlib, whole
        def obj():
            import late, json
            from pack import inner
            from spread import part
            try: import missing_module
            except ImportError: pass
            late.run(), inner.run(), part.SIZE
            return importlib.import_module('third'), getattr(whole, 'A')
        use = obj
        --- late.py
        def run(): return «1¦2»
        --- third.py
        SIZE = «1¦2»
        --- whole.py
        A = «1¦2»
        def find(name): return globals()[name]
        --- spread/part.py
        SIZE = «1¦2»
        --- pack/__init__.py
        --- pack/inner.py
        def run():
            from .deep import SIZE
            return SIZE
        --- pack/deep.py
        SIZE = «1¦2»
    """,
    "ctypes": """
        import ctypes
        class Link(ctypes.Structure): pass
        Link._fields_ = [('n', ctypes.«c_int¦c_uint»), ('next', ctypes.POINTER(Link))]
        first = Link(1, ctypes.pointer(Link(«2¦3»)))
        obj = first, ctypes.CDLL('libm.so.6').«sin¦cos», (ctypes.c_int * «2¦3»)()
    """,
}

FRAMEWORKS = {
    "pandas": """
        import pandas as pd
        frame = pd.DataFrame({'a': [1, «2¦3»], '«b¦c»': [3, 4]}, index=['x', '«y¦z»'])
        frame['text'] = ['p', '«q¦r»']
        frame['kind'] = pd.Categorical(['u', 'v'], ordered=«False¦True»)
        frame['when'] = pd.date_range('2020', periods=2, tz='«UTC¦CET»')
        frame['some'] = pd.array([1, «None¦0»], 'Int64')
        frame['more'] = [5, 6]
        frame.attrs['unit'] = '«m¦s»'
        obj = frame, frame['a'], frame.set_index(['a', 'when']), frame.set_index('when')
        def use():
            frame._consolidate_inplace(), frame.loc['x'], frame.describe(), repr(obj)
            obj[3].index.is_monotonic_increasing, obj[3].index.inferred_freq, obj[2].loc[1]
    """,
    "torch": """
        import torch
        torch.manual_seed(0)
        class Net(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.a, self.b = torch.nn.Linear(2, 2), torch.nn.Linear(2, 2)
                self.rnn, self.drop = torch.nn.LSTM(2, 2), torch.nn.Dropout(«0.1¦0.2»)
                self.b.weight = «self.a.weight¦torch.nn.Parameter(self.a.weight.clone())»
            def forward(self, x): return self.b(self.a(x)).«relu¦tanh»()
        class Double(torch.autograd.Function):
            @staticmethod
            def forward(context, x): return «2¦3» * x
        model = Net().«train¦eval»()
        handle = model.a.register_forward_hook(lambda m, x, y: y * «1¦1.0»)
        optimizer = torch.optim.Adam(model.parameters(), «0.1¦0.2»)
        model(torch.ones(2)).sum().backward(); optimizer.step()
        half = torch.zeros(3, dtype=torch.«bfloat16¦float16»); half[2] = «0¦1e-3»
        obj = [model, optimizer, handle, half, Double.apply, torch.eye(«2¦3»).to_sparse(),
               torch.ones(1, requires_grad=«False¦True»), torch.nn.functional.«relu¦gelu»,
               torch.quantize_per_tensor(torch.ones(2), «0.1¦0.2», 0, torch.qint8)]
        def use(): model(torch.ones(2)), model.state_dict(), repr(model)
    """,
    "paddle": """
        import paddle
        paddle.seed(0)
        model = paddle.nn.Sequential(
            paddle.nn.Linear(2, 2), paddle.nn.BatchNorm1D(2), paddle.nn.«ReLU¦Tanh»())
        handle = model[0].register_forward_post_hook(lambda m, x, y: y * «1¦1.0»)
        decayed = {model[0].«weight¦bias».name}
        optimizer = paddle.optimizer.AdamW(
            «0.1¦0.2», parameters=model.parameters(), apply_decay_param_fun=lambda n: n in decayed)
        model(paddle.eye(2)).sum().backward(); optimizer.step()
        named = paddle.ones([2]); named.name = 'head_«1¦2»'
        obj = model, optimizer, handle, paddle.to_tensor([1, «2¦3»]), paddle.ones([2]) * 2, named
        sent = paddle.nn.Linear(2, 2), obj[3:]
        def use(): model.state_dict(), repr(model)
    """,
    "keras": """
        import keras, numpy as np, tensorflow as tf
        keras.backend.clear_session(); keras.utils.set_random_seed(«0¦1»)
        x = keras.Input([2])
        y = keras.layers.Dropout(«0.1¦0.2»)(keras.layers.Dense(2, '«relu¦tanh»')(x))
        model = keras.Model(x, keras.Sequential([keras.layers.Dense(1)])(y))
        model.compile(keras.optimizers.Adam(«0.1¦0.2»), 'mse')
        model.fit(np.eye(2), np.ones(2), verbose=0)
        obj = model, tf.constant([1, «2¦3»]), tf.function(lambda x: x + «1¦2»)
        sent = keras.Sequential([keras.Input([2]), keras.layers.Dense(1)]), obj[1:]
        def use(): obj[2](tf.ones(1)), model.get_weights()
    """,
}

COMPILED = {
    "plugin": """
        import ironpickle as ip
        demo = ip.compile_plugin('''
        #include <unordered_map>
        struct Node { int size = 0; };
        struct Scale : ip::Layer {
          ip::Tensor forward(const ip::Tensor& x) override {
            ip::Tensor y = x.clone();
            for (float& v : y.values<float>()) v «*=¦+=» factor * BIAS;
            return y;
          }
          void fill(int last) {
            for (int size : {1, 2, 3, last}) nodes.insert(std::make_shared<Node>(Node{size}));
            for (auto& node : nodes) sizes[node] = std::to_string(node->size);
            shift = ip::closure([](int by, int x) { return by + x; }, 1);
          }
          float factor = 2;
          ip::Tensor weight = ip::Tensor::zeros({2});
          std::set<std::shared_ptr<Node>> nodes;
          std::unordered_map<std::shared_ptr<Node>, std::string> sizes;
          ip::Function<int(int)> shift;
        };
        int twice(int x) { return 2 * x; }
        ''', flags=['-DBIAS=«1¦2»'])
        class Twice(demo.Scale):
            def forward(self, x): return «2¦3» * super().forward(x)
        model = Twice(); model.fill(«4¦5»); model.factor = «2¦3»; model.weight[1] = «0¦1»
        model.note = «1¦2»
        obj = model, demo.twice, demo, model.fill
        def use(): model(model.weight), model.state_dict()
    """,
    "own compiled code": """
        import ctypes, importlib.util, os, subprocess, sysconfig
        def built(name, source):
            file = os.path.join(os.path.dirname(__file__), name)
            command = ['g++', '-xc', '-', '-shared', '-fPIC', '-g', '-o', file]
            include = '-I' + sysconfig.get_path('include')
            subprocess.run([*command, include], input=source.encode(), check=True)
            return file
        library = ctypes.CDLL(built('libown.so', 'int size(void) { return «1¦2»; }'))
        spec = importlib.util.spec_from_file_location('fast', built('fast.so', ('''
        #include <Python.h>
        PyObject* size(PyObject* self, PyObject* none) { return PyLong_FromLong(«1¦2»); }
        PyMethodDef methods[] = {{"size", size, METH_NOARGS}, {0}};
        PyModuleDef module = {PyModuleDef_HEAD_INIT, "fast", 0, 0, methods};
        PyObject* PyInit_fast(void) { return PyModuleDef_Init(&module); }
        ''')))
        fast = importlib.util.module_from_spec(spec)
        obj = library.size, fast.size
    """,
}


def variants_of(case):
    """The case as it is, and then with each of its changes."""
    case = textwrap.dedent(case)
    starts = [None, *(choice.start() for choice in _CHOICE.finditer(case))]
    return [_CHOICE.sub(lambda it, at=at: it[1 + (it.start() == at)], case) for at in starts]


def with_noise(source, random):
    """The same code on other lines, with comments."""
    lines, mark = [], "#"
    for line in source.split("\n"):
        lines += random.choices(["", f"{mark} A note."], k=random.randrange(3))
        if line.endswith("('''") or line.startswith("'''"):
            mark = "//" if mark == "#" else "#"
        lines.append(
            line + ("" if line.startswith("---") else random.choice(["", f" {mark} Why."]))
        )
    return "\n".join(lines)


def files_of(source):
    """The script, and the other files by name."""
    script, *rest = re.split(r"^--- (\S+)\n", source, flags=re.MULTILINE)
    return script, dict(zip(rest[::2], rest[1::2], strict=True))
