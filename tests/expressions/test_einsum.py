"""einsum and contract, against NumPy."""

import itertools
import math

import numpy as np
import pytest
import support
from support import assert_close, noise

import lqcd
from lqcd import ColorField, MatrixField, ScalarField, SpinorField

pytestmark = pytest.mark.split

SITE_SHAPES = {ScalarField: (), ColorField: (3,), SpinorField: (4, 3), MatrixField: (3, 3)}
LETTERS = {2: "ij", 3: "abcd", 4: "stu"}
EPSILON = np.zeros((3, 3, 3))
for order in itertools.permutations(range(3)):
    EPSILON[order] = np.linalg.det(np.eye(3)[list(order)])


def random_field(kind, lattice, batch=(), seed=0, **options):
    """The field, and its array with the sites flattened on a first axis."""
    array = noise(*batch, *lattice.shape, *SITE_SHAPES[kind], seed=seed)
    local = array[(*[slice(None)] * len(batch), *lattice.local_slices)]
    return kind.from_array(lattice, local, **options), sites_first(array, len(batch))


def sites_first(array, batch_axes):
    moved = np.moveaxis(array, range(batch_axes, batch_axes + 4), range(4))
    return moved.reshape(math.prod(moved.shape[:4]), *moved.shape[4:])


def slice_sums(lattice, values, momenta=None):
    """From values with the sites first."""
    values = values.reshape(*lattice.shape, *values.shape[1:])
    if momenta is None:
        return np.moveaxis(values.sum((1, 2, 3)), 0, -1)
    z, y, x = (np.arange(n) / n for n in lattice.shape[1:])
    waves = [np.exp(-2j * np.pi * (p[0] * x + p[1] * y[:, None] + p[2] * z[:, None, None])) for p in momenta]
    return np.einsum("tzyx...,pzyx->...pt", values, waves)


def random_expression(lattice, seed):
    """Subscripts and operands for lqcd, NumPy's value at each site, and the kind of the result."""
    rng = np.random.default_rng(seed)
    terms, operands, references = [], [], []
    for i in range(rng.integers(1, 5)):
        batch = tuple(rng.choice([2, 3, 4], rng.integers(3)))
        if i == 0 or rng.random() < 0.55:
            kind = rng.choice(list(SITE_SHAPES))
            operand, reference = random_field(kind, lattice, batch, seed=seed + i)
            if rng.random() < 0.3:
                operand, reference = operand.conj(), reference.conj()
            shape = batch + SITE_SHAPES[kind]
        else:
            shape = (*batch, rng.choice([3, 4]))
            units = rng.choice([0, 0, 1, -1, 1j], shape)
            operand = [units, units * noise(*shape, seed=i), noise(*shape, seed=i).real][rng.integers(3)]
            reference = np.broadcast_to(operand, (lattice.volume, *shape))
        terms.append("".join(rng.choice(list(LETTERS[n])) for n in shape))
        operands.append(operand)
        references.append(reference)
    output = "".join(rng.permutation(sorted(set("".join(terms))))[: rng.integers(4)])
    expected = np.einsum(f"{','.join('X' + term for term in terms)}->X{output}", *references, optimize=True)
    kinds = [kind for kind, own in SITE_SHAPES.items() if expected.shape[expected.ndim - len(own) :] == own]
    return f"{','.join(terms)}->{output}", operands, expected, kinds[-1]


def check_random_expression(lattice, seed):
    subscripts, operands, expected, kind = random_expression(lattice, seed)
    result = lqcd.einsum(subscripts, *operands, kind=kind)
    assert type(result) is kind
    assert_close(sites_first(result.gather(), len(result.batch)), expected)
    momenta = [None, [(1, 0, -1)], [(0, 0, 0), (1, 0, 0), (0, 1, 0), (1, 1, 0), (1, 1, 1), (0, 0, 1)]][
        seed % 3
    ]
    assert_close(
        lqcd.contract(subscripts, *operands, momenta=momenta), slice_sums(lattice, expected, momenta)
    )


