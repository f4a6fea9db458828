"""What the commands that read gauge files share."""

import argparse
import re
from typing import Any

import lqcd
from lqcd._cli.ranks import add_device, world
from lqcd._io.formats import FORMATS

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


def read(path: str, arguments: argparse.Namespace) -> lqcd.GaugeField:
    return lqcd.read_gauge(
        path,
        format=arguments.input_format,
        extents=arguments.extents,
        verify=arguments.verify,
        **lattice_options(arguments),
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
