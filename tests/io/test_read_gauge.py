"""Gauge files as the formats allow them and as other programs deviate from them."""

import struct

import file_formats as ff
import formulas
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lqcd
from lqcd._io import blocks

EXTENTS = (4, 2, 6, 8)
LINKS = ff.random_links(EXTENTS)
PLAQUETTE = formulas.plaquette(LINKS)[0]
FORMAT, DATA, CHECKSUM = ff.ildg_records(LINKS)


def unit_links(extents):
    return np.broadcast_to(np.eye(3, dtype=complex), (4, *extents[::-1], 3, 3))


@pytest.mark.parametrize("slab_bytes", [1, 100_000, 2**30])
@pytest.mark.parametrize("format", ff.FORMATS)
def test_content_decides_the_format(format, slab_bytes, saved, monkeypatch):
    monkeypatch.setattr(blocks, "_SLAB_BYTES", slab_bytes)
    U = lqcd.read_gauge(saved(ff.gauge_file(format, LINKS)))
    assert (U.metadata["format"], U.precision) == (format, "double")
    assert_array_equal(U.to_array(), ff.as_stored(format, LINKS))


DEVIATIONS = {
    "unpadded end": ff.lime([FORMAT, DATA, CHECKSUM, ("ildg-data-lfn", "x")])[:-7],
    "no checksum": ff.lime([FORMAT, DATA]),
    "format last": ff.lime([DATA, CHECKSUM, FORMAT]),
    "checksum first": ff.lime([FORMAT, CHECKSUM, DATA]),
    "unknown records": ff.lime([("rng", b"\xff\0\x80"), FORMAT, DATA, ("FieldNormMetaData", "<a"), CHECKSUM]),
    "spaced values": ff.lime([("ildg-format", FORMAT[1].replace(">", ">\r\n ").replace("</", " </")), DATA]),
    "prefixed tags": ff.lime([("ildg-format", FORMAT[1].replace("<", "<i:").replace("<i:/", "</i:")), DATA]),
    "0x sums": ff.lime([FORMAT, DATA, (CHECKSUM[0], CHECKSUM[1].replace("<suma>", "<suma> 0x"))]),
    "second field": ff.lime(
        [FORMAT, DATA, CHECKSUM, ("ildg-format", ff.xml("f", field="u1phase")), (DATA[0], bytes(64))]
    ),
    "SciDAC 1.0": ff.lime([ff.scidac_file_record(EXTENTS, multifile=1), *ff.scidac_records(LINKS)[1:]]),
    "Grid's plaquette": ff.lime(ff.scidac_records(LINKS, ff.xml("usqcdInfo", plaq=f"{PLAQUETTE:.6g}"))),
    "unmeasured plaquette": ff.lime(ff.scidac_records(LINKS, ff.xml("usqcdInfo", plaq=0, linktr=""))),
    "NERSC without spaces": ff.nersc(LINKS, line="{}={}\n"),
    "NERSC with CRLF and tabs": ff.nersc(LINKS, line=" {}\t=  {} \r\n"),
    "NERSC without guards": ff.nersc(LINKS, CHECKSUM=None, PLAQUETTE=None, LINK_TRACE=""),
    "NERSC with Grid's sums": ff.nersc(LINKS, SCIDAC_CHECKSUMA=0, SCIDAC_CHECKSUMB=0),
    "NERSC with a long header": ff.nersc(LINKS, **{f"note{n}": "END_HEADER" for n in range(500)}),
    "NERSC after a mark and a blank line": b"\xef\xbb\xbf\n" + ff.nersc(LINKS),
    "NERSC from Fortran": ff.nersc(LINKS, PLAQUETTE=f"{PLAQUETTE:.9f}D+00"),
    "big-endian DDalphaAMG": ff.ddalphaamg(LINKS, ">"),
}


@pytest.mark.parametrize("name", DEVIATIONS)
def test_deviation_gives_the_same_links(name, saved):
    assert_array_equal(lqcd.read_gauge(saved(DEVIATIONS[name])).to_array(), LINKS)


@pytest.mark.parametrize("bits", [32, 64])
def test_ildg_with_two_rows(bits, saved):
    U = lqcd.read_gauge(saved(ff.lime(ff.ildg_records(LINKS, bits, rows=2))))
    assert_allclose(U.to_array(), LINKS, rtol=0, atol=2e-7 if bits == 32 else 1e-14)


@pytest.mark.parametrize("bits", [32, 64])
def test_bare_data_take_their_extents_from_the_caller(bits, saved):
    path = saved(ff.lime(ff.ildg_records(LINKS, bits)[1:]))
    assert_array_equal(lqcd.read_gauge(path, extents=EXTENTS).to_array(), LINKS.astype(f"c{bits // 4}"))
    with pytest.raises(lqcd.FileFormatError, match=r"pass extents="):
        lqcd.read_gauge(path)
    with pytest.raises(lqcd.FileFormatError, match=r"not the links of a 4x4x4x4 lattice; check extents="):
        lqcd.read_gauge(path, extents=(4, 4, 4, 4))


@pytest.mark.parametrize("bare", [False, True])
@pytest.mark.parametrize("rows", [2, 3])
@pytest.mark.parametrize("dtype", ["<c8", ">c8", "<c16", ">c16"])
def test_nersc_encodings(dtype, rows, bare, saved):
    entries = {"FLOATING_POINT": f"IEEE{4 * np.dtype(dtype).itemsize}"} if bare else {}
    links = lqcd.read_gauge(saved(ff.nersc(LINKS, dtype, rows, **entries))).to_array()
    assert_array_equal(links[..., :rows, :], LINKS[..., :rows, :].astype(dtype))
    assert_allclose(links, LINKS, rtol=0, atol=2e-7 if dtype.endswith("c8") else 1e-14)


