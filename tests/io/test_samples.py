"""Files that other programs wrote."""

import json
import os
import re
from pathlib import Path

import file_formats as ff
import formulas
import numpy as np
import pytest

import lqcd
from lqcd._cli import main

FOLDER = Path(os.environ.get("LQCD_TEST_DATA", "")) / "gauge"
pytestmark = pytest.mark.skipif("LQCD_TEST_DATA" not in os.environ, reason="LQCD_TEST_DATA is not set")
MANIFEST = (
    json.loads((FOLDER / "manifest.json").read_text(encoding="utf-8"))
    if "LQCD_TEST_DATA" in os.environ
    else {}
)


def read(name):
    facts = MANIFEST[name]
    extents = None if facts["extents_in_file"] else facts["extents"]
    return lqcd.read_gauge(FOLDER / name, extents=extents, verify=facts["checksum_ok"] is not False)


def rewritten(name, folder):
    """The sample's bytes, and ours for the same links, format and precision."""
    U = read(name)
    U.write(folder / name, U.metadata["format"], precision=U.metadata["precision"])
    return (FOLDER / name).read_bytes(), (folder / name).read_bytes()


def samples(*formats):
    return [name for name, facts in MANIFEST.items() if facts["format"] in formats]


@pytest.mark.parametrize("name", MANIFEST)
def test_sample_has_its_known_values(name):
    U, facts = read(name), MANIFEST[name]
    assert U.metadata["format"] == facts["format"]
    assert U.lattice.extents == tuple(facts["extents"])
    assert U.to_array()[1, 3, 1, 2, 3, 0, 1] == complex(*facts["entry"])
    np.testing.assert_allclose(U.plaquette(), facts["plaquette"], rtol=0, atol=1e-14)
    assert U.link_trace() == pytest.approx(facts["link_trace"], abs=1e-14)


def test_sample_with_a_wrong_checksum_is_refused():
    with pytest.raises(lqcd.ChecksumError, match=r"bad_checksum\.milc: the checksum.*verify=False"):
        lqcd.read_gauge(FOLDER / "milc_4x4x4x8_bad_checksum.milc")


@pytest.mark.parametrize("name", samples("ildg", "scidac"))
def test_lime_data_and_checksum_equal_the_original_writers(name, tmp_path):
    theirs, ours = (
        {type: data for type, _, data in ff.lime_records(file)} for file in rewritten(name, tmp_path)
    )
    binary = f"{MANIFEST[name]['format']}-binary-data"
    assert ours[binary] == theirs[binary]
    if MANIFEST[name]["checksum_ok"]:
        sums = [re.findall(rb"<sum[ab]>(\w+)<", records["scidac-checksum"]) for records in (theirs, ours)]
        assert [int(text, 16) for text in sums[0]] == [int(text, 16) for text in sums[1]]


@pytest.mark.parametrize("name", ["milc_4x4x4x4_le.milc", "milc_8x8x8x8_le.milc"])
def test_milc_file_equals_the_original(name, tmp_path):
    theirs, ours = rewritten(name, tmp_path)
    assert ours == theirs


def test_nersc_data_and_checksum_equal_the_original_writers(tmp_path):
    theirs, ours = (
        file.split(b"END_HEADER\n") for file in rewritten("simulateqcd_8x8x8x4_3x3.nersc", tmp_path)
    )
    assert ours[1] == theirs[1]
    assert b"\nCHECKSUM = b379560a\n" in ours[0]


@pytest.mark.parametrize("name", samples("openqcd", "ddalphaamg"))
def test_openqcd_file_equals_the_original_within_its_tolerance(name, tmp_path):
    theirs, ours = rewritten(name, tmp_path)
    assert (ours[:16], ours[24:]) == (theirs[:16], theirs[24:])
    np.testing.assert_allclose(np.frombuffer(ours[16:24]), np.frombuffer(theirs[16:24]), rtol=1e-14)


def test_metadata_keeps_the_header():
    assert read("cps_4x8x8x8_le.nersc").metadata["SEQUENCE_NUMBER"] == "10"
    assert read("milc_4x4x4x4_le.milc").metadata["time_stamp"] == "Thu Feb 12 13:40:21 1998"
    assert read("milc_4x4x4x8_foreign.ildg").metadata["ildg-data-lfn"] == "TestLFN"
    assert "trajectory nr = 2000" in read("tmlqcd_4x4x4x8_old.ildg").metadata["xlf-info"]


def test_tmlqcd_propagator_is_a_column_of_ours():
    U = read("tmlqcd_4x4x4x8_old.ildg")
    theirs = lqcd.read_spinor(FOLDER / "tmlqcd_propagator_column4.lime", U.lattice).to_array()
    source = np.zeros_like(theirs)
    source[0, 0, 0, 0, 2, 1] = 1  # tmLQCD's spin 1 is our spin 2.
    residual = formulas.Dirac(U.to_array(), kappa=0.15).apply(theirs) / (2 * 0.15) - source
    assert np.linalg.norm(residual) < 5e-8  # The file states a squared residual of 1.65e-15.
    ours = lqcd.Dirac(U, kappa=0.15).propagator(lqcd.point_source(U.lattice)[2, 1])
    np.testing.assert_allclose(ours.to_array(), theirs, rtol=0, atol=1e-8)


def test_pion_command_gives_tmlqcds_correlator(capsys):
    assert main(["pion", str(FOLDER / "tmlqcd_4x4x4x8_old.ildg"), "--kappa", "0.15", "--json"]) == 0
    rising = [0.001453646334, 0.003876593652, 0.02044778698, 0.1278094168]
    expected = [1.348037163, 0.1257995260, 0.01934984216, 0.003761174756, *rising]
    np.testing.assert_allclose(json.loads(capsys.readouterr().out)["correlator"], expected, rtol=2e-7)


@pytest.mark.parametrize("name", [name for name in MANIFEST if MANIFEST[name]["extents_in_file"]])
def test_check_command_gives_the_known_verdict(name, capsys):
    assert main(["check", str(FOLDER / name)]) == (MANIFEST[name]["checksum_ok"] is False)
    unitarity = float(re.search(r"unitarity +(\S+)", output := capsys.readouterr().out)[1])
    if "_open." in name:  # the manifest counts the absent links
        assert "time       open" in output and unitarity < 1e-14
    else:
        assert unitarity == pytest.approx(MANIFEST[name]["unitarity_defect"], rel=0.05, abs=5e-16)
