"""Checks of open boundaries, the exponential clover term, anisotropy and reweighting."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

import lqcd
from lqcd._differences import relative_distance
from lqcd._validation.check import Check, Setting
from lqcd._validation.exact import GAMMA

EXTENTS = (4, 4, 2, 8)
ANISOTROPY: dict[str, Any] = {"xi": 2.5, "nu": 1.2}


def _free_operators(lattice: lqcd.Lattice, mass: float, cF: float, spatial_weight: float) -> np.ndarray:
    """M / 2 kappa on open unit links: for each spatial momentum, a matrix in the inner slices and spin."""
    slices, one = lattice.extents[3] - 2, np.eye(4)
    diagonal = np.full(slices, mass + 1)
    diagonal[[0, -1]] += cF - 1
    in_time = np.kron(np.diag(diagonal), one) - sum(
        np.kron(np.eye(slices, k=step), one - step * GAMMA[3]) / 2 for step in (1, -1)
    )
    momenta = itertools.product(*(2 * np.pi * np.arange(n) / n for n in lattice.extents[:3]))
    in_space = ((1 - np.cos(p)).sum() * one + 1j * np.tensordot(np.sin(p), GAMMA[:3], 1) for p in momenta)
    return np.array([in_time + spatial_weight * np.kron(np.eye(slices), term) for term in in_space])


def _free_quarks(lattice: lqcd.Lattice) -> Iterator[Check]:
    U, mass, cF, mu = lqcd.GaugeField.unit(lattice, open_time=True), 0.3, 1.2, 0.25
    for name, anisotropy in (("anisotropic", ANISOTROPY), ("open", {})):
        D = lqcd.Dirac(U, mass=mass, cF=cF, **anisotropy)
        operators = _free_operators(lattice, mass, cF, D.nu / D.xi)
        expected = 3 * (abs(np.linalg.inv(operators)[:, 8:12, :4]) ** 2).sum(axis=(1, 2)).mean()
        pion = lqcd.pion(D.propagator(lqcd.point_source(lattice, (0, 0, 0, 1)), rtol=1e-12))
        yield Check(f"free {name} pion at t = 3", pion[3], expected, 1e-10, "momentum sum")
    X = np.linalg.svd(operators, compute_uv=False) ** 2
    mean, error = lqcd.reweighting_factor(D, mu, 1, even_odd=False, sources=16, progress=False)
    exact = np.prod(X * (X + 2 * mu**2) / (X + mu**2) ** 2) ** 3
    yield Check("free reweighting factor", mean, exact, 5 * error, "dense determinants")


def _magnetic_field(lattice: lqcd.Lattice) -> Iterator[Check]:
    """Colour c has the plaquette exp(i angles[c]) in the plane xy, and all others are 1."""
    angles, slices = 2 * np.pi * np.array([1, 0, -1]) / lattice.extents[0], lattice.extents[3]
    t, _, _, x = np.indices(lattice.shape)[(..., *lattice.local_slices, None)]
    links = np.exp(1j * np.multiply.outer([0, 1, 0, 0], x * angles))
    links[3] *= t < slices - 1
    U = lqcd.GaugeField.from_array(lattice, links[..., None] * np.eye(3), open_time=True)
    energy = np.sum(np.sin(angles) ** 2) * (slices - 2) / slices
    yield Check("open energy density", U.energy(), energy, 1e-13, "closed form")

    beta, cG, xi, kappa, csw = 6.0, 1.3, 2.0, 0.13, 1.9
    action = lqcd.GaugeAction(beta, cG=cG, xi=xi).action(U) / math.prod(lattice.extents[:3])
    expected = beta / xi * (slices - 2 + cG) * (1 - np.cos(angles).mean())
    yield Check("open anisotropic gauge action", action, expected, 1e-12, "closed form")

    psi = lqcd.SpinorField.gaussian(lattice, 1)
    exponents = kappa * csw * np.outer((-1j * GAMMA[0] @ GAMMA[1]).diagonal().real, np.sin(angles))
    image = psi.gather()
    image[1:-1] *= np.exp(exponents)
    difference = relative_distance(lqcd.Dirac(U, kappa=kappa, csw=csw, exponential=True).local @ psi, image)
    yield Check("exponential clover term", difference, 0, 1e-13, "closed form")


def checks(setting: Setting) -> Iterator[Check]:
    lattice = setting.lattice_near(EXTENTS)
    yield from _magnetic_field(lattice)
    yield from _free_quarks(lattice)
    U = lqcd.GaugeField.random(lattice, 1, 0.4, open_time=True)
    quarks = lqcd.TwoFlavors(
        mass=0.5, csw=1.5, csw_t=1, cF=1.2, exponential=True, regulator=0.1, **ANISOTROPY
    )
    terms: dict[str, Any] = {
        "open Symanzik force": lqcd.GaugeAction.symanzik(3.9, cG=1.1),
        "HadSpec's gauge force": lqcd.GaugeAction.hadspec(1.5, 4.3, 0.73),
        "quark force with all of these": lqcd.Stout(quarks, 0.14, spatial=True),
    }
    for name, term in terms.items():
        yield Check(name, lqcd.check_force(term, U), 0, 1e-6, "finite differences")
