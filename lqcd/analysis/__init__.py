"""Error bars and plots, on pyerrors and matplotlib."""

try:
    import matplotlib  # noqa: F401
    import pyerrors  # noqa: F401
except ModuleNotFoundError as error:
    needed = "a SciPy before 1.19, for pyerrors" if error.name == "scipy.odr" else error.name
    raise ModuleNotFoundError(
        f"lqcd.analysis needs {needed}; pip install 'lqcd[analysis]' brings it", name=error.name
    ) from error

from lqcd.analysis._flows import plot_flow, t0, w0
from lqcd.analysis._histories import plot_history
from lqcd.analysis._masses import mass, plot_effective_mass
from lqcd.analysis._samples import correlator, observable

__all__ = [
    "correlator",
    "mass",
    "observable",
    "plot_effective_mass",
    "plot_flow",
    "plot_history",
    "t0",
    "w0",
]
