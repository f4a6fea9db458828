"""Writes a gauge file in another format or precision."""

import argparse
from pathlib import Path
from typing import Any

from lqcd._cli.gauge_files import add_reading_options, add_verify_option, on_ranks_that_fit, read
from lqcd._cli.ranks import say
from lqcd._io.formats import FORMATS
from lqcd._io.header import describe

_ENDINGS = {f".{name}": name for name in FORMATS} | {".lime": "ildg"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", metavar="IN", help="a gauge file in any format")
    parser.add_argument("output", metavar="OUT", help="the new file; an old one is replaced")
    parser.add_argument(
        "--format",
        choices=FORMATS,
        metavar="FORMAT",
        help=f"{', '.join(FORMATS)} (default: the one that OUT ends in, or else that of IN)",
    )
    parser.add_argument(
        "--precision", choices=("double", "single"), help="(default: that of IN, or the format's only one)"
    )
    add_verify_option(parser)
    add_reading_options(parser)


def run(arguments: argparse.Namespace) -> None:
    on_ranks_that_fit(arguments.input, arguments, lambda comm: _convert(arguments, comm))


def _convert(arguments: argparse.Namespace, comm: Any) -> None:
    U = read(arguments.input, arguments, comm)
    old_format, old_precision = U.metadata["format"], U.metadata["precision"]
    format = arguments.format or _ENDINGS.get(Path(arguments.output).suffix.lower(), old_format)
    possible = FORMATS[format].precisions
    precision = arguments.precision or (old_precision if old_precision in possible else possible[0])
    U.write(arguments.output, format, precision=precision)
    say(
        f"{arguments.input} ({old_format}, {old_precision}) -> {arguments.output} ({format}, {precision}): "
        f"{describe(U.lattice.extents)}, plaquette {U.plaquette().total:.12f}"
    )
