import functools

import numpy as np
import pytest

import lqcd


def test_calls_flops_and_bytes_are_counted(U):
    D, psi = lqcd.Dirac(U, kappa=0.1), lqcd.SpinorField.gaussian(U.lattice, 0, parity="even")
    D.dslash(psi)
    with lqcd.profile() as outer:
        U.plaquette()
        with lqcd.profile() as inner:
            for _ in range(3):
                D.dslash(psi)
    U.plaquette()
    (hop,), sites = inner.kernels, U.lattice.volume / 2
    assert (hop.precision, hop.calls) == ("double", 3)
    assert hop.gbytes_per_second * hop.seconds * 1e9 == pytest.approx(3 * sites * 8 * (2 * 24 + 8 * 18))
    assert hop.gflops * hop.seconds * 1e9 == pytest.approx(3 * sites * 1320, rel=0.1)
    assert {row.kernel: row.calls for row in outer.kernels} == {hop.kernel: 3, "plaquette": 1}
    header, *rows = str(outer).splitlines()
    assert "GFLOP/s" in header and "GB/s" in header and len(rows) == 2


def test_an_exception_ends_the_recording(U):
    with pytest.raises(KeyError), lqcd.profile() as recorded:
        U.plaquette()
        raise KeyError
    assert [row.kernel for row in recorded.kernels] == ["plaquette"]


def counted(work, kernel=None):
    """The flops and bytes of one kernel, or of all, in the second call."""
    work()
    with lqcd.profile() as recorded:
        work()
    rows = [row for row in recorded.kernels if kernel in (None, row.kernel)]
    assert rows
    return sum(1e9 * row.seconds * np.array([row.gflops, row.gbytes_per_second]) for row in rows)


@pytest.fixture
def whole():
    """Links on a lattice without halos."""
    return lqcd.GaugeField.random(lqcd.Lattice((4, 6, 4, 8)), 0, width=0.3)


LINKS, CLOVER, INVERSE = 8 * 18, 2 * 28, 2 * 36


@pytest.mark.parametrize(
    "action, batch, flops, reals",
    [
        ({}, (), 1320, 48 + LINKS),
        ({}, (5,), 5 * 1320, 5 * 48 + LINKS),
        ({"mu": 0.1}, (), 1320 + 48 + 24, 48 + LINKS),
        ({"csw": 1.0}, (), 1320 + 504, 48 + LINKS + INVERSE),
        ({"csw": 1.0, "mu": 0.1}, (), 1320 + 504 + 48 + 504, 48 + LINKS + CLOVER + INVERSE),
        ({"mu": 0.1, "epsilon": 0.05}, (2,), 2 * (1320 + 96 + 24), 2 * 48 + LINKS),
    ],
)
def test_a_hop_counts_its_local_term(whole, action, batch, flops, reals):
    D = lqcd.Dirac(whole, kappa=0.1, **action)
    psi, sites = lqcd.SpinorField.gaussian(whole.lattice, 0, batch, parity="even"), whole.lattice.volume / 2
    assert counted(lambda: D.dslash(psi)) == pytest.approx([sites * flops, sites * 8 * reals])


def test_the_whole_operator_reads_its_source_and_each_link_once(whole):
    D, psi = lqcd.Dirac(whole, kappa=0.1, csw=1.0), lqcd.SpinorField.gaussian(whole.lattice, 0)
    each = np.array([1320 + 24 + 504 + 48, 8 * (48 + 4 * 18 + CLOVER)])
    assert counted(lambda: D @ psi) == pytest.approx(whole.lattice.volume * each)


def test_a_halo_adds_bytes_but_no_flops():
    lattice = lqcd.Lattice((6, 6, 6, 10), force_halo="t")
    D = lqcd.Dirac(lqcd.GaugeField.random(lattice, 0), kappa=0.1)
    psi, sites, face = lqcd.SpinorField.gaussian(lattice, 0, parity="even"), lattice.volume / 2, 6**3 / 2
    packed, read = 2 * (24 + 12) + 18, 2 * 12
    expected = [sites * 1320, 8 * (sites * (48 + LINKS) + face * (packed + read))]
    assert counted(lambda: D.dslash(psi)) == pytest.approx(expected)


@pytest.mark.parametrize("reals", [24, 18, 2])
def test_records_of_any_size_count_their_own_numbers(whole, reals):
    field = {24: lqcd.SpinorField.gaussian(whole.lattice, 0), 18: whole[0], 2: whole[0].trace()}[reals]
    other, numbers = 2 * field, reals * whole.lattice.volume
    assert counted(lambda: 2j * field) == pytest.approx([3 * numbers, 16 * numbers])
    assert counted(lambda: field + other) == pytest.approx([7 * numbers, 24 * numbers])


def test_a_field_that_is_given_twice_is_read_once(whole):
    psi = lqcd.SpinorField.gaussian(whole.lattice, 0)
    assert counted(psi.norm2)[1] == pytest.approx(whole.lattice.volume * 8 * 24)


def test_a_copy_to_an_array_counts_both_sides(whole):
    psi = lqcd.SpinorField.gaussian(whole.lattice, 0)
    assert counted(psi.to_array, "write_array") == pytest.approx([0, whole.lattice.volume * 2 * 8 * 24])


def test_overrelaxation_writes_one_direction_of_one_parity(whole):
    """A sweep is eight launches, on links of 12 reals."""
    sweep = functools.partial(lqcd.heatbath, whole, 6.0, lqcd.Random(0), sweeps=1, overrelax=1)
    assert counted(sweep, "overrelax")[1] == pytest.approx(8 * whole.lattice.volume / 2 * 8 * (8 * 12 + 12))


@pytest.mark.parametrize("flavours", [1, 2])
def test_only_shifts_that_are_still_iterated_count(whole, flavours):
    """Each reads and writes two vectors. All share the residuals, which come 12 at a time."""
    S = lqcd.Dirac(whole, kappa=0.1, **({"mu": 0.1, "epsilon": 0.05} if flavours == 2 else {})).schur()
    b = lqcd.SpinorField.gaussian(whole.lattice, 0, (2,) * (flavours - 1), parity="even")
    with lqcd.profile() as recorded:
        solution = lqcd.solvers.multishift_cg(S.H @ S, b, [0, 1e3, 1e6], sloppy="double")
    (row,) = (row for row in recorded.kernels if row.kernel == "shifted_directions")
    spinors, residuals = flavours * whole.lattice.volume / 2, solution.iterations + 1
    updates = row.calls + 2  # the large shifts are dropped after the first
    assert row.calls == -(-residuals // 12) > 1
    assert 1e9 * row.seconds * row.gflops == pytest.approx(spinors * 96 * (updates + residuals + 2 * 12))
    assert 1e9 * row.seconds * row.gbytes_per_second == pytest.approx(
        spinors * 192 * (4 * updates + residuals)
    )
