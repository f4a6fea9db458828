"""The examples that generate ensembles, and the benchmarks of forces, at a small size."""

import dataclasses
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import assert_close

import lqcd
from lqcd._bench import hmc
from lqcd._bench.timing import Bench
from lqcd._validation.ensembles import ENSEMBLES

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_parallel_chains_are_merged_and_fail_while_their_error_is_too_large(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(lqcd.__file__).parents[1]), prepend=os.pathsep)
    options = "A --chains 2 --length 12 --thermalization 3 --seed 4 --device cpu"
    run = subprocess.run(
        [sys.executable, EXAMPLES / "ensembles.py", *options.split()], capture_output=True, text=True
    )
    assert run.returncode == 1 and "give more --length" in run.stdout, run.stdout + run.stderr
    short = dataclasses.replace(ENSEMBLES["ensemble A"], thermalization=3, length=6)
    lattice = lqcd.Lattice(short.extents, device="cpu")
    expected = np.mean([short.measure(lattice, seed)["plaquette"] for seed in (4, 5)])
    printed = re.search(r"plaquette (0\.\d+)", run.stdout)[1]
    assert printed == f"{expected:.{len(printed) - 2}f}"


def test_the_twisted_clover_script_carries_its_chain_on(tmp_path, monkeypatch, capsys):
    for count in (1, 2):
        options = f"--extents 2 2 2 4 --steps 3 --trajectories {count}"
        monkeypatch.setattr(sys, "argv", ["twisted_clover.py", str(tmp_path), *options.split()])
        runpy.run_path(str(EXAMPLES / "twisted_clover.py"), run_name="__main__")
        ((index, plaquette, delta_h),) = re.findall(r"(\d+) (\S+)  delta H +(\S+)", capsys.readouterr().out)
        assert int(index) == count and abs(float(delta_h)) < 0.5
    saved = lqcd.read_gauge(tmp_path / "latest-000002.ildg").plaquette().total
    assert saved == pytest.approx(float(plaquette), abs=1e-6) and (tmp_path / "history.png").exists()


def test_the_open_boundaries_script_generates_and_measures(tmp_path, monkeypatch, capsys):
    options = "--extents 2 2 2 4 --steps 2 --trajectories 5 --thermalize 0 --separation 1"
    monkeypatch.setattr(sys, "argv", ["open_boundaries.py", str(tmp_path), *options.split()])
    runpy.run_path(str(EXAMPLES / "open_boundaries.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert 0.99 < float(re.search(r"mean weight +([\d.]+)", printed)[1]) <= 1
    assert 0 < float(re.search(r"pion mass +([\d.]+)", printed)[1]) < 3
    assert lqcd.read_gauge(tmp_path / "conf-000005.ildg").open_time


def test_the_operator_in_field_algebra_is_that_of_ensemble_a(monkeypatch):
    monkeypatch.setattr(lqcd.HMC, "run", lambda *_, **__: ())
    monkeypatch.setattr(lqcd.analysis, "observable", len)
    monkeypatch.setattr(sys, "argv", ["own_operator.py"])
    example = runpy.run_path(str(EXAMPLES / "own_operator.py"))
    U, (quarks,) = example["hmc"].U, ENSEMBLES["ensemble A"].quarks()
    psi = lqcd.SpinorField.gaussian(U.lattice, 1)
    assert_close(example["twisted_wilson"](U) @ psi, lqcd.Dirac(U, **quarks._keywords) @ psi, 1e-13)


def test_the_benchmarks_of_forces_time_only_right_results(monkeypatch):
    bench, right = Bench(extents=(4, 4, 4, 4), filters=["force"]), lqcd.GaugeAction.force
    assert [row.name for row in hmc.rows(bench) if row.value > 0] == list(hmc.FORCES)
    monkeypatch.setattr(lqcd.GaugeAction, "force", lambda term, U: 1.001 * right(term, U))
    with pytest.raises(lqcd.Error, match="wrong result"):
        list(hmc.rows(bench))
