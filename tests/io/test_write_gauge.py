"""The gauge files that lqcd writes, against the plain encoders and against what other readers demand."""

import re
from xml.etree import ElementTree

import file_formats as ff
import formulas
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lqcd
from lqcd._io import blocks

EXTENTS = (4, 2, 6, 8)
LINKS = ff.random_links(EXTENTS)
AWKWARD_TEXT = "a = b & <lx>2</lx> ]]> \x01 é END_HEADER " + "long " * 40


def field(links):
    return lqcd.GaugeField.from_array(lqcd.Lattice(ff.extents_of(links)), links)


@pytest.fixture
def written(tmp_path):
    def write(U, format, **options):
        U.write(tmp_path / "out", format, **options)
        return (tmp_path / "out").read_bytes()

    return write


@pytest.mark.parametrize("extents", [(2, 2, 2, 2), (4, 6, 8, 10), (8, 4, 12, 2), (12, 4, 8, 4)])
@pytest.mark.parametrize("format", ff.FORMATS)
def test_round_trip(format, extents, tmp_path):
    links = ff.random_links(extents)
    field(links).write(tmp_path / "out", format)
    U = lqcd.read_gauge(tmp_path / "out")
    assert U.metadata["format"] == format
    assert_array_equal(U.to_array(), ff.as_stored(format, links))


@pytest.mark.parametrize("format", ff.FORMATS)
def test_links_outside_su3_are_kept(format, tmp_path):
    links = 1.1 * LINKS
    links[3, -1] = 0
    links[3, 0] *= -1
    field(links).write(tmp_path / "out", format)
    assert_array_equal(lqcd.read_gauge(tmp_path / "out").to_array(), ff.as_stored(format, links))


@pytest.mark.parametrize(
    "precision, reconstruct", [("double", 8), ("single", 18), ("half", 18), ("half", 12)]
)
@pytest.mark.parametrize("format", ["nersc", "openqcd"])
def test_any_storage_is_written_as_its_array(format, precision, reconstruct, tmp_path):
    U = field(LINKS).convert(precision=precision, reconstruct=reconstruct)
    U.write(tmp_path / "out", format)
    assert_array_equal(lqcd.read_gauge(tmp_path / "out").to_array(), U.to_array(dtype=complex))


@pytest.mark.parametrize("format", ff.FORMATS)
def test_file_does_not_depend_on_the_slabs(format, written, monkeypatch):
    whole = written(field(LINKS), format)
    monkeypatch.setattr(blocks, "_SLAB_BYTES", 100_000)
    assert written(field(LINKS), format) == whole


