"""Reproduces known plaquettes of dynamical ensembles by HMC, with error bars.

    python examples/ensembles.py --device cpu --chains 8    A to E, each shared among eight processes
    python examples/ensembles.py A --length 500             a short look at one of them
    python examples/ensembles.py Wilson                     two Wilson flavours on 12^3 x 24, for a GPU

The ensembles are those of `lqcd validate --full`. The exit status is 1 if a result is more than three
combined standard errors from the known one, or if the plaquette's own error is too large.
"""

import argparse
import dataclasses
import functools
import math
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pyerrors

import lqcd
from lqcd._validation.ensembles import ENSEMBLES, Ensemble

DYNAMICAL = {name.removeprefix("ensemble ").split()[0]: e for name, e in ENSEMBLES.items() if e.quarks}
FEWEST_TRAJECTORIES = 5  # in a chain, for its error

Series = dict[str, np.ndarray]


def adjusted(name: str, arguments: argparse.Namespace) -> Ensemble:
    """The ensemble as one of the chains runs it."""
    given = {key: getattr(arguments, key) for key in ("length", "thermalization", "steps")}
    ensemble = dataclasses.replace(DYNAMICAL[name], **{key: n for key, n in given.items() if n is not None})
    length = max(math.ceil(ensemble.length / arguments.chains), FEWEST_TRAJECTORIES)
    return dataclasses.replace(ensemble, length=length)


def chain(name: str, arguments: argparse.Namespace, number: int) -> Series:
    ensemble = adjusted(name, arguments)
    lattice = lqcd.Lattice(ensemble.extents, device=arguments.device)
    return ensemble.measure(lattice, arguments.seed + number, progress=number == 0)


def chains(name: str, arguments: argparse.Namespace) -> list[Series]:
    if arguments.chains == 1:
        return [chain(name, arguments, 0)]
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # for the new processes
    with ProcessPoolExecutor(arguments.chains, multiprocessing.get_context("spawn")) as pool:
        return list(pool.map(functools.partial(chain, name, arguments), range(arguments.chains)))


def mean(samples: list[np.ndarray]) -> pyerrors.Obs:
    """Independent chains are replicas to pyerrors: they have one mean and one autocorrelation function."""
    result = pyerrors.Obs(samples, [f"chain|r{number}" for number in range(len(samples))])
    result.gamma_method()
    return result


def reproduces(name: str, arguments: argparse.Namespace) -> bool:
    ensemble = adjusted(name, arguments)
    print(f"{name}: {ensemble.integrator()} on {' x '.join(map(str, ensemble.extents))}", flush=True)
    runs, passed = chains(name, arguments), True
    accepted, seconds = (np.mean([run[key] for run in runs]) for key in ("accepted", "seconds"))
    print(
        f"  {len(runs)} x {ensemble.length} trajectories of {seconds:.3g} s, {accepted:.1%} accepted, "
        f"mean exp(-delta H) {mean([np.exp(-run['delta_h']) for run in runs])}"
    )
    for observable, (value, error) in ensemble.known.items():
        result = mean([run[observable] for run in runs])
        deviation = (result.value - value) / math.hypot(result.dvalue, error)
        print(
            f"  {observable} {result}, known {pyerrors.pseudo_Obs(value, error, 'known')}: {deviation:+.1f} "
            f"combined standard errors; integrated autocorrelation time {result.e_tauint['chain']:.1f}",
            flush=True,
        )
        passed &= abs(deviation) <= 3
        if observable == "plaquette" and result.dvalue > ensemble.largest_error:
            print(f"  the error is above {ensemble.largest_error:.2g}; give more --length", flush=True)
            passed = False
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(DYNAMICAL)} (default: A to E)")
    parser.add_argument("--length", type=int, help="measured trajectories, of all chains together")
    parser.add_argument("--thermalization", type=int, help="trajectories that each chain discards")
    parser.add_argument("--steps", type=int, help="OMF2 steps in a trajectory")
    parser.add_argument("--chains", type=int, default=1, help="independent chains, a process each")
    parser.add_argument("--device", default="auto", help="cpu, cuda or cuda:N")
    parser.add_argument("--seed", type=int, default=1, help="of the first chain; the others count on")
    arguments = parser.parse_args()
    for name in set(arguments.names) - set(DYNAMICAL):
        parser.error(f"there is no {name!r}; choose from {', '.join(DYNAMICAL)}")
    for key, least in (("length", 1), ("thermalization", 0), ("steps", 1), ("chains", 1)):
        if getattr(arguments, key) is not None and getattr(arguments, key) < least:
            parser.error(f"--{key} must be at least {least}")
    results = [reproduces(name, arguments) for name in arguments.names or "ABCDE"]
    return 0 if all(results) else 1


if __name__ == "__main__":
    raise SystemExit(main())
