"""Overlaps on time slices, the Fourier transform, and the Laplacian's modes."""

from collections.abc import Callable, Iterator

import numpy as np

import lqcd
from lqcd._bench.measurements import CPU_EXTENTS, GPU_EXTENTS, PROPAGATOR
from lqcd._bench.solves import hot_start_quenched
from lqcd._bench.timing import Bench, Row, check, seconds, seconds_once
from lqcd._fields.slice_algebra import slice_overlaps

MODES, RTOL = 64, 1e-8


def _overlaps(name: str, bench: Bench, lattice: lqcd.Lattice) -> Row:
    left, right = (lqcd.ColorField.gaussian(lattice, seed, MODES) for seed in (1, 2))
    expected = left[-1].inner(right).slice_sums()
    check(name, np.abs(slice_overlaps(left, right)[-1] - expected).max() / np.abs(expected).max(), 1e-12)
    return Row(
        name, seconds(lattice, lambda: slice_overlaps(left, right)), bytes=2 * MODES * 48 * lattice.volume
    )


def _fft(name: str, bench: Bench, lattice: lqcd.Lattice) -> Row:
    S, momentum = lqcd.SpinorField.gaussian(lattice, 1, (4, 3)), (1, 0, 1, 1)
    expected = lqcd.volume_source(lattice, momentum)[3, 2].inner(S).slice_sums().sum(axis=-1)
    check(name, np.abs(S.fft().at(momentum)[..., 3, 2] / expected - 1).max(), 1e-11)
    return Row(name, seconds(lattice, S.fft), bytes=2 * PROPAGATOR * lattice.volume)


def _modes(name: str, bench: Bench, lattice: lqcd.Lattice) -> Row:
    U = hot_start_quenched(lattice, 200 if bench.on_gpu else 20).stout(0.12, 10, spatial=True)
    lqcd.laplacian_modes(U, MODES, rtol=1.0, progress=False)  # compiles and tunes
    time, (values, modes) = seconds_once(
        lattice, lambda: lqcd.laplacian_modes(U, MODES, rtol=RTOL, progress=False)
    )
    check(name, np.abs(slice_overlaps(modes, modes) - np.eye(MODES)[..., None]).max(), 1e-12)
    t = lattice.extents[3] - 1
    images, vectors = (field.time_slice(t).reshape(MODES, -1) for field in (lqcd.Laplacian(U) @ modes, modes))
    check(name, np.linalg.norm(images / values[:, t, None] - vectors, axis=1).max(), RTOL)
    return Row(name, time, note=f"from {values[0].mean():.3g} to {values[-1].mean():.3g}")


WORK: dict[str, Callable[[str, Bench, lqcd.Lattice], Row]] = {
    "fields/overlaps-64-by-64": _overlaps,
    "fields/fft-of-a-propagator": _fft,
    "fields/laplacian-64-modes": _modes,
}


def rows(bench: Bench) -> Iterator[Row]:
    for name in filter(bench.wants, WORK):
        yield WORK[name](name, bench, bench.lattice(gpu=GPU_EXTENTS, cpu=CPU_EXTENTS))
