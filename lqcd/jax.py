"""lqcd inside JAX, and JAX inside lqcd. Turn on "jax_enable_x64" for double precision."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from lqcd._expressions.foreign_steps import Function, foreign_step
from lqcd._expressions.graph import ArrayType
from lqcd._expressions.recording import Recording
from lqcd._fields.device_array import DeviceArray, on_host

__all__ = ["function", "step"]


def _is_complex(value: Any) -> bool | None:
    is_inexact = isinstance(value, jax.Array) and jnp.issubdtype(value.dtype, jnp.inexact)
    return jnp.iscomplexobj(value) if is_inexact else None


def _struct(own: ArrayType) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(own.shape, jnp.result_type(complex if own.is_complex else float))


def _adopted(array: Any) -> jax.Array:
    return jnp.from_dlpack(array) if isinstance(array, DeviceArray) else jnp.asarray(array)


def _called(work: Callable[..., list[Any]], like: Sequence[Any], *arrays: Any) -> list[jax.Array]:
    """The results in the shapes and types of `like`. Under jax.jit and jax.vmap they go through the host."""

    def fitted(adopt: Callable[[Any], Any], *given: Any) -> list[Any]:
        results = (
            adopt(np.zeros(own.shape) if result is None else result)
            for result, own in zip(work(*given), like, strict=True)
        )
        return [
            (result if own.dtype.kind == "c" else result.real).astype(own.dtype)
            for result, own in zip(results, like, strict=True)
        ]

    def through_host(*given: Any) -> list[Any]:
        return fitted(on_host, *jax.tree.map(np.asarray, given))

    if any(isinstance(array, jax.core.Tracer) for array in jax.tree.leaves(arrays)):
        return jax.pure_callback(through_host, like, *arrays, vmap_method="sequential")
    return fitted(_adopted, *arrays)


def function(f: Callable[..., Any]) -> Callable[..., Any]:
    """`f`, which is written in lqcd, as a function of JAX arrays that `jax.grad` can differentiate.

    Inside `f`, small arrays act as under `lqcd.grad`, and `from_array` makes fields of those with site axes.
    A field that `f` returns becomes this rank's lexicographic array.
    """

    @functools.wraps(f)
    def on_arrays(*args: Any, **keywords: Any) -> Any:
        recording = Recording(f, (args, keywords), _is_complex)

        def values(arrays: list[jax.Array]) -> list[jax.Array]:
            return _called(recording.values, list(map(_struct, recording.types)), arrays)

        def backward(arrays: list[jax.Array], cotangents: list[jax.Array]) -> tuple[list[jax.Array]]:
            gradients = functools.partial(recording.gradients, needed=[True] * len(arrays))
            like = [jax.ShapeDtypeStruct(array.shape, array.dtype) for array in arrays]
            # JAX's cotangents are the conjugates of our gradients.
            return (list(map(jnp.conj, _called(gradients, like, arrays, list(map(jnp.conj, cotangents))))),)

        differentiable = jax.custom_vjp(values)
        differentiable.defvjp(lambda arrays: (values(arrays), arrays), backward)
        return recording.result(differentiable(recording.arrays))

    return on_arrays


class _Jax:
    def adopt(self, array: Any, device: str) -> jax.Array:
        if not jax.config.read("jax_enable_x64"):
            raise ValueError(
                "JAX would round lqcd's numbers to single precision; "
                'call jax.config.update("jax_enable_x64", True) first'
            )
        return _adopted(array)

    def types(self, function: Function, types: Sequence[ArrayType], device: str) -> list[ArrayType]:
        results = jax.eval_shape(function, *map(_struct, types))
        return [ArrayType(result.shape, result.dtype.kind == "c") for result in results]

    def values(self, function: Function, given: Sequence[Any]) -> list[Any]:
        return list(map(jnp.asarray, function(*given)))

    def gradients(self, function: Callable[..., Any], given: Sequence[Any], seed: Any) -> list[Any]:
        def overlap(arrays: Sequence[Any]) -> jax.Array:
            return jnp.vdot(seed, function(*arrays)).real

        return list(map(jnp.conj, jax.grad(overlap)(given)))


def step(g: Callable[..., Any]) -> Callable[..., Any]:
    """`g`, which is written in JAX, as a function of fields and numbers for `lqcd.grad` and `Action`.

    `g` gets each field as the lexicographic array of the whole lattice, on the field's device. A result with
    the lattice's site axes becomes a ScalarField, ColorField, SpinorField or MatrixField, by its last axes.
    """
    return foreign_step(_Jax(), g)
