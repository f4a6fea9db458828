"""Plots the time of a solve against the quark mass, for multigrid and for the fastest Krylov method.

lqcd bench multigrid --json > multigrid.json
python examples/multigrid_masses.py multigrid.json multigrid.png
"""

import argparse
import json
import re
from pathlib import Path

import matplotlib.pyplot as plt


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("results", type=Path, help="what lqcd bench printed")
    parser.add_argument("picture", type=Path)
    arguments = parser.parse_args()
    results = json.loads(arguments.results.read_bytes())

    curves: dict[str, dict[float, float]] = {}
    for row in results["rows"]:
        if match := re.fullmatch(r"multigrid/(.*)/mu=(.*)", row["name"]):
            curves.setdefault(match[1], {})[float(match[2])] = row["value"]
    if not curves:
        parser.error(f"{arguments.results} has no multigrid rows")

    figure, axes = plt.subplots(figsize=(6, 3.8), layout="constrained")
    for method, seconds in curves.items():
        label = "CG or BiCGStab" if method == "Krylov" else f"multigrid, {method}"
        axes.loglog(list(seconds), list(seconds.values()), "o-", label=label)
    axes.set(xlabel=r"twisted mass $a\mu$", ylabel="seconds for one column", title=results["device"])
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(arguments.picture, dpi=110)


if __name__ == "__main__":
    main()
