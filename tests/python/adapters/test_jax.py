"""JAX in a fresh process that has none of the sender's source, and two devices for its four."""

import sys

import pytest
from checks import failures_of
from processes import output_of, python, release_of
from scenarios.jax_models import PRELUDE, SCENARIOS
from toolchain import ROOT

pytestmark = pytest.mark.slow

_TRAIN = """
def train(step, state):
    losses = []
    for _ in range(3):
        state, loss = step(state)
        losses.append(np.array(loss))
    assert len({float(one) for one in losses}) == 3
    return state, [*losses, *arrays_in(state)]
"""
_ADDRESS = """
def address(array):
    return np.asarray(array).ctypes.data
"""
_SHARDED = """
from jax.sharding import Mesh, NamedSharding, PartitionSpec

def spread(count):
    mesh = Mesh(np.array(jax.devices("cpu")[:count]).reshape(-1, 2), ("rows", "columns"))
    return NamedSharding(mesh, PartitionSpec(("rows", "columns"), None))
"""
_TREES = """
@jax.tree_util.register_pytree_node_class
class Plain:
    def __init__(self, a, tag):
        self.a, self.tag = a, tag
    def tree_flatten(self):
        return [self.a], self.tag
    @classmethod
    def tree_unflatten(cls, tag, leaves):
        return cls(*leaves, tag)

@jax.tree_util.register_pytree_with_keys_class
class Keyed(Plain):
    def tree_flatten_with_keys(self):
        return [(jax.tree_util.GetAttrKey("a"), self.a)], self.tag

class Outside:
    def __init__(self, a):
        self.a = a

def register(name):
    jax.tree_util.register_pytree_with_keys(
        Outside,
        lambda one: ([(jax.tree_util.DictKey(name), one.a)], None),
        lambda _, leaves: Outside(*leaves),
        lambda one: ([one.a], None),
    )
register("outside")

@functools.partial(
    jax.tree_util.register_dataclass, data_fields=["a"], meta_fields=["tag"], drop_fields=["n"]
)
@dataclasses.dataclass(slots=True)
class Record:
    a: object
    tag: str
    n: str = ""

class Hooked(Plain):
    def __init_subclass__(cls):
        jax.tree_util.register_pytree_node_class(cls)

class Overriding(Hooked):
    @classmethod
    def tree_unflatten(cls, tag, leaves):
        return cls(leaves[0], "its own")

@jax.tree_util.register_static
class Name(str):
    pass

@struct.dataclass
class Struct:
    a: object
    tag: str = struct.field(pytree_node=False)

value = [*(cls(x, "tag") for cls in (Plain, Keyed, Record, Struct, Overriding)), Outside(x), Name()]
"""

