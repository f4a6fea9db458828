"""jit against the unfused function, and grad against finite differences and hand-made forces."""

import functools
import math

import numpy as np
import pytest
import support
from support import assert_close

import lqcd
from lqcd import ColorField, GaugeField, MatrixField, ScalarField, SpinorField
from lqcd._expressions.chains import states_backwards
from lqcd._runtime import generated

pytestmark = pytest.mark.split


def moved(x, direction, h):
    return x.evolved(direction, h) if isinstance(x, GaugeField) else x + h * direction


def direction_for(x, seed):
    if isinstance(x, GaugeField):
        return MatrixField.momenta(x.lattice, seed)
    noise = support.noise(*np.shape(x) if not hasattr(x, "lattice") else x.shape, seed=seed)
    if not hasattr(x, "lattice"):
        return noise if np.iscomplexobj(x) else noise.real
    sites = (*[slice(None)] * len(x.batch), *x.lattice.local_slices)
    return type(x).from_array(x.lattice, noise[sites], **{"parity": x.parity} if hasattr(x, "parity") else {})


def check(function, *args, step=1e-4, tolerance=1e-7):
    """The fused value is the unfused one, and each gradient predicts a fourth-order difference."""
    value, gradients = lqcd.value_and_grad(function, range(len(args)))(*args)
    assert value == pytest.approx(function(*args), rel=1e-11, abs=1e-13)
    for i, (x, gradient) in enumerate(zip(args, gradients, strict=True)):
        direction = direction_for(x, 10 + i)

        def at(h, i=i, x=x, direction=direction):
            return function(*args[:i], moved(x, direction, h), *args[i + 1 :])

        slope = (8 * (at(step) - at(-step)) - at(2 * step) + at(-2 * step)) / (12 * step)
        arrays = [each.gather() if hasattr(each, "lattice") else each for each in (gradient, direction)]
        assert np.vdot(*arrays).real == pytest.approx(slope, rel=tolerance), f"argument {i}"


def random_function(seed):
    """A real function of links, a spinor, a scalar field and a number, out of randomly chosen steps."""

    def function(U, psi, phi, c):
        rng = np.random.default_rng(seed)
        matrices, spinors, scalars = [U[mu] for mu in range(4)], [psi], [phi]

        def pick(pool):
            return pool[-1] if rng.random() < 0.5 else pool[rng.integers(len(pool))]

        def shift():
            return int(rng.integers(4)), int(rng.choice([1, -1, 1, -1, 2, -3]))

        steps = [
            (matrices, lambda: pick(matrices) @ pick(matrices).shift(*shift())),
            (matrices, lambda: pick(matrices).H @ pick(matrices) - c * pick(matrices).conj()),
            (matrices, lambda: (0.2 * pick(matrices)).exp()),
            (matrices, lambda: (pick(matrices) * c).traceless_antihermitian().exp()),
            (matrices, lambda: pick(scalars) * pick(matrices) / 2),
            (matrices, lambda: sum(U.path(rng.choice([1, -2, 3, 4, -4], 3)) for _ in range(3))),
            (spinors, lambda: pick(matrices) @ pick(spinors).shift(*shift(), boundary=(1, 1j, 0, -1))),
            (spinors, lambda: pick(spinors).gamma("gxg5") + pick(scalars) * pick(spinors).even),
            (
                spinors,
                lambda: SpinorField.stack([pick(spinors).sum(0), pick(spinors)[1]]) * np.array([1, 0.5j]),
            ),
            (scalars, lambda: pick(matrices).trace().imag + pick(scalars).shift(*shift())),
            (scalars, lambda: pick(spinors).inner(pick(spinors)).sum(0) / 30),
            (scalars, lambda: (abs(pick(scalars)) ** 2 + 1).log() - pick(scalars) / (2 + (0.1j * phi).exp())),
            (scalars, lambda: (1 + abs(pick(scalars))).sqrt() * (3 + 0.1 * phi) ** -0.7),
            (scalars, lambda: lqcd.einsum("ab,isb,isa->", pick(matrices), pick(spinors), psi.conj()) / 30),
        ]
        for _ in range(12):
            pool, step = steps[rng.integers(len(steps))]
            pool.append(step())
        parts = [(matrices[-1] @ U[0]).trace().sum(), psi.vdot(spinors[-1]), (scalars[-1] * phi).sum()]
        return np.sin(c) * (np.stack(parts) @ [1, 0.5j, 2]).real / U.lattice.volume

    return function


