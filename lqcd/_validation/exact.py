"""Checks whose answers are exact: symmetries, closed forms, and one computation done in two ways."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import lqcd
from lqcd._differences import TOLERANCES, random_transformation, relative_distance
from lqcd._validation.check import Check, Setting

EXTENTS = (4, 6, 8, 12)  # all different, so that swapped axes show
QUARKS: dict[str, Any] = {"kappa": 0.125, "csw": 1.3, "mu": 0.11}
GAMMA = lqcd.gamma(["gx", "gy", "gz", "gt"])


def _random_fields(lattice: lqcd.Lattice) -> tuple[lqcd.GaugeField, lqcd.SpinorField]:
    rng = lqcd.Random(1)
    return lqcd.GaugeField.random(lattice, rng, 0.4), lqcd.SpinorField.gaussian(lattice, rng, 2)


def symmetries(setting: Setting) -> Iterator[Check]:
    U, psi = _random_fields(setting.lattice_near(EXTENTS))
    transformed, g = random_transformation(U, lqcd.Random(2))
    yield Check("plaquette", transformed.plaquette().total, U.plaquette().total, 1e-13, "gauge invariance")
    D, moved = (lqcd.Dirac(links, **QUARKS, epsilon=0.07) for links in (U, transformed))
    yield Check(
        "doublet M", relative_distance(moved @ (g @ psi), g @ (D @ psi)), 0, 1e-13, "gauge covariance"
    )
    yield Check(
        "doublet A^-1 A", relative_distance(D.local_inverse @ D.local @ psi, psi), 0, 1e-13, "identity"
    )
    D, mirrored = lqcd.Dirac(U, **QUARKS), lqcd.Dirac(U, **QUARKS | {"mu": -QUARKS["mu"]})
    difference = relative_distance((mirrored @ psi.gamma("g5")).gamma("g5"), D.H @ psi)
    yield Check("twisted clover adjoint", difference, 0, 1e-13, "gamma5-hermiticity")


def antiperiodic_momenta(lattice: lqcd.Lattice) -> np.ndarray:
    """p[mu, t, z, y, x] for every mode that is antiperiodic in time."""
    numbers = np.indices(lattice.shape)[::-1].T + np.array([0, 0, 0, 0.5])
    return (2 * np.pi * numbers / lattice.extents).T


def free_pion(lattice: lqcd.Lattice, propagator: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """For a propagator that is a function of Wilson's w = sum_mu 1 - cos p_mu + i gamma_mu sin p_mu.

    The sum over gammas squares to a number, so w counts as complex. The five terms of S(p) are orthogonal.
    """
    p = antiperiodic_momenta(lattice)
    length = np.linalg.norm(np.sin(p), axis=0)
    S = propagator((1 - np.cos(p)).sum(axis=0) + 1j * length)
    in_time = np.fft.ifft(np.concatenate([[S.real], S.imag * np.sin(p) / length]), axis=1)
    return 12 * (abs(in_time) ** 2).sum(axis=0).mean(axis=(1, 2, 3))


def free_field(setting: Setting) -> Iterator[Check]:
    lattice, mass = setting.lattice_near((4, 4, 4, 8)), 0.1
    D = lqcd.Dirac(lqcd.GaugeField.unit(lattice), mass=mass)
    p = antiperiodic_momenta(lattice)[:, 2, 3, 0, 1]
    wave = np.exp(1j * np.tensordot(p[::-1], np.indices(lattice.shape), 1))[..., None, None] * np.eye(4, 3)
    symbol = (mass + (1 - np.cos(p)).sum()) * np.eye(4) + 1j * np.tensordot(np.sin(p), GAMMA, 1)
    image = D @ lqcd.SpinorField.from_array(lattice, wave[lattice.local_slices])
    yield Check(
        "M on a plane wave", relative_distance(image, 2 * D.kappa * symbol @ wave), 0, 1e-13, "closed form"
    )
    pion = lqcd.pion(D.propagator(lqcd.point_source(lattice), rtol=1e-12))
    for t, expected in enumerate(free_pion(lattice, lambda wilson: 1 / (mass + wilson))[:5]):
        yield Check(f"pion at t = {t}", pion[t], expected, 1e-10, "momentum sum")


def abelian_background(setting: Setting) -> Iterator[Check]:
    """Colour c has the plaquette exp(i angles[plane, c]) in the planes xy and zt, so F = i sin(angles)."""
    lattice, coefficient, source = setting.lattice_near(EXTENTS), 0.2, "closed form"
    angles = 2 * np.pi * np.array([[1, 0, -1], [2, 1, -3]]) / np.array(lattice.extents)[[0, 2], None]
    _, z, _, x = np.indices(lattice.shape)[(..., *lattice.local_slices, None)]
    phases = np.array([0 * x * angles[0], x * angles[0], 0 * z * angles[1], z * angles[1]])
    U = lqcd.GaugeField.from_array(lattice, np.exp(1j * phases)[..., None] * np.eye(3))
    sines = np.sin(angles)
    traceless = sines - sines.mean(axis=1, keepdims=True)
    yield Check("plaquette", U.plaquette().total, (2 + np.cos(angles).mean()) / 3, 1e-13, source)
    yield Check("energy density", U.energy(), np.sum(traceless**2), 1e-12, source)
    charge = lattice.volume * traceless[0] @ traceless[1] / (4 * np.pi**2)
    yield Check("topological charge", U.topological_charge(), charge, 1e-12 * abs(charge), source)
    planes = [np.kron(GAMMA[2 * i] @ GAMMA[2 * i + 1], np.diag(1j * sines[i])) for i in range(2)]
    C, clover = np.eye(12) - coefficient * sum(planes), lqcd.CloverField.from_gauge(U, coefficient)
    blocks = np.broadcast_to([C[:6, :6], C[6:, 6:]], (*lattice.shape, 2, 6, 6))
    yield Check("clover term", relative_distance(clover, blocks), 0, 1e-13, source)
    yield Check(
        "log det C a site", sum(clover.log_det()) / lattice.volume, np.linalg.slogdet(C)[1], 1e-13, source
    )


def _samples(lattice: lqcd.Lattice) -> dict[str, tuple[Any, float]]:
    U, psi = _random_fields(lattice)
    D = lqcd.Dirac(U, **QUARKS)
    return {
        "random links": (U, 1e-13),
        "twisted clover M": (D @ psi, 1e-13),
        "flowed links": (lqcd.flow(U, 0.1, step=0.05).U, 1e-13),
        "mixed-precision solve": (D.solve(psi, rtol=1e-12, sloppy="half").x, 1e-10),
    }


def formats_and_devices(setting: Setting) -> Iterator[Check]:
    lattice = setting.lattice_near(EXTENTS)
    U, psi = _random_fields(lattice)
    exact = lqcd.Dirac(U, **QUARKS) @ psi
    for precision, reals in (("single", 12), ("half", 8)):
        D = lqcd.Dirac(U.convert(precision=precision, reconstruct=reals), **QUARKS)
        difference = relative_distance(D @ psi.convert(precision=precision), exact)
        yield Check(f"M in {precision}, {reals} reals", difference, 0, TOLERANCES[precision], "double")
    is_one_cpu = lattice.device == "cpu" and lattice.comm is None
    other = lqcd.Lattice(lattice.extents, device="cpu", force_halo="xyzt" if is_one_cpu else "")
    references, source = _samples(other), "the halo path" if is_one_cpu else "one CPU process"
    for name, (result, tolerance) in _samples(lattice).items():
        yield Check(name, relative_distance(result, references[name][0]), 0, tolerance, source)