CHECKS = {
    **{
        f"training goes on with the numbers of an uninterrupted run: {name}": (
            source
            + _TRAIN
            + "state = train(step, state)[0]\n"
            + "message = ip.dumps((step, state))\n"
            + "expected = train(step, state)[1]",
            _TRAIN
            + "assert all_same(train(*ip.loads(ip.dumps(value)))[1], expected)\n"
            + "assert all_same(train(*pickle.loads(message))[1], expected)",
        )
        for name, source in SCENARIOS.items()
    },
    "every dtype keeps its bits in every shape, in a message and in a file that needs no trust": (
        """
        kinds = {one for one in vars(jnp).values() if isinstance(one, type(jnp.int8))}
        dtypes = {jax.dtypes.canonicalize_dtype(one) for one in kinds} - {np.dtype("O")}
        names = {one.name for one in dtypes}
        assert {"bool", "bfloat16", "complex64", "int4", "float8_e3m4", "float4_e2m1fn"} < names
        value = [
            jax.device_put(np.resize([1, 0, 1], shape).astype(one))
            for one in dtypes
            if not one.name.startswith(("float6", "complex32", "bcomplex32"))  # On no device.
            for shape in [(), (0, 2), (3, 50)]
        ]
        value.append(jnp.array([np.nan, -0.0, -np.inf]))
        ip.save(value, "arrays.ipk")
        expected = [np.array(one).tobytes() for one in value], open("arrays.ipk", "rb").read()
        expected += ([(one.dtype.name, one.shape) for one in value],)
        """,
        """
        open("arrays.ipk", "wb").write(expected[1])
        for arrays in value, ip.restore("arrays.ipk"):
            assert all(isinstance(one, jax.Array) for one in arrays)
            assert [(one.dtype.name, one.shape) for one in arrays] == expected[2]
            assert [np.array(one).tobytes() for one in arrays] == expected[0]
        """,
    ),
    "wide numbers keep their bits on a worker that has not enabled them": (
        """
        jax.config.update("jax_enable_x64", True)
        try:
            message = ip.dumps([jnp.array([1 / 3]), jnp.array([2**40])])
        finally:
            jax.config.update("jax_enable_x64", False)
        """,
        "assert all_same(value, [[1 / 3], [2**40]]) and not jax.config.jax_enable_x64",
    ),
    "a weak type stays weak": (
        """
        placed = jax.device_put(2.0, jax.devices("cpu")[1])
        value = placed, jnp.full(2, 2.0), jnp.float32(2)
        """,
        """
        for multiply in jnp.multiply, jax.jit(lambda a, b: a * b):
            dtypes = [multiply(one, jnp.ones(2, "float16")).dtype.name for one in value]
            assert dtypes == ["float16", "float16", "float32"]
        with getattr(jax, "set_mesh", lambda mesh: mesh)(jax.make_mesh((2,), ("rows",))):
            assert ip.loads(message)[0].devices() == {jax.devices("cpu")[1]}
        """,
    ),
    "keys give the same numbers": (
        """
        value = [jax.random.key(1, impl=one) for one in ("threefry2x32", "rbg", "unsafe_rbg")]
        value += [jax.random.PRNGKey(2), jax.random.split(value[0], (2, 3))]
        expected = [jax.random.normal(one, (3,)) for one in [*value[:-1], value[-1][1, 2]]]
        expected = [*map(np.array, expected)], [str(one.dtype) for one in value]
        """,
        """
        ip.save(value, "keys.ipk")
        for keys in value, ip.restore("keys.ipk"):
            drawn = [jax.random.normal(one, (3,)) for one in [*keys[:-1], keys[-1][1, 2]]]
            assert all_same(drawn, expected[0]) and [str(one.dtype) for one in keys] == expected[1]
        """,
    ),
    "an array is not copied either way, and a donation leaves a read-only buffer alone": (
        "value = None",
        _ADDRESS
        + """
for dtype in "float32", "bfloat16":
    array, buffers = jnp.ones(100_000, dtype), []
    message = ip.dumps([array, array], protocol=5, buffer_callback=buffers.append)
    [sent] = [np.frombuffer(one.raw(), "uint8") for one in buffers]
    assert sent.ctypes.data == address(array)
    ip.install(zero_copy=True)
    copy, again = ip.loads(message, buffers=[memoryview(sent).toreadonly()])
    ip.uninstall()
    assert copy is again and copy.unsafe_buffer_pointer() == sent.ctypes.data
    assert jax.jit(lambda one: one + 1, donate_argnums=0)(copy)[0] == 2 and array[0] == 1
""",
    ),
    "a sharded array is sharded again, or arrives whole where its devices are missing": (
        _SHARDED
        + """
value = [jax.device_put(x, one) for one in (spread(2), spread(4), *jax.devices("cpu")[1::2])]
value.append(jax.device_put(jax.random.split(jax.random.key(0), (4, 2)), spread(4)))
expected = as_array(value[-1])
""",
        _SHARDED
        + """
on_two, on_four, on_second, on_fourth, keys = value
assert all(same(one, x) for one in value[:-1]) and same(keys, expected)
assert on_two.sharding == spread(2) and on_second.devices() == {jax.devices("cpu")[1]}
assert not (on_four.committed or on_fourth.committed) and same(on_two + on_four, 2 * x)
moved = ip.loads(message, device="cpu:1")
assert {device for one in moved for device in one.devices()} == {jax.devices("cpu")[1]}
with raises(ip.IncompatibleError, "tpu", "device='cpu'"):
    ip.loads(message, device="tpu")
""",
    ),
    "a mesh needs its devices": (
        _SHARDED + "value = spread(2), ip.dumps(spread(4))",
        _SHARDED
        + """
assert value[0] == spread(2)
with raises(ip.IncompatibleError, "cpu:2", "jax.devices()"):
    ip.loads(value[1])
""",
    ),
    "a notebook's pytree classes have their leaves and their keys, also after another hop": (
        _TREES + "expected = paths(value)",
        """
        for trees in value, ip.loads(message), ip.loads(ip.dumps(value)):
            assert paths(trees) == expected and "['outside']" in expected[-1]
            doubled = jax.jit(lambda tree: jax.tree.map(lambda one: 2 * one, tree))(trees)
            assert [*map(type, doubled)] == [*map(type, trees)]
            assert all(same(one.a, 2 * x) for one in doubled[:-1])
            assert [one.tag for one in doubled[:5]] == ["tag"] * 4 + ["its own"]
        assert list(flax.serialization.to_state_dict(value[3])) == ["a"]
        """,
    ),
    "a hook that reads annotations gives the sender's leaves, or the load is refused": (
        """
        class Base:
            def __init_subclass__(cls):
                types = cls.__annotations__
                data = [name for name in types if types[name] in (jax.Array, list[jax.Array])]
                meta = [name for name in types if name not in data]
                jax.tree_util.register_dataclass(dataclasses.dataclass(cls), data, meta)
        class Simple(Base):
            w: jax.Array
            n: int
        class Nested(Base):
            ws: list[jax.Array]
        value = Simple(x, 1), ip.dumps(Nested([x]))
        """,
        """
        assert paths(value[0]) == [".w"]
        with raises(ip.LoadError, "Nested", "other leaves", "decorator"):
            ip.loads(value[1])
        """,
    ),
    "a connection notices that a class has become a pytree": (
        """
        @dataclasses.dataclass
        class Late:
            a: int
        encoder = ip.Encoder()
        value = [encoder.dumps(Late(1))]
        jax.tree_util.register_dataclass(Late, ["a"], [])
        value.append(encoder.dumps(Late(2)))
        """,
        """
        decoder = ip.Decoder()
        assert [paths(decoder.loads(one)) for one in value] == [[""], [".a"]]
        """,
    ),
    "an equinox class makes new instances, and can be a base": (
        SCENARIOS["equinox"] + "value, expected = (Net, Scale), arrays_in(model)",
        """
        Net, Scale = value
        assert all_same(arrays_in(Net(jax.random.key(0))), expected)
        class Shifted(Scale):
            shift: float = 1.0
        assert paths(Shifted([2.0], power=3)) == [".gain", ".shift"] and Scale([1.0]).power == 2
        """,
    ),
    "transformed functions keep their options and their rules": (
        """
        @functools.partial(jax.jit, static_argnames="n")
        def doubled(x, n):
            return x if n == 0 else doubled(2 * x, n=n - 1)
        @jax.custom_vjp
        def clipped(x):
            return x
        clipped.defvjp(lambda x: (clipped(x), None), lambda _, gradient: (7 * gradient,))
        @jax.custom_jvp
        def rounded(x):
            return jnp.round(x)
        rounded.defjvp(lambda xs, tangents: (rounded(*xs), 3 * tangents[0]))
        value = doubled, clipped, rounded, jax.vmap(jax.grad(jax.checkpoint(jnp.square)))
        value += (jax.tree_util.Partial(jnp.add, x),)
        """,
        """
        doubled, clipped, rounded, slopes, shifted = value
        assert doubled(1.0, n=3) == 8 and jax.grad(clipped)(1.0) == 7
        assert jax.grad(rounded)(0.2) == 3 and same(slopes(x[0]), 2 * x[0])
        assert same(jax.jit(lambda function: function(x))(shifted), 2 * x)
        """,
    ),
    "JAX's own functions are the worker's own": (
        "value = jax.nn.relu, jax.nn.silu, jnp.tanh, jnp.add, jnp.float32",
        """
        own = jax.nn.relu, jax.nn.silu, jnp.tanh, jnp.add, jnp.float32
        assert all(one is other for one, other in zip(value, own, strict=True))
        """,
    ),
    "the parameter functions take any pytree": (
        SCENARIOS["equinox"]
        + """
ip.save_parameters(state, "state.ipk")
value = open("state.ipk", "rb").read(), state
""",
        """
        open("state.ipk", "wb").write(value[0])
        state = value[1]
        assert {"0.layers.0.weight", "1.0.count", "2"} < set(ip.read_parameters("state.ipk"))
        zero = lambda one: jnp.zeros_like(one) if eqx.is_array(one) else one
        blank = *jax.tree.map(zero, state[:2]), jax.random.key(9)
        loaded = ip.load_parameters(blank, "state.ipk")
        assert all_same(arrays_in(loaded), arrays_in(state)) and loaded[2].dtype == state[2].dtype
        assert not blank[0].layers[0].weight.any() and loaded[0].layers[1] is jax.nn.gelu

        some = ip.load_parameters(blank[0], "state.ipk", prefix="0", only="layers.2")
        assert some.layers[2].gain == 0.5 and not some.layers[0].weight.any()
        shapes = eqx.filter_eval_shape(lambda: state)
        assert all_same(arrays_in(ip.load_parameters(shapes, "state.ipk")), arrays_in(state))
        with raises(ip.SchemaError, "extra"):
            ip.load_parameters({"extra": x}, "state.ipk")
        with raises(TypeError, "'a.b'", "Rename"):
            ip.save_parameters({"a.b": x, "a": {"b": x}}, "twins.ipk")
        """,
    ),
    "a dict and an nnx module take their parameters in place, and no array changes": (
        SCENARIOS["flax.nnx"] + "value = Net",
        _SHARDED
        + """
first, second = value(nnx.Rngs(0)), value(nnx.Rngs(1))
first(x)
ip.save_parameters(first, "net.ipk")
assert any(name.endswith(".kernel") for name in ip.read_parameters("net.ipk"))
assert ip.load_parameters(second, "net.ipk") is second and second.first is second.again
assert same(second(x), first(x))

third = value(nnx.Rngs(2))
ip.save_parameters([nnx.state(first)], "list.ipk")
assert ip.load_parameters([third], "list.ipk")[0] is third and third.first is third.again
assert same(third(x), first(x))

ip.save_parameters({"block": {"w": x}, "count": np.int64(3)}, "dict.ipk")
zeros = jax.device_put(jnp.zeros_like(x), spread(2))
tree = {"block": {"w": zeros}, "count": np.int64(0)}
assert ip.load_parameters(tree, "dict.ipk") is tree and tree["count"] == 3
assert same(tree["block"]["w"], x) and tree["block"]["w"].sharding == spread(2)
assert not zeros.any()
""",
    ),
    "a fingerprint counts values and how a class is flattened": (
        "value = None",
        """
        def of(data, meta, number):
            cls = dataclasses.make_dataclass("Pair", "ab", namespace={"__module__": "__main__"})
            jax.tree_util.register_dataclass(cls, data, meta)
            return ip.fingerprint(cls(jnp.full(2, number), 2))
        assert of(["a"], ["b"], 1) == of(["a"], ["b"], 1) != of(["a"], ["b"], 2)
        assert of(["a"], ["b"], 1) != of(["a", "b"], [], 1)
        """,
    ),
    "what has no values is refused with a remedy, and a trace may load": (
        """
        with raises(ip.SaveError, "tracer", '["x"]', "Return it"):
            jax.jit(lambda x: ip.dumps({"x": x}))(x)
        gone = x + 1
        gone.delete()
        with raises(ip.SaveError, "deleted", "donate"):
            ip.dumps(gone)
        for made in jax.make_jaxpr(jnp.sin)(x), jax.jit(jnp.sin).lower(x).compile():
            with raises(ip.SaveError, "Send the function"):
                ip.dumps(made)
        value = x
        """,
        """
        kept = []
        jax.jit(lambda: kept.append(ip.loads(message)))()
        assert same(kept[0], x)
        """,
    ),
    "an array whose details do not fit is corrupt": (
        "value = None",
        """
        from ironpickle._rebuild import make
        for details in [
            {"dtype": "bfloat16"},
            {"dtype": "nothing"},
            {"key": "threefry2x32"},
            {"key": "nothing"},
            {"devices": [0]},
            {"devices": ["cpu:0"], "axes": ["a"], "sizes": [2], "types": ["Auto"], "spec": []},
            {"devices": ["cpu:0"], "axes": ["a"], "sizes": [1], "types": ["Auto"], "spec": ["b"]},
            None,
        ]:
            with raises(ip.CorruptError, "Save it again"):
                make("jax.tensor", np.ones(4, "int32"), details)
        """,
    ),
}


