"""Computes the plaquette and the pion correlator of a gauge file."""

import argparse
import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

import lqcd
from lqcd._cli import gauge_files
from lqcd._cli.ranks import say
from lqcd._operators.operator import space_of
from lqcd._quarks.base import QuarkOperator, normalisation_of

DEMO_EXTENTS, DEMO_BETA, DEMO_SWEEPS = (8, 8, 8, 16), 6.0, 20
HEADINGS = {"correlator": "pion correlator", "midpoint": "midpoint"}

Parts = Iterator[tuple[lqcd.Solution, dict[str, np.ndarray]]]  # each solve, and its share of the correlators


def _in_four_dimensions(D: QuarkOperator) -> Parts:
    solution = D.solve(lqcd.point_source(D.lattice, (0, 0, 0, int(D.U.open_time)), kind=space_of(D).kind))
    yield solution, {"correlator": normalisation_of(D) ** 2 * lqcd.pion(solution.x)}


def _in_five_dimensions(D: lqcd.Moebius) -> Parts:
    for column in lqcd.point_source(D.lattice).reshape(-1):
        solution = D.solve(D.import_source(column))
        quark, midpoint = D.export_solution(solution.x), D.export_solution(solution.x, midpoint=True)
        yield solution, {"correlator": lqcd.pion(quark), "midpoint": lqcd.pion(midpoint)}


class Action(NamedTuple):
    operator: Callable[..., QuarkOperator]
    defaults: dict[str, Any]
    solve: Callable[[Any], Parts] = _in_four_dimensions


ACTIONS = {
    "wilson": Action(lqcd.Dirac, {"kappa": 0.125, "csw": 0.0, "mu": 0.0}),
    "staggered": Action(lqcd.Staggered, {"mass": 0.05}),
    "hisq": Action(lqcd.HISQ, {"mass": 0.05, "naik_epsilon": 0.0}),
    "moebius": Action(
        lqcd.Moebius, {"mass": 0.1, "Ls": 8, "M5": 1.8, "b5": 1.5, "c5": 0.5}, _in_five_dimensions
    ),
}
PARAMETERS = {
    "kappa": "the hopping parameter",
    "csw": "the clover coefficient",
    "mu": "the twisted mass",
    "mass": "the bare mass",
    "naik_epsilon": "a heavy quark's correction",
    "Ls": "the length of the fifth dimension",
    "M5": "the height of the domain wall",
    "b5": "Moebius's b, which for Shamir's quarks is 1",
    "c5": "Moebius's c, which for Shamir's quarks is 0",
}


def _option(name: str) -> str:
    return "--" + name.replace("_", "-")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", help="a gauge file (default: a small quenched field, made now)")
    parser.add_argument("--action", choices=ACTIONS, default="wilson", help="the quarks (default: wilson)")
    for name, meaning in PARAMETERS.items():
        defaults = {key: action.defaults[name] for key, action in ACTIONS.items() if name in action.defaults}
        shown = ", ".join(f"{value} for {key}" for key, value in defaults.items())
        kind = type(next(iter(defaults.values())))
        parser.add_argument(_option(name), type=kind, help=f"{meaning} (default: {shown})")
    gauge_files.add_verify_option(parser)
    gauge_files.add_reading_options(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def _parameters(arguments: argparse.Namespace) -> dict[str, Any]:
    defaults = ACTIONS[arguments.action].defaults
    given = {name: value for name in PARAMETERS if (value := getattr(arguments, name)) is not None}
    if foreign := [name for name in given if name not in defaults]:
        raise ValueError(f"--action {arguments.action} takes no {_option(foreign[0])}")
    return defaults | given


def _links(arguments: argparse.Namespace) -> lqcd.GaugeField:
    options = gauge_files.lattice_options(arguments)
    if arguments.file is not None:
        return gauge_files.read(arguments.file, arguments, options["comm"])
    cold = lqcd.GaugeField.unit(lqcd.Lattice(DEMO_EXTENTS, **options))
    return lqcd.heatbath(cold, DEMO_BETA, 1, sweeps=DEMO_SWEEPS)


def run(arguments: argparse.Namespace) -> None:
    action, parameters, U = ACTIONS[arguments.action], _parameters(arguments), _links(arguments)
    correlators: dict[str, np.ndarray] = {}
    residual, iterations, seconds = 0.0, 0, 0.0
    for solution, shares in action.solve(action.operator(U, **parameters)):
        correlators = {name: correlators.get(name, 0) + share for name, share in shares.items()}
        residual, iterations = max(residual, solution.residual), max(iterations, solution.iterations)
        seconds += solution.seconds
    plaquette, device = U.plaquette().total, U.lattice.device
    if arguments.json:
        lists = {name: values.tolist() for name, values in correlators.items()}
        say(json.dumps({"plaquette": plaquette, **lists, "residual": residual, "device": device}))
        return
    say(f"lattice    {' x '.join(map(str, U.lattice.extents))} on {device}")
    say(f"quarks     {', '.join(f'{name} = {value}' for name, value in parameters.items())}")
    say(f"plaquette  {plaquette:.12f}")
    say(f"residual   {residual:.1e} after {iterations} iterations, {seconds:.2f} s")
    say("\n  t  " + "  ".join(HEADINGS[name] for name in correlators))
    for t, values in enumerate(zip(*correlators.values(), strict=True)):
        say(f"{t:3d}  " + "  ".join(f"{value:.9e}" for value in values))
