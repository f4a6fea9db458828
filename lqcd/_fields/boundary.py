"""Boundary conditions: psi(x + L_mu) = boundary[mu] psi(x), where a phase of 0 closes that edge.

A hop backwards across the edge gets 1 / boundary[mu], so a modulus other than 1 is a chemical potential.

Kernels take the four phases as they are. csrc/core/boundary.c finds the ranks and sites that they act on.
"""

from typing import Any

from lqcd._runtime import checks

Boundary = tuple[complex, ...]

PERIODIC: Boundary = (1, 1, 1, 1)
ANTIPERIODIC: Boundary = (1, 1, 1, -1)  # in time
ROUNDING = 1e-7  # a modulus this close to 1 counts as 1
GREATEST_MODULUS = 1e15  # its square fits in single precision


def checked_boundary(phases: Any) -> Boundary:
    checked = tuple(checks.number("a boundary phase", phase) for phase in checks.four("boundary", phases))
    if any(phase and not 1 / GREATEST_MODULUS <= abs(phase) <= GREATEST_MODULUS for phase in checked):
        raise ValueError(
            f"each boundary phase must be 0, or have a modulus between {1 / GREATEST_MODULUS:.0e} and "
            f"{GREATEST_MODULUS:.0e}, not {phases}"
        )
    return checked


def _is_own_mirror(phase: complex) -> bool:
    return not phase or abs(abs(phase) - 1) <= ROUNDING


def backward_weights(boundary: Boundary) -> tuple[float, ...]:
    """The size of a hop backwards across each edge, over that of the hop forwards."""
    return tuple(1 if _is_own_mirror(phase) else abs(phase) ** -2 for phase in boundary)


def mirrored(boundary: Boundary) -> Boundary:
    """1 / conj(phase), which is what the adjoint of a hop has. It reverses the chemical potential."""
    return tuple(phase * weight for phase, weight in zip(boundary, backward_weights(boundary), strict=True))


def simplified(boundary: Boundary) -> Boundary:
    """The same phases as one would write them, such as (1, 1, 1, -1)."""
    return tuple(z if z.imag else int(z.real) if z.real == int(z.real) else z.real for z in boundary)


def winding_factor(phase: complex, windings: int) -> complex:
    """For going round that often, forwards or backwards. Exact for 1, -1, i and -i, and keeps modulus 1."""
    if not _is_own_mirror(phase):
        return phase**windings
    phase, exponent = phase if windings > 0 else complex(phase).conjugate(), abs(windings)
    # Python multiplies only up to an exponent of 100, and beyond that goes through a rounded angle.
    if exponent <= 100 or not phase:
        return phase ** min(exponent, 100)
    power: complex = 1
    for bit in f"{exponent:b}":
        power *= power * phase if bit == "1" else power
        power /= abs(power)
    return power
