"""Kernel calls are checked against their KERNEL lines, and ghosts are deep enough and fresh."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from support import assert_close, links_array, make_lattice, make_links, spinor_array, upload

import lqcd
from lqcd import GaugeField, MatrixField, SpinorField
from lqcd._fields.base import storage_of
from lqcd._runtime import core, kernels

ROOT = Path(__file__).parents[2]


def test_the_stubs_are_those_of_the_kernels():
    stubs = runpy.run_path(str(ROOT / "tools/kernel_stubs.py"))["stubs"]()
    assert (ROOT / "lqcd/_runtime/kernels.pyi").read_text(encoding="utf-8") == stubs + "\n", (
        "`make stubs` renews them"
    )
    declared = {
        line.split(":")[0]
        for line in (ROOT / "lqcd/_core.pyi").read_text(encoding="utf-8").splitlines()
        if line[:2].isupper()
    }
    assert declared == {name for name in dir(core) if name.isupper()}


def test_a_call_that_does_not_fit_its_kernel_is_refused(U):
    lattice = U.lattice
    psi, batch = SpinorField.gaussian(lattice, 0), SpinorField.zeros(lattice, 3)
    elsewhere = SpinorField.zeros(lqcd.Lattice((2, 2, 2, 2)))
    for error, message, call in [
        (TypeError, "needs 'b'", lambda: kernels.combine(lattice, out=psi, x=psi, a=1)),
        (TypeError, "needs 'source'", lambda: kernels.copy(lattice, out=psi)),
        (ValueError, "needs 'source'", lambda: kernels.copy(lattice, out=psi, source=None)),
        (TypeError, "no member 'sauce'", lambda: kernels.copy(lattice, out=psi, sauce=psi)),
        (TypeError, "Field", lambda: kernels.copy(lattice, out=psi, source=np.zeros(3))),
        (ValueError, "cannot take 24 reals", lambda: kernels.plaquette(lattice, links=psi, boundary=1)),
        (ValueError, "cannot take 18 reals", lambda: kernels.copy(lattice, out=psi, source=U[0])),
        (ValueError, "needs 4 items", lambda: kernels.plaquette(lattice, links=U[0], boundary=1)),
        (ValueError, "too few items", lambda: kernels.copy(lattice, 4, out=batch, source=batch)),
        (ValueError, "lacks a parity", lambda: kernels.copy(lattice, out=psi, source=psi.even)),
        (ValueError, "another lattice", lambda: kernels.copy(lattice, out=psi, source=elsewhere)),
        (ValueError, "4 numbers", lambda: kernels.rectangle(lattice, 4, links=U, weights=[1, 2])),
    ]:
        with pytest.raises(error, match=message):
            call()


def ghost_fills(call):
    with lqcd.profile() as profile:
        result = call()
    return result, sum(row.calls for row in profile.kernels if row.kernel == "fill_ghosts")


@pytest.mark.split
@pytest.mark.parametrize("by_kernel", [True, False])
def test_the_ghosts_of_links_are_kept_until_any_view_of_them_is_written(by_kernel):
    lattice = make_lattice(force_halo="xyzt")
    U, new = make_links(lattice), make_links(lattice, width=0.9)
    assert [ghost_fills(U.plaquette)[1] for _ in range(2)] == [4, 0]
    part, source = (storage_of(links).part(2, 1, 1, core.BOTH) for links in (U, new))
    kernels.copy(lattice, out=part, source=source) if by_kernel else part.set(source)
    mixed = np.array(links_array())
    mixed[2] = links_array(width=0.9)[2]
    assert ghost_fills(U.plaquette) == (upload(GaugeField, lattice, mixed).plaquette(), 4)


@pytest.mark.split
@pytest.mark.parametrize("extents", [(8, 6, 4, 16), (2, 10, 6, 12)])
@pytest.mark.parametrize("halo", ["", "xyzt", "yt"])
def test_shifts_through_ghosts_of_each_depth(extents, halo):
    lattice, array, phases = (
        make_lattice(extents, force_halo=halo),
        spinor_array(extents),
        (1j, -1, 0, np.exp(0.4j)),
    )
    psi = upload(SpinorField, lattice, array)
    for mu, extent in enumerate(extents):
        for steps in (-7, -4, -3, -2, 1, 2, 3, 4, 5):
            windings = (np.arange(extent) + steps) // extent
            factors = np.where(windings < 0, np.conj(phases[mu]), phases[mu]) ** np.abs(windings)
            expected = np.roll(array, -steps, 3 - mu) * factors.reshape(-1, *(1,) * (mu + 2))
            np.testing.assert_allclose(psi.shift(mu, steps, phases).gather(), expected, atol=1e-14)
            assert_close(
                psi.even.shift(mu, steps, phases) + psi.odd.shift(mu, steps, phases),
                psi.shift(mu, steps, phases),
                0,
            )


def test_ghosts_deeper_than_the_block_are_refused():
    lattice = lqcd.Lattice((2, 2, 2, 2), force_halo="z")
    source, out = (MatrixField.momenta(lattice, seed) for seed in (0, 1))
    with pytest.raises(ValueError, match="too thin along z"):
        kernels.shift(lattice, out=out, source=source, mu=2, steps=3, boundary=(1, 1, 1, 1), ghost_depth=3)
