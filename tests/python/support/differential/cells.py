"""The pieces that programs are made of.

Each is source that assigns the variable `$v`. `$a` and `$b` stand for earlier variables, `$n` for a
small number, and `$C` for a name that nothing else has.
"""

PLAIN = [
    "$v = [$a, $b]",
    "$v = ($a, $b)",
    "$v = {'x': $a, $n: $b}",
    "$v = {$n, 'x', (1, 2), frozenset({None})}",
    "$v = collections.OrderedDict(z=$a, a=$b)",
    "$v = collections.defaultdict(lambda: $n, x=$a)",
    "$v = collections.deque([$a, $b], maxlen=3)",
    "$v = types.SimpleNamespace(x=$a, y=$b)",
    "$v = types.MappingProxyType({'x': $a})",
    "$v = [bytearray(b'ab'), range($n), slice(1, $n), ..., NotImplemented, type(None), 2j]",
    "$v = [datetime.date(2020, 1, 1 + $n), decimal.Decimal('1.50'), fractions.Fraction($n, 7)]",
    "$v = [pathlib.PurePath('a/b'), re.compile('a+', re.I), re.I | re.M, io.BytesIO(b'ab')]",
    "$v = [np, np.add, len, operator.itemgetter($n), collections.Counter('aab'), list[int]]",
    "$v = [np.float32($n), np.dtype('>u2'), np.datetime64($n, 'D'), np.random.default_rng($n)]",
    "$v = object()",
    "$v = iter([$a, $b])",
    "$v = type($a) if type($a).__module__ == '__main__' else dict",
]

FUNCTIONS = [
    "$v = lambda: $a",
    "$v = (lambda held: lambda: held)($a)",
    "$v = lambda first=$a, *, second=$b: (first, second)",
    "$v = [lambda: $n, lambda: $a, lambda: np.float32($n) / 2]",
    "$v = functools.partial(lambda x, y: (x, y), $a, y=$b)",
    '''
    def $v(x: int = $n, *rest: "later", flag=None) -> list[int]:
        """Counts down."""
        return [x, *$v(x - 1)] if x else []  # By its own name.
    $v.extra = $a
    ''',
    """
    def $C(count):
        def step():
            nonlocal count
            count += 1
            return count
        return {"step": step, "peek": lambda: count}
    $v = $C($n)
    """,
    """
    $C = $n
    def $v():
        global $C
        $C += 1
        return $C
    $v = [$v, lambda: [$C for _ in "a"]]
    """,
    """
    def $C(function):
        @functools.wraps(function)
        def wrapper():
            return function(), $n
        return wrapper
    @$C
    def $v():
        return $a
    """,
    """
    def $C():
        yield from ($a, $n)
    $v = lambda: list($C())
    """,
]

OBJECTS = [
    """
    class $C:
        'A plain class.'
        size = $n
        def __init__(self, x): self.x, self.__own = x, $n
        def probe(self): return self.__own, self.double, self.make(), self.fixed()
        @property
        def double(self): return 2 * self.size
        @classmethod
        def make(cls): return cls.__name__
        @staticmethod
        def fixed(): return $n
    $v = $C($a)
    """,
    """
    class $C:
        __slots__ = ("x", "link", "never")
    $v = $C()
    $v.x = $a
    """,
    """
    class $C_base:
        __slots__ = ("x",)
        def probe(self): return $n
    class $C($C_base):
        def probe(self): return super().probe() + 1, __class__.__name__
    $v = $C()
    $v.x, $v.y = $a, $b
    """,
    """
    class $C:
        def __init__(self, x): self.x, self.link = x, None
        def __getstate__(self): return [self.x, self.link]
        def __setstate__(self, state): self.x, self.link = state
    $v = $C($a)
    """,
    """
    class $C:
        def __init__(self, x): self.x = x
        def __reduce__(self): return type(self), (self.x,), {"link": getattr(self, "link", None)}
    $v = $C($a)
    $v.link = $b
    """,
    """
    class $C:
        def __new__(cls, *, size):
            self = super().__new__(cls)
            self.size = size
            return self
        def __getnewargs_ex__(self): return (), {"size": self.size}
    $v = $C(size=$n)
    """,
    """
    class $C(list): pass
    $v = $C([$a])
    $v.x = $b
    """,
    """
    class $C(dict):
        def __missing__(self, key): return $n
        def probe(self): return self["absent"]
    $v = $C(x=$a)
    """,
    """
    class $C_meta(abc.ABCMeta):
        def describe(cls): return cls.__name__
    class $C_base(metaclass=$C_meta):
        @abc.abstractmethod
        def probe(self): pass
    class $C($C_base):
        def probe(self): return type(self).describe(), isinstance(self, $C_base)
    $v = $C()
    """,
    """
    def $C(size):
        T = typing.TypeVar("T")
        class Box(typing.Generic[T]):
            class Lid: pass
            def probe(self): return size, Box.Lid(), repr(Box.__parameters__)
        return Box()
    $v = $C($n)
    """,
    """
    @dataclasses.dataclass
    class $C:
        x: object
        rest: list = dataclasses.field(default_factory=list)
        size: int = dataclasses.field(default=$n, kw_only=True)
        def probe(self): return dataclasses.replace(self, x=0, rest=[]) == type(self)(0)
    $v = $C($a, [$b])
    """,
]

