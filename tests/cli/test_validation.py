"""lqcd validate."""

import dataclasses
import json
from pathlib import Path

import pytest

import lqcd
from lqcd._cli import main
from lqcd._validation import FULL, QUICK
from lqcd._validation.check import Setting
from lqcd._validation.ensembles import ENSEMBLES

PAGE = Path(__file__).parents[2] / "docs" / "validation.md"


@pytest.mark.parametrize("group", QUICK)
def test_every_check_passes_and_is_in_the_manual(group, capsys):
    status, result = main(["validate", group, "--json"]), json.loads(capsys.readouterr().out)
    assert [check for check in result["checks"] if not check["passed"]] == []
    assert status == 0 and result["passed"] and result["checks"]
    assert all(f"| {check['name']} |" in PAGE.read_text(encoding="utf-8") for check in result["checks"])


def test_a_wrong_sign_fails_the_command(monkeypatch, capsys):
    right = lqcd.CloverField.from_gauge
    monkeypatch.setattr(lqcd.CloverField, "from_gauge", lambda U, coefficient: right(U, -coefficient))
    assert main(["validate", "Abelian"]) == 1
    failed = [line for line in capsys.readouterr().out.splitlines() if "FAILED" in line]
    assert "clover term" in failed[0] and failed[1] == "1 of 5 checks FAILED"


def test_an_unknown_group_is_not_a_pass(capsys):
    assert main(["validate", "ensemble A"]) == 1 and "--full" in capsys.readouterr().err
    assert "ensemble A" in FULL


def test_a_short_run_of_an_ensemble_is_near_its_plaquette():
    short = dataclasses.replace(ENSEMBLES["quenched 6.0"], extents=(4, 4, 4, 8), thermalization=20, length=50)
    (check,) = short.checks(Setting())
    assert abs(check.value - check.expected) < 0.01 and 0 < check.tolerance < 0.01
