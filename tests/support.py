"""What the tests share. One suite serves every device and decomposition.

LQCD_DEVICE chooses the device. LQCD_TEST_GRID, such as 1.1.2.2 under mpiexec, splits the lattices that
`make_lattice` gives, and LQCD_TEST_HALO sends directions through the halo path on one rank. If
LQCD_TRANSPORT names a transport, that rank sends them to itself through it.
"""

import functools
import itertools
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import formulas
import numpy as np
import pytest

import lqcd
import lqcd.testing

GRID = tuple(int(n) for n in os.environ.get("LQCD_TEST_GRID", "").split(".") if n) or None
HALO = os.environ.get("LQCD_TEST_HALO", "")
EXTENTS = (4, 6, 8, 10)
# These fill 16, 8 and 4 of the CPU's lanes, and none.
LANE_EXTENTS = [(4, 8, 12, 16), (12, 4, 6, 8), (4, 6, 8, 10), (6, 2, 10, 4)]
TOLERANCE = {"double": 1e-13, "single": 2e-6, "half": 5e-4}
ACTIONS = {
    "wilson": {"kappa": 0.125},
    "clover": {"kappa": 0.125, "csw": 1.3},
    "twisted": {"kappa": 0.125, "mu": 0.11},
    "twisted_clover": {"kappa": 0.125, "mu": 0.11, "csw": 1.3},
    "doublet": {"kappa": 0.125, "mu": 0.11, "epsilon": 0.07},
    "doublet_clover": {"kappa": 0.125, "mu": 0.11, "epsilon": 0.07, "csw": 1.3},
}
every_action = pytest.mark.parametrize("action", ACTIONS.values(), ids=ACTIONS)
every_precision = pytest.mark.parametrize("precision", TOLERANCE)


def has_gpu():
    try:
        return bool(lqcd.Lattice((2, 2, 2, 2), device="cuda"))
    except lqcd.DeviceError:
        return False


needs_gpu = pytest.mark.skipif(not has_gpu(), reason="needs a GPU")


def world():
    if GRID is None and not (HALO and os.environ.get("LQCD_TRANSPORT")):
        return None
    from mpi4py import MPI

    return MPI.COMM_WORLD


def grid_for(extents):
    """The run's grid, turned if it must be to fit these extents. If no turn does, the test is skipped."""
    for grid in itertools.permutations(GRID or (1, 1, 1, 1)):
        if all(n == 1 or extent % (2 * n) == 0 for extent, n in zip(extents, grid, strict=True)):
            return grid
    pytest.skip(f"{extents} does not split as {GRID}")


def make_lattice(extents=EXTENTS, **options):
    """A lattice that is split as the run asks."""
    if options.get("device") == "cpu" and world():
        options.setdefault("transport", "mpi")  # also in a run through NCCL
    return lqcd.Lattice(extents, **{"comm": world(), "grid": grid_for(extents), "force_halo": HALO} | options)


def fitted_blocks(extents, blocks):
    """Multigrid blocks, with their edges cut to what a rank of this run has."""
    sites, fitted = np.floor_divide(extents, grid_for(extents)), []
    for block in blocks:
        fitted.append(tuple(np.gcd(sites, block).tolist()))
        sites //= fitted[-1]
    return fitted


def upload(kind, lattice, whole, **options):
    """A field from a lexicographic array of the whole lattice."""
    inner = {"CloverField": 3, "ScalarField": 0, "ColorField": 1}.get(kind.__name__, 2)
    return kind.from_array(lattice, whole[(..., *lattice.local_slices, *[slice(None)] * inner)], **options)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=(*shape, 2)).view(complex)[..., 0]


@functools.cache
def links_array(extents=EXTENTS, width=0.4, seed=0):
    """SU(3) links made without lqcd."""
    links = formulas.exponential(
        width * formulas.traceless_antihermitian(noise(4, *extents[::-1], 3, 3, seed=seed))
    )
    links.flags.writeable = False
    return links


def make_links(lattice, width=0.4, **options):
    return upload(lqcd.GaugeField, lattice, links_array(lattice.extents, width), **options)


