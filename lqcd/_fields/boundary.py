"""Boundary conditions: psi(x + L_mu) = boundary[mu] psi(x), where a phase of 0 closes that edge.

Kernels take the four phases as they are. csrc/core/boundary.c finds the ranks and sites that they act on.
"""

from typing import Any

from lqcd._runtime import checks

Boundary = tuple[complex, ...]

PERIODIC: Boundary = (1, 1, 1, 1)
ANTIPERIODIC: Boundary = (1, 1, 1, -1)  # in time


def checked_boundary(phases: Any) -> Boundary:
    checked = tuple(checks.number("a boundary phase", phase) for phase in checks.four("boundary", phases))
    if any(phase and abs(abs(phase) - 1) > 1e-7 for phase in checked):
        raise ValueError(f"each boundary phase must have modulus 1, or be 0, not {phases}")
    return checked


def simplified(boundary: Boundary) -> Boundary:
    """The same phases as one would write them, such as (1, 1, 1, -1)."""
    return tuple(z if z.imag else int(z.real) if z.real == int(z.real) else z.real for z in boundary)


def winding_factor(phase: complex, windings: int) -> complex:
    """For going round that often, forwards or backwards. Exact for 1, -1, i and -i, and of modulus 1."""
    phase, exponent = phase if windings > 0 else complex(phase).conjugate(), abs(windings)
    # Python multiplies only up to an exponent of 100, and beyond that goes through a rounded angle.
    if exponent <= 100 or not phase:
        return phase ** min(exponent, 100)
    power: complex = 1
    for bit in f"{exponent:b}":
        power *= power * phase if bit == "1" else power
        power /= abs(power)
    return power
