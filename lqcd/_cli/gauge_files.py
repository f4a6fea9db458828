"""What the commands that read gauge files share."""

import argparse
import re
from collections.abc import Callable
from typing import Any, TypeVar, cast

import lqcd
from lqcd._cli.ranks import add_device, world
from lqcd._io.formats import FORMATS
from lqcd._io.gauge import stated_extents
from lqcd._runtime.comm import raising_on_all
from lqcd._runtime.decomposition import possible_grids

T = TypeVar("T")

# The library's advice names keywords. These are the options that stand for them.
_OPTIONS = {
    r"verify=False": "--no-verify",
    r"extents=\(x, y, z, t\)": "--extents X Y Z T",
    r"extents=": "--extents",
    r"format='(\w+)'": r"--input-format \1",
    r"format=": "--input-format",
    r"open it with read_spinor": "lqcd.read_spinor opens it in Python",
}


def add_reading_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--input-format", choices=FORMATS, metavar="FORMAT", help="for a file whose content leaves it open"
    )
    parser.add_argument(
        "--extents", nargs=4, type=int, metavar=tuple("XYZT"), help="for a file that does not state them"
    )
    add_device(parser)


def add_verify_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--no-verify", dest="verify", action="store_false", help="accept a wrong checksum or stored plaquette"
    )


def lattice_options(arguments: argparse.Namespace) -> dict[str, Any]:
    return {"device": arguments.device, "comm": world()}


def on_ranks_that_fit(path: str, arguments: argparse.Namespace, work: Callable[[Any], T]) -> T:
    """Calls work(comm) on as many ranks as the file's lattice can be split over. All get the result."""
    comm = world()
    if comm is None:
        return work(None)
    extents = stated_extents(path, arguments.input_format, arguments.extents, comm)
    count = next(n for n in range(comm.size, 0, -1) if possible_grids(extents, n))
    group = comm.Split(comm.rank < count)
    try:
        with raising_on_all(comm):
            result = work(group) if comm.rank < count else None
    finally:
        group.Free()
    return cast(T, comm.bcast(result))


def read(path: str, arguments: argparse.Namespace, comm: Any) -> lqcd.GaugeField:
    return lqcd.read_gauge(
        path,
        format=arguments.input_format,
        extents=arguments.extents,
        verify=arguments.verify,
        device=arguments.device,
        comm=comm,
    )


def explain(error: Exception) -> str:
    """An error's message in the words of the command line."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    cause, separator, advice = str(error).rpartition("; ")
    if isinstance(error, lqcd.FileFormatError) and separator:
        for keyword, option in _OPTIONS.items():
            advice = re.sub(keyword, option, advice)
    return cause + separator + advice
