"""What a NumPy user in a notebook tries first."""

import warnings

import matplotlib.figure
import numpy as np
import pytest
from support import make_lattice, make_links

import lqcd
from lqcd.testing import assert_close


@pytest.fixture
def hmc():
    return lqcd.HMC(make_links(make_lattice((4, 4, 4, 4))), lqcd.Leapfrog([lqcd.GaugeAction(5.5)], 2), seed=1)


def test_a_run_without_a_loop_warns(hmc):
    with pytest.warns(RuntimeWarning, match=r"for step in hmc.run\(5\)") as caught:
        hmc.run(5)
    assert caught[0].filename == __file__
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        steps = hmc.run(5)
        assert "without a loop" in repr(steps)
        assert next(steps).index == 1
        del steps
    assert not caught


def test_histories_slice_complete_and_display(hmc):
    assert hmc.history._repr_html_() is None
    with lqcd.profile() as profile:
        list(hmc.run(5, thermalize=3))
    whole, part = hmc.history, hmc.history[2:]
    assert part.index.tolist() == [3, 4, 5] and part.tested.tolist() == [False, True, True]
    assert np.array_equal(part.force_norm, whole.force_norm[2:]) and part.acceptance == whole.acceptance
    with pytest.raises(TypeError, match=r"history.delta_h\[-1\]"):
        whole[-1]
    assert {"delta_h", "acceptance"} <= set(dir(whole)) and {"analysis", "Dirac"} <= set(dir(lqcd))
    assert "3 trajectories" in part._repr_html_() and "<td>GaugeAction" in part._repr_html_()
    assert f"<td>{profile.kernels[0].kernel}</td>" in profile._repr_html_()


def test_closeness_with_an_absolute_tolerance_and_of_operators(U):
    assert_close([3e-9, 4e-9], [0, 0], atol=6e-9)
    D = lqcd.Dirac(U, kappa=0.12, mu=0.1)
    assert_close((D @ D).H, D.H @ D.H)
    assert_close(lqcd.Dirac(U.convert(precision="single"), kappa=0.12, mu=0.1).schur(), D.schur())
    assert_close(D + 1e-3, D, atol=1.1e-3)
    for pair, atol in [
        (([3e-9, 4e-9], [0, 0]), 4e-9),
        ((D + 1e-3, D), 0.9e-3),
        ((np.nan, 0), 1),
        ((D, D.H), 0),
    ]:
        with pytest.raises(AssertionError, match="not close"):
            assert_close(*pair, atol=atol)
    with pytest.raises(TypeError, match="only with an operator"):
        assert_close(D, np.eye(3))


def test_plots_show_a_real_number_or_a_norm(lattice, U):
    def shown(field):
        return field.plot(3, 1, ax=matplotlib.figure.Figure().subplots()).images[0].get_array().data

    density, psi = U.charge_density(), lqcd.SpinorField.gaussian(lattice, 1, 2)
    assert_close(shown(density), density.gather()[3, 1].real)
    assert_close(shown(psi) ** 2, psi.inner(psi).sum(0).gather()[3, 1])
    assert_close(shown(U), np.full((6, 4), 12**0.5))
