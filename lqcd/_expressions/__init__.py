"""Expressions as graphs: `einsum`, `contract`, `jit` and `grad`. docs/architecture.md follows one through."""
