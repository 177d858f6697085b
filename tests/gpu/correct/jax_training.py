"""Gradient descent with JAX, whose allocator is a coverage gap."""

import jax
import jax.numpy as jnp


def compute_loss(weights, inputs):
    return jnp.mean((jnp.tanh(inputs @ weights[0]) @ weights[1] - inputs) ** 2)


@jax.jit
def update_weights(weights, inputs):
    gradients = jax.grad(compute_loss)(weights, inputs)
    return [weight - 0.1 * gradient for weight, gradient in zip(weights, gradients, strict=True)]


keys = jax.random.split(jax.random.key(0), 52)
weights = [jax.random.normal(key, (256, 256)) / 16 for key in keys[:2]]
for key in keys[2:]:
    inputs = jax.random.normal(key, (128, 256))
    weights = update_weights(weights, inputs)
print(f"{compute_loss(weights, inputs):.3f}")
