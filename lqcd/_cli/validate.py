"""Checks the installed library against symmetries, closed forms and other programs' results."""

import argparse
import json

from lqcd._cli.ranks import add_device, say, world
from lqcd._runtime.devices import choose_device, describe
from lqcd._validation import FULL, QUICK
from lqcd._validation.check import Check, Setting

COLUMNS = "  {:26} {:>16} {:>16} {:>9}  {:6}  {}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "filters", nargs="*", metavar="FILTER", help="run groups whose name contains one of these"
    )
    parser.add_argument("--full", action="store_true", help="add the ensembles, which take hours")
    add_device(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def _line(check: Check) -> str:
    value = f"{check.value:.10g}" if check.expected else f"{check.value:.1e}"
    numbers = value, f"{check.expected:.10g}", f"{check.tolerance:.1e}"
    return COLUMNS.format(check.name, *numbers, "ok" if check.passed else "FAILED", check.source)


def run(arguments: argparse.Namespace) -> int:
    setting, groups = Setting(arguments.device, world()), FULL if arguments.full else QUICK
    names = [name for name in groups if any(part in name for part in arguments.filters or [""])]
    if not names:
        more = "" if arguments.full else "; --full adds the ensembles"
        raise ValueError(
            f"no group's name contains any of {arguments.filters}; there are {list(groups)}{more}"
        )
    device, ranks = describe(choose_device(setting.device)), setting.comm.size if setting.comm else 1
    show, rows = (lambda text: None) if arguments.json else say, []
    show(f"{device}; {ranks} rank{'s' * (ranks > 1)}. An expected 0 stands for a relative difference.\n")
    show(COLUMNS.format("", "value", "expected", "tolerance", "", "source"))
    for name in names:
        show(name)
        for check in groups[name](setting):
            rows.append({"group": name, **check._asdict(), "passed": check.passed})
            show(_line(check))
    failures = sum(not row["passed"] for row in rows)
    show(f"\n{failures} of {len(rows)} checks FAILED" if failures else f"\nall {len(rows)} checks passed")
    if arguments.json:
        say(json.dumps({"device": device, "ranks": ranks, "passed": not failures, "checks": rows}))
    return int(failures > 0)
