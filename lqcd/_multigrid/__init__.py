"""Adaptive multigrid: the set-up is here, and the cycle in csrc/solvers/multigrid.c."""
