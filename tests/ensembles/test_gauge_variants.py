"""Gauge actions and their chains, with open boundaries and with anisotropy."""

import numpy as np
import pytest
import variants
from support import (
    assert_close,
    make_lattice,
    make_links,
    make_open_links,
    slice_norms2,
    variant_case,
)

import lqcd
from lqcd import GaugeAction, GaugeField

SMALL = (4, 2, 6, 8)
BETA, T = 3.9, SMALL[3]
IMPROVED = variants.open_loops(T, -1 / 12, 1.3)
AS_LOOPS = {tuple(steps): BETA * weight[1] for steps, weight in IMPROVED}
# Whether time is open, the action, and its loops.
CASES = {
    "open": (True, GaugeAction(BETA), variants.open_loops(T)),
    "open_improved": (True, GaugeAction.symanzik(BETA, cG=1.3), IMPROVED),
    "open_loops": (True, GaugeAction.from_loops(AS_LOOPS, cG=1.3), IMPROVED),
    "anisotropic": (False, GaugeAction(BETA, xi=2.5), variants.anisotropic_loops(2.5)),
    "hadspec": (
        False,
        GaugeAction.hadspec(BETA, 4.3, 0.7, 0.9),
        variants.anisotropic_loops(4.3, True, 0.7, 0.9),
    ),
    "both": (
        True,
        GaugeAction(BETA, cG=0.8, xi=2),
        [(steps, weight * (2 if 4 in steps else 0.5)) for steps, weight in variants.open_loops(T, 0, 0.8)],
    ),
}


@pytest.mark.split
@pytest.mark.parametrize(("open_time", "action", "loops"), CASES.values(), ids=CASES)
def test_action_and_force(open_time, action, loops):
    U = (make_open_links if open_time else make_links)(make_lattice(SMALL))
    links = U.gather()
    assert_close(action.action(U), variants.gauge_action(links, BETA, loops))
    assert_close(action.force(U).gather(), variants.gauge_force(links, BETA, loops))


def test_a_loop_that_starts_downwards_is_counted_where_it_fits():
    unit = GaugeField.unit(make_lattice(SMALL), open_time=True)
    assert abs(GaugeAction.from_loops({(-4, 1, 4, 4, 4, -1, -4, -4): 1}).action(unit)) < 1e-12


def test_boundary_coefficients_need_open_links():
    U = make_links(make_lattice(SMALL))
    for call in GaugeAction(6, cG=1.1).force, GaugeAction.from_loops(AS_LOOPS, cG=2).action:
        with pytest.raises(ValueError, match="open_time=True"):
            call(U)
    with pytest.raises(ValueError, match="open_time=True"):
        lqcd.heatbath(U, 6.0, 1, cG=1.1)


def test_descriptions_name_only_what_is_not_the_default():
    assert repr(GaugeAction(6, cG=1, xi=1)) == "GaugeAction(beta=6)"
    assert repr(GaugeAction(6, cG=1.5, xi=2)) == "GaugeAction(beta=6, cG=1.5, xi=2)"


def test_the_heatbath_meets_the_schwinger_dyson_identity():
    """<|F|²> is a multiple of the mean of each link's loops, on boundary links too."""
    rng, beta, factors = lqcd.Random(1), 5.0, {"cG": 1.4, "xi": 1.5}
    action, U = GaugeAction(beta, **factors), GaugeField.unit(make_lattice((4, 4, 4, 4)), open_time=True)
    U, squares, curvatures = lqcd.heatbath(U, beta, rng, sweeps=10, overrelax=1, **factors), 0, 0
    for _ in range(40):
        U = lqcd.heatbath(U, beta, rng, overrelax=1, **factors)
        squares += slice_norms2(action.force(U))[0][[0, -1]].sum()
        shrunk = U.gather()
        shrunk[:3, [0, -1]] *= 1 + 1e-6
        larger = GaugeField.from_array(U.lattice, shrunk[:, *U.lattice.local_slices], open_time=True)
        curvatures -= 4 / 3 * (action.action(larger) - action.action(U)) / 1e-6
    assert abs(squares / curvatures - 1) < 0.03


def test_an_open_chain_restarts_and_refuses_the_other_boundary(tmp_path):
    lattice = lqcd.Lattice((2, 2, 4, 4))

    def chain(folder, open_time=True):
        U = GaugeField.random(lattice, 1, 0.3, open_time=open_time)
        return lqcd.HMC(U, lqcd.OMF4([GaugeAction.symanzik(4.8)], 5), checkpoint=folder and tmp_path / folder)

    *_, whole = chain(None).run(2)
    list(chain("open").run(1))
    *_, last = chain("open").run(2)
    assert last.U.open_time and abs(last.delta_h) < 0.05
    np.testing.assert_array_equal(last.U, whole.U)
    assert last.plaquette == last.U.plaquette(weighted=True).total
    with pytest.raises(ValueError, match=r"made with open time.*open_time=True"):
        chain("open", open_time=False)
    list(chain("periodic", open_time=False).run(1))
    with pytest.raises(ValueError, match="made with periodic time"):
        chain("periodic")


@pytest.mark.split
@pytest.mark.parametrize("name", ["open_gauge", "hadspec_rough"])
def test_actions_of_other_programs(name):
    U, p, values = variant_case(name)
    action = (
        GaugeAction(p["beta"], p["c1"], cG=p["cG"])
        if U.open_time
        else GaugeAction.hadspec(p["beta"], p["xi"], p["us"], p["ut"])
    )
    assert_close(action.action(U), values["action"], 1e-12)
    assert_close(slice_norms2(action.force(U)), [values["force_spatial"], values["force_temporal"]], 1e-12)


@pytest.mark.split
def test_chroma_s_hadspec_action():
    U, p, values = variant_case("hadspec_gauge")
    assert_close(GaugeAction.hadspec(p["beta"], p["xi"], p["us"], p["ut"]).action(U), values["action"], 1e-10)
    # The spatial loops' force goes as 1 / xi, and that of the others as xi.
    once, twice = (
        GaugeAction.hadspec(p["beta"], k * p["xi"], p["us"], p["ut"]).force(U).gather() for k in (1, 2)
    )
    for part, force in ("spatial", (4 * once - 2 * twice) / 3), ("temporal", (2 * twice - once) / 3):
        squares = 2 * (abs(force) ** 2).sum(axis=(2, 3, 4, 5, 6)) / 512
        found = [*squares[:3, 2:6].sum(axis=1), squares[3, 1:6].sum()]
        assert_close(found, values[f"free_force_of_{part}_loops"], 2e-9)
