"""Lattice QCD on GPUs and CPU vector units."""

from lqcd import solvers
from lqcd._devices import release_memory
from lqcd._dirac import Dirac
from lqcd._errors import ChecksumError, ConvergenceError, DeviceError, Error, FileFormatError, SingularError
from lqcd._fields.clover import CloverField
from lqcd._fields.foreign import DeviceArray, DevicePointer
from lqcd._fields.gauge import GaugeField
from lqcd._fields.matrix import MatrixField
from lqcd._fields.spinor import SpinorField
from lqcd._io.gauge import read_gauge
from lqcd._io.spinor import read_spinor
from lqcd._lattice import Lattice, synchronize
from lqcd._measure.correlators import pion
from lqcd._measure.sources import point_source
from lqcd._operators import Operator
from lqcd._profile import profile
from lqcd._random import Random
from lqcd.solvers import Solution

__version__ = "0.1.0"

__all__ = [
    "ChecksumError",
    "CloverField",
    "ConvergenceError",
    "DeviceArray",
    "DeviceError",
    "DevicePointer",
    "Dirac",
    "Error",
    "FileFormatError",
    "GaugeField",
    "Lattice",
    "MatrixField",
    "Operator",
    "Random",
    "SingularError",
    "Solution",
    "SpinorField",
    "pion",
    "point_source",
    "profile",
    "read_gauge",
    "read_spinor",
    "release_memory",
    "solvers",
    "synchronize",
]
