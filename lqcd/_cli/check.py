"""Verifies gauge files and describes them. Exits with 1 if one is bad."""

import argparse
import math
import sys

import lqcd
from lqcd._cli.gauge_files import add_reading_options, explain, lattice_options
from lqcd._cli.ranks import say
from lqcd._io.gauge import Reading, read_links
from lqcd._io.header import describe
from lqcd._io.source import open_source


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="a gauge file in any format")
    add_reading_options(parser)


def _unitarity(U: lqcd.GaugeField) -> str:
    lattice = U.lattice
    defect = math.sqrt(lattice._max(lattice._launch("unitarity_defect", 4, links=U._storage)).max())
    remark = " (not unitary)" if not defect < 1e-4 else " (but det U is not 1)" if U._defect() > 1e-3 else ""
    return f"{defect:.1e}{remark}"


def _facts(reading: Reading) -> dict[str, str]:
    U, header = reading.U, reading.header
    is_confirmed = header.plaquette is not None and not reading.observable_fault
    return {
        "format": header.format,
        "extents": describe(header.extents),
        "precision": header.links.precision,
        "plaquette": f"{U.plaquette().total:.12f}{' (as the file states)' * is_confirmed}",
        "unitarity": _unitarity(U),
        "checksum": "wrong"
        if reading.checksum_fault
        else "ok"
        if header.checksum_type
        else "none in the file",
    }


def _is_good(path: str, arguments: argparse.Namespace) -> bool:
    options = lattice_options(arguments)
    try:
        with open_source(path, options["comm"]) as source:
            reading = read_links(source, arguments.input_format, arguments.extents, True, options)
        facts = _facts(reading)
    except (lqcd.FileFormatError, OSError) as error:
        # This command always verifies, so it has no --no-verify to advise.
        problem = explain(error).partition("; --no-verify")[0].removeprefix(f"{path}: ")
        facts = {}
    except (ValueError, MemoryError) as error:
        problem, facts = str(error), {}
    else:
        problem = reading.fault or ""
    say(f"{path}: {'BAD: ' + problem if problem else 'ok'}")
    for name, text in facts.items():
        say(f"  {name:10} {text}")
    return not problem


def run(arguments: argparse.Namespace) -> int:
    bad = []
    for path in arguments.files:
        if not _is_good(path, arguments):
            bad.append(path)
    if bad:
        say(f"lqcd check: {len(bad)} of {len(arguments.files)} bad: {', '.join(bad)}", file=sys.stderr)
    return 1 if bad else 0