def open_links_array(extents=EXTENTS, width=0.4):
    links = links_array(extents, width).copy()
    links[3, -1] = 0
    return links


def make_open_links(lattice, width=0.4, **options):
    return upload(
        lqcd.GaugeField, lattice, open_links_array(lattice.extents, width), open_time=True, **options
    )


def spinor_array(extents=EXTENTS, batch=(), seed=1):
    return noise(*batch, *extents[::-1], 4, 3, seed=seed)


def on_parity(parity, array):
    """A spinor's array with zeros on the sites that are not of that parity, 0 or 1."""
    return array * formulas.parity_mask(array.shape[-6:-2], parity)


def flavours(action):
    return (2,) if action.get("epsilon") is not None else ()


def assert_close(actual, expected, tolerance=1e-13):
    """|actual - expected| <= tolerance |expected|, for fields and arrays."""
    __tracebackhide__ = True
    lqcd.testing.assert_close(actual, expected, tolerance)


def dense(function, shape):
    """The matrix of a linear function of arrays of that shape."""
    size = int(np.prod(shape))
    return function(np.eye(size, dtype=complex).reshape(size, *shape)).reshape(size, size).T


def data_file(name):
    if "LQCD_TEST_DATA" not in os.environ:
        pytest.skip("LQCD_TEST_DATA does not name the folder of other programs' data")
    return Path(os.environ["LQCD_TEST_DATA"]) / name


def variant_case(name):
    """The links, parameters and values of one of openQCD's and Chroma's cases."""
    folder = data_file("reference/wilson_variants")
    case = json.loads((folder / "values.json").read_text(encoding="utf-8"))[name]
    if (path := folder / case["gauge"]).suffix == ".npy":
        links = np.load(path)
    else:
        links = lqcd.read_gauge(path).to_array()
    lattice = make_lattice(links.shape[4:0:-1])
    U = upload(lqcd.GaugeField, lattice, links, open_time=not links[3, -1].any())
    return U, case["parameters"], case["values"]


def slice_norms2(force):
    """-2 tr F² on each slice, for the spatial links and for the others."""
    squares = 2 * (abs(force.gather()) ** 2).sum(axis=(2, 3, 4, 5, 6))
    return squares[:3].sum(axis=0), squares[3]


def require(found, what):
    """Skips a test whose tool is missing, except in CI, which installs them all."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def require_mpi():
    require(shutil.which("mpiexec"), "mpiexec, from Open MPI")


def run_python(*arguments, ranks=None, timeout=240, **environment):
    """Runs Python in a new process, or under mpiexec, and returns what it printed."""
    command = [sys.executable, *map(str, arguments)]
    root = Path(__file__).parent
    package = Path(lqcd.__file__).parent.parent
    environment["PYTHONPATH"] = os.pathsep.join([str(package), str(root), os.environ.get("PYTHONPATH", "")])
    if ranks:
        require_mpi()
        command = ["mpiexec", "--oversubscribe", "--bind-to", "none", "-n", str(ranks), *command]
        environment |= {
            "OMPI_ALLOW_RUN_AS_ROOT": "1",
            "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
            "OMP_NUM_THREADS": "1",
        }
        environment |= {"OMPI_MCA_mpi_yield_when_idle": "1", "OPENBLAS_NUM_THREADS": "1"}
        environment["MPIEXEC_TIMEOUT"], timeout = str(timeout), timeout + 20  # mpiexec ends its own ranks
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    result = subprocess.run(
        command, env=inherited | environment, capture_output=True, text=True, timeout=timeout
    )
    assert result.returncode == 0, result.stdout[-4000:] + result.stderr[-4000:]
    return result.stdout


def peak_bytes(lattice, function):
    """The most memory that a warm call takes on the lattice's device, beyond what is in use before."""
    function()
    lqcd.release_memory()
    before = lqcd._core.memory_usage(lattice._device)[0]
    function()
    return lqcd._core.memory_usage(lattice._device)[2] - before
