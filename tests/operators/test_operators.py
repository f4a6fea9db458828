"""The algebra of operators, users' own operators, and SciPy's view of them."""

import formulas
import numpy as np
import pytest
import scipy.sparse.linalg
from support import (
    ACTIONS,
    assert_close,
    every_action,
    flavours,
    links_array,
    make_links,
    on_parity,
    spinor_array,
    upload,
)

import lqcd
from lqcd import Dirac, Operator, SpinorField, testing

ACTION = ACTIONS["twisted_clover"]


@pytest.mark.split
@every_action
def test_dirac_operators_are_linear_and_covariant_and_know_their_adjoints(action, U):
    for form in (lambda D: D, lambda D: D.schur("odd"), lambda D: D.local_inverse @ D.hop):
        testing.assert_linear(form(Dirac(U, **action)))
        testing.assert_adjoint(form(Dirac(U, **action)))
        testing.assert_gauge_covariant(lambda links, form=form: form(Dirac(links, **action)), U)


@pytest.mark.split
def test_sums_products_and_multiples(U):
    D, reference, a = Dirac(U, **ACTION), formulas.Dirac(links_array(), **ACTION), spinor_array()
    psi, M, H = upload(SpinorField, U.lattice, a), reference.apply, reference.hop
    cases = [
        (D.local - D.kappa * D.hop, M(a)),
        (D.H @ D, M(M(a), True)),
        ((D @ D.hop).H, H(M(a, True), True)),
        ((np.complex128(2j) * D + (1 - 1j)).H, -2j * M(a, True) + (1 + 1j) * a),
        (3 - D.H.H, 3 * a - M(a)),
        (sum([D, -D.hop]), M(a) - H(a)),
    ]
    for op, expected in cases:
        out = SpinorField.zeros(U.lattice)
        assert_close(op @ psi, expected)
        assert op.apply(psi, out=out) is out
        assert_close(out, expected)


@pytest.mark.split
def test_parities_pass_through_the_algebra(U):
    D, reference, a = Dirac(U, **ACTION), formulas.Dirac(links_array(), **ACTION), spinor_array()
    psi, H = upload(SpinorField, U.lattice, a), reference.hop
    by_hand = D.local - D.kappa**2 * D.hop @ D.local_inverse @ D.hop
    assert_close(by_hand @ psi.even, reference.schur(a, symmetric=False))
    assert_close((D.hop + 2) @ psi.even, H(on_parity(0, a)) + 2 * on_parity(0, a))
    across = D.schur("odd") @ D.hop
    assert (across.parity, across.H.parity, (D.hop @ D.schur("odd")).H.parity) == ("even", "odd", "even")
    assert_close(across @ psi.even, reference.schur(H(a), 1))
    testing.assert_adjoint(across @ D.schur("even"))


@pytest.mark.split
def test_a_function_becomes_an_operator(U):
    def scaled_in_place(psi):
        psi *= 2j
        return psi

    op = Operator.from_function(scaled_in_place, U.lattice, adjoint=lambda psi: -2j * psi)
    psi, D = SpinorField.gaussian(U.lattice, 0, 2), Dirac(U, **ACTION)
    assert_close((op @ D).H @ psi, -2j * (D.H @ psi))
    assert_close(op @ psi, 2j * psi)


def test_bad_operators_are_named(U):
    D, psi = Dirac(U, **ACTION), SpinorField.zeros(U.lattice)
    elsewhere = Dirac(lqcd.GaugeField.unit(lqcd.Lattice((2, 2, 2, 2))), kappa=0.1)

    def wrap(function):
        return Operator.from_function(function, U.lattice)

    for error, message, call in [
        (ValueError, "lattice", lambda: D + elsewhere),
        (ValueError, "parity", lambda: D.schur() @ D.schur("odd")),
        (ValueError, "precision", lambda: D @ Dirac(U.convert(precision="single"), kappa=0.1)),
        (ValueError, "even sites", lambda: (D.schur() @ D) @ psi),
        (ValueError, "adjoint", lambda: wrap(lambda x: x).H @ psi),
        (ValueError, "parity None", lambda: wrap(lambda x: x.even) @ psi),
        (TypeError, "SpinorField", lambda: wrap(lambda x: x.to_array()) @ psi),
        (TypeError, "callable", lambda: wrap(1)),
        (TypeError, "unsupported", lambda: D * D),
        (TypeError, "Operator|Dirac", lambda: D @ psi.to_array()),
    ]:
        with pytest.raises(error, match=message):
            call()


@pytest.mark.parametrize("name", ["clover", "doublet"])
def test_scipy_applies_and_solves(name):
    extents, action = (2, 2, 4, 4), ACTIONS[name]
    D = Dirac(make_links(lqcd.Lattice(extents)), **action)
    reference, a = (
        formulas.Dirac(links_array(extents), **action),
        spinor_array(extents, (3, *flavours(action))),
    )
    M, columns = D.to_scipy(), a.reshape(3, -1).T
    assert_close(M @ columns, reference.apply(a).reshape(3, -1).T)
    assert_close(M.H @ columns[:, 1], reference.apply(a[1], True).ravel())
    assert_close(D.schur().to_scipy() @ columns[:, 0], reference.schur(a[0]).ravel())
    x, failed = scipy.sparse.linalg.gmres(M, columns[:, 0], rtol=1e-10)
    assert not failed
    assert_close(reference.apply(x.reshape(a[0].shape)), a[0], 1e-10)