@pytest.mark.parametrize("seed", range(8))
def test_random_expressions_equal_numpy(lattice, seed):
    check_random_expression(lattice, seed)


def test_many_more_do_without_a_compiler(lattice, interpreted):
    for seed in range(100, 104 if lattice.device != "cpu" else 160):
        check_random_expression(lattice, seed)


@pytest.mark.parametrize("extents", [(4, 8, 4, 4), (4, 2, 6, 8), (2, 2, 6, 4)], ids=str)
@pytest.mark.parametrize("precision", ["single", "half"])
def test_other_precisions_and_lanes(extents, precision):
    lattice = support.make_lattice(extents)
    U = support.make_links(lattice, precision=precision, reconstruct=12)
    psi, _ = random_field(SpinorField, lattice, precision=precision)
    result = lqcd.einsum("mab,sb->msa", U, psi, kind=SpinorField)
    assert result.precision == precision
    assert_close(result, U[:] @ psi, 2 * support.TOLERANCE[precision])


def test_sixteen_gammas_at_several_momenta(lattice):
    S, array = random_field(SpinorField, lattice, (4, 3))
    gammas = lqcd.gamma(
        [
            "".join(names) or "1"
            for n in range(5)
            for names in itertools.combinations(("gx", "gy", "gz", "gt"), n)
        ]
    )
    momenta = [p for p in itertools.product((-1, 0, 1), repeat=3) if np.dot(p, p) < 3]
    expected = np.einsum("Xscak,gab,Xscbk->Xg", array.conj(), gammas, array, optimize=True)
    result = lqcd.contract("scak,gab,scbk->g", S.conj(), gammas, S, momenta=momenta)
    assert_close(result, slice_sums(lattice, expected, momenta))


def test_the_nucleon_equals_its_own_kernel(lattice):
    (u, _), (d, _) = (random_field(SpinorField, lattice, (4, 3), seed) for seed in (1, 2))
    diquark, projector = lqcd.gamma("gygtg5"), (lqcd.gamma("1") + lqcd.gamma("gt")) / 2
    constants = EPSILON, EPSILON, diquark, diquark, projector
    direct = lqcd.contract("abc,ABC,st,ST,Uu,SAsa,TBtb,UCuc->", *constants, u, d, u)
    exchanged = lqcd.contract("abc,ABC,st,ST,Uu,SAuc,TBtb,UCsa->", *constants, u, d, u)
    assert_close(direct - exchanged, lqcd.nucleon(u, d))


@pytest.mark.parametrize("subscripts", ["ia,ja->ij", "ja,ia->ij", "ia,jb->jbia"])
def test_overlaps_of_many_vectors(lattice, interpreted, subscripts):
    (v, left), (w, right) = (random_field(ColorField, lattice, (n,), seed=n) for n in (20, 9))
    on_sites = f"X{subscripts}".replace(",", ",X").replace(">", ">X")
    for a, b, x, y in (
        (v.conj(), w, left.conj(), right),
        (v, w.conj(), left, right.conj()),
        (v, w, left, right),
    ):
        assert_close(lqcd.contract(subscripts, a, b), slice_sums(lattice, np.einsum(on_sites, x, y)))


def test_overlaps_and_conjugates_take_no_room_of_their_own():
    v = ColorField.gaussian(support.make_lattice((8, 8, 8, 8)), 1, 24)
    assert support.peak_bytes(v.lattice, lambda: lqcd.contract("ia,ja->ij", v.conj(), v)) < v.nbytes / 4


