"""A bad file gets a FileFormatError that names it and the cause."""

import gzip
import os
import struct

import file_formats as ff
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import lqcd

EXTENTS = (2, 2, 4, 2)
LINKS = ff.random_links(EXTENTS)
SPINOR = ff.random_spinors(EXTENTS).astype(">c16").tobytes()
FORMAT, DATA, CHECKSUM = ff.ildg_records(LINKS)
MILC = ff.milc(LINKS)
HUGE = 2**30


def scidac_with(**elements):
    return ff.lime([ff.scidac_file_record(EXTENTS, **elements), *ff.scidac_records(LINKS)[1:]])


def spinor_file(type):
    return ff.lime([ff.scidac_file_record(EXTENTS), *ff.scidac_field(SPINOR, EXTENTS, 192, 1, type=type)])


BAD_FILES = [
    ("empty", b""),
    ("no gauge file in a known format", b"x"),
    ("no gauge file in a known format", b"plaquette,trajectory\n0.59,100\n" * 9),
    ("no gauge file in a known format", bytes(1000)),
    ("compressed with gzip; unpack", gzip.compress(MILC)),
    *(("truncated", ff.gauge_file(format, LINKS)[:-100]) for format in ff.FORMATS),
    *(("truncated", ff.gauge_file(format, LINKS)[:40]) for format in ff.FORMATS),
    *(("too long", ff.gauge_file(format, LINKS) + b"more") for format in ff.FORMATS[2:]),
    ("no LIME record begins at byte", ff.gauge_file("ildg", LINKS) + b"more"),
    ("no binary data", ff.lime([FORMAT])),
    ("holds 2 fields", ff.lime([FORMAT, DATA, CHECKSUM] * 2)),
    ("multi-file SciDAC set", scidac_with(volfmt=2)),
    ("multi-file SciDAC set", scidac_with(multifile=8)),
    ("spinors, not links; open it with read_spinor", spinor_file("scidac-binary-data")),
    ("spinors, not links", spinor_file("ildg-binary-data")),
    ("spinors, not links", ff.lime([("etmc-propagator-format", ""), ("scidac-binary-data", SPINOR)])),
    ("four SU.3. links", ff.lime(ff.ildg_records(LINKS, field="su2gauge"))),
    ("in the stated precision", ff.lime(ff.ildg_records(LINKS, precision=32))),
    ("extents are both", ff.lime([ff.scidac_file_record((4, 2, 2, 2)), FORMAT, DATA])),
    ("<lx> is 'four'", ff.lime(ff.ildg_records(LINKS, lx="four"))),
    ("newer lqcd", ff.lime([("scidac-file-xml", ff.xml("lqcdGauge", version=2)), FORMAT, DATA])),
    ("extents 2x2x3x2, but lqcd needs four, even", ff.nersc(LINKS[:, :, :3])),
    ("lacks DIMENSION_4", ff.nersc(LINKS, DIMENSION_4=None)),
    ("DATATYPE is '4D_SU2_GAUGE'", ff.nersc(LINKS, DATATYPE="4D_SU2_GAUGE")),
    ("FLOATING_POINT is 'TIDSP32'", ff.nersc(LINKS, FLOATING_POINT="TIDSP32")),
    ("before MILC version 5", struct.pack("<i", 59354) + MILC[4:]),
    ("site list is damaged", ff.milc(LINKS, ranks=[0] * 32)),
    ("NaN or infinity", MILC[:-4] + struct.pack("<f", np.nan)),
    ("NaN or infinity", ff.openqcd(LINKS)[:-8] + struct.pack("<d", np.inf)),
    # Sizes that could never be allocated.
    ("not the links of", ff.lime(ff.ildg_records(LINKS, lx=HUGE, lt=HUGE))),
    ("should have 4611686018427387904 bytes", ff.lime([DATA])[:8] + struct.pack(">Q", 2**62) + bytes(128)),
    ("truncated", ff.nersc(LINKS, DIMENSION_1=HUGE, DIMENSION_2=HUGE)),
    ("truncated", MILC[:4] + struct.pack("<4i", *[65536] * 4) + MILC[20:]),
    ("truncated", struct.pack("<4id", *[4096] * 4, 1.8)),
]