def check_random_function(lattice, seed):
    phi = ColorField.gaussian(lattice, 2).inner(ColorField.gaussian(lattice, 3))
    check(random_function(seed), support.make_links(lattice), SpinorField.gaussian(lattice, 1, 2), phi, 0.7)


@pytest.mark.parametrize("seed", range(2))
def test_random_functions(lattice, seed):
    check_random_function(lattice, seed)


def test_many_more_without_a_compiler(lattice, interpreted):
    for seed in range(100, 101 if lattice.device != "cpu" else 110):
        check_random_function(lattice, seed)


@pytest.mark.parametrize("size", [0.2, 3])
def test_the_exponential_of_matrices_with_a_trace(lattice, size):
    """Large ones are halved first, and their exponentials squared."""
    U = support.make_links(lattice)
    check(lambda A: (A.exp() @ U[0]).trace().sum().real, size * (U[1] + 0.5j * U[2]))


def iwasaki(U):
    def loops(*steps):
        return U.lattice.volume - U.path(steps).trace().sum().real / 3

    pairs = [(mu, nu) for mu in range(1, 5) for nu in range(1, 5) if mu != nu]
    plaquettes = sum(loops(mu, nu, -mu, -nu) for mu, nu in pairs if mu < nu)
    return 1.9 * (3.648 * plaquettes - 0.331 * sum(loops(mu, mu, nu, -mu, -mu, -nu) for mu, nu in pairs))


def test_iwasakis_force_equals_the_hand_made_one(U):
    automatic, by_hand = lqcd.Action(iwasaki), lqcd.GaugeAction.iwasaki(1.9)
    assert automatic.action(U) == pytest.approx(by_hand.action(U), rel=1e-12)
    assert_close(automatic.force(U), by_hand.force(U), 1e-11)
    assert_close(lqcd.grad(by_hand.action)(U), -2 * by_hand.force(U), 1e-11)


OBSERVABLES = {
    "plaquette": lambda U: U.plaquette().temporal + 2 * U.plaquette().total + U.link_trace(),
    "loops": lambda U: U.wilson_loop(2, 3) + abs(U.polyakov_loop()) ** 2,
    "clover": lambda U: (
        U.energy() + U.topological_charge() ** 2 + (U.field_strength()[2] @ U[1]).trace().sum().imag
    ),
    "densities": lambda U: (U.energy_density() * U.charge_density()).slice_sums()[3].real,
    "spatial stout": lambda U: U.stout(0.1, 2, spatial=True).plaquette().total,
    "flow": lambda U: (lambda f: f.energy[1] + f.charge[-1] + f.U.link_trace())(
        lqcd.flow(U, 0.05, step=0.03)
    ),
}


@pytest.mark.parametrize("name", OBSERVABLES)
def test_gauge_observables(interpreted, name):
    check(OBSERVABLES[name], support.make_links(support.make_lattice((2, 4, 2, 4))))


@pytest.mark.parametrize("name", ["weighted", "clover", "flow"])
def test_open_links(interpreted, name):
    def weighted(U):
        actions = lqcd.GaugeAction.iwasaki(2, cG=1.1), lqcd.GaugeAction.from_loops({(1, 2, -1, -2): 1.0})
        return (
            U.plaquette(True).total
            + U.rectangle()
            + U.wilson_loop(1, 2)
            + sum(a.action(U) for a in actions) / 99
        )

    U = GaugeField.random(support.make_lattice((2, 2, 2, 8)), 1, width=0.4, open_time=True)
    check(weighted if name == "weighted" else lambda U: OBSERVABLES[name](U.stout(0.1)), U)


