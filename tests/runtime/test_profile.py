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