if release_of("jax") >= (0, 12):  # flax.nnx cannot be imported with it.
    CHECKS = {name: check for name, check in CHECKS.items() if "nnx." not in str(check)}


def _with_devices(count):
    return {"XLA_FLAGS": f"--xla_force_host_platform_device_count={count}", "JAX_PLATFORMS": "cpu"}


@pytest.fixture(scope="module")
def failures():
    return failures_of(CHECKS, PRELUDE, _with_devices(4), _with_devices(2))


@pytest.mark.parametrize("sentence", CHECKS)
def test_that(sentence, failures):
    assert failures[sentence] is None, failures[sentence]


def test_a_pytree_class_loads_without_jax_and_is_registered_once_that_is_imported():
    sent = python("""
        import dataclasses, jax
        Pair = dataclasses.make_dataclass("Pair", ["a", "b"], namespace={"__module__": "__main__"})
        jax.tree_util.register_dataclass(Pair, ["a"], ["b"])
        send(ip.dumps(Pair(1, 2)))
    """)
    relay = "send(ip.dumps(ip.loads(data))); assert 'jax' not in sys.modules"
    python(
        "pair = ip.loads(data); import jax; assert jax.tree.leaves(pair) == [1]",
        data=python(relay, data=sent),
    )


def test_the_example_runs():
    output = output_of([sys.executable, ROOT / "examples/jax/resume_equinox.py"])
    assert output == b"the worker's weights equal ours: True\n"
