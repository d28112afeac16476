"""Gradient descent in JAX, under its own profiler if a folder is given. Prints its losses."""

import contextlib
import sys

import jax
import jax.numpy as jnp


@jax.jit
def step(weights, inputs):
    def loss(weights):
        return jnp.mean((jnp.tanh(inputs @ weights) @ weights.T - inputs) ** 2)

    value, gradient = jax.value_and_grad(loss)(weights)
    return weights - 0.1 * gradient, value


assert jax.default_backend() == "gpu"
weights, inputs = (
    jax.random.normal(jax.random.key(seed), (64, 64)) / 8 for seed in (0, 1)
)
for profiling in (False, len(sys.argv) > 1, False):
    with jax.profiler.trace(sys.argv[1]) if profiling else contextlib.nullcontext():
        for _ in range(3):
            weights, value = step(weights, inputs)
            print(f"{value:.3f}")
