"""Written by tools/kernel_stubs.py; `make stubs` renews it."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lqcd._runtime import core
from lqcd._runtime.lattice import Lattice

class _HasStorage(Protocol):
    _storage: core.Field

_Field = core.Field | _HasStorage
_Sums = NDArray[np.float64]

def add_from_basis(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, basis: _Field, weights: ArrayLike, columns: int, group: int,
) -> _Sums: ...
def add_shares(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: ArrayLike, partials: ArrayLike, shares: int, entries: int,
) -> _Sums: ...
def basis_overlaps(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    basis: _Field, source: _Field, columns: int, group: int,
) -> _Sums: ...
def chebyshev_step(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, image: _Field, current: _Field | None = ..., earlier: _Field | None = ..., source: _Field, of_image: float, of_current: float, of_source: ArrayLike, group: int,
) -> _Sums: ...
def clear_outside(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    field: _Field, first: int, last: int, ones: int,
) -> _Sums: ...
def clover_force(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, earlier: _Field | None = ..., links: _Field, planes: _Field, projected: int, ghost_directions: int = ..., ghost_depth: int = ...,
) -> _Sums: ...
def clover_log_det(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    blocks: _Field, inverse: _Field, clover: _Field | None = ..., factor: float,
) -> _Sums: ...
def clover_outer(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, earlier: _Field | None = ..., chi: _Field, psi: _Field, factor: float,
) -> _Sums: ...
def clover_planes(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, blocks: _Field, spatial: float, temporal: float,
) -> _Sums: ...
def combine(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, x: _Field, y: _Field | None = ..., a: complex, b: complex,
) -> _Sums: ...
def conjugate(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, source: _Field,
) -> _Sums: ...
def coordinates(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, mu: int,
) -> _Sums: ...
def copy(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, source: _Field,
) -> _Sums: ...
def count_nonzero(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    source: _Field,
) -> _Sums: ...
def diagonal(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, source: _Field,
) -> _Sums: ...
def energy_and_charge(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    energy: _Field | None = ..., charge: _Field | None = ..., strength: _Field,
) -> _Sums: ...
def evolve(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, links: _Field, momenta: _Field, dt: float, drift: float,
) -> _Sums: ...
def exact_plaquette(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    links: _Field, ghost_directions: int = ..., ghost_depth: int = ...,
) -> _Sums: ...
def exponential_chain_rule(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, linear: _Field, blocks: _Field,
) -> _Sums: ...
def exponentiate_clover(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, linear: _Field,
) -> _Sums: ...
def field_strength(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, links: _Field, ghost_directions: int = ..., ghost_depth: int = ...,
) -> _Sums: ...
def fill(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, numbers: ArrayLike,
) -> _Sums: ...
def first_staples(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, links: _Field, middle: _Field, ghost_directions: int = ..., ghost_depth: int = ...,
) -> _Sums: ...
def flow_stage(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, exponent: _Field | None = ..., links: _Field, previous: _Field | None = ..., first: _Field | None = ..., weight: float, carry: float, drift: float, inward: float, ghost_directions: int = ..., ghost_depth: int = ...,
) -> _Sums: ...
def fold_clover(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, source: _Field,
) -> _Sums: ...
def gaussian(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, key: ArrayLike,
) -> _Sums: ...
def heatbath(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, links: _Field, staples: _Field | None = ..., mu: int, open_time: int, beta: float, weights: ArrayLike, key: ArrayLike, ghost_directions: int = ..., ghost_depth: int = ...,
) -> _Sums: ...
def heatbath_staples(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, links: _Field, mu: int, weights: ArrayLike, ghost_directions: int = ..., ghost_depth: int = ...,
) -> _Sums: ...
def hop_gradient(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, earlier: _Field | None = ..., chi: _Field, psi: _Field, boundary: Sequence[complex], factor: float, steps: int, ghost_directions: int = ..., ghost_depth: int = ...,
) -> _Sums: ...
def hop_into_blocks(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    psi: _Field, links: _Field, blocks: ArrayLike, members: ArrayLike, slots: int, mu: int, step: int, factor: float, boundary: Sequence[complex], ghost_directions: int = ..., ghost_depth: int = ...,
) -> _Sums: ...
def hopping_force(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, earlier: _Field | None = ..., links: _Field, chi: _Field, psi: _Field, boundary: Sequence[complex], backward: Sequence[complex], factor: float, spatial_weight: float, projected: int, ghost_directions: int = ..., ghost_depth: int = ...,
) -> _Sums: ...
def improved_force(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, links: _Field, plaquette: float, rectangle: float, plaquettes: ArrayLike, rectangles: ArrayLike, ghost_directions: int = ..., ghost_depth: int = ...,
) -> _Sums: ...
def inner(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, left: _Field, right: _Field,
) -> _Sums: ...
def invert_any_clover(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, singular: _Field, source: _Field, shift: float, boundary_shift: float, rounding: float, squared: int,
) -> _Sums: ...
def invert_clover(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, source: _Field, shift: float, boundary_shift: float, squared: int,
) -> _Sums: ...
def kick(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, momenta: _Field | None = ..., force: _Field, dt: float,
) -> _Sums: ...
def largest(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    source: _Field,
) -> _Sums: ...
def largest_outside(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    field: _Field, first: int, last: int,
) -> _Sums: ...
def long_hop_pullback(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, earlier: _Field | None = ..., links: _Field, gradient: _Field, ghost_directions: int = ..., ghost_depth: int = ...,
) -> _Sums: ...
def make_clover(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, strength: _Field, coefficient: float, spatial: float, temporal: float, diagonal: float,
) -> _Sums: ...
def map_matrices(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, source: _Field, map: int,
) -> _Sums: ...
def map_scalars(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, source: _Field, exponent: complex, function: int,
) -> _Sums: ...
def meson(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, forward: _Field, backward: _Field, matrices: ArrayLike,
) -> _Sums: ...
def mix_along(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, source: _Field, factors: ArrayLike, terms: int, add: int, outputs: int, places: ArrayLike, groups: int, mu: int,
) -> _Sums: ...
def mix_items(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, source: _Field, table: ArrayLike, terms: int,
) -> _Sums: ...
def multiply_clover(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, clover: _Field, source: _Field,
) -> _Sums: ...
def multiply_color(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, left: _Field, right: _Field,
) -> _Sums: ...
def multiply_matrices(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, left: _Field, right: _Field,
) -> _Sums: ...
def multiply_spin(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, source: _Field, matrix: ArrayLike,
) -> _Sums: ...
def nucleon(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, up: _Field, down: _Field,
) -> _Sums: ...
def openqcd_links(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    links: _Field, array: ArrayLike, first_slice: int, ghost_directions: int = ..., ghost_depth: int = ...,
) -> _Sums: ...
def overrelax(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, links: _Field, mu: int, open_time: int, weights: ArrayLike, ghost_directions: int = ..., ghost_depth: int = ...,
) -> _Sums: ...
def pair_hops(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, hops: _Field, steps: int, ghost_directions: int = ..., ghost_depth: int = ...,
) -> _Sums: ...
def plane_wave(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, phases: ArrayLike,
) -> _Sums: ...
def plaquette(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    links: _Field, boundary: float, ghost_directions: int = ..., ghost_depth: int = ...,
) -> _Sums: ...
def plaquette_force(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, links: _Field, plaquette: float, plaquettes: ArrayLike, ghost_directions: int = ..., ghost_depth: int = ...,
) -> _Sums: ...
def point_source(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, local: ArrayLike,
) -> _Sums: ...
def prepend_link(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, force: _Field | None = ..., links: _Field, tail: _Field | None = ..., mu: int, step: int, coefficient: float, ghost_directions: int = ..., ghost_depth: int = ...,
) -> _Sums: ...
def products(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    x: _Field, y: _Field,
) -> _Sums: ...
def projected_smearing(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, links: _Field, stapled: _Field, recipes: ArrayLike, pairs: int, open_time: int, alpha: float, uncertainty: float, ghost_directions: int = ..., ghost_depth: int = ...,
) -> _Sums: ...
def read_array(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    field: _Field, array: ArrayLike, strides: ArrayLike, first_slice: int, columns: int, single: int, paired: int,
) -> _Sums: ...
def read_site(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    source: _Field, out: ArrayLike, local: ArrayLike,
) -> _Sums: ...
def rectangle(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    links: _Field, weights: ArrayLike, ghost_directions: int = ..., ghost_depth: int = ...,
) -> _Sums: ...
def relax_gauge(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field | None = ..., violations: _Field | None = ..., links: _Field, g: _Field, omega: float, dimensions: int, ghost_directions: int = ..., ghost_depth: int = ...,
) -> _Sums: ...
def scale_sites(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, factor: _Field, source: _Field,
) -> _Sums: ...
def scale_slices(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    field: _Field, factors: ArrayLike,
) -> _Sums: ...
def second_staples(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, links: _Field, middle: _Field, first: _Field, own: float, twice: float, beside: float, stapled: float, ghost_directions: int = ..., ghost_depth: int = ...,
) -> _Sums: ...
def shift(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, source: _Field, mu: int, steps: int, boundary: Sequence[complex], ghost_directions: int = ..., ghost_depth: int = ...,
) -> _Sums: ...
def side_gradient(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, earlier: _Field | None = ..., links: _Field, left: _Field, right: _Field, factor: float, crossed: int, ghost_directions: int = ..., ghost_depth: int = ...,
) -> _Sums: ...
def signed_hops(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, links: _Field, added: _Field | None = ..., boundary: Sequence[complex], weight: float, steps: int, ghost_directions: int = ..., ghost_depth: int = ...,
) -> _Sums: ...
def slice_combinations(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, source: _Field, factors: ArrayLike, terms: int, add: int, outputs: int,
) -> _Sums: ...
def slice_norms(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    source: _Field,
) -> _Sums: ...
def slice_overlaps(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    left: _Field, right: _Field, partials: ArrayLike, shares: int, parities: int, rows: int, columns: int,
) -> _Sums: ...
def slice_sums(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    source: _Field,
) -> _Sums: ...
def spatial_hops(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, links: _Field, source: _Field, earlier: _Field | None = ..., weights: ArrayLike, by_slice: ArrayLike, ghost_directions: int = ..., ghost_depth: int = ...,
) -> _Sums: ...
def square_clover(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, source: _Field, shift: float, squared: int,
) -> _Sums: ...
def stout(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, links: _Field, rho: float, drift: float, dimensions: int, ghost_directions: int = ..., ghost_depth: int = ...,
) -> _Sums: ...
def stout_own_force(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, motion: _Field, links: _Field, force: _Field, rho: float, dimensions: int, ghost_directions: int = ..., ghost_depth: int = ...,
) -> _Sums: ...
def stout_staple_force(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, earlier: _Field, links: _Field, motion: _Field, rho: float, dimensions: int, ghost_directions: int = ..., ghost_depth: int = ...,
) -> _Sums: ...
def su3_defect(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    links: _Field, open_time: int,
) -> _Sums: ...
def third_staples(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, links: _Field, middle: _Field, second: _Field, own: float, ghost_directions: int = ..., ghost_depth: int = ...,
) -> _Sums: ...
def time_lines(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, links: _Field,
) -> _Sums: ...
def trace(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field | None = ..., source: _Field,
) -> _Sums: ...
def transform_links(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, links: _Field, g: _Field, drift: float, ghost_directions: int = ..., ghost_depth: int = ...,
) -> _Sums: ...
def unfold_clover(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, source: _Field,
) -> _Sums: ...
def unitarity_defect(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    links: _Field, open_time: int,
) -> _Sums: ...
def unitarize(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, source: _Field, gradient: _Field | None = ...,
) -> _Sums: ...
def write_array(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    field: _Field, array: ArrayLike, strides: ArrayLike, first_slice: int, columns: int, single: int, paired: int,
) -> _Sums: ...
def z2_noise(
    lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *,
    out: _Field, key: ArrayLike, t: int,
) -> _Sums: ...