def test_open_propagators_by_links_source_and_parameters(interpreted):
    def size(U, source, cF, xi, csw):
        D = lqcd.Dirac(U, mass=0.5, csw=csw, cF=cF, xi=xi, exponential=True)
        return D.propagator(source, rtol=1e-13).norm2()

    U = support.make_open_links(support.make_lattice((2, 2, 2, 4)))
    check(size, U, SpinorField.gaussian(U.lattice, 1), 1.2, 2.0, 1.5, step=1e-3)


def test_the_charge_after_stout_steps(U):
    def charge(U, rho=0.1):
        return U.stout(rho, 2).stout(0.05).topological_charge()

    check(charge, U)
    check(charge, U, 0.1)


def test_links_outside_the_group(lattice, interpreted):
    U = support.make_links(lattice)
    check(lambda m: GaugeField.from_matrices(m).stout(0.1).link_trace(), 1.1 * U[:])
    check(lambda U: U.stout(0.1).link_trace(), GaugeField.from_matrices(1.1 * U[:]))
    g, P = MatrixField.momenta(lattice, 1)[0].exp(), MatrixField.momenta(lattice, 2)
    check(lambda g, dt: U.transformed(g).evolved(P, dt).link_trace(), g, 0.1)


@functools.cache
def fewest_steps(length, spare):
    """By trying every place for the first state that is kept."""
    if length == 1 or not spare:
        return length * (length - 1) // 2
    return min(k + fewest_steps(length - k, spare - 1) + fewest_steps(k, spare) for k in range(1, length))


@pytest.mark.parametrize("spare", range(4))
def test_a_chain_is_redone_from_few_states(spare):
    class State:
        alive = most = steps = 0

        def __init__(self, k):
            self.k, State.alive, State.steps = k, State.alive + 1, State.steps + 1
            State.most = max(State.most, State.alive)

        def __del__(self):
            State.alive -= 1

    seen = []
    for k, state in states_backwards(lambda state, k: State(state.k + 1), State(0), 0, 20, spare):
        seen.append((k, state.k))
        del state
    assert seen == [(k, k) for k in reversed(range(20))]
    assert State.most <= spare + 3
    assert State.steps <= 1 + fewest_steps(20, spare)


def test_a_long_chain_holds_at_most_four_times_its_functions_memory(U):
    """Ghosts count six times. The function needs those of one set of links at a time. Going back through a
    step needs three such, and the charge's gradient those of two fields of six matrices, and the pool keeps
    both sizes."""

    def charge(U):
        for _ in range(12):
            U = U.stout(0.05)
        return U.topological_charge()

    def peak(function, U):
        return support.peak_bytes(U.lattice, lambda: function(U))

    block = lqcd.Lattice(U.lattice.local_shape[::-1], device=U.lattice.device)
    fields = peak(charge, GaugeField.from_array(block, U.to_array()))
    ghosts = peak(charge, U) - fields
    assert peak(lqcd.grad(charge), U) <= 4 * fields + 6 * ghosts


def test_contractions_and_fourier_transforms(lattice, interpreted):
    def function(v, weights):
        overlaps = lqcd.contract("ia,ja->ij", v.conj(), v.shift(0))
        moving = lqcd.contract("ia,ab,ib->", v.conj(), weights, v, momenta=[(1, 0, 0), (0, 1, 1)])
        transformed = (v.fft("xt") * ScalarField.coordinate(lattice, 3)).ifft("xy").norm2()
        return (abs(overlaps[:, 1:]) ** 2).mean() + np.real(moving[0] @ moving[1]) / 100 + transformed / 100

    check(function, ColorField.gaussian(lattice, 1, 8), support.noise(3, 3))


