"""JAX."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from forms import File, Message
from jax.sharding import Mesh, NamedSharding, PartitionSpec


def spread():
    return NamedSharding(Mesh(np.array(jax.devices("cpu")[:1]), ("rows",)), PartitionSpec("rows"))


class Arrays(File):
    def make(self):
        narrow = jnp.array([1, -2], "int4")
        return jnp.asarray(2.0), narrow, jax.random.key(3), jax.device_put(jnp.arange(2), spread())

    def check(self, value):
        weak, narrow, key, sharded = value
        assert (weak, weak.weak_type, narrow.dtype, narrow.tolist()) == (2, True, "int4", [1, -2])
        assert key == jax.random.key(3)
        assert (sharded.tolist(), sharded.sharding) == ([0, 1], spread())


class PytreeAndDevice(Message):
    def make(self):
        @dataclasses.dataclass
        class Pair:
            weight: object
            name: str

        jax.tree_util.register_dataclass(Pair, ["weight"], ["name"])
        return Pair(jnp.ones(1), "first"), jax.devices("cpu")[0]

    def check(self, value):
        pair = jax.tree.map(lambda one: 2 * one, value[0])
        assert (pair.weight, pair.name, value[1]) == (2, "first", jax.devices("cpu")[0])
