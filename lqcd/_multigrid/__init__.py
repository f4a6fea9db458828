"""Adaptive multigrid: the set-up is here, and the cycle in csrc/multigrid/cycle.c."""