@pytest.mark.parametrize("cause, content", BAD_FILES, ids=[cause for cause, _ in BAD_FILES])
def test_error_names_the_file_and_the_cause(cause, content, saved):
    with pytest.raises(lqcd.FileFormatError, match=rf"configuration\.1: .*{cause}"):
        lqcd.read_gauge(saved(content), verify=False)


def test_text_is_limited_but_unknown_records_are_not(saved):
    long = b" " * (16 * 2**20 + 1)
    for content in (ff.lime([("xlf-info", long), FORMAT, DATA]), b"BEGIN_HEADER\n" + long):
        with pytest.raises(lqcd.FileFormatError, match="limit is 16 MB"):
            lqcd.read_gauge(saved(content))
    assert lqcd.read_gauge(saved(ff.lime([("rng", long), FORMAT, DATA]))).lattice.extents == EXTENTS


def test_pipe_is_refused_without_waiting_for_it(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(lqcd.FileFormatError, match="pipe; save its content"):
        lqcd.read_gauge(tmp_path / "pipe")


@pytest.mark.parametrize("format", ff.FORMATS)
def test_one_wrong_bit_in_the_links_is_noticed(format, saved):
    content = bytearray(ff.gauge_file(format, LINKS))
    content[len(content) // 16 * 8 + 5] ^= 0x10
    with pytest.raises(lqcd.ChecksumError, match="verify=False"):
        lqcd.read_gauge(saved(content))


@pytest.fixture(scope="module")
def whole_files(tmp_path_factory):
    path = tmp_path_factory.mktemp("whole") / "file"
    lattice = lqcd.Lattice(EXTENTS)
    files = {
        "two rows": ff.nersc(LINKS, "<c8", 2, FLOATING_POINT="IEEE32"),
        "checkpoint": ff.milc(LINKS, ranks=range(31, -1, -1)),
    }
    for format in ff.FORMATS:
        lqcd.GaugeField.from_array(lattice, LINKS).write(path, format)
        files[format] = path.read_bytes()
    lqcd.SpinorField.from_array(lattice, ff.random_spinors(EXTENTS, (2,))).write(path)
    files["spinor"] = path.read_bytes()
    etmc = ff.xml("etmcFormat", precision=64, flavours=1, lx=2, ly=2, lz=2, lt=2)
    records = [("scidac-binary-data", SPINOR), ff.checksum_record(SPINOR, EXTENTS)]
    files["tmLQCD spinor"] = ff.lime([("etmc-propagator-format", etmc), *records])
    return files


@st.composite
def damaged(draw, content):
    """`content` with a few stretches overwritten, replaced or cut off, most often in its headers."""
    content = bytearray(content)
    text_digits = [at for at in range(min(2000, len(content))) if content[at] in b"0123456789"]
    places = st.one_of(
        st.integers(0, 100),
        st.integers(0, 2000),
        st.sampled_from(text_digits),
        st.integers(0, len(content)),
        st.integers(len(content) - 300, len(content)),
    )
    patches = st.binary(min_size=1, max_size=8) | st.sampled_from(
        [b"0", b"3", b"-", b"<", b"\xff" * 8, b"\x7f"]
    )
    for _ in range(draw(st.integers(1, 3))):
        start, patch = draw(places), draw(patches)
        lost = draw(st.sampled_from([len(patch)] * 6 + [0, 16, len(content)]))
        content[start : start + lost] = patch
    return bytes(content)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", [*ff.FORMATS, "two rows", "checkpoint", "spinor", "tmLQCD spinor"])
@settings(
    max_examples=80,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
@given(data=st.data(), verify=st.booleans())
def test_damage_gives_a_field_or_a_file_format_error(name, whole_files, saved, data, verify):
    path = saved(data.draw(damaged(whole_files[name])))
    try:
        if name.endswith("spinor"):
            field = lqcd.read_spinor(path, lqcd.Lattice(EXTENTS), verify=verify)
        else:
            field = lqcd.read_gauge(path, verify=verify)
    except lqcd.FileFormatError as error:
        assert str(path) in str(error)
    else:
        assert np.isfinite(field.to_array()).all()
        if verify and name in ("nersc", "milc", "two rows", "checkpoint"):
            assert_allclose(field.to_array(), LINKS, rtol=0, atol=2e-7)
