"""What the manual says of other programs' quark conventions, against their operators written out here."""

import file_formats as ff
import numpy as np
from formulas import GAMMA, GAMMA5, ahead, dagger
from support import assert_close, data_file, links_array

import lqcd

EXTENTS, KAPPA = (2, 4, 2, 4), 0.12
PAULI = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
# For x, y, z and t. tmLQCD's gamma5 is diag(1, 1, -1, -1) like ours, which is minus the product of these.
TMLQCD_GAMMA = [*(np.kron([[0, -1j], [1j, 0]], s) for s in PAULI), np.kron([[0, -1], [-1, 0]], np.eye(2))]


def hopped(links, psi, gammas):
    """The hopping term of periodic quarks, with (1 - gamma) on the forward hop."""
    total = 0
    for mu, gamma in enumerate(gammas):
        forward = ahead(psi, mu) @ links[mu].swapaxes(-1, -2)
        backward = ahead(psi @ dagger(links[mu]).swapaxes(-1, -2), mu, -1)
        total = total + (np.eye(4) - gamma) @ forward + (np.eye(4) + gamma) @ backward
    return total


def tmlqcd_operator(links, psi, kappa, two_kappa_mu):
    """(1 + i 2KappaMu gamma5 - kappa H) / (2 kappa), with the boundary sign spread over the time links."""
    phased = links * np.array([1, 1, 1, np.exp(1j * np.pi / len(psi))]).reshape(4, *[1] * 6)
    return (psi + 1j * two_kappa_mu * GAMMA5 @ psi - kappa * hopped(phased, psi, TMLQCD_GAMMA)) / (2 * kappa)


def test_tmlqcds_own_solution_solves_that_operator():
    links = lqcd.read_gauge(data_file("gauge/tmlqcd_4x4x4x8_old.ildg")).to_array()
    records = ff.lime_records(data_file("gauge/tmlqcd_propagator_column4.lime").read_bytes())
    (data,) = (payload for type, _, payload in records if type == "scidac-binary-data")
    solution = np.frombuffer(data, f">c{len(data) // (512 * 12)}").astype(complex).reshape(8, 4, 4, 4, 4, 3)
    residual = tmlqcd_operator(links, solution, 0.15, 0)
    residual[0, 0, 0, 0, 1, 1] -= 1
    assert np.linalg.norm(residual) < 5e-8


def test_tmlqcds_mu_is_our_minus_mu(saved):
    lattice, links, mu = lqcd.Lattice(EXTENTS), links_array(EXTENTS), 0.3

    def read(array):
        data = array.astype(">c16").tobytes()
        header = ff.xml("etmcFormat", precision=64, flavours=1, lx=2, ly=4, lz=2, lt=4)
        content = ff.lime([("etmc-propagator-format", header), ("scidac-binary-data", data)])
        return lqcd.read_spinor(saved(content), lattice)

    solution = ff.random_spinors(EXTENTS)
    source = tmlqcd_operator(links, solution, KAPPA, 2 * KAPPA * mu)
    D = lqcd.Dirac(lqcd.GaugeField.from_array(lattice, links), kappa=KAPPA, mu=-mu)
    assert_close(D @ read(solution), 2 * KAPPA * read(source))


def test_milcs_solutions_are_ours_between_gamma5s():
    lattice, links = lqcd.Lattice(EXTENTS), links_array(EXTENTS)
    D = lqcd.Dirac(lqcd.GaugeField.from_array(lattice, links), kappa=KAPPA, boundary=(1, 1, 1, 1))
    S = D.propagator(lqcd.point_source(lattice), rtol=1e-13).to_array()
    X = np.einsum("ab,b...->a...", GAMMA5, GAMMA5 @ S) / (2 * KAPPA)
    sources = X - KAPPA * np.array([[hopped(links, x, -np.array(GAMMA)) for x in spin] for spin in X])
    assert_close(sources, lqcd.point_source(lattice).to_array(), 1e-12)