# Those that take no attribute named `link`.
CLOSED_OBJECTS = [
    """
    @dataclasses.dataclass(frozen=True, slots=True, order=True)
    class $C:
        size: int
        x: object = dataclasses.field(compare=False, default=None)
        def probe(self): return self < type(self)(9), hash(self) == hash(type(self)(self.size))
    $v = $C($n, $a)
    """,
    """
    class $C(typing.NamedTuple):
        x: object
        size: int = $n
        def probe(self): return self._fields, self._replace(x=0)._asdict()
    $v = $C($a)
    """,
    "$v = collections.namedtuple('$C', 'x y', module='__main__')($a, $b)",
    """
    class $C(str):
        def probe(self): return self.upper()
    $v = $C("text")
    """,
    """
    class $C:
        def probe(self): return self.x
    $v = $C()
    $v.x = $a
    $v = $v.probe
    """,
    """
    $C_scratch = np.zeros(4)
    class $C:
        def __init__(self, size): self.size = size
        def __getstate__(self):
            $C_scratch[:] = self.size
            return {"row": $C_scratch[:2]}
        def __setstate__(self, state): self.size = int(state["row"][0])
    $v = [$C($n), $C($n + 1)]
    """,
    """
    class $C(enum.Enum):
        RED, GREEN, ALSO_RED = $n, "green", $n
        def probe(self): return self.name.lower()
    $v = {$C.RED: $C.GREEN}
    """,
    """
    class $C(enum.IntFlag):
        READ, WRITE = 1, 2
    $v = [$C($n % 4), $C.WRITE]
    """,
    """
    class $C(enum.StrEnum):
        SMALL = enum.auto()
        def probe(self): return self + "!"
    $v = $C.SMALL
    """,
    """
    class $C(list, enum.Enum):
        FEW = [1, $n]
    $v = $C.FEW
    """,
    """
    class $C(enum.Enum):
        EARTH = 5.9, $n
        def __init__(self, mass, moons): self.moons = moons
    $v = $C.EARTH
    """,
]

EXCEPTIONS = [
    "$v = ValueError($a, $n)",
    "$v = [OSError(2, 'gone', 'name'), KeyError($n), StopIteration($n), SystemExit($n)]",
    "$v = [ImportError('no', name='x'), SyntaxError('no', ('file', $n, 1, 'text'))]",
    "$v = ExceptionGroup('several', [TypeError($n), UnicodeEncodeError('ascii', 'x', 0, 1, 'no')])",
    """
    $v = RuntimeError("outer")
    $v.__cause__ = KeyError($n)
    $v.add_note("a note")
    """,
    """
    class $C(Exception):
        def __init__(self, x):
            super().__init__("failed")
            self.x = x
    $v = $C($a)
    """,
    """
    class $C(LookupError):
        def __init__(self, size): super().__init__(f"{size} too many")
    $v = $C($n)
    """,
]

# A class that holds a variable. When it comes back, its sender's class keeps the original.
CLASSES_WITH_VALUES = [
    """
    class $C:
        shared = $a
        def probe(self): return $b
    $v = $C()
    """,
    """
    class $C:
        instances = []
    $v = $C()
    $C.instances += [$v, $a]
    """,
]

BEYOND_CLOUDPICKLE = [
    "$v = [threading.Lock(), threading.RLock(), $a]",
    """
    class $C:
        def __init__(self): self.layout = struct.Struct("<h")
        def probe(self): return self.layout.pack($n)
    $v = $C()
    """,
    """
    class $C: pass
    $v = $C()
    $v = [weakref.ref($v), $v]
    """,
    """
    class $C(Exception):
        def __init__(self, job, size): super().__init__(f"{job} has {size}")
    $v = $C("job", $n)
    """,
    """
    class $C:
        def __init__(self, target): self.target = target
        def __getattr__(self, name): return getattr(self.target, name)
        def probe(self): return self.upper()
    $v = $C("text")
    """,
    """
    class $C:
        def __init__(self, name): self.name = name
        def __hash__(self): return hash(self.name)
        def __eq__(self, other): return self is other
        def __repr__(self): return self.name
    $v = $C("first")
    $v.peers = {$v, $C("second")}
    $v.costs = {$v: $a}
    """,
    """
    class $C_property(property): pass
    class $C:
        @$C_property
        def size(self): return $n
        @functools.cached_property
        def once(self): return $n
        def probe(self): return self.size, self.once
    $v = $C()
    """,
]

