import dataclasses

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
import scipy.signal
from support import run_python

import lqcd
from lqcd import analysis
from lqcd._ensembles.history import History, Record

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    plt.close("all")


def cosh_samples(mass=0.4, count=200):
    noise = np.random.default_rng(0).normal(size=(count, 16))
    return np.cosh(mass * (np.arange(16) - 8)) * (1 + 0.01 * noise)


def cubic_flows(heights):
    """Flows with t² E = height t³, each at times of its own."""
    rng = np.random.default_rng(0)
    for height in heights:
        times = np.r_[0, np.sort(rng.uniform(0, 2.5, 8)), 2.5]
        yield lqcd.Flow(times, height * times, height + 0 * times, 0 * times, None)


def test_errors_include_the_autocorrelation():
    """x(n) = 0.8 x(n - 1) + unit noise has a mean with the error 1 / (0.2 sqrt N)."""
    chain = scipy.signal.lfilter([1], [1, -0.8], np.random.default_rng(1).normal(size=40000))
    mean = analysis.observable(iter(chain))
    assert mean.value == pytest.approx(chain.mean())
    assert mean.dvalue == pytest.approx(1 / (0.2 * 200), rel=0.1)


def test_a_correlator_gives_its_mass():
    samples = cosh_samples()
    correlator = analysis.correlator(list(samples + 1e-3j))
    assert [correlator[t].value for t in range(16)] == pytest.approx(samples.mean(axis=0))
    mass = analysis.mass(correlator, (1, 5))
    assert abs(mass.value - 0.4) < 3 * mass.dvalue < 1e-3
    ax = analysis.plot_effective_mass(correlator, plateau=(1, 5), label="pion")
    times, masses = ax.lines[0].get_data()
    assert list(times) == [t + 0.5 for t in range(8)]
    assert list(masses) == pytest.approx([0.4] * 8, abs=0.01)
    assert ax.get_legend().get_texts()[0].get_text().startswith(("pion: 0.400", "pion: 0.399"))
    assert analysis.plot_effective_mass(correlator, variant="log", plateau=(2, 2), ax=ax) is ax
    with pytest.raises(ValueError, match="last t must be at most 7"):
        analysis.plot_effective_mass(correlator, plateau=(4, 12))


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        ([], "at least 5"),
        (cosh_samples(count=4), "at least 5"),
        (cosh_samples()[0], r"axes \(configuration, t\)"),
        ([*cosh_samples(), np.ones(8)], "differ in length"),
        ([*cosh_samples(count=7), np.full(16, np.nan)], "sample 7 is NaN"),
        (1j * cosh_samples(), "mostly imaginary"),
    ],
)
def test_bad_samples_are_refused(samples, message):
    with pytest.raises(ValueError, match=message):
        analysis.correlator(samples)


def test_scales_follow_the_mean_curve():
    heights = np.random.default_rng(2).normal(0.05, 0.005, 50)
    height = analysis.observable(heights)
    for scale, expected in (
        (analysis.t0, (0.3 / height) ** (1 / 3)),
        (analysis.w0, (0.1 / height) ** (1 / 6)),
    ):
        measured = scale(cubic_flows(heights))
        expected.gamma_method()
        assert (measured.value, measured.dvalue) == pytest.approx((expected.value, expected.dvalue))
    with pytest.raises(ValueError, match="larger time"):
        analysis.t0(cubic_flows(heights / 100))


def test_flow_plots_mark_t0_if_it_is_reached():
    (flow,) = cubic_flows([0.3 / 8])
    left, right = analysis.plot_flow(flow).axes
    assert left.get_legend().get_texts()[0].get_text().endswith("= 2")
    assert right.lines[0].get_ydata() == pytest.approx(flow.charge)
    assert analysis.plot_flow(dataclasses.replace(flow, energy=flow.energy / 10)).axes[0].get_legend() is None
    assert len(analysis.plot_flow(cubic_flows(np.linspace(0.04, 0.05, 6))).axes[1].lines) == 6


def test_history_plots_mark_rejections_and_name_the_terms():
    delta_h = [50, 0, 0, np.log(2), np.nan, 0, 0]
    records = [Record(dh == 0, dh, 0.5, 1, [0.1, 4], [9, 0], [0.5, 0.4]) for dh in delta_h]
    history = History(records, ["TwoFlavors(mu=0.029411764705882353)", "GaugeAction(beta=6)"])
    figure = analysis.plot_history(history, skip=2)
    _, energy, force, *_ = figure.axes
    marked = {line.get_label(): list(line.get_xdata()) for line in energy.lines}
    assert (marked["rejected"], marked["not finite"]) == ([4], [5])
    assert energy.get_title().startswith("60% accepted") and "= 0.70(" in energy.get_title()
    assert [line.get_ydata()[0] for line in force.lines] == [0.1, 4] and force.get_yscale() == "log"
    legend = figure.subfigs[1].legends[0]
    assert [text.get_text() for text in legend.get_texts()] == ["TwoFlavors(mu=0.0294118)", history.terms[1]]
    figure.canvas.draw()
    with pytest.raises(ValueError, match="leaves none"):
        analysis.plot_history(history, skip=7)
    forced = History([record._replace(tested=i > 2) for i, record in enumerate(records)], history.terms)
    assert analysis.plot_history(forced).axes[1].get_title().startswith("50% accepted")


@pytest.mark.parametrize(
    "absent, needed", [("matplotlib", "matplotlib"), ("scipy.odr", "a SciPy before 1.19")]
)
def test_without_the_extra_the_error_says_what_to_install(absent, needed):
    script = f"""
import sys
sys.modules["{absent}"] = None
import lqcd
try:
    lqcd.analysis
except ImportError as error:
    print(error)
"""
    message = run_python("-c", script)
    assert f"needs {needed}" in message and "pip install 'lqcd[analysis]'" in message


