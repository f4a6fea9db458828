"""Times kernels, solves and files, and checks each result."""

import argparse
import json
from typing import Any

from lqcd._bench import TOPICS
from lqcd._bench.kernels import copy_bandwidth
from lqcd._bench.timing import Bench, Row
from lqcd._cli.ranks import add_device, say, world
from lqcd._runtime.devices import choose_device, describe, release_memory


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "filters", nargs="*", metavar="FILTER", help="run rows whose name contains one of these"
    )
    parser.add_argument(
        "--lattice", nargs=4, type=int, metavar=tuple("XYZT"), help="extents (default: each topic's own)"
    )
    add_device(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def _duration(seconds: float) -> str:
    factor, unit = (1e6, "us") if seconds < 1e-2 else (1e3, "ms") if seconds < 10 else (1, "s")
    return f"{seconds * factor:.1f} {unit:2}"


def _line(row: Row, floor: float | None) -> str:
    value = _duration(row.value) if row.unit == "s" else f"{row.value:.4g} {row.unit:2}"
    return f"{row.name:44} {value:>12} {_duration(floor) if floor else '':>12}  {row.note}".rstrip()


def run(arguments: argparse.Namespace) -> None:
    bench = Bench(arguments.device, world(), arguments.lattice, arguments.filters)
    device, ranks = describe(choose_device(bench.device)), bench.comm.size if bench.comm else 1
    bandwidth, rows = copy_bandwidth(bench), list[dict[str, Any]]()
    show = (lambda text: None) if arguments.json else say
    show(f"{device}; {ranks} rank{'s' * (ranks > 1)}; copy bandwidth {bandwidth / 1e9:.1f} GB/s\n")
    show(f"{'':44} {'measured':>12} {'floor':>12}")
    for topic in TOPICS:
        release_memory()
        for row in topic(bench):
            floor = row.bytes / bandwidth if row.bytes else None
            rows.append(row._asdict() | {"floor": floor})
            show(_line(row, floor))
    if not rows:
        raise ValueError(f"no benchmark's name contains {' or '.join(map(repr, bench.filters))}")
    if arguments.json:
        say(json.dumps({"device": device, "ranks": ranks, "copy_bandwidth": bandwidth, "rows": rows}))
