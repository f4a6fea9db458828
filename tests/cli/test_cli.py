"""lqcd pion, lqcd info and lqcd bench."""

import json
import runpy
from pathlib import Path

import formulas
import numpy as np
import pytest
import staggered_formulas
from matplotlib import pyplot
from support import data_file, dense, links_array, make_links, require_mpi, run_python

import lqcd
from lqcd._cli import main

SMALL = (2, 2, 2, 4)


@pytest.fixture
def gauge_file(tmp_path):
    make_links(lqcd.Lattice(SMALL)).write(tmp_path / "my links.ildg")
    return str(tmp_path / "my links.ildg")


def test_pion_equals_dense_algebra(gauge_file, capsys):
    command = ["pion", gauge_file, "--kappa", "0.12", "--csw", "1.1", "--mu", "0.05"]
    reference = formulas.Dirac(links_array(SMALL), kappa=0.12, csw=1.1, mu=0.05)
    S = 0.24 * np.linalg.inv(dense(reference.apply, (*SMALL[::-1], 4, 3)))[:, :12]
    expected = np.sum(abs(S.reshape(4, -1)) ** 2, axis=1)

    assert main([*command, "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    np.testing.assert_allclose(result["correlator"], expected, rtol=1e-8)
    assert result["plaquette"] == pytest.approx(formulas.plaquette(links_array(SMALL))[0], abs=1e-13)
    assert result["residual"] <= 1e-10 and result["device"] == lqcd.Lattice(SMALL).device

    assert main(command) == 0
    table = np.loadtxt(capsys.readouterr().out.splitlines()[-4:])
    np.testing.assert_allclose(table, np.column_stack([range(4), expected]), rtol=1e-8)


@pytest.mark.parametrize("action", ["staggered", "hisq"])
def test_staggered_pions_equal_numpy(action, gauge_file, capsys):
    make = staggered_formulas.Staggered.hisq if action == "hisq" else staggered_formulas.Staggered
    assert main(["pion", gauge_file, "--action", action, "--mass", "0.2", "--json"]) == 0
    correlator = json.loads(capsys.readouterr().out)["correlator"]
    np.testing.assert_allclose(correlator, 4 * make(links_array(SMALL), 0.2).pion(), rtol=1e-8)


def test_pion_of_domain_wall_quarks_equals_grid(capsys):
    values = json.loads(data_file("reference/other_quarks/values.json").read_text(encoding="utf-8"))
    case = values["domain_wall"]["moebius_4x4x4x4"]
    assert main(["pion", str(data_file(case["gauge"])), "--action", "moebius", "--Ls", "4", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    for ours, theirs in (("correlator", "pion"), ("midpoint", "midpoint")):
        np.testing.assert_allclose(result[ours], case["expected"][theirs], rtol=1e-8)


def test_pion_equals_tmlqcd(capsys):
    path = data_file("gauge/tmlqcd_4x4x4x8_old.ildg")
    assert main(["pion", str(path), "--kappa", "0.15", "--csw", "0", "--json"]) == 0
    tmlqcd = [1.348037163, 0.1257995260, 0.01934984216, 0.003761174756]
    tmlqcd += [0.001453646334, 0.003876593652, 0.02044778698, 0.1278094168]
    np.testing.assert_allclose(json.loads(capsys.readouterr().out)["correlator"], tmlqcd, rtol=2e-7)


def test_pion_makes_a_field_if_it_is_given_none():
    result = json.loads(run_python("-m", "lqcd", "pion", "--json"))
    correlator = np.array(result["correlator"])
    assert 0.5 < result["plaquette"] < 1 and result["residual"] <= 1e-10
    assert correlator.min() > 0 and (np.diff(correlator[: len(correlator) // 2]) < 0).all()


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["pion", "missing.ildg"], "missing.ildg"),
        (["pion", "FILE", "--kappa", "nan"], "kappa must be finite"),
        (["pion", "FILE", "--device", "cuda:999"], "cannot be used"),
        (["pion", "FILE", "--action", "hisq", "--kappa", "0.1"], "hisq takes no --kappa"),
        (["pion", __file__], "format"),
        (["pion", "FILE", "--action", "moebius", "--Ls", "3"], "Ls must be even"),
    ],
)
def test_a_failure_is_one_message_and_an_exit_status(arguments, message, gauge_file, capsys):
    assert main([gauge_file if argument == "FILE" else argument for argument in arguments]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith(f"lqcd {arguments[0]}: ") and message in line


def test_info_names_the_version_and_the_default_device(capsys):
    assert main(["info"]) == 0
    rows = dict(line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines())
    assert rows["lqcd"].startswith(lqcd.__version__) and "thread" in rows["CPU"]
    assert rows["default"] == lqcd.Lattice(SMALL).device


def test_bench_runs_the_rows_that_a_filter_names(capsys):
    assert main(["bench", "laquette", "--lattice", "4", "4", "4", "4", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["copy_bandwidth"] > 0 and result["rows"]
    assert all("laquette" in row["name"] and row["value"] > 0 for row in result["rows"])


def test_bench_times_two_ranks_against_two_threads():
    require_mpi()
    script = """
from lqcd._bench import ranks, timing
ranks.TURNS = 1
(row,) = ranks.rows(timing.Bench("cpu", None, (4, 4, 4, 8), ["ranks/single"]))
print(row.name, row.value > 0, row.note)
"""
    allowed = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    printed = run_python("-c", script, OMPI_MCA_rmaps_base_oversubscribe="1", **allowed)
    assert printed.startswith("mpi/2 ranks/single True") and "two threads" in printed


def test_the_plot_of_multigrid_has_a_curve_for_each_method(tmp_path, monkeypatch):
    rows = [
        {"name": f"multigrid/{m}/mu={mu}", "value": 1 / mu}
        for m in ("Krylov", "3 levels")
        for mu in (0.1, 0.5)
    ]
    rows.append({"name": "multigrid/3 levels/set-up", "value": 7})
    (tmp_path / "in.json").write_text(json.dumps({"device": "a GPU", "rows": rows}))
    monkeypatch.setattr("sys.argv", ["", str(tmp_path / "in.json"), str(tmp_path / "out.png")])
    runpy.run_path(str(Path(__file__).parents[2] / "examples/multigrid_masses.py"), run_name="__main__")
    curves = [line.get_xydata().tolist() for line in pyplot.gca().lines]
    pyplot.close()
    assert curves == [[[0.1, 10], [0.5, 2]]] * 2 and (tmp_path / "out.png").exists()