def noisy(values, noise=1e-6):
    return analysis.correlator(values * (1 + noise * np.random.default_rng(0).normal(size=(10, len(values)))))


@pytest.mark.parametrize("mass", [0.02, 0.5, 3.8, 9.0])
@pytest.mark.parametrize("variant, sign", [("cosh", 1), ("sinh", -1), ("log", 0)])
def test_light_and_heavy_masses_are_found(mass, variant, sign):
    t = np.arange(32)
    values = np.exp(-mass * t) + sign * np.exp(-mass * (32 - t))
    for correlator in (noisy(values, 1e-8), noisy(-values, 1e-8), noisy(values, 0)):
        assert analysis.mass(correlator, (3, 15), variant=variant).value == pytest.approx(mass, abs=1e-6)


@pytest.mark.filterwarnings("ignore:The iteration is not making good progress")  # outside the plateau
@pytest.mark.parametrize("variant", ["cosh", "sinh", "log"])
def test_a_mass_and_its_error_equal_pyerrors_where_that_converges(variant):
    correlator = analysis.correlator(cosh_samples(count=20))
    masses = correlator.m_eff(variant)
    masses.gamma_method()
    expected, found = masses.plateau([1, 3]), analysis.mass(correlator, (1, 3), variant=variant)
    expected.gamma_method()
    assert (found.value, found.dvalue) == pytest.approx((expected.value, expected.dvalue), rel=1e-5)


@pytest.mark.parametrize("variant, ratio", [("cosh", 0.95), ("sinh", 1.05), ("cosh", -2), ("log", -2)])
def test_a_ratio_that_no_mass_gives_is_refused(variant, ratio):
    values = np.exp(-0.5 * np.arange(32))
    values[6] = values[5] / ratio  # sinh needs more than 11 / 10.
    with pytest.raises(ValueError, match="no effective mass at t = 5"):
        analysis.mass(noisy(values), (3, 7), variant=variant)
    assert 5.5 not in analysis.plot_effective_mass(noisy(values), variant=variant).lines[0].get_xdata()


def test_a_decaying_correlator_has_a_plateau_beyond_the_middle():
    correlator = noisy(np.exp(-0.5 * np.arange(16)))
    assert analysis.mass(correlator, (9, 14), variant="log").value == pytest.approx(0.5, abs=1e-6)
    assert analysis.plot_effective_mass(correlator, variant="log", plateau=(9, 14)).get_xlim() == (0, 15)
    with pytest.raises(ValueError, match="last t must be at most 14"):
        analysis.mass(correlator, (9, 15), variant="log")


def test_a_crossing_is_found_on_a_knot_and_between_two_that_lie_below_it():
    times = np.arange(1.0, 6)
    assert lqcd.Flow(times, 0.1 / times, times, times, None).t0(0.3) == pytest.approx(3)
    hump = lqcd.Flow(times, (0.31 - (times - 2.5) ** 2) / times**2, times, times, None)
    assert hump.t0(0.3) == pytest.approx(2.4)


def test_weights_give_a_ratio_of_means_with_its_error():
    rng = np.random.default_rng(0)
    weights = rng.uniform(0.2, 2, 4000)
    samples = weights + rng.normal(size=4000)
    mean = analysis.observable(samples, weights=iter(weights))
    assert mean.value == pytest.approx(np.average(samples, weights=weights), rel=1e-13)
    deviations = weights * (samples - mean.value) / weights.mean()
    assert mean.dvalue == pytest.approx(deviations.std() / np.sqrt(4000), rel=0.1)
    for bad in weights[1:], np.c_[weights, weights], 0 * weights:
        with pytest.raises(ValueError, match="weights must be 4000"):
            analysis.observable(samples, weights=bad)


def test_configuration_numbers_line_up_samples_with_gaps():
    samples, numbers = np.random.default_rng(0).normal(size=400), 4 * np.arange(1, 401)
    whole = analysis.observable(samples, configurations=numbers)
    most = analysis.observable(samples[20:], configurations=numbers[20:])
    (difference := whole - most).gamma_method()
    assert difference.dvalue < whole.dvalue / 2
    with pytest.raises(ValueError, match="rising"):
        analysis.observable(samples, configurations=numbers[::-1])


def test_a_weighted_matrix_of_correlators_gives_its_levels():
    rng, overlaps, masses = np.random.default_rng(0), np.array([[1, 0.5], [0.3, -1]]), np.array([0.3, 0.9])
    exact = np.einsum("in,jn,nt->ijt", overlaps, overlaps, np.exp(-np.outer(masses, np.arange(6))))
    samples, weights = exact * rng.normal(1, 0.01, (20, 1, 1, 1)), rng.uniform(0.5, 1, 20)
    matrix = analysis.correlator(samples, weights=weights)
    assert matrix.item(0, 1)[2].value == pytest.approx(np.average(samples[:, 0, 1, 2], weights=weights))
    for state, expected in enumerate(masses):
        level = matrix.Eigenvalue(t0=1, ts=2, sort=None, state=state)
        assert analysis.mass(level, (2, 3), variant="log").value == pytest.approx(expected)


def test_flow_scales_take_weights():
    heights, weights = np.linspace(0.08, 0.12, 6), np.arange(1, 7)
    found = analysis.t0(cubic_flows(heights), weights=weights)
    assert found.value == pytest.approx((0.3 / np.average(heights, weights=weights)) ** (1 / 3))