@pytest.mark.parametrize("doublet", [False, True])
def test_quarks_by_links_sources_and_parameters(interpreted, doublet):
    lattice = support.make_lattice((2, 4, 2, 4))
    U, b = support.make_links(lattice), SpinorField.gaussian(lattice, 1, 2)
    epsilon = {"epsilon": 0.05} if doublet else {"exponential": True, "xi": 1.5}

    def function(U, b, mass, csw, mu):
        D = lqcd.Dirac(U, mass=mass, csw=csw, mu=mu, **epsilon)
        S, options = D.schur(), {"rtol": 1e-14, "progress": False}
        products = b.vdot((D.H @ D.hop + mass) @ b).imag + (S.H @ S @ b.even).norm2() + (D.local @ b).norm2()
        return (
            products / 100 + lqcd.pion(D.propagator(b, **options))[1] + D.H.solve(b, **options).x.vdot(b).real
        )

    check(function, U, b, 0.3, 1.2, 0.1)


def test_twisted_clover_quarks_have_the_hand_made_force(U):
    D, phi = lqcd.Dirac(U, kappa=0.125, csw=1.3, mu=0.1), SpinorField.gaussian(U.lattice, 1)
    x = D.solve(phi, rtol=1e-14).x
    by_hand = -2 * D.force(D.H.solve(x, rtol=1e-14).x, x)
    automatic = lqcd.Action(lambda V: D.replace(U=V).solve(phi, rtol=1e-14).x.norm2())
    assert_close(automatic.force(U), by_hand, 1e-11)


def test_domain_wall_correlators(interpreted):
    def ratio(U, mass, c5):
        D = lqcd.Moebius(U, mass=mass, Ls=2, c5=c5)
        pion, midpoint = D.correlators(source, rtol=1e-13)
        return midpoint[1] / pion[1] + D.replace(M5=1.5).propagator(source, rtol=1e-13).norm2()

    U = support.make_links(support.make_lattice((2, 2, 2, 4)))
    source, X, h = lqcd.point_source(U.lattice)[0, :2], MatrixField.momenta(U.lattice, 1), 1e-5
    by_links, by_mass, by_c5 = lqcd.grad(ratio, (0, 1, 2))(U, 0.3, 0.4)
    ahead, behind = (ratio(U.evolved(X, step), 0.3 + 2 * step, 0.4 - 3 * step) for step in (h, -h))
    assert_close(
        np.vdot(by_links.gather(), X.gather()).real + 2 * by_mass - 3 * by_c5,
        (ahead - behind) / (2 * h),
        1e-7,
    )


def test_an_operator_in_field_algebra(U, interpreted):
    def wilson(U, kappa):
        def apply(psi):
            result = psi.copy()
            for mu, name in enumerate(("gx", "gy", "gz", "gt")):
                ahead, behind = U[mu] @ psi.shift(mu), (U[mu].H @ psi).shift(mu, -1)
                result -= kappa * (ahead - ahead.gamma(name) + behind + behind.gamma(name))
            return result

        return lqcd.Operator.from_function(apply, U.lattice)

    chi, psi, D = (
        SpinorField.gaussian(U.lattice, 1),
        SpinorField.gaussian(U.lattice, 2),
        lqcd.Dirac(U, kappa=0.12),
    )
    assert_close(lqcd.grad(lambda U: chi.vdot(wilson(U, 0.12) @ psi).real)(U), -2 * D.force(chi, psi))
    check(
        lambda psi, k: ((2 * wilson(U, k) @ D.hop - 1) @ (psi + chi)).norm2() + D.solve(psi).x.norm2(),
        psi.even,
        0.1,
    )


UNARY = [np.exp, np.exp2, np.expm1, np.log, np.log2, np.log10, np.log1p, np.sqrt, np.square, np.reciprocal]
UNARY += [np.sin, np.cos, np.tan, np.sinh, np.cosh, np.tanh, np.arcsin, np.arccos, np.arctan, np.arcsinh]
UNARY += [np.arccosh, np.arctanh, np.abs, np.sign, np.angle, np.conj, np.imag, np.negative]


