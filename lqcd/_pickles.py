"""The names that stored pickles hold, which therefore never change.

Lattices and fields name the two loaders here. Other objects name their classes, so a class that has moved is
still found where it was.
"""

import sys
from types import ModuleType

from lqcd._fields.base import load_field
from lqcd._gauge import field, flow
from lqcd._operators import operator
from lqcd._quarks import even_odd
from lqcd._quarks.wilson.dirac import Dirac
from lqcd._runtime import errors, profile
from lqcd._runtime.lattice import load_lattice

__all__ = ["load_field", "load_lattice"]

EARLIER_HOMES = {
    "lqcd._dirac": {
        "Dirac": Dirac,
        "_Hopping": even_odd.Hopping,
        "_Local": even_odd.Local,
        "_Schur": even_odd.Schur,
    },
    "lqcd._errors": vars(errors),
    "lqcd._fields.gauge": {"Plaquette": field.Plaquette},
    "lqcd._measure.flow": {"Flow": flow.Flow},
    "lqcd._operators": vars(operator)
    | {"_Adjoint": operator.Adjoint, "_FromFunction": operator.FromFunction},
    "lqcd._profile": vars(profile),
}

for name, members in EARLIER_HOMES.items():
    classes = {key: member for key, member in members.items() if isinstance(member, type)}
    vars(sys.modules.setdefault(name, ModuleType(name))).update(classes)
