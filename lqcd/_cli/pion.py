"""Computes the plaquette and the pion correlator of a gauge file."""

import argparse
import json

import lqcd
from lqcd._cli import gauge_files
from lqcd._cli.ranks import say

DEMO_EXTENTS, DEMO_BETA, DEMO_SWEEPS = (8, 8, 8, 16), 6.0, 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", help="a gauge file (default: a small quenched field, made now)")
    parser.add_argument("--kappa", type=float, default=0.125, help="the hopping parameter (default: 0.125)")
    parser.add_argument("--csw", type=float, default=0.0, help="the clover coefficient (default: 0)")
    parser.add_argument("--mu", type=float, default=0.0, help="the twisted mass (default: 0)")
    gauge_files.add_verify_option(parser)
    gauge_files.add_reading_options(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def _links(arguments: argparse.Namespace) -> lqcd.GaugeField:
    options = gauge_files.lattice_options(arguments)
    if arguments.file is not None:
        return gauge_files.read(arguments.file, arguments, options["comm"])
    cold = lqcd.GaugeField.unit(lqcd.Lattice(DEMO_EXTENTS, **options))
    return lqcd.heatbath(cold, DEMO_BETA, 1, sweeps=DEMO_SWEEPS)


def run(arguments: argparse.Namespace) -> None:
    U = _links(arguments)
    D = lqcd.Dirac(U, kappa=arguments.kappa, csw=arguments.csw, mu=arguments.mu)
    solution = D.solve(lqcd.point_source(U.lattice))
    correlator = (2 * D.kappa) ** 2 * lqcd.pion(solution.x)
    plaquette, device = U.plaquette().total, U.lattice.device
    if arguments.json:
        result = {"plaquette": plaquette, "correlator": correlator.tolist(), "residual": solution.residual}
        say(json.dumps(result | {"device": device}))
        return
    say(f"lattice    {' x '.join(map(str, U.lattice.extents))} on {device}")
    say(f"quarks     kappa = {arguments.kappa}, csw = {arguments.csw}, mu = {arguments.mu}")
    say(f"plaquette  {plaquette:.12f}")
    say(
        f"residual   {solution.residual:.1e} after {solution.iterations} iterations, {solution.seconds:.2f} s"
    )
    say("\n  t  pion correlator")
    for t, value in enumerate(correlator):
        say(f"{t:3d}  {value:.9e}")
