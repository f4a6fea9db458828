import gc
import json
import weakref

import formulas
import numpy as np
import pytest
import support
from support import assert_close, links_array, make_lattice, make_links, upload

import lqcd

pytestmark = pytest.mark.split
SMALL = (4, 4, 6, 8)


@pytest.fixture
def U():
    return make_links(make_lattice(SMALL), width=0.6)


def test_fixed_steps_equal_the_formulas(U):
    links = [links_array(SMALL, 0.6)]
    for step in (0.04, 0.04, 0.02):
        links.append(formulas.flow_step(links[-1], step))
    flow = lqcd.flow(U, 0.1, step=0.04)
    assert flow.times.tolist() == [0, 0.04, 0.08, 0.1]
    assert_close(flow.U, links[-1])
    assert_close(np.c_[flow.energy, flow.charge], [formulas.energy_and_charge(u) for u in links])
    assert_close(flow.plaquette, [formulas.plaquette(u)[0] for u in links])
    assert repr(flow).startswith("<Flow: 3 steps to t = 0.1, where t² E = ")


def test_flow_equals_qudas(lattice):
    U = upload(lqcd.GaugeField, lattice, np.load(support.data_file("reference/links.npy")))
    quda = json.loads(support.data_file("reference/quda_values.json").read_text())["gauge"]
    flow = lqcd.flow(U, 0.2, step=0.02)
    assert len(flow.times) == 11
    assert_close(flow.U.plaquette(), quda["plaquette_after_10_flow_0.02"])
    assert_close(flow.energy[-1], quda["energy_after_10_flow_0.02"])


def test_flow_equals_milcs():
    links = lqcd.read_gauge(support.data_file("gauge/milc_4x4x4x8_be.milc")).gather()
    flow = lqcd.flow(upload(lqcd.GaugeField, make_lattice((4, 4, 4, 8)), links), 0.5, step=0.1)
    assert flow.energy[[0, -1]] == pytest.approx([2.08881, 0.278088], rel=5e-6)  # MILC prints six digits
    assert flow.charge[[0, -1]] == pytest.approx([0.0955429, 0.00570391], rel=5e-6)


def test_adaptive_steps_follow_the_tolerance(U):
    exact = lqcd.flow(U, 0.6, step=0.005).U.gather()
    flows = {tol: lqcd.flow(U, 0.6, tol=tol) for tol in (1e-4, 1e-6)}
    for tol, flow in flows.items():
        assert flow.times[-1] == 0.6
        assert np.linalg.norm(flow.U.gather() - exact, axis=(-2, -1)).max() / 9 < 3 * tol
    # The estimate is of third order in the step.
    assert len(flows[1e-6].times) / len(flows[1e-4].times) == pytest.approx(100 ** (1 / 3), rel=0.25)


def test_compressed_single_links_flow_in_their_format(U):
    flow = lqcd.flow(U.convert(precision="single", reconstruct=12), 0.2, step=0.05)
    assert (flow.U.precision, flow.U.reconstruct) == ("single", 12)
    assert_close(flow.U, lqcd.flow(U, 0.2, step=0.05).U, support.TOLERANCE["single"])


def test_unit_links_and_zero_time_stay_put(U):
    unit = lqcd.GaugeField.unit(U.lattice)
    assert_close(lqcd.flow(unit, 1.0).U, unit)
    assert lqcd.flow(U, 0).times.tolist() == [0]


def test_scales_of_a_known_curve(U):
    """With t² E = c t³, t0 = (0.3 / c)^(1/3) and w0² = (0.1 / c)^(1/3)."""
    times = np.linspace(0, 1.5, 12) ** 2
    flow = lqcd.Flow(times, 0.05 * times, 0 * times, 0 * times, U)
    assert_close((flow.t0(), flow.w0(), flow.t0(0.1)), (6 ** (1 / 3), 2 ** (1 / 6), 2 ** (1 / 3)))


@pytest.mark.parametrize("time", [0, 0.05])
def test_a_short_flow_has_no_scales(U, time):
    flow = lqcd.flow(U, time)
    for scale in (flow.t0, flow.w0):
        with pytest.raises(ValueError, match="larger time"):
            scale()


@pytest.mark.parametrize("options", [{"time": -1}, {"time": np.inf}, {"step": 0}, {"tol": 0}, {"tol": 1e-30}])
def test_bad_options_are_refused(U, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        lqcd.flow(U, **{"time": 1} | options)


def test_links_far_from_su3_stop_the_flow_promptly(U):
    with pytest.raises(lqcd.ConvergenceError, match="in SU"):
        lqcd.flow(lqcd.GaugeField.from_matrices(1e100 * U[:]), 1.0)


def test_results_are_freed_without_the_garbage_collector(U):
    gc.disable()
    try:
        fields = [lqcd.flow(U, 0.02).U, U.hyp(), U.ape(0.5), *U.fix_gauge("coulomb", tol=1e-2)]
        references = list(map(weakref.ref, fields))
        del fields
        assert not any(reference() for reference in references)
    finally:
        gc.enable()
