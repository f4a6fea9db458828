"""The `lqcd` command. Each subcommand is a module with `add_arguments(parser)` and `run(arguments)`."""

import argparse
import re
import sys
from collections.abc import Sequence
from typing import Any

import lqcd
from lqcd._cli import bench, check, convert, info, pion, validate
from lqcd._cli.gauge_files import explain
from lqcd._cli.ranks import say

COMMANDS = {
    "pion": pion,
    "check": check,
    "convert": convert,
    "info": info,
    "bench": bench,
    "validate": validate,
}


class _Parser(argparse.ArgumentParser):
    """Takes every negative number for a value. argparse knows -0.001, but takes -1e-3 for an option."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._negative_number_matcher = re.compile(r"-(\.?\d|inf|nan)", re.IGNORECASE)


def main(argv: Sequence[str] | None = None) -> int:
    parser = _Parser(prog="lqcd", description=lqcd.__doc__)
    parser.add_argument("--version", action="version", version=f"lqcd {lqcd.__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, command in COMMANDS.items():
        command.add_arguments(commands.add_parser(name, help=command.__doc__, description=command.__doc__))
    arguments = parser.parse_args(argv)
    try:
        return COMMANDS[arguments.command].run(arguments) or 0
    except (lqcd.Error, OSError, ValueError, MemoryError) as error:
        say(f"lqcd {arguments.command}: {explain(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
