"""Lattice QCD on GPUs and CPU vector units."""

from importlib import import_module as _import_module

from lqcd import _pickles as _pickles
from lqcd import solvers
from lqcd._ensembles.action import Action
from lqcd._ensembles.determinant import Determinant
from lqcd._ensembles.force_check import check_force
from lqcd._ensembles.gauge_action import GaugeAction
from lqcd._ensembles.heatbath import heatbath
from lqcd._ensembles.hmc import HMC
from lqcd._ensembles.integrators import OMF2, OMF4, ForceGradient, Integrator, Leapfrog
from lqcd._ensembles.kinetic import FourierAcceleration
from lqcd._ensembles.quarks import TwoFlavors
from lqcd._ensembles.rational import Doublet, OneFlavor
from lqcd._ensembles.stout import Stout
from lqcd._expressions.einsum import contract, einsum
from lqcd._expressions.transforms import grad, jit, value_and_grad
from lqcd._fields.color import ColorField
from lqcd._fields.device_array import DeviceArray
from lqcd._fields.foreign import DevicePointer
from lqcd._fields.gamma import gamma
from lqcd._fields.matrix import MatrixField
from lqcd._fields.scalar import ScalarField
from lqcd._fields.spinor import SpinorField
from lqcd._gauge import traced as _traced  # noqa: F401 (it teaches jit and grad about links)
from lqcd._gauge.field import GaugeField
from lqcd._gauge.flow import Flow, flow
from lqcd._io.gauge import read_gauge
from lqcd._io.spinor import read_spinor
from lqcd._measure.correlators import meson, nucleon
from lqcd._measure.distillation import perambulator
from lqcd._measure.laplacian import Laplacian, smear
from lqcd._measure.laplacian_modes import laplacian_modes
from lqcd._measure.reweighting import reweighting_factor
from lqcd._measure.sequential import sequential_meson_source, sequential_nucleon_source
from lqcd._measure.sources import dilute, noise_source, point_source, volume_source, wall_source
from lqcd._measure.staggered import corner_wall_source, spin_taste, staggered_mesons
from lqcd._multigrid.multigrid import Multigrid
from lqcd._operators.operator import Operator
from lqcd._quarks.moebius.action import Moebius
from lqcd._quarks.pion import pion
from lqcd._quarks.staggered.operators import HISQ, Staggered
from lqcd._quarks.wilson.clover import CloverField
from lqcd._quarks.wilson.dirac import Dirac
from lqcd._runtime.devices import release_memory
from lqcd._runtime.errors import (
    ChecksumError,
    ConvergenceError,
    DeviceError,
    Error,
    FileFormatError,
    SingularError,
)
from lqcd._runtime.lattice import Lattice, synchronize
from lqcd._runtime.profile import profile
from lqcd._runtime.random import Random
from lqcd.solvers import Solution

__version__ = "0.2.0"

__all__ = [
    "HISQ",
    "HMC",
    "OMF2",
    "OMF4",
    "Action",
    "ChecksumError",
    "CloverField",
    "ColorField",
    "ConvergenceError",
    "Determinant",
    "DeviceArray",
    "DeviceError",
    "DevicePointer",
    "Dirac",
    "Doublet",
    "Error",
    "FileFormatError",
    "Flow",
    "ForceGradient",
    "FourierAcceleration",
    "GaugeAction",
    "GaugeField",
    "Integrator",
    "Laplacian",
    "Lattice",
    "Leapfrog",
    "MatrixField",
    "Moebius",
    "Multigrid",
    "OneFlavor",
    "Operator",
    "Random",
    "ScalarField",
    "SingularError",
    "Solution",
    "SpinorField",
    "Staggered",
    "Stout",
    "TwoFlavors",
    "check_force",
    "contract",
    "corner_wall_source",
    "dilute",
    "einsum",
    "flow",
    "gamma",
    "grad",
    "heatbath",
    "jit",
    "laplacian_modes",
    "meson",
    "noise_source",
    "nucleon",
    "perambulator",
    "pion",
    "point_source",
    "profile",
    "read_gauge",
    "read_spinor",
    "release_memory",
    "reweighting_factor",
    "sequential_meson_source",
    "sequential_nucleon_source",
    "smear",
    "solvers",
    "spin_taste",
    "staggered_mesons",
    "synchronize",
    "value_and_grad",
    "volume_source",
    "wall_source",
]


def __getattr__(name: str) -> object:
    """These modules are imported on first use, since each needs a package that is optional."""
    if name in ("analysis", "jax", "torch"):
        return _import_module(f"lqcd.{name}")
    raise AttributeError(f"module 'lqcd' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), "analysis"})
