"""Fields and lattices pickle, and pickles from earlier releases still open."""

import base64
import copy
import pickle
import zlib
from pathlib import Path

import numpy as np
import pytest
import support
from numpy.testing import assert_array_equal

import lqcd
from lqcd import _pickles
from lqcd._gauge.links import links_from
from lqcd._runtime.pickling import PICKLE_VERSION

EXTENTS = (4, 2, 6, 8)

# Written by lqcd 0.1.0. Never regenerate it: add another for a new version.
VERSION_1 = """
eNrt3F9P01AYx/HuL1MwMYgGY7wxxuyKaEyIMSYSEI1WdgHXZunaQhtKO7szwi5IdiNKci5MPL4eeSm+BC69w64r/2eCZKFAvw8JS9nZ7ynZ
h2dazugWf5b3tLg+qaq85X02ral60zVXPbul5E0vMKz6smt7lvqh9NxmtKa46vpWdNc7o71iv43vkiOeIYRr2srJybH4Mftf2H/UiL0hbF+0
VFXPxx9FoWTZstd7i2TBbLajyOUgNO26Y3iBkppqb6lFJW80Q9t0W27gR+tbrr/iRetLRhgaHSXv+e21ZmeqbgahPbXW9oSb3DFWjx4V+C0R
tk0RnYQsxSujM/Wt/pLoxLQvai7XUF+jNlU9V9WL0Uf/5Ap6QSjnvixZotPsfRMyb75Q29/6Swsy90rVarUPe1HFn3RNqMb2rPZYG1Dd18dv
B1Y3ub97eEwOOeSQQw455JBDDjnkkEMOOeSQQw455JBDDjnkkEMOOeSQQw455JBDDjnkXHSOEqohR4/uPtLHZGXNFoZlCENtKjk6X1uaX5j9
OF9//0bJfGNateKtTk4h3irllOToUtP1g7C/ucoZccadO7JsBe2GZyvnrjPpPOjtXXIeHuxcyh/sXCrGO5ceyYL5bPpww5LzZOB2pafaNamJ
mf5tcad/O5kcV3YGr99NntLfv5IvJOt3k+NKcvwnOb6dHGs79LuOddWfP+pyFfPlYvtRzM9Mz0/mS6r9KF5vs9yP+cn/x7JczJd0+1HMzyzP
T+YLXrJc+OTnIcvzk0q3mC8p96OYnxmen8yXdPtR/DxkuR9e0n3+qJSL+ZJqP4r5meX5yXy5XP2uTsVvVyg3jdAVHSULgWWpk29GWDBE6G4c
fTOC83zguxCO//XUl9uz2jj/QKcf/ehHP/rRj370ox/96Ec/+tGPfvS77v16F5hO/XkL0/CM8AxXlAr715SS60llrifRj370o19W+w16PZnz
gnU7/I/fUOT1sl5OXlO+nzynU9Ud8rF2/Hseer9/VGVY/c5Yt8/b75w1cdZ+Q6rJmcGm8YMf/OAHP/jBD37wgx/84Ac/+MEPfvCDH/zgBz/4
wQ9+8IMf/OAHP/jBD37wgx/84Ac/+MEPfvCDH/zgBz/4wQ9+8IMf/OAHP/jBD37wgx/84Ac/+MEPfvCDH/zgBz/4wQ9+8IMf/OAHP/jBD37w
gx/84Ac/+MEPfvCDH/zgBz/4wQ9+8IMf/OAHP/jBD37wgx/84Ac/+MEPfvCDH/zgBz/4wQ9+8IMf/OAHP/jBD37wgx/84Ac/+MEPfvCDH/zg
5/L6UUI12ltqUdlTfwET6tHS
"""

MAKERS = {
    "links": lambda U: U,
    "12 reals": lambda U: U.convert(reconstruct=12),
    "8 reals": lambda U: U.convert(reconstruct=8),
    "matrices": lambda U: U.field_strength(),
    "scalars": lambda U: U[1].trace(),
    "clover": lambda U: lqcd.CloverField.from_gauge(U, 0.2),
    "spinors": lambda U: lqcd.SpinorField.gaussian(U.lattice, 0, (2, 3), precision=U.precision),
    "odd spinors": lambda U: lqcd.SpinorField.gaussian(U.lattice, 0, precision=U.precision).odd,
}


@pytest.fixture
def lattice():
    return lqcd.Lattice(EXTENTS, device="cpu")


def through_pickle(value):
    return pickle.loads(pickle.dumps(value))


@support.every_precision
@pytest.mark.parametrize("kind", MAKERS)
def test_round_trip(kind, precision, U):
    field = MAKERS[kind](U.convert(precision=precision))
    back = through_pickle(field)
    assert (repr(back), back.lattice) == (repr(field), field.lattice)
    is_rounded_again = precision == "half" or kind == "8 reals"
    support.assert_close(back, field, support.TOLERANCE[precision] if is_rounded_again else 0)


def test_links_compressed_in_a_lower_precision(U):
    widened = U.convert(precision="single").convert(precision="double", reconstruct=12)
    assert_array_equal(through_pickle(widened), widened)


def test_metadata_is_kept(U, tmp_path):
    U.write(tmp_path / "links", "nersc")
    stored = lqcd.read_gauge(tmp_path / "links")
    assert through_pickle(stored).metadata == stored.metadata != {}


def test_lattice_keeps_its_options():
    lattice = lqcd.Lattice(EXTENTS, device="cpu", force_halo="zt")
    assert through_pickle(lattice) == lattice


