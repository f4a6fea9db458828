"""The names that stored pickles hold, which therefore never change.

Lattices and fields name the two loaders here. Results and errors name their classes, so the modules that
those have been in stay importable.
"""

import sys

from lqcd._fields.base import load_field
from lqcd._gauge import field, flow
from lqcd._runtime import errors, profile
from lqcd._runtime.lattice import load_lattice

__all__ = ["load_field", "load_lattice"]

sys.modules |= {
    "lqcd._errors": errors,
    "lqcd._fields.gauge": field,
    "lqcd._measure.flow": flow,
    "lqcd._profile": profile,
}
