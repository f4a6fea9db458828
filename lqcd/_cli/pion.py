"""Computes the plaquette and the pion correlator of a gauge file."""

import argparse
import json
from typing import Any

import lqcd
from lqcd._cli import gauge_files
from lqcd._cli.ranks import say
from lqcd._operators.operator import space_of
from lqcd._quarks.base import normalisation_of

DEMO_EXTENTS, DEMO_BETA, DEMO_SWEEPS = (8, 8, 8, 16), 6.0, 20
# Each action's operator, and its parameters with their defaults.
ACTIONS: dict[str, tuple[Any, dict[str, float]]] = {
    "wilson": (lqcd.Dirac, {"kappa": 0.125, "csw": 0.0, "mu": 0.0}),
    "staggered": (lqcd.Staggered, {"mass": 0.05}),
    "hisq": (lqcd.HISQ, {"mass": 0.05, "naik_epsilon": 0.0}),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", help="a gauge file (default: a small quenched field, made now)")
    parser.add_argument("--action", choices=ACTIONS, default="wilson", help="the quarks (default: wilson)")
    parser.add_argument("--kappa", type=float, help="wilson: the hopping parameter (default: 0.125)")
    parser.add_argument("--csw", type=float, help="wilson: the clover coefficient (default: 0)")
    parser.add_argument("--mu", type=float, help="wilson: the twisted mass (default: 0)")
    parser.add_argument("--mass", type=float, help="staggered, hisq: the bare mass (default: 0.05)")
    parser.add_argument("--naik-epsilon", type=float, help="hisq: a heavy quark's correction (default: 0)")
    gauge_files.add_verify_option(parser)
    gauge_files.add_reading_options(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def _links(arguments: argparse.Namespace) -> lqcd.GaugeField:
    options = gauge_files.lattice_options(arguments)
    if arguments.file is not None:
        return gauge_files.read(arguments.file, arguments, options["comm"])
    cold = lqcd.GaugeField.unit(lqcd.Lattice(DEMO_EXTENTS, **options))
    return lqcd.heatbath(cold, DEMO_BETA, 1, sweeps=DEMO_SWEEPS)


def _parameters(arguments: argparse.Namespace) -> dict[str, float]:
    names, defaults = {name for _, own in ACTIONS.values() for name in own}, ACTIONS[arguments.action][1]
    given = {name: value for name, value in vars(arguments).items() if name in names and value is not None}
    if foreign := sorted(given.keys() - defaults.keys()):
        raise ValueError(f"--action {arguments.action} takes no --{foreign[0].replace('_', '-')}")
    return defaults | given


def run(arguments: argparse.Namespace) -> None:
    parameters, U = _parameters(arguments), _links(arguments)
    D = ACTIONS[arguments.action][0](U, **parameters)
    solution = D.solve(lqcd.point_source(U.lattice, kind=space_of(D).kind))
    correlator = normalisation_of(D) ** 2 * lqcd.pion(solution.x)
    plaquette, device = U.plaquette().total, U.lattice.device
    if arguments.json:
        result = {"plaquette": plaquette, "correlator": correlator.tolist(), "residual": solution.residual}
        say(json.dumps(result | {"device": device}))
        return
    say(f"lattice    {' x '.join(map(str, U.lattice.extents))} on {device}")
    say(f"quarks     {', '.join(f'{name} = {value}' for name, value in parameters.items())}")
    say(f"plaquette  {plaquette:.12f}")
    say(
        f"residual   {solution.residual:.1e} after {solution.iterations} iterations, {solution.seconds:.2f} s"
    )
    say("\n  t  pion correlator")
    for t, value in enumerate(correlator):
        say(f"{t:3d}  {value:.9e}")
