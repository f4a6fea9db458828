"""Draws docs/quda.svg from the tables of docs/performance.md, so that each figure is written down once."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

PAGE = Path("docs/performance.md")
# The start of a row in the page, and its label in the chart.
ROWS = {
    "Set-up |": "Multigrid set-up",
    "12 columns together": "Propagator by multigrid",
    "Wilson `dslash` |": "Wilson hopping term",
    "Clover `schur()`": "Clover even-odd operator",
    "Doublet `schur()`": "Doublet even-odd operator",
    "`schur()` |": "Moebius even-odd operator",
    "Clover term from links": "Clover term from links",
    "A propagator of 12 columns": "Propagator by BiCGStab",
    "A heatbath sweep": "Heatbath sweep",
}


def times_of(start: str) -> tuple[float, float]:
    """From the first such row, the first numbers of lqcd and QUDA, which are for double precision."""
    row = next(
        line for line in PAGE.read_text(encoding="utf-8").splitlines() if line.startswith(f"| {start}")
    )
    ours, theirs = (float(re.findall(r"[\d.]+", cell)[0]) for cell in row.split("|")[2:4])
    return ours, theirs


def main() -> None:
    ratios = [theirs / ours for ours, theirs in map(times_of, ROWS)]
    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "lqcd"}
    figure, axes = plt.subplots(figsize=(6.4, 0.7 + 0.3 * len(ROWS)), layout="constrained")
    axes.bar_label(axes.barh(list(ROWS.values()), ratios, height=0.6), fmt="%.2f", padding=3)
    axes.axvline(1, color="black", linewidth=1)
    axes.set(xlabel="QUDA's time over lqcd's, on an H100", xmargin=0.1)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(PAGE.with_name("quda.svg"), metadata={"Date": None})


if __name__ == "__main__":
    main()