DTYPES = [
    *map(repr, ["f8", "f4", "f2", "i8", "i2", "u1", "?", "c8", "g", ">f4", "M8[s]", "m8[ms]"]),
    *map(repr, ["U3", "S2", "O", "i1,f8"]),
    "np.dtype('u1,i4', align=True)",
    "np.dtype('f4', metadata={'unit': 'm'})",
    "np.dtypes.StringDType()",
    "ml_dtypes.bfloat16",
]

# These need an array as `$a`. One that does not suit its shape or its dtype is passed over.
VIEWS = [
    "$v = $a[1:]",
    "$v = $a[:2]",
    "$v = $a[::2]",
    "$v = $a[1::2]",
    "$v = $a[::-1]",
    "$v = $a[..., ::-1]",
    "$v = $a[..., 0]",
    "$v = $a[..., -1]",
    "$v = $a[..., 1:3]",
    "$v = $a[:0]",
    "$v = $a[None]",
    "$v = $a[...]",
    "$v = $a.T",
    "$v = np.moveaxis($a, 0, -1)",
    "$v = $a.reshape(-1)",
    "$v = $a.diagonal()",
    "$v = $a.real",
    "$v = $a['f1']",
    # NumPy loads a swapped bfloat16 by swapping the one that the whole process uses. A long
    # double's padding is whatever was in that process's memory.
    "$v = $a.view($a.dtype.newbyteorder() if $a.dtype.char in 'bBhHiIlLefdFD' else $a.dtype)",
    "$v = $a.astype('i4').view('u1')",
    "$v = np.asfortranarray($a)",
    "$v = np.broadcast_to($a, (2, *$a.shape))",
    "$v = np.lib.stride_tricks.sliding_window_view($a, 2, axis=0)",
    "$v = $a.view(); $v.flags.writeable = False",
    "$v = np.frombuffer(bytearray(range(1, 14)), 'i4', offset=1)",
    "$v = np.ma.masked_array($a.astype('f8'), $a.astype('f8') > 2)",
    "$v = $a.view(np.recarray)",
]

ARRAY_SUBCLASS = """
    class $C(np.ndarray): pass
    $v = np.arange(1.0, 4.0).view($C)
    $v.unit = $n
    """

COLUMNS = [
    "[7.5, 8.5, None, 9.5]",
    "[7, 8, 9, 10]",
    "['w', 'x', None, 'z']",
    "pd.array([7, None, 9, 10], 'Int64')",
    "pd.array([7, None, 9, 10], 'int64[pyarrow]')",
    "pd.Categorical(['x', 'y', 'x', None])",
    "pd.to_datetime([1, 2, 3, 4], unit='D', utc=True)",
]
INDEXES = [
    "None",
    "[9, 8, 7, 6]",
    "pd.date_range('2020', periods=4, name='day')",
    "pd.MultiIndex.from_product([[1, 2], ['x', 'y']])",
]
FRAME = "$v = pd.DataFrame({{'a': [1.0, 2, 3, 4], 'b': [5.0, 6, 7, 8], 'c': {}}}, {})"

# These need a frame or a series as `$a`, and give one that has a cell.
DERIVED = [
    "$v = $a.copy(deep=False)",
    "$v = $a.iloc[:3]",
    "$v = $a.iloc[::2]",
    "$v = $a.iloc[::-1]",
    "$v = $a.tail(2)",
    "$v = $a.reset_index(drop=True)",
    "$v = $a.add_prefix('x')",
    "$v = $a.set_axis(range(len($a)))",
    "$v = pd.DataFrame($a)",
    "$v = pd.DataFrame($a).iloc[:, 0]",
    "$v = pd.DataFrame($a).iloc[:, -1]",
    "$v = pd.DataFrame($a).iloc[:, :2].T",
    "$v = pd.DataFrame($a).assign(more=$n)",
    "$v = pd.DataFrame($a).drop(columns='b', errors='ignore').assign(more=0)",
    "$v = pd.concat([$a])",
]
