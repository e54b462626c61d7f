"""Models on JAX as a notebook defines them. This module imports no framework.

Each source makes `state`, and `step(state)`, which gives the next state and the loss.
"""

import textwrap

PRELUDE = """
import dataclasses, functools
import equinox as eqx, flax, jax, jax.numpy as jnp, optax
from flax import linen, struct
from flax.training.train_state import TrainState

if jax.__version_info__ < (0, 12):
    from flax import nnx

x = jnp.arange(12.0).reshape(4, 3) / 7

def paths(tree):
    return [jax.tree_util.keystr(path) for path, _ in jax.tree_util.tree_leaves_with_path(tree)]

def as_array(one):
    is_key = isinstance(one, jax.Array) and jnp.issubdtype(one.dtype, jax.dtypes.prng_key)
    return np.asarray(jax.random.key_data(one) if is_key else one)

def arrays_in(tree):
    tree = nnx.state(tree) if "nnx" in globals() and isinstance(tree, nnx.Module) else tree
    if type(tree) is tuple:
        return [one for part in tree for one in arrays_in(part)]
    return [as_array(one).copy() for one in jax.tree.leaves(tree) if eqx.is_array(one)]
"""

_SOURCES = {
    "equinox": """
        class Scale(eqx.Module):
            gain: jax.Array = eqx.field(converter=jnp.asarray)
            power: int = eqx.field(static=True, default=2)

            def __call__(self, x):
                return self.gain * x**self.power

        class Net(eqx.Module):
            layers: list
            dropout: eqx.nn.Dropout

            def __init__(self, key):
                self.layers = [eqx.nn.Linear(3, 4, key=key), jax.nn.gelu, Scale([0.5])]
                self.dropout = eqx.nn.Dropout(0.25)

            def __call__(self, x, key):
                for layer in self.layers:
                    x = layer(x)
                return self.dropout(x, key=key)

        optimizer = optax.adamw(optax.cosine_decay_schedule(0.1, 10))

        @eqx.filter_jit
        def step(state):
            model, moments, key = state
            key, used = jax.random.split(key)
            loss, gradients = eqx.filter_value_and_grad(
                lambda model: jnp.mean((jax.vmap(model, (0, None))(x, used) - 1) ** 2)
            )(model)
            updates, moments = optimizer.update(gradients, moments, eqx.filter(model, eqx.is_array))
            return (eqx.apply_updates(model, updates), moments, key), loss

        model = Net(jax.random.key(0))
        state = model, optimizer.init(eqx.filter(model, eqx.is_array)), jax.random.key(1)
    """,
    "flax.linen": """
        class Net(linen.Module):
            width: int = 4

            @linen.compact
            def __call__(self, x):
                x = linen.BatchNorm(use_running_average=False)(linen.Dense(self.width)(x))
                return linen.Dense(1)(linen.Dropout(0.25, deterministic=False)(linen.relu(x)))

        class State(TrainState):
            statistics: dict
            key: jax.Array
            target: float = struct.field(pytree_node=False, default=1.0)

        @functools.partial(jax.jit, donate_argnums=0)
        def step(state):
            def loss_of(params):
                variables = {"params": params, "batch_stats": state.statistics}
                rngs = {"dropout": jax.random.fold_in(state.key, state.step)}
                y, new = state.apply_fn(variables, x, rngs=rngs, mutable="batch_stats")
                return jnp.mean((y - state.target) ** 2), new["batch_stats"]

            (loss, statistics), gradients = jax.value_and_grad(loss_of, has_aux=True)(state.params)
            return state.apply_gradients(grads=gradients, statistics=statistics), loss

        variables = Net().init(jax.random.key(0), x)
        state = State.create(
            apply_fn=Net().apply,
            params=variables["params"],
            tx=optax.chain(optax.clip_by_global_norm(1.0), optax.adam(0.1)),
            statistics=variables["batch_stats"],
            key=jax.random.PRNGKey(1),
        )
    """,
    "flax.nnx": """
        class Count(nnx.Variable):
            pass

        class Net(nnx.Module):
            def __init__(self, rngs):
                self.first = self.again = nnx.Linear(3, 3, rngs=rngs)
                self.dropout = nnx.Dropout(0.25, rngs=rngs)
                self.calls = Count(jnp.zeros(()))

            def __call__(self, x):
                self.calls.value += 1
                return self.again(self.dropout(self.first(x)))

        optimizer = optax.adam(0.1)

        @nnx.jit
        def step(state):
            model, moments = state
            loss, gradients = nnx.value_and_grad(lambda model: jnp.mean(model(x) ** 2))(model)
            updates, moments = optimizer.update(gradients, moments)
            nnx.update(model, optax.apply_updates(nnx.state(model, nnx.Param), updates))
            return (model, moments), loss

        model = Net(nnx.Rngs(0))
        state = model, optimizer.init(nnx.state(model, nnx.Param))
    """,
}
SCENARIOS = {name: textwrap.dedent(source) for name, source in _SOURCES.items()}

# For scripts/compare.py, which wants a `model` of `x`.
COMPARED = {
    name: f"import numpy as np{PRELUDE}{source}\nmodel = lambda x: step(state)[1]"
    for name, source in SCENARIOS.items()
}
COMPARED["custom_vjp"] = """
import jax

@jax.custom_vjp
def clipped(x):
    return x

clipped.defvjp(lambda x: (x, None), lambda _, gradient: (gradient.clip(max=0.5),))
model, x = jax.grad(lambda x: clipped(x).sum()), jax.numpy.ones(2)
"""
