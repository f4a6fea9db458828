"""The parameters that Dirac and the quark terms share."""

from collections.abc import Mapping
from typing import Any

from lqcd._expressions.traced_arrays import real_number
from lqcd._runtime import checks

# Those for open boundaries, the exponential clover term and anisotropy, with their defaults.
VARIANTS: Mapping[str, Any] = {"cF": 1, "exponential": False, "xi": 1, "nu": 1, "csw_t": None}


def checked_variants(
    cF: float = 1, exponential: bool = False, xi: float = 1, nu: float = 1, csw_t: float | None = None
) -> dict[str, Any]:
    return {
        "cF": checks.real("cF", cF),
        "exponential": bool(checks.one_of("exponential", exponential, (False, True))),
        "xi": checks.positive("xi", xi),
        "nu": checks.positive("nu", nu),
        "csw_t": None if csw_t is None else checks.real("csw_t", csw_t),
    }


def hopping_parameter(kappa: Any, mass: Any, spatial_weight: float = 1) -> float:
    """`spatial_weight` is nu / xi."""
    if (kappa is None) == (mass is None):
        raise ValueError("give either kappa or mass")
    if mass is None:
        return real_number("kappa", kappa)
    inverse = 2 * real_number("mass", mass) + (2 + 6 * spatial_weight)
    if isinstance(inverse, float) and not inverse:
        raise ValueError(f"mass = {mass:g} makes kappa = 1 / (2 mass + {2 + 6 * spatial_weight:g}) infinite")
    return 1 / inverse
