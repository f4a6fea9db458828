"""A quark action that lqcd does not have, written as a user would: scalar quarks, with only colour."""

import numpy as np

from lqcd._fields.space import Space
from lqcd._fields.vector import VectorField
from lqcd._quarks.base import QuarkOperator


class ColorVectors(VectorField):
    _site_shape = (3,)


class ScalarQuarks(QuarkOperator):
    """M = diagonal - kappa sum_mu [U_mu(x) psi(x + mu) + U_mu(x - mu)† psi(x - mu)], on `group` flavours."""

    def __init__(self, U, *, kappa, diagonal=1, group=1):
        super().__init__(U, Space(U.lattice, ColorVectors, group), kappa)
        self.keywords = {"kappa": kappa, "diagonal": diagonal, "group": group}
        self.links = {name: list(U.convert(precision=name)) for name in ("double", "single", "half")}

    def _parameters(self):
        return self.keywords

    def _hopping(self, psi, dagger):
        hops = [
            u @ psi.shift(mu) + (u.H @ psi).shift(mu, -1) for mu, u in enumerate(self.links[psi.precision])
        ]
        return sum(hops[1:], hops[0])

    def _local(self, psi, dagger, inverse):
        factor = np.conj(self.keywords["diagonal"]) if dagger else self.keywords["diagonal"]
        return psi / factor if inverse else psi * factor