def test_elementary_functions_of_numbers():
    z, x = np.array([0.3 + 0.4j, 0.5 - 0.2j]), np.array([0.3, 0.8])
    for function in UNARY:
        check(lambda z, function=function: (function(z) @ [1, 2 + 1j]).real, z)
    for function in (
        np.add,
        np.subtract,
        np.divide,
        np.power,
        np.arctan2,
        np.hypot,
        np.maximum,
        np.minimum,
        np.logaddexp,
    ):
        check(lambda a, b, function=function: np.sum(np.cbrt(function(a[:, None], b) + 2)), x, 0.5)
    check(lambda m: np.trace(np.roll(m.T, 1) @ np.concatenate([m[:1], m[:1] ** 2])).real, np.outer(x, z))
    assert lqcd.grad(lambda x: x**2)(0) == 0
    assert lqcd.grad(lqcd.grad(lambda x: np.sin(x) * x))(0.5) == pytest.approx(
        2 * math.cos(0.5) - 0.5 * math.sin(0.5)
    )


def test_clipping_takes_either_bound_by_either_name():
    x = np.array([-1.0, 0.5, 2.0])
    for args, keywords, inside in [
        ((0, 1), {}, [0, 1, 0]),
        ((0, None), {}, [0, 1, 1]),
        ((), {"a_min": None, "a_max": 1}, [1, 1, 0]),
        ((), {"min": 0}, [0, 1, 1]),
    ]:
        gradient = lqcd.grad(lambda x, a=args, k=keywords: np.clip(x, *a, **k).sum())(x)
        assert gradient.tolist() == inside


def test_stack_takes_a_generator_of_traced_fields(U, interpreted):
    check(lambda U: MatrixField.stack(U[mu] @ U[0].shift(mu) for mu in range(4)).trace().sum().real, U)


def test_traced_numbers_meet_fields_from_outside(U, interpreted):
    phi = U[0].trace()
    check(lambda c: ((c * U[1] + U[2] / c).trace() * (c - phi) / (phi + 9 * c) ** c).sum().real, 0.7)
    check(lambda c: (c * U[:]).norm2() + (c / (phi + 5)).sum().imag, np.linspace(1, 2, 4))


def test_gradients_nest_and_follow_containers(U, interpreted):
    def force_squared(U):
        return lqcd.grad(lambda V: (V[0] @ U[1].shift(0) @ V[2]).trace().sum().real)(U).norm2()

    check(force_squared, U)
    given = {"weights": [2.0, 3.0], "unused": np.ones(2)}
    gradient = lqcd.grad(lambda p, U: p["weights"][0] * p["weights"][1] * U.link_trace())(given, U)
    assert gradient["weights"] == pytest.approx([3 * U.link_trace(), 2 * U.link_trace()])
    assert not gradient["unused"].any()


def test_jit_fuses_and_new_numbers_compile_nothing(U):
    outside = {"beta": 6.0}

    @lqcd.jit
    def action(U, weight):
        loops = [U[mu] @ U[nu].shift(mu) @ U[mu].shift(nu).H @ U[nu].H for mu in range(4) for nu in range(mu)]
        return sum((weight * loop).trace().sum().real for loop in loops) * outside["beta"]

    action(U, 0.5)
    outside["beta"], kernels = 5.0, generated.kernel_for.cache_info().currsize
    with lqcd.profile() as profile:
        assert action(U, 1.0) == pytest.approx(90 * U.lattice.volume * U.plaquette().total, rel=1e-13)
    assert generated.kernel_for.cache_info().currsize == kernels
    assert [row.calls for row in profile.kernels if row.kernel.startswith("fused")] == [1]


def test_jit_returns_what_the_function_does(U, interpreted):
    def function(U, psi):
        other = psi.copy()
        other[0] = psi[1]
        other *= 2
        solution = lqcd.Dirac(U.ape(0.5), kappa=0.1).solve(other)
        return {
            "same": psi,
            "even": (U[0] @ psi.odd).shift(1),
            "links": U.stout(0.1),
            "solved": solution,
            "name": "x",
        }

    psi = SpinorField.gaussian(U.lattice, 1, 2)
    fused, plain = lqcd.jit(function)(U, psi), function(U, psi)
    for name in ("same", "even", "links"):
        assert repr(fused[name]) == repr(plain[name])
        assert_close(fused[name], plain[name])
    assert_close(fused["solved"].x, plain["solved"].x, 1e-9)
    assert (fused["solved"].iterations, fused["name"]) == (plain["solved"].iterations, "x")
    fused["same"] *= 0
    assert psi.norm2() > 0