@pytest.mark.parametrize("precision, bits", [("single", 32), ("double", 64)])
@pytest.mark.parametrize("format", ["ildg", "scidac"])
def test_lime_records_are_those_of_qio(format, precision, bits, written):
    records = ff.lime_records(written(field(LINKS), format, precision=precision))
    assert [(type, flags) for type, flags, _ in records] == [
        ("scidac-private-file-xml", 0x8000),
        ("scidac-file-xml", 0x4000),
        ("scidac-private-record-xml", 0x8000),
        ("scidac-record-xml", 0),
        *([("ildg-format", 0), ("ildg-data-lfn", 0)] if format == "ildg" else []),
        (f"{format}-binary-data", 0),
        ("scidac-checksum", 0x4000),
    ]
    data = records[-2][2]
    assert data == ff.site_major(LINKS, f">c{bits // 4}")
    documents = [ElementTree.fromstring(text[:-1]) for _, _, text in records if text.startswith(b"<?xml")]
    stated = {element.tag.split("}")[-1]: element.text for root in documents for element in root}
    assert (stated["dims"], stated["typesize"], stated["datacount"]) == ("4 2 6 8", str(18 * bits // 8), "4")
    assert (int(stated["suma"], 16), int(stated["sumb"], 16)) == ff.scidac_sums(data, np.prod(EXTENTS))
    if format == "ildg":
        assert [int(stated[tag]) for tag in ("precision", "lx", "ly", "lz", "lt")] == [bits, *EXTENTS]


def nersc_entries(content):
    """The header's entries and the data, read as strictly as the strictest readers do."""
    header, data = content.split(b"END_HEADER\n")
    first, *lines = header.decode("ascii").splitlines()
    assert first == "BEGIN_HEADER"
    assert all(len(line) < 127 and re.fullmatch(r"[\w.]+ = [!-<>-~][ -<>-~]*", line) for line in lines)
    return dict(line.split(" = ") for line in lines), data


@pytest.mark.parametrize("precision, bits", [("single", 32), ("double", 64)])
def test_nersc_file(precision, bits, written):
    entries, data = nersc_entries(written(field(LINKS), "nersc", precision=precision))
    assert data == ff.site_major(LINKS, f">c{bits // 4}")
    assert (entries["FLOATING_POINT"], entries["SEQUENCE_NUMBER"]) == (f"IEEE{bits}BIG", "0")
    assert int(entries["CHECKSUM"], 16) == ff.nersc_sum(data, ">")
    assert float(entries["PLAQUETTE"]) == pytest.approx(formulas.plaquette(LINKS)[0], abs=1e-10)
    assert float(entries["LINK_TRACE"]) == pytest.approx(formulas.trace(LINKS).real.mean() / 3, abs=1e-10)


def test_milc_file(written):
    assert written(field(LINKS), "milc") == ff.milc(LINKS)


@pytest.mark.parametrize("format", ["openqcd", "ddalphaamg"])
def test_openqcd_file(format, written):
    ours, expected = written(field(LINKS), format), ff.gauge_file(format, LINKS)
    assert (ours[:16], ours[24:]) == (expected[:16], expected[24:])
    assert_allclose(np.frombuffer(ours[16:24]), np.frombuffer(expected[16:24]), rtol=1e-15)


def test_labels_survive_a_chain_of_conversions(saved, written):
    U = lqcd.read_gauge(saved(ff.nersc(LINKS, ENSEMBLE_ID="b6.0 <test>", SEQUENCE_NUMBER=120)))
    for format in ("ildg", "scidac", "ildg", "nersc"):
        U = lqcd.read_gauge(saved(written(U, format)))
        assert (U.metadata["ENSEMBLE_ID"], U.metadata["SEQUENCE_NUMBER"]) == ("b6.0 <test>", "120")


def test_text_stays_text_in_a_nersc_header(saved, written):
    content = ff.nersc(LINKS, ENSEMBLE_LABEL=AWKWARD_TEXT, SEQUENCE_NUMBER="x", NOTE="a\nNOTE = CHECKSUM = 0")
    entries, _ = nersc_entries(written(lqcd.read_gauge(saved(content)), "nersc"))
    assert entries["ENSEMBLE_LABEL"].startswith("a %3D b & <lx>2</lx> ]]> %01 %C3%A9 END%5FHEADER long")
    assert (entries["NOTE"], entries["SEQUENCE_NUMBER"]) == ("a%0ACHECKSUM %3D 0", "0")


def test_text_stays_text_in_xml(saved, written):
    records = [("scidac-file-xml", AWKWARD_TEXT), ("ildg-data-lfn", AWKWARD_TEXT), *ff.ildg_records(LINKS)]
    content = written(lqcd.read_gauge(saved(ff.lime(records))), "ildg")
    expected = AWKWARD_TEXT.replace("\x01", "\ufffd")
    assert ElementTree.fromstring(ff.lime_records(content)[1][2][:-1]).findtext("label/text") == expected
    metadata = lqcd.read_gauge(saved(content)).metadata
    assert (metadata["scidac-file-xml"], metadata["ildg-data-lfn"]) == (expected, AWKWARD_TEXT)


@pytest.mark.parametrize(
    "format, precision, message",
    [
        ("hdf5", None, "format must be one of"),
        ("milc", "double", "milc files have single precision"),
        ("openqcd", "single", "openqcd files have double precision"),
        ("ildg", "half", "double or single precision, not 'half'"),
    ],
)
def test_wrong_arguments_write_nothing(format, precision, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        field(LINKS).write(tmp_path / "out", format, precision=precision)
    assert not list(tmp_path.iterdir())
