"""Gamma matrices in the DeGrand-Rossi basis."""

import functools
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

_PAULI = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
_UPPER_RIGHT = {"x": 1j * _PAULI[0], "y": -1j * _PAULI[1], "z": 1j * _PAULI[2], "t": np.eye(2)}
_GAMMA = {name: np.block([[0 * b, b], [b.conj().T, 0 * b]]) for name, b in _UPPER_RIGHT.items()}
_GAMMA["5"] = np.diag([1, 1, -1, -1])


def gamma_matrix(name: str | ArrayLike) -> NDArray[np.complex128]:
    """The 4x4 matrix for "1", for a product such as "gtg5", or for an array."""
    if not isinstance(name, str):
        matrix = np.array(name, complex)
        if matrix.shape != (4, 4) or not np.isfinite(matrix).all():
            raise ValueError(f"a gamma matrix is a name such as 'g5' or a finite 4x4 array, not {name!r}")
        return matrix
    if not re.fullmatch(r"1|(g[xyzt5])+", name):
        raise ValueError(
            f"unknown gamma matrix {name!r}; use '1', or a product of gx, gy, gz, gt and g5 such as 'gtg5'"
        )
    return functools.reduce(np.matmul, [_GAMMA[letter] for letter in name[1::2]], np.eye(4, dtype=complex))


def gamma(name: Any) -> NDArray[np.complex128]:
    """The 4x4 array for "1" or a product such as "gx" or "gtg5". A list of n names gives (n, 4, 4)."""
    is_list = isinstance(name, Iterable) and not isinstance(name, str)
    members = list(name) if is_list else []
    if is_list and all(isinstance(member, str) or np.ndim(member) == 2 for member in members):
        return np.array([gamma_matrix(member) for member in members], complex).reshape(-1, 4, 4)
    return gamma_matrix(name)
