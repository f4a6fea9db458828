"""The links of a time slice beside those of the neighbouring sites, as NumPy arrays."""

import math
from itertools import chain, combinations

import numpy as np

from lqcd._comm import together
from lqcd._fields.gauge import GaugeField


class Neighbours:
    """The links at x and at x + step * mu, for a `step` of 1 or -1. Making one is collective."""

    def __init__(self, U: GaugeField, step: int) -> None:
        self._U, self._step = U, step
        lattice = U.lattice
        near_edge, self._far_edge = (0, -1) if step > 0 else (-1, 0)
        times = range(lattice.local_shape[0])
        split = [axis for axis in range(4) if lattice.local_shape[axis] < lattice.shape[axis]]
        with together(lattice.comm):
            # Axes are (t, z, y, x). Along one that is not split, a block is its own neighbour.
            self._faces = {0: self._time_slice(times[near_edge])}
            for axis in set(split) - {0}:
                self._faces[axis] = np.stack([self._time_slice(t).take(near_edge, axis - 1) for t in times])
        for axis in split:
            self._faces[axis] = self._exchange(self._faces[axis], axis)

    def at(self, t: int) -> tuple[np.ndarray, list[np.ndarray]]:
        """The links of local time `t` as (z, y, x, 4, 3, 3), and the same of the neighbours for each mu."""
        here = self._time_slice(t)
        beside = [np.roll(here, -self._step, axis=2 - mu) for mu in range(3)]
        for axis in self._faces.keys() - {0}:
            np.moveaxis(beside[3 - axis], axis - 1, 0)[self._far_edge] = self._faces[axis][t]
        is_local = 0 <= t + self._step < self._U.lattice.local_shape[0]
        return here, [*beside, self._time_slice(t + self._step) if is_local else self._faces[0]]

    def _time_slice(self, t: int) -> np.ndarray:
        sites = np.empty((1, *self._U.lattice.local_shape[1:], 4, 3, 3), np.complex128)
        self._U._read_slab(t, np.moveaxis(sites, 4, 0))
        return sites[0]

    def _exchange(self, face: np.ndarray, axis: int) -> np.ndarray:
        lattice = self._U.lattice
        origin = [part.start for part in lattice.local_slices]
        origins = lattice.comm.allgather(origin)

        def rank_at(step: int) -> int:
            start = (origin[axis] + step * lattice.local_shape[axis]) % lattice.shape[axis]
            return origins.index([*origin[:axis], start, *origin[axis + 1 :]])

        received = np.empty_like(face)
        lattice.comm.Sendrecv(face, rank_at(-self._step), recvbuf=received, source=rank_at(self._step))
        return received


def exact_plaquette(U: GaugeField) -> float:
    """The mean Re tr of the plaquette (3 on unit links), with the same bits on every grid. Collective.

    `U.plaquette()` is faster, but its last bits depend on the order of its sum.
    """
    lattice, ahead = U.lattice, Neighbours(U, 1)
    parts = []
    with together(lattice.comm):
        for t in range(lattice.local_shape[0]):
            terms = _plaquette_sums(*ahead.at(t)).tolist()
            rounded = math.fsum(terms)
            parts += [rounded, math.fsum([*terms, -rounded])]
    shares = [parts] if lattice.comm is None else lattice.comm.allgather(parts)
    return math.fsum(chain.from_iterable(shares)) / (6 * lattice.volume)


def _plaquette_sums(here: np.ndarray, ahead: list[np.ndarray]) -> np.ndarray:
    """For each site, Re tr of the plaquette summed over the six planes."""

    def corner(mu: int, nu: int) -> np.ndarray:
        return (here[..., mu, :, :] @ ahead[mu][..., nu, :, :]).reshape(-1, 9)

    return np.asarray(
        sum(np.vecdot(corner(nu, mu), corner(mu, nu)).real for mu, nu in combinations(range(4), 2))
    )
