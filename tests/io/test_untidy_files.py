"""Files as editors, transfers and locales leave them, and whole files that lqcd cannot take."""

import re
import struct

import file_formats as ff
import formulas
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import lqcd

EXTENTS = (2, 2, 4, 4)
LINKS = ff.random_links(EXTENTS)
PADDINGS = [b"\n", b"\r\n", b" \n\n", b"\x1a", bytes(4096)]


def with_header(content, edit):
    end = content.index(b"END_HEADER") + len("END_HEADER")
    return edit(content[:end]) + content[end:]


@pytest.mark.parametrize("format", ff.FORMATS)
def test_padding_after_links_is_ignored(format, saved):
    for padding in PADDINGS:
        U = lqcd.read_gauge(saved(ff.gauge_file(format, LINKS) + padding))
        assert_array_equal(U.to_array(), ff.as_stored(format, LINKS))


def test_padding_after_spinors_is_ignored(saved):
    psi = lqcd.SpinorField.gaussian(lqcd.Lattice(EXTENTS), 1)
    psi.write(path := saved(b""))
    content = path.read_bytes()
    for padding in PADDINGS:
        assert_array_equal(lqcd.read_spinor(saved(content + padding), psi.lattice).to_array(), psi.to_array())


def test_a_zeroed_checksum_record_is_not_padding(saved):
    *records, checksum = ff.ildg_records(LINKS)
    with pytest.raises(lqcd.FileFormatError, match="no LIME record begins"):
        lqcd.read_gauge(saved(ff.lime(records) + bytes(len(ff.lime([checksum])))))


def test_a_blank_line_before_the_links_is_not_padding(saved):
    content = with_header(ff.nersc(0 * LINKS + np.eye(3)), lambda header: header + b"\n")
    with pytest.raises(lqcd.FileFormatError, match="blank space follows END_HEADER"):
        lqcd.read_gauge(saved(content), verify=False)


@pytest.mark.parametrize("edit", [bytes.lower, bytes.title, lambda header: header.replace(b"0.", b"0,")])
def test_nersc_headers_in_any_case_or_locale_are_read_and_verified(edit, saved):
    U = lqcd.read_gauge(saved(with_header(ff.nersc(LINKS, "<c16"), edit)))
    assert_array_equal(U.to_array(), LINKS)
    assert U.metadata["DIMENSION_3"] == "4"
    for key, wrong in {"CHECKSUM": "1", "PLAQUETTE": "0.25", "LINK_TRACE": "0.25"}.items():
        with pytest.raises(lqcd.ChecksumError, match=key.lower().replace("_", " ")):
            lqcd.read_gauge(saved(with_header(ff.nersc(LINKS, **{key: wrong}), edit)))


def test_a_key_in_capitals_counts_before_its_other_spellings(saved):
    content = ff.nersc(LINKS).replace(b"BEGIN_HEADER\n", b"BEGIN_HEADER\nchecksum = 1\n")
    lqcd.read_gauge(path := saved(content)).write(path, "nersc")
    assert re.findall(rb"(?i)checksum", path.read_bytes()) == [b"CHECKSUM"]


@pytest.mark.parametrize(
    "type, text",
    [
        ("xlf-info", " plaquette = {}, trajectory nr = 5"),
        ("XLF-INFO", " Plaquette\t= {}\n"),
        ("scidac-record-xml", "<usqcdInfo><PLAQ>{}</PLAQ></usqcdInfo>"),
    ],
)
def test_lime_plaquettes_in_any_case_or_locale_are_verified(type, text, saved):
    def stating(plaquette):
        stated = text.format(f"{plaquette:.8f}".replace(".", ","))
        return saved(ff.lime([(type, stated), *ff.ildg_records(LINKS)]))

    assert_array_equal(lqcd.read_gauge(stating(formulas.plaquette(LINKS)[0])).to_array(), LINKS)
    with pytest.raises(lqcd.ChecksumError, match=r"states 0\.25"):
        lqcd.read_gauge(stating(0.25))


@pytest.mark.parametrize("colours", [2, 3])
def test_hirep_files_are_named(colours, saved):
    content = struct.pack(">5id", colours, 8, 2, 4, 6, 0.6) + bytes(384 * 4 * 16 * colours**2)
    with pytest.raises(lqcd.FileFormatError, match=f"HiRep file, of {colours} colours on 2x4x6x8"):
        lqcd.read_gauge(saved(content))


@pytest.mark.parametrize("format", [None, "openqcd"])
@pytest.mark.parametrize("start, cause", [("fixed", "probably because it has Schr"), ("open", "open-SF")])
def test_schroedinger_functional_boundaries_are_named(start, cause, format, saved):
    links = LINKS.copy()
    if start == "fixed":
        links[:3, 0] = np.diag(np.exp([-0.2j, 0.05j, 0.15j]))
    # openQCD closes the last slice's plaquettes with boundary values that are not in the file.
    longer = np.concatenate([links, 0 * links[:, :1]], axis=1)
    longer[:3, -1] = np.diag(np.exp([-0.5j, 0.2j, 0.3j]))
    plaquette = (formulas.plaquette(links)[1] + formulas.plaquette(longer)[2] * 5 / 4) / 2
    content = ff.openqcd(links)
    path = saved(content[:16] + struct.pack("<d", 3 * plaquette) + content[24:])
    with pytest.raises(lqcd.ChecksumError, match=f"{cause}.*verify=False"):
        lqcd.read_gauge(path, format=format)
    assert_array_equal(lqcd.read_gauge(path, format="openqcd", verify=False).to_array(), links)
