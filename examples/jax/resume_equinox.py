"""A fresh process goes on training an equinox model, exactly as this one would."""

import subprocess
import sys
from typing import Any

import equinox as eqx
import jax
import optax

import ironpickle as ip

# It has no copy of the class or the function below.
WORKER = """
import sys, ironpickle as ip
step, state = ip.load(sys.stdin.buffer)
ip.dump(step(step(state)), sys.stdout.buffer)
"""
OPTIMIZER = optax.adam(0.1)


class Line(eqx.Module):  # type: ignore[misc]
    slope: jax.Array
    power: int = eqx.field(static=True)

    def loss(self, x: jax.Array) -> jax.Array:
        return ((self.slope * x - 3 * x) ** self.power).mean()


@jax.jit  # type: ignore[untyped-decorator]
def step(state: tuple[Line, Any, jax.Array]) -> tuple[Line, Any, jax.Array]:
    model, moments, key = state
    key, used = jax.random.split(key)
    gradients = jax.grad(Line.loss)(model, jax.random.normal(used, (16,)))
    updates, moments = OPTIMIZER.update(gradients, moments)
    return optax.apply_updates(model, updates), moments, key


def main() -> None:
    model = Line(jax.numpy.zeros(1), power=4)
    state = step((model, OPTIMIZER.init(model), jax.random.key(0)))

    answer = subprocess.check_output([sys.executable, "-c", WORKER], input=ip.dumps((step, state)))
    theirs, ours = ip.loads(answer)[0], step(step(state))[0]
    print("the worker's weights equal ours:", bool(eqx.tree_equal(theirs, ours)))


if __name__ == "__main__":
    main()