def test_more_fields_and_steps_than_one_kernel_holds(lattice):
    fields = [
        ColorField.gaussian(lattice, seed).inner(ColorField.gaussian(lattice, 0)) for seed in range(1, 26)
    ]

    def function(*fields):
        total = sum(fields)
        for _ in range(400):
            total = 0.999 * total.shift(0) if _ < 4 else -total
        return total, ScalarField.stack(fields), math.prod(fields[:14])

    for fused, plain in zip(lqcd.jit(function)(*fields), function(*fields), strict=True):
        assert_close(fused, plain)


def _changes_a_saved_spinor(U):
    psi = SpinorField.gaussian(U.lattice, 1)
    product = U[0] @ psi
    psi *= 2
    return product.vdot(psi).real


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda U: 1.0 if U.link_trace() > 0 else 2.0, "cannot branch"),
        (lambda U: max(U.link_trace(), 0), "cannot branch"),
        (lambda U: np.asarray(U[0]).sum().real, "np.asarray"),
        (lambda U: U[0].to_array().sum().real, "to_array"),
        (lambda U: math.exp(U.link_trace()), "math module"),
        (lambda U: np.floor(U.link_trace()), "np.floor"),
        (lambda U: U.polyakov_loop(), "complex number"),
        (lambda U: U[0].trace(), "one real number"),
        (lambda U: U.hyp().link_trace(), "GaugeField.hyp has no derivative"),
        (lambda U: U.fix_gauge("landau")[0].link_trace(), "GaugeField.fix_gauge"),
        (lambda U: lqcd.heatbath(U, 6.0, 1).link_trace(), "heatbath"),
        (lambda U: lqcd.flow(U, 1).energy[-1], "fixed step"),
        (lambda U: lqcd.Dirac(U, kappa=0.1, csw=1).log_det_local()[0], "log_det_local has no derivative"),
        (lambda U: 3.0, "does not depend on argument 0"),
        (_changes_a_saved_spinor, "changed in place"),
    ],
)
def test_what_cannot_be_followed_names_its_step(U, function, message):
    with pytest.raises(TypeError, match=message):
        lqcd.grad(function)(U)


def test_traced_values_neither_escape_nor_change_arguments(U, interpreted):
    kept = []

    def function(U):
        kept.append(U[0])
        return (kept[0] @ U[1]).trace().sum().real

    lqcd.grad(function)(U)
    with pytest.raises(TypeError, match="earlier call"):
        lqcd.grad(function)(U)
    with pytest.raises(TypeError, match=r"\*= would change an argument"):
        lqcd.jit(lambda psi: psi.__imul__(2))(SpinorField.zeros(U.lattice))


def test_an_empty_bias_has_no_force_but_another_constant_is_refused(U, interpreted):
    assert lqcd.Action(lambda U: sum([])).force(U).norm2() == 0
    with pytest.raises(TypeError, match="does not depend on argument 0"):
        lqcd.Action(lambda V: U.link_trace()).force(U)


def test_an_actions_checkpoint_keeps_its_state_and_knows_its_physics(tmp_path, interpreted):
    class Pull:
        def __init__(self, power):
            self.power, self.strength = power, 1.0

        def __call__(self, U):
            return self.strength * U.link_trace() ** self.power

        def state(self):
            return {"strength": self.strength}

        def restore(self, state):
            self.strength = state["strength"]

    def chain(function):
        U = lqcd.GaugeField.unit(lqcd.Lattice((2, 2, 2, 2)))
        return lqcd.HMC(
            U, lqcd.Leapfrog([lqcd.Action(function)], 2), checkpoint=tmp_path / str(type(function))
        )

    first, second = Pull(2), Pull(2)
    for _ in chain(first).run(2):
        first.strength += 1
    chain(second)
    assert second.strength == 3
    list(chain(lambda U: U.link_trace()).run(1))
    for changed in (Pull(3), lambda U: 2 * U.link_trace()):
        with pytest.raises(ValueError, match="Action"):
            chain(changed)
