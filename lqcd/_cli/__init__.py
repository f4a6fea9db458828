"""The `lqcd` command. Each subcommand is a module with `add_arguments(parser)` and `run(arguments)`."""

import argparse
import sys
from collections.abc import Sequence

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


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="lqcd", description=lqcd.__doc__)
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
