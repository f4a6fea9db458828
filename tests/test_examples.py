"""The notebooks and the quenched script run from top to bottom, at a small size."""

import importlib.util
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import require

import lqcd

EXAMPLES = Path(__file__).parents[1] / "examples"
CHAIN = "configurations, thermalization, separation = 6, 10, 1"
SMALL = {
    "hadron_masses": f"extents, kappa, plateau = (4, 4, 4, 8), 0.12, (1, 2); {CHAIN}",
    "flow_and_topology": f"extents, beta, time = (4, 4, 4, 4), 4.5, 2.0; {CHAIN}",
    "kaon": f"extents, mu_light, plateau = (4, 4, 4, 8), 0.2, (1, 2); {CHAIN}",
    "taste_splitting": f"extents, mass, plateau = (4, 4, 4, 8), 0.3, (1, 2); {CHAIN}",
    "residual_mass": "extents, lengths, plateau, configurations = (4, 4, 4, 4), (2, 4), (2, 2), 1",
    "own_observable": f"extents = (4, 4, 4, 4); {CHAIN}",
    "axial_charge": f"extents, kappa, sink_time = (4, 4, 4, 8), 0.12, 3; {CHAIN}",
    "distillation": f"extents, kappa, mode_count, plateau = (4, 4, 4, 8), 0.12, 6, (1, 2); {CHAIN}",
    "quark_renormalization": f"extents, kappa = (4, 4, 4, 4), 0.11; {CHAIN}",
    "metadynamics": "extents, smearing_steps, trajectories, thermalization = (2, 2, 2, 4), 1, 4, 2",
    "trained_smearing": "extents, smearing_steps, configurations, updates = (2, 2, 2, 4), 1, 4, 2",
    "own_action": "extents, trajectories, thermalization = (2, 2, 2, 4), 10, 4",
}


@pytest.fixture(autouse=True)
def this_lqcd(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(lqcd.__file__).parents[1]), prepend=os.pathsep)


@pytest.fixture
def jupyter():
    require(importlib.util.find_spec("nbclient"), "nbclient")
    return importlib.import_module("nbclient"), importlib.import_module("nbformat")


def plots(notebook):
    return sum(
        "image/png" in out.get("data", {}) for cell in notebook.cells for out in cell.get("outputs", [])
    )


@pytest.mark.parametrize("name", SMALL)
def test_notebook_runs_and_is_saved_with_its_plots(name, tmp_path, jupyter):
    nbclient, nbformat = jupyter
    notebook = nbformat.read(EXAMPLES / f"{name}.ipynb", as_version=4)
    saved = plots(notebook)
    (parameters,) = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", []))
    parameters.source += f"\n{SMALL[name]}"
    nbclient.execute(notebook, cwd=str(tmp_path))
    assert plots(notebook) == saved > 0


def test_long_work_shows_a_bar_in_a_notebook(jupyter):
    nbclient, nbformat = jupyter
    source = """
import lqcd
lqcd._runtime.long_work.PATIENCE = 0
lqcd.flow(lqcd.GaugeField.random(lqcd.Lattice((4, 4, 4, 4)), 0), 0.05);
"""
    (cell,) = nbclient.execute(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)])).cells
    assert "flow:" in str(cell.outputs)
    assert "Warning" not in str(cell.outputs)


def test_quenched_script_fails_when_its_error_is_too_large():
    options = "plaquette-6.0 --extents 4 4 4 4 --seconds 0 --thermalization 30 --separation 2"
    run = subprocess.run(
        [sys.executable, EXAMPLES / "quenched.py", *options.split()], capture_output=True, text=True
    )
    assert run.returncode == 1 and "give more --seconds" in run.stdout, run.stdout + run.stderr
    assert float(re.search(r"measured ([\d.]+)", run.stdout)[1]) == pytest.approx(0.594, abs=0.015)


def test_quenched_script_measures_a_mass():
    script, lattice = runpy.run_path(str(EXAMPLES / "quenched.py")), lqcd.Lattice((4, 4, 4, 4))
    chain = [lqcd.GaugeField.random(lattice, seed, width=0.7) for seed in range(5)]
    c = np.mean([script["pion_correlator"](U) for U in chain], axis=0)
    assert script["pion_mass"](iter(chain)).value == pytest.approx(np.arccosh((c[1] + c[3]) / (2 * c[2])))