@pytest.mark.parametrize("order", "<>")
def test_bare_ieee32_with_unit_links(order, saved):
    content = ff.nersc(unit_links(EXTENTS), f"{order}c8", FLOATING_POINT="IEEE32")
    assert_array_equal(lqcd.read_gauge(saved(content)).to_array(), unit_links(EXTENTS))


def test_nersc_metadata_keeps_every_value(saved):
    content = ff.nersc(LINKS, LABEL="beta=6.0", EMPTY="", INFO="one\nINFO = two", CREATOR="Müller")
    metadata = lqcd.read_gauge(saved(content)).metadata
    expected = {"LABEL": "beta=6.0", "EMPTY": "", "INFO": "one\ntwo", "CREATOR": "Müller"}
    assert {key: metadata[key] for key in expected} == expected


@pytest.mark.parametrize("checkpoint", [False, True])
@pytest.mark.parametrize("order", "<>")
def test_milc_byte_and_site_orders(order, checkpoint, saved):
    ranks = np.random.default_rng(0).permutation(np.prod(EXTENTS)).tolist() if checkpoint else None
    U = lqcd.read_gauge(saved(ff.milc(LINKS, order, ranks)))
    assert_array_equal(U.to_array(), LINKS.astype(np.complex64))


@pytest.mark.parametrize("format", ["openqcd", "ddalphaamg"])
def test_unit_links_are_ambiguous_only_if_the_readings_differ(format, saved):
    symmetric = unit_links((4, 2, 4, 6))
    assert_array_equal(lqcd.read_gauge(saved(ff.gauge_file(format, symmetric))).to_array(), symmetric)
    path = saved(ff.gauge_file(format, unit_links(EXTENTS)))
    with pytest.raises(lqcd.FileFormatError, match=r"fits both.*format='openqcd'"):
        lqcd.read_gauge(path)
    assert lqcd.read_gauge(path, format=format).lattice.extents == EXTENTS
    assert lqcd.read_gauge(path, extents=EXTENTS).metadata["format"] == format


def with_plaquette(content, plaquette):
    return content[:16] + struct.pack("<d", 3 * plaquette) + content[24:]


DISAGREEMENTS = {
    "checksum": [
        ff.lime([FORMAT, DATA, ff.checksum_record(bytes(len(DATA[1])), EXTENTS)]),
        ff.lime([FORMAT, DATA, ("ildg-data-lfn", "between"), ("scidac-checksum", "<suma>?</suma>")]),
        ff.nersc(LINKS, CHECKSUM="1234"),
        ff.nersc(LINKS, "<c16", CHECKSUM="1234", FLOATING_POINT="IEEE64"),
    ],
    "plaquette": [
        ff.nersc(LINKS, PLAQUETTE=PLAQUETTE + 2e-5),
        ff.nersc(LINKS, PLAQUETTE="nan"),
        ff.lime([("xlf-info", "\n plaquette = 1.0e-01\n beta = 6"), FORMAT, DATA]),
        ff.lime([("xlf-info", ff.xml("xlf-info", plaquette=0.1)), FORMAT, DATA]),
        ff.lime(ff.scidac_records(LINKS, ff.xml("usqcdInfo", plaq=0.1))),
        with_plaquette(ff.openqcd(LINKS), PLAQUETTE + 1e-9),
        with_plaquette(ff.ddalphaamg(LINKS), 0),
    ],
    "link trace": [
        ff.nersc(LINKS, LINK_TRACE=0),
        ff.lime(ff.scidac_records(LINKS, ff.xml("usqcdInfo", linktr=0.1))),
    ],
}


@pytest.mark.parametrize(
    "cause, index", [(cause, index) for cause, files in DISAGREEMENTS.items() for index in range(len(files))]
)
def test_disagreement_is_refused_unless_verification_is_off(cause, index, saved):
    path = saved(DISAGREEMENTS[cause][index])
    with pytest.raises(lqcd.ChecksumError, match=rf"configuration\.1: the {cause} of.*verify=False"):
        lqcd.read_gauge(path)
    assert_array_equal(lqcd.read_gauge(path, verify=False).to_array(), LINKS)


def test_rough_links_with_a_wrong_plaquette_need_their_format(saved):
    rough = np.linalg.matrix_power(LINKS, 20)
    path = saved(with_plaquette(ff.openqcd(rough), 0.5))
    with pytest.raises(lqcd.ChecksumError, match=r"fits neither.*verify=False with format="):
        lqcd.read_gauge(path, verify=False)
    assert_array_equal(lqcd.read_gauge(path, format="openqcd", verify=False).to_array(), rough)


def test_arguments_must_agree_with_the_file(saved):
    path = saved(ff.nersc(LINKS))
    assert lqcd.read_gauge(path, format="nersc", extents=list(EXTENTS)).lattice.extents == EXTENTS
    with pytest.raises(lqcd.FileFormatError, match="format is nersc, not milc"):
        lqcd.read_gauge(path, format="milc")
    with pytest.raises(lqcd.FileFormatError, match="extents are 4x2x6x8, not 8x6x2x4"):
        lqcd.read_gauge(path, extents=EXTENTS[::-1])
    with pytest.raises(ValueError, match="format must be one of 'ildg'"):
        lqcd.read_gauge(path, format="hdf5")
    with pytest.raises(ValueError, match="extents must be four numbers"):
        lqcd.read_gauge(path, extents=(4, 4, 4))
    with pytest.raises(FileNotFoundError):
        lqcd.read_gauge(path.with_name("absent"))
