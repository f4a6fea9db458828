"""Verifies gauge files and describes them. Exits with 1 if one is bad."""

import argparse
import math
import sys
from typing import Any

import lqcd
from lqcd._cli.gauge_files import add_reading_options, explain, on_ranks_that_fit
from lqcd._cli.ranks import say
from lqcd._gauge.links import su3_distance
from lqcd._io.gauge import Reading, read_links
from lqcd._io.header import describe
from lqcd._io.source import open_source
from lqcd._runtime import kernels
from lqcd._runtime.ranks import global_max


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="a gauge file in any format")
    add_reading_options(parser)


def _unitarity(U: lqcd.GaugeField) -> str:
    lattice = U.lattice
    defect = math.sqrt(
        global_max(lattice, kernels.unitarity_defect(lattice, 4, links=U, open_time=U.open_time)).max()
    )
    remark = (
        " (not unitary)" if not defect < 1e-4 else " (but det U is not 1)" if su3_distance(U) > 1e-3 else ""
    )
    return f"{defect:.1e}{remark}"


def _facts(reading: Reading) -> dict[str, str]:
    U, header = reading.U, reading.header
    is_confirmed = header.plaquette is not None and not reading.observable_fault
    checksum = "wrong" if reading.checksum_fault else "ok"
    return {
        "format": header.format,
        "extents": describe(header.extents),
        "time": "open" if U.open_time else "periodic",
        "precision": header.links.precision,
        "plaquette": f"{U.plaquette().total:.12f}{' (as the file states)' * is_confirmed}",
        "unitarity": _unitarity(U),
        "checksum": checksum if header.checksum_type else "none in the file",
    }


def _verdict(path: str, arguments: argparse.Namespace) -> tuple[str, dict[str, str]]:
    """The verdict on a file, and its facts. What is not its fault, such as a bad device, is raised."""

    def examine(comm: Any) -> tuple[str | None, dict[str, str]]:
        options = {"device": arguments.device, "comm": comm}
        with open_source(path, comm) as source:
            reading = read_links(source, arguments.input_format, arguments.extents, True, options)
        return reading.fault, _facts(reading)

    try:
        problem, facts = on_ranks_that_fit(path, arguments, examine)
    except (lqcd.FileFormatError, OSError) as error:
        # This command always verifies, so it has no --no-verify to advise.
        problem, facts = explain(error).partition("; --no-verify")[0].removeprefix(f"{path}: "), {}
    except MemoryError as error:
        return f"not checked, for lack of memory: {error}", {}
    return f"BAD: {problem}" if problem else "ok", facts


def run(arguments: argparse.Namespace) -> int:
    verdicts = []
    for path in arguments.files:
        verdict, facts = _verdict(path, arguments)
        verdicts.append(verdict)
        say(f"{path}: {verdict}")
        for name, text in facts.items():
            say(f"  {name:10} {text}")
    bad = [path for path, verdict in zip(arguments.files, verdicts, strict=True) if verdict.startswith("BAD")]
    if bad:
        say(f"lqcd check: {len(bad)} of {len(arguments.files)} bad: {', '.join(bad)}", file=sys.stderr)
    return 0 if set(verdicts) == {"ok"} else 1
