"""Moebius domain-wall quarks in plain NumPy, with dense matrices along s.

Five-dimensional fields are psi[..., s, t, z, y, x, 4, 3]. All else is as in formulas.py.
"""

from dataclasses import dataclass

import numpy as np
from formulas import GAMMA5, Dirac, dagger, parity_mask


def along_s(matrix, psi, adjoint=False):
    """Applies matrix[spin, s, s'], which is the same on every site."""
    return np.einsum("asr,...rtzyxac->...stzyxac", dagger(matrix) if adjoint else matrix, psi)


@dataclass
class Moebius:
    """D = D_W (b5 + c5 L) + 1 - L = A - H B / 2, with D_W = 4 - M5 - H / 2."""

    U: np.ndarray
    mass: float
    Ls: int
    M5: float = 1.8
    b5: complex | np.ndarray = 1.5
    c5: complex | np.ndarray = 0.5
    boundary: tuple = (1, 1, 1, -1)

    def __post_init__(self):
        self.shape, self.hop = self.U.shape[1:5], Dirac(self.U, 0.0, boundary=self.boundary).hop
        below = np.eye(self.Ls, k=-1) - self.mass * np.eye(self.Ls, k=self.Ls - 1)
        L = np.stack([below, below, below.T, below.T])
        self.b, self.c = (np.broadcast_to(x, self.Ls) for x in (self.b5, self.c5))
        self.B = np.diag(self.b) + np.diag(self.c) @ L
        self.A = (4 - self.M5) * self.B + np.eye(self.Ls) - L
        self.A_inverse = np.linalg.inv(self.A)

    def between_parities(self, psi, adjoint=False):
        """-H B / 2. The adjoint reverses the order."""
        return (
            -(along_s(self.B, self.hop(psi, True), True) if adjoint else self.hop(along_s(self.B, psi))) / 2
        )

    def apply(self, psi, adjoint=False):
        return along_s(self.A, psi, adjoint) + self.between_parities(psi, adjoint)

    def schur(self, psi, parity=0, symmetric=True, adjoint=False):
        """A - H B A⁻¹ H B / 4 on the sites of one parity. The symmetric form has A⁻¹ on its left."""
        psi = psi * parity_mask(self.shape, parity)
        if symmetric and adjoint:
            psi = along_s(self.A_inverse, psi, True)
        there = along_s(self.A_inverse, self.between_parities(psi, adjoint), adjoint)
        out = along_s(self.A, psi, adjoint) - self.between_parities(there, adjoint)
        return along_s(self.A_inverse, out) if symmetric and not adjoint else out

    def overlap(self):
        """The dense four-dimensional operator that these quarks stand for, if b5 - c5 is one real number."""
        size = 12 * np.prod(self.shape)
        one = np.eye(size)
        units = one.reshape(size, *self.shape, 4, 3).astype(complex)
        wilson, gamma5 = (
            image.reshape(size, size).T
            for image in ((4 - self.M5) * units - self.hop(units) / 2, GAMMA5 @ units)
        )
        kernel = gamma5 @ wilson @ np.linalg.inv(2 * one + (self.b[0] - self.c[0]) * wilson)
        values, vectors = np.linalg.eigh(kernel)
        scaled = np.outer(self.b + self.c, values)
        plus, minus = (1 + scaled).prod(axis=0), (1 - scaled).prod(axis=0)
        sign = vectors * (plus - minus) / (plus + minus) @ dagger(vectors)
        return ((1 + self.mass) * one + (1 - self.mass) * gamma5 @ sign) / 2
