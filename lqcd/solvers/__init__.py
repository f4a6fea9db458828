"""Solvers for any Operator. To them, the two flavours of a doublet are one column."""

from lqcd.solvers._lanczos import eigsh
from lqcd.solvers._multishift import multishift_cg
from lqcd.solvers._plain import bicgstab, cg, gcr
from lqcd.solvers._solution import Solution

__all__ = ["Solution", "bicgstab", "cg", "eigsh", "gcr", "multishift_cg"]
