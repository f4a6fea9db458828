"""lqcd inside PyTorch, and PyTorch inside lqcd."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch

from lqcd._expressions.foreign_steps import Function, foreign_step
from lqcd._expressions.graph import ArrayType
from lqcd._expressions.recording import Recording
from lqcd._fields.device_array import DeviceArray

__all__ = ["function", "step"]


def _is_complex(value: Any) -> bool | None:
    is_inexact = isinstance(value, torch.Tensor) and (value.is_complex() or value.is_floating_point())
    return value.is_complex() if is_inexact else None


def _adopted(array: Any, device: Any) -> torch.Tensor:
    return torch.from_dlpack(array) if isinstance(array, DeviceArray) else torch.tensor(array, device=device)


def _plain(tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    """Tensors whose memory holds their numbers, as DLPack needs."""
    return [tensor.detach().resolve_conj().resolve_neg().contiguous() for tensor in tensors]


class _Recorded(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, recording: Recording, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        context.recording = recording
        context.save_for_backward(*tensors)
        device = tensors[0].device if tensors else "cpu"
        return tuple(_adopted(value, device) for value in recording.values(_plain(tensors)))

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, *seeds: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        def fitted(gradient: Any, tensor: torch.Tensor) -> torch.Tensor | None:
            if gradient is None:
                return None
            own = _adopted(gradient, tensor.device)
            return (own if tensor.is_complex() else own.real).to(tensor)

        tensors, needed = context.saved_tensors, context.needs_input_grad[1:]
        return None, *map(
            fitted, context.recording.gradients(_plain(tensors), _plain(seeds), needed), tensors
        )


def function(f: Callable[..., Any]) -> Callable[..., Any]:
    """`f`, which is written in lqcd, as a function of tensors that autograd can differentiate.

    Inside `f`, small tensors act as under `lqcd.grad`, and `from_array` makes fields of those with site axes.
    A field that `f` returns becomes this rank's lexicographic tensor.
    """

    @functools.wraps(f)
    def on_tensors(*args: Any, **keywords: Any) -> Any:
        recording = Recording(f, (args, keywords), _is_complex)
        return recording.result(_Recorded.apply(recording, *recording.arrays))

    return on_tensors


class _Torch:
    def adopt(self, array: Any, device: str) -> torch.Tensor:
        return _adopted(array, device)

    def types(self, function: Function, types: Sequence[ArrayType], device: str) -> list[ArrayType]:
        """By a call on ones, since a module's parameters do not mix with tensors that have no numbers."""
        dtypes = {True: torch.complex128, False: torch.float64}
        ones = [torch.ones(own.shape, dtype=dtypes[own.is_complex], device=device) for own in types]
        return [ArrayType(tuple(result.shape), result.is_complex()) for result in self.values(function, ones)]

    def values(self, function: Function, given: Sequence[Any]) -> list[Any]:
        with torch.no_grad():
            return _plain(list(map(torch.as_tensor, function(*given))))

    def gradients(self, function: Callable[..., Any], given: Sequence[Any], seed: Any) -> list[Any]:
        with torch.enable_grad():
            variables = [tensor.requires_grad_() for tensor in given]
            result = function(*variables)
            overlap = (seed.to(result.device).conj() * result).real.sum()
            return _plain(torch.autograd.grad(overlap, variables, materialize_grads=True))


def step(g: Callable[..., Any]) -> Callable[..., Any]:
    """`g`, which is written in PyTorch, as a function of fields and numbers for `lqcd.grad` and `Action`.

    `g` gets each field as the lexicographic tensor of the whole lattice, on the field's device. A result with
    the lattice's site axes becomes a ScalarField, ColorField, SpinorField or MatrixField, by its last axes.
    """
    return foreign_step(_Torch(), g)
