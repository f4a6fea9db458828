"""Stored pickles name this module."""

from lqcd._runtime.random import Random

__all__ = ["Random"]
