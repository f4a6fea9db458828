"""Devices, ranks, caches, kernels and long work. `core` is the extension."""

from lqcd import _core as core

__all__ = ["core"]
