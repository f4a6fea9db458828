"""Solvers for any Operator. They know it only by its space, whose columns may be groups of items."""

from lqcd.solvers._eigsh import eigsh
from lqcd.solvers._krylov import bicgstab, cg, gcr
from lqcd.solvers._multishift import multishift_cg
from lqcd.solvers._solution import Solution

__all__ = ["Solution", "bicgstab", "cg", "eigsh", "gcr", "multishift_cg"]
