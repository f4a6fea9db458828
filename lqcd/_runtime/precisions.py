"""The names of the core's precisions."""

from lqcd._runtime import core

# FIXED is half precision with one scale for the whole field.
PRECISION_NAMES = {core.DOUBLE: "double", core.SINGLE: "single", core.HALF: "half", core.FIXED: "half"}
