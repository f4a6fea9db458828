"""The two levels of HISQ smearing, and the way back through them for derivatives.

    V = fat7(U),   W = V (V† V)^(-1/2),   X = fat7(W) + (6 W - Lepage) / 8 + W / 8

A gradient G of a function f by matrices A is meant as df = Re <G, dA>.
"""

from typing import NamedTuple

from lqcd._fields.base import Field, empty
from lqcd._fields.matrix import MatrixField
from lqcd._fields.storage import working_precision
from lqcd._gauge.field import GaugeField
from lqcd._gauge.links import kept_with
from lqcd._runtime import kernels


def new_matrices(model: Field, items: int = 4) -> MatrixField:
    return empty(MatrixField, model.lattice, (items,), working_precision(model.precision))


def _first_staples(links: Field, middle: Field) -> MatrixField:
    out = new_matrices(links, 12)
    kernels.first_staples(links.lattice, 12, out=out, links=links, middle=middle)
    return out


def _add_side_gradient(
    total: MatrixField, links: Field, left: Field, right: Field, crossed: float = 0
) -> MatrixField:
    """With a weight for `crossed`, the term of two first levels."""
    out = new_matrices(links)
    kernels.side_gradient(
        links.lattice,
        4,
        out=out,
        earlier=total,
        links=links,
        left=left,
        right=right,
        factor=crossed or 1,
        crossed=bool(crossed),
    )
    return out


class Fattening(NamedTuple):
    """The weights of the link, of its paths of 3, 5 and 7 links, and of staples round staples in one plane.

    csrc/site/kernels/staggered/fattening.h says how the paths are built up in three levels.
    """

    one: float
    three: float = 1 / 16
    five: float = 1 / 64
    seven: float = 1 / 384
    planar: float = 0

    def _second_staples(self, links: Field, middle: Field, first: MatrixField) -> MatrixField:
        out = new_matrices(links, 12)
        kernels.second_staples(
            links.lattice,
            12,
            out=out,
            links=links,
            middle=middle,
            first=first,
            own=self.three,
            twice=self.planar,
            beside=self.five,
            stapled=self.seven,
        )
        return out

    def _third_staples(self, links: Field, middle: Field, second: MatrixField) -> MatrixField:
        out = new_matrices(links)
        kernels.third_staples(
            links.lattice, 4, out=out, links=links, middle=middle, second=second, own=self.one
        )
        return out

    def apply(self, links: Field) -> MatrixField:
        return self._third_staples(
            links, links, self._second_staples(links, links, _first_staples(links, links))
        )

    def pullback(self, links: Field, gradient: MatrixField) -> MatrixField:
        """The gradient by the links, from that by the result.

        The sum of paths is self-adjoint in their middle link, so that link's share is the fattened gradient.
        The links at the sides belong to the innermost, the middle or the outermost of a path's staples.
        """
        first_of_gradient = _first_staples(links, gradient)
        second = self._second_staples(links, gradient, first_of_gradient)
        total = _add_side_gradient(self._third_staples(links, gradient, second), links, links, second)
        del second
        first = _first_staples(links, links)
        total = _add_side_gradient(total, links, first_of_gradient, first, crossed=self.seven)
        del first_of_gradient
        # A lone staple was the innermost.
        second = self._replace(three=0)._second_staples(links, links, first)
        return _add_side_gradient(total, links, gradient, second)


FAT7 = Fattening(one=1 / 8)
# For unitary links, a staple round a staple in one plane is Lepage's paths and 6 W.
FAT7_WITH_LEPAGE = Fattening(one=(1 + 6 + 6 + 1) / 8, planar=-1 / 8)


def unitarized(V: MatrixField, gradient: MatrixField | None = None) -> MatrixField:
    """W in U(3), or with the gradient by W, that by V."""
    out = new_matrices(V)
    kernels.unitarize(V.lattice, 4, out=out, source=V, gradient=gradient)
    return out


class SmearedLinks(NamedTuple):
    unitary: MatrixField  # W
    fat: MatrixField  # X


def smeared_links(U: GaugeField) -> SmearedLinks:
    """They are made once, and serve every operator on U."""

    def smear() -> SmearedLinks:
        W = unitarized(FAT7.apply(U))
        return SmearedLinks(W, FAT7_WITH_LEPAGE.apply(W))

    return kept_with(U, "HISQ links", smear)


def gradient_by_thin_links(U: GaugeField, by_unitary: MatrixField) -> MatrixField:
    return FAT7.pullback(U, unitarized(FAT7.apply(U), by_unitary))
