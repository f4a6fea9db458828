"""lqcd check and lqcd convert."""

import re

import file_formats as ff
import formulas
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import run_python

import lqcd
from lqcd._cli import main

EXTENTS = (4, 2, 6, 8)
LINKS = ff.random_links(EXTENTS)


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs a command line among the given files, and gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(line, **files):
        for name, content in files.items():
            (tmp_path / name).write_bytes(content)
        return main(line.split()), *capsys.readouterr()

    return run


@pytest.mark.parametrize("format", ff.FORMATS)
def test_check_describes_a_good_file(format, command):
    status, out, errors = command("check a", a=ff.gauge_file(format, LINKS))
    facts = dict(re.findall(r"^  (\w+) +(\S+)", out, re.MULTILINE))
    assert (status, out.splitlines()[0], errors) == (0, "a: ok", "")
    assert (facts["format"], facts["extents"]) == (format, "4x2x6x8")
    assert facts["precision"] == ("single" if format == "milc" else "double")
    assert facts["checksum"] == ("none" if format in ("openqcd", "ddalphaamg") else "ok")
    assert float(facts["plaquette"]) == pytest.approx(formulas.plaquette(LINKS)[0], abs=1e-8)
    assert float(facts["unitarity"]) < (2e-7 if format == "milc" else 1e-14)


@pytest.mark.parametrize("factor, remark", [(1.1, r"2\.1e-01 \(not unitary\)"), (-1, "det U is not 1")])
def test_check_remarks_on_links_outside_su3(factor, remark, command):
    status, out, _ = command("check a", a=ff.nersc(factor * LINKS))
    assert status == 0
    assert re.search(remark, out)


def test_check_goes_on_after_bad_files(command):
    good = ff.nersc(LINKS)
    status, out, errors = command("check a b absent c", a=good[:-1], b=ff.nersc(LINKS, CHECKSUM=1), c=good)
    assert status == 1
    assert re.match(
        r"a: BAD: the file is truncated.*\nb: BAD: the checksum.*checksum +wrong\n"
        r"absent: BAD: No such file.*\nc: ok\n",
        out,
        re.DOTALL,
    )
    assert "3 of 4 bad: a, b, absent" in errors


@pytest.mark.parametrize(
    "rest, format, precision",
    [
        ("b.openqcd", "openqcd", "double"),
        ("b.MILC", "milc", "single"),
        ("b.lime --precision single", "ildg", "single"),
        ("b.ildg --format scidac", "scidac", "double"),
        ("a --precision single", "nersc", "single"),
    ],
)
def test_convert(rest, format, precision, command):
    assert command(f"convert a {rest}", a=ff.nersc(LINKS))[0] == 0
    U = lqcd.read_gauge(rest.split()[0])
    assert (U.metadata["format"], U.metadata["precision"]) == (format, precision)
    assert_array_equal(U.to_array(), LINKS.astype(np.complex64 if precision == "single" else complex))


def test_convert_keeps_single_precision(command):
    assert command("convert a b.ildg", a=ff.milc(LINKS))[0] == 0
    assert lqcd.read_gauge("b.ildg").metadata["precision"] == "single"


@pytest.mark.parametrize(
    "content, advice, option",
    [
        (ff.nersc(LINKS, CHECKSUM=1), "; --no-verify reads", "--no-verify"),
        (ff.lime(ff.ildg_records(LINKS)[1:]), "; pass --extents X Y Z T", "--extents 4 2 6 8"),
        (ff.openqcd(0 * LINKS + np.eye(3)), "with --input-format openqcd or", "--input-format openqcd"),
    ],
    ids=["checksum", "extents", "format"],
)
def test_advice_names_an_option_that_works(content, advice, option, command, tmp_path):
    status, _, errors = command("convert a b.ildg", a=content)
    assert status == 1
    assert errors.startswith("lqcd convert: a: ") and advice in errors
    assert not (tmp_path / "b.ildg").exists()
    assert command(f"convert a b.ildg {option}")[0] == 0
    assert lqcd.read_gauge("b.ildg").lattice.extents == EXTENTS


def test_a_bad_device_or_option_is_not_the_files_fault(command, monkeypatch):
    status, out, errors = command("check a --extents 4 2 6 7", a=ff.nersc(LINKS))
    assert (status, out) == (1, "") and "extents must be even" in errors
    monkeypatch.setenv("LQCD_DEVICE", "CPU")
    status, out, errors = command("check a")
    assert (status, out) == (1, "") and errors.startswith("lqcd check: LQCD_DEVICE must be")


def test_options_take_negative_numbers_in_any_notation(command):
    status, out, _ = command("pion a --mu -1e-3 --csw -.5E+0 --kappa -1.e-2", a=ff.nersc(LINKS))
    assert status == 0 and "kappa = -0.01, csw = -0.5, mu = -0.001" in out
    status, _, errors = command("pion a --mu -inf")
    assert status == 1 and "mu must be finite" in errors


def test_check_and_convert_use_as_many_ranks_as_fit(tmp_path):
    for extents in (4, 2, 2, 2), (2, 2, 2, 2):  # Two of three ranks can share the first.
        links, name = ff.random_links(extents), f"{extents[0]}.nersc"
        (tmp_path / name).write_bytes(ff.nersc(links))
    good = tmp_path / "4.nersc", tmp_path / "2.nersc"
    assert run_python("-m", "lqcd", "check", *good, ranks=3).count(".nersc: ok") == 2
    run_python("-m", "lqcd", "convert", good[0], tmp_path / "new.ildg", ranks=3)
    assert_array_equal(lqcd.read_gauge(tmp_path / "new.ildg").to_array(), ff.random_links((4, 2, 2, 2)))