def test_a_conjugate_keeps_its_value_when_the_original_changes(lattice):
    changes = [
        lambda psi: psi.__imul__(2),
        lambda psi: psi.__iadd__(psi.copy()),
        lambda psi: psi.__setitem__(0, psi[1]),
        lambda psi: psi.assign(0 * psi.to_array()),
        lambda psi: lqcd.Dirac(lqcd.GaugeField.unit(lattice), kappa=0.1).apply(psi.copy(), out=psi),
    ]
    for change in changes:
        psi = SpinorField.gaussian(lattice, 1, 2)
        conjugate, expected = psi.conj(), psi.gather().conj()
        change(psi)
        assert_close(conjugate.gather(), expected, 0)
    original = psi.gather()
    conjugate = psi.conj()
    conjugate *= 2
    assert_close(psi.gather(), original, 0)
    assert_close(psi.conj().conj().gather(), original, 0)


def test_numpy_habits(lattice, interpreted):
    m, array = random_field(MatrixField, lattice, (2, 1))
    for subscripts, reference in {
        "...ab, ...bc -> ...ac": "X...ab,X...bc->X...ac",
        "...ab,...bc": "X...ab,X...bc->X...ac",
    }.items():
        result = lqcd.einsum(subscripts, m, m.reshape(1, 2), kind=MatrixField)
        assert_close(sites_first(result.gather(), 2), np.einsum(reference, array, array.swapaxes(1, 2)))
    assert_close(lqcd.einsum("ijaa,i,->j", m, [1, 2.5], 2), (m.trace() * np.array([[2], [5]])).sum(0))
    even = SpinorField.gaussian(lattice, 1, parity="even")
    assert_close(lqcd.contract("sa,sa->", even.conj(), even).sum(), even.norm2())
    assert lqcd.contract("iab->ia", m[:0, 0]).shape == (0, 3, lattice.shape[0])
    assert lqcd.einsum("iab->ia", m[:0, 0]).batch == (0, 3)


@pytest.mark.parametrize(
    ("subscripts", "message"),
    [
        ("sa,ab->", r"operand 0 has 3 axes to name, as a SpinorField of batch \(2,\)"),
        (
            "isa,sb->",
            "axis 0 of operand 1 has length 3, but its subscript 's' has length 4 on axis 1 of operand 0",
        ),
        ("isa->", "for 1 operands, not 2"),
        ("isa,ab->z", "names 'z' although no operand has it"),
        ("isa,ab->bb", "names 'b' twice"),
        ("isa,a*/b->", "subscripts are letters"),
        ("...a,ab->b", "needs '...' too"),
    ],
)
def test_subscripts_that_do_not_fit_name_the_fault(lattice, subscripts, message):
    for function in (lqcd.einsum, lqcd.contract):
        with pytest.raises(ValueError, match=message):
            function(subscripts, SpinorField.zeros(lattice, 2), np.eye(3))


def test_other_bad_input(lattice):
    psi = SpinorField.zeros(lattice, 40)
    with pytest.raises(ValueError, match=r"MatrixField has \(3, 3\) at a site.*lengths \(4, 3\)"):
        lqcd.einsum("isa->sa", psi, kind=MatrixField)
    with pytest.raises(TypeError, match="operand 1 must be a field or an array"):
        lqcd.einsum("isa,st->", psi, "g5")
    with pytest.raises(TypeError, match="at least one operand must be a field"):
        lqcd.einsum("aa->", np.eye(3))
    with pytest.raises(ValueError, match="differ in precision"):
        lqcd.contract("isa,isa->", psi, psi.convert(precision="single"))
    with pytest.raises(ValueError, match="different lattices"):
        lqcd.contract("isa,sa->", psi, SpinorField.zeros(support.make_lattice((4, 4, 4, 4))))
    with pytest.raises(ValueError, match="momenta must be a list"):
        lqcd.contract("isa->", psi, momenta=(1, 0, 0))
    for function in (lqcd.einsum, lqcd.contract):
        with pytest.raises(MemoryError, match=r"the result of .* needs"):
            function("isa,jtb,kuc,lvd,mwe->isajtbkuclvdmwe", *[psi] * 5)
    with pytest.raises(ValueError, match="take the batch in parts"):
        lqcd.contract("isa,jsa,ksa,lsa,ijkl->", *[psi] * 4, np.ones((40,) * 4))