def test_field_returns_to_its_device():
    U = support.make_links(lqcd.Lattice(EXTENTS))
    assert through_pickle(U).lattice == U.lattice
    assert_array_equal(through_pickle(U), U)


def test_missing_gpu_gives_the_cpu():
    state = {"extents": EXTENTS, "device": "cuda:999", "force_halo": ""}
    assert _pickles.load_lattice(1, state) == lqcd.Lattice(EXTENTS, device="cpu")


def test_newer_pickle_is_refused(U, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr("lqcd._fields.base.PICKLE_VERSION", PICKLE_VERSION + 1)
        content = pickle.dumps(U)
    with pytest.raises(lqcd.FileFormatError, match="needs a newer lqcd"):
        pickle.loads(content)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_copies_of_spinors_are_independent(duplicate, lattice):
    psi = lqcd.SpinorField.gaussian(lattice, 0, precision="half")
    before, other = psi.to_array(), duplicate(psi)
    psi *= 2
    assert_array_equal(other, before)


def test_version_1_still_opens():
    def pattern(*shape):
        return (np.arange(np.prod(shape)) % 7 * (1 - 0.5j)).reshape(shape)

    U, psi, matrices, scalars, clover = pickle.loads(zlib.decompress(base64.b64decode(VERSION_1)))
    assert U.lattice == lqcd.Lattice((2, 2, 2, 4), device="cpu")
    assert (U.precision, U.reconstruct, U.metadata) == ("single", 12, {"ENSEMBLE_ID": "b6"})
    assert (U.to_array() == np.roll(np.eye(3), 1, axis=0)).all()
    assert psi.parity == "odd"
    is_odd = np.indices((4, 2, 2, 2, 1, 1)).sum(axis=0) % 2
    assert_array_equal(psi, pattern(2, 4, 2, 2, 2, 4, 3) * is_odd)
    assert_array_equal(matrices, pattern(4, 2, 2, 2, 3, 3))
    assert_array_equal(scalars, pattern(3, 4, 2, 2, 2))
    assert (clover.to_array() == np.diag(np.arange(1, 7))).all()


@pytest.mark.parametrize("precision", ["double", "single", "half"])
@pytest.mark.parametrize("overflow", [lambda f: f * 1e300 * 1e300, lambda f: f * 1e300 * 1e300 * 0])
def test_fields_that_hold_infinity_or_nan_come_back(U, precision, overflow):
    psi, matrices = lqcd.SpinorField.gaussian(U.lattice, 0, 2), lqcd.MatrixField.momenta(U.lattice, 0)
    fields = [overflow(field) for field in (psi, psi.even, matrices, matrices.trace())]
    clover = lqcd.CloverField.from_gauge(U, 1e200).squared(0)
    for field in (*fields, clover, links_from(lqcd.GaugeField, overflow(matrices))):
        field = field.convert(precision=precision)
        back = pickle.loads(pickle.dumps(field))
        assert repr(back) == repr(field) and not np.isfinite(back.to_array()).all()
        if precision != "half":
            np.testing.assert_array_equal(back.to_array(), field.to_array())
    with pytest.raises(ValueError, match="NaN"):
        lqcd.SpinorField.from_array(U.lattice, fields[0].to_array())


@pytest.mark.parametrize("name", [name for name in lqcd.__all__ if name.endswith("Error")])
def test_every_error_comes_back_with_its_notes(name):
    error = getattr(lqcd, name)("the cause")
    error.add_note("a note")
    back = pickle.loads(pickle.dumps(error))
    assert type(back) is type(error) and back.args == error.args and vars(back) == vars(error)


def test_a_diverged_solve_comes_back_with_its_solution(lattice):
    overflows = lqcd.Operator.from_function(lambda psi: psi * 1e300 * 1e300, lattice)
    with pytest.raises(lqcd.ConvergenceError) as caught:
        lqcd.solvers.cg(overflows, lqcd.SpinorField.gaussian(lattice, 1))
    back = pickle.loads(pickle.dumps(caught.value))
    np.testing.assert_array_equal(back.solution.x.to_array(), caught.value.solution.x.to_array())


class DoesNotLoad:
    def __reduce__(self):
        return int, ("no number",)


@pytest.mark.parametrize("solution, note", [(lambda: 0, "be pickled"), (DoesNotLoad(), "be unpickled")])
def test_an_error_comes_back_even_if_its_solution_cannot(solution, note):
    back = pickle.loads(pickle.dumps(lqcd.ConvergenceError("stalled", solution)))
    assert str(back) == "stalled" and back.solution is None and note in back.__notes__[0]


def test_operators_terms_and_results_that_the_first_release_pickled():
    """Release b6e3323 wrote the file, with what it got from the operators and the integrator."""
    stored = pickle.loads(Path(__file__).with_name("first_release.pickle").read_bytes())
    U, b, step = stored["U"], stored["b"], stored["step"]
    for name, op in stored["operators"].items():
        support.assert_close(op @ b, stored["images"][name])
    support.assert_close(stored["operators"]["M"] @ stored["solution"].x, b, 1e-10)
    (again,) = lqcd.HMC(U, stored["integrator"], length=0.2).run(1)
    support.assert_close(again.U, step.U, 1e-7)
    assert stored["history"].plaquette == [step.plaquette] and "1 trajectories" in str(stored["history"])
    support.assert_close(stored["plaquette"], U.plaquette())
    support.assert_close(stored["flow"].energy, lqcd.flow(U, 0.05).energy)
    assert isinstance(stored["error"], lqcd.ConvergenceError) and stored["error"].solution.iterations == 1
    assert stored["profile"].kernels[0].kernel == "plaquette"
