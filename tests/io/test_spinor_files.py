"""Spinor files: ours, tmLQCD's, USQCD's and Chroma's."""

import file_formats as ff
import formulas
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lqcd
from lqcd._io import blocks

EXTENTS = (4, 2, 6, 8)
COLUMNS = ff.random_spinors(EXTENTS, (12,))
PAULI = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
ETMC_GAMMA = [*(np.kron([[0, -1j], [1j, 0]], sigma) for sigma in PAULI), -np.kron(PAULI[0], np.eye(2))]


@pytest.fixture
def lattice():
    return lqcd.Lattice(EXTENTS)


def big_endian(array, bits=64):
    return array.astype(f">c{bits // 4}").tobytes()


@pytest.mark.parametrize("batch", [(), (1,), (3,), (4, 3), (2, 1, 2)])
def test_round_trip(batch, lattice, tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "_SLAB_BYTES", 30_000)
    array = ff.random_spinors(EXTENTS, batch)
    lqcd.SpinorField.from_array(lattice, array).write(tmp_path / "psi")
    assert_array_equal(lqcd.read_spinor(tmp_path / "psi", lattice).to_array(), array, strict=True)


@pytest.mark.parametrize("precision, parity", [("double", "odd"), ("single", None), ("half", "even")])
def test_precision_and_parity_are_restored(precision, parity, lattice, tmp_path):
    psi = lqcd.SpinorField.from_array(lattice, COLUMNS[:2], precision=precision, parity=parity)
    psi.write(tmp_path / "psi")
    back = lqcd.read_spinor(tmp_path / "psi", lattice)
    assert (back.precision, back.parity, back.batch) == (precision, parity, (2,))
    assert_allclose(back.to_array(), psi.to_array(), rtol=0, atol=2e-4 if precision == "half" else 0)


def test_empty_batch_is_refused(lattice, tmp_path):
    with pytest.raises(ValueError, match="no column to write"):
        lqcd.SpinorField.zeros(lattice, 0).write(tmp_path / "psi")


def test_each_column_is_a_scidac_field(lattice, tmp_path):
    lqcd.SpinorField.from_array(lattice, COLUMNS[:2]).write(tmp_path / "psi")
    records = ff.lime_records((tmp_path / "psi").read_bytes())
    field = ["scidac-private-record-xml", "scidac-record-xml", "scidac-binary-data", "scidac-checksum"]
    assert [type for type, _, _ in records] == ["scidac-private-file-xml", "scidac-file-xml", *field, *field]
    for column, (_, _, data), (_, _, checksum) in zip(COLUMNS[:2], records[4::4], records[5::4], strict=True):
        assert data == big_endian(column)
        assert b"<suma>%08x</suma><sumb>%08x</sumb>" % ff.scidac_sums(data, lattice.volume) in checksum


def etmc(columns, type="etmc-propagator-format", bits=64, flavours=1):
    """As tmLQCD writes it, with Lx in place of Lz."""
    records = [(type, ff.xml("etmcFormat", precision=bits, flavours=flavours, lx=4, ly=2, lz=4, lt=8))]
    for column in columns:
        data = big_endian(column, bits)
        records += [("scidac-binary-data", data), ff.checksum_record(data, EXTENTS)]
    return records


def test_conversion_turns_tmlqcds_hopping_term_into_ours(lattice, saved, monkeypatch):
    monkeypatch.setattr(blocks, "_SLAB_BYTES", 60_000)
    links, psi = ff.random_links(EXTENTS), COLUMNS[0]
    with_phase = links * np.array([1, 1, 1, np.exp(1j * np.pi / 8)]).reshape(4, 1, 1, 1, 1, 1, 1)
    with monkeypatch.context() as theirs:
        theirs.setattr(formulas, "GAMMA", ETMC_GAMMA)
        hopped = formulas.Dirac(with_phase, kappa=0.1, boundary=(1, 1, 1, 1)).hop(psi)
    before, after = lqcd.read_spinor(saved(ff.lime(etmc([psi]) + etmc([hopped]))), lattice).to_array()
    assert_allclose(formulas.Dirac(links, kappa=0.1).hop(before), after, rtol=0, atol=1e-13)


def test_tmlqcd_sources_flavours_and_precisions(lattice, saved):
    def read(records):
        return lqcd.read_spinor(saved(ff.lime(records)), lattice).to_array()

    singly = np.stack([read(etmc([column])) for column in COLUMNS[:4]])
    source = etmc(COLUMNS[4:6], "etmc-source-format", flavours=2)
    doublets = source + etmc(COLUMNS[:2], flavours=2) + source + etmc(COLUMNS[2:4], flavours=2)
    assert_array_equal(read(doublets), singly.reshape(2, 2, *singly.shape[1:]), strict=True)
    assert_array_equal(read(etmc(COLUMNS[:1], "etmc-source-format")), singly[0])
    assert_array_equal(read(etmc(COLUMNS[:1])[:-1]), singly[0])
    assert_allclose(read(etmc(COLUMNS[:1], bits=32)), singly[0], rtol=1e-7)


def usqcd(kind, fields):
    opening = [ff.scidac_file_record(EXTENTS), ("scidac-file-xml", ff.xml("usqcdPropFile", type=kind))]
    return ff.lime(opening + [record for field in fields for record in field])


def solution(index):
    user = ff.xml("usqcdPropInfo", spin=index // 3, color=index % 3)
    return ff.scidac_field(big_endian(COLUMNS[index]), EXTENTS, 192, 1, user)


def test_usqcd_solutions_are_ordered_by_their_source(lattice, saved):
    scalar_source = ff.scidac_field(bytes(16 * lattice.volume), EXTENTS, 16, 1, "<usqcdSourceInfo/>")
    colour_slowest = [solution(3 * spin + colour) for colour in range(3) for spin in range(4)]
    content = usqcd("USQCD_DiracFermion_ScalarSource_TwelveSink", [scalar_source, *colour_slowest])
    psi = lqcd.read_spinor(saved(content), lattice)
    assert_array_equal(psi.to_array(), COLUMNS.reshape(4, 3, *COLUMNS.shape[1:]), strict=True)


def test_usqcd_sources_are_left_out(lattice, saved):
    content = usqcd("USQCD_DiracFermion_Source_Sink_Pairs", map(solution, [5, 0, 6, 1]))
    assert_array_equal(lqcd.read_spinor(saved(content), lattice).to_array(), COLUMNS[:2], strict=True)


@pytest.mark.parametrize("bits", [32, 64])
def test_whole_propagator_in_one_field(bits, lattice, saved):
    S = COLUMNS.reshape(4, 3, *COLUMNS.shape[1:]).astype(f"c{bits // 4}")
    data = big_endian(np.einsum("jbtzyxia->tzyxijab", S), bits)
    content = usqcd("LHPC_DiracPropagator", [ff.scidac_field(data, EXTENTS, 36 * bits, 1)])
    assert_array_equal(lqcd.read_spinor(saved(content), lattice).to_array(), S)


def test_several_columns_at_each_site(lattice, saved):
    data = big_endian(np.moveaxis(COLUMNS[:3], 0, 4))
    path = saved(ff.lime([ff.scidac_file_record(EXTENTS), *ff.scidac_field(data, EXTENTS, 192, 3)]))
    assert_array_equal(lqcd.read_spinor(path, lattice).to_array(), COLUMNS[:3], strict=True)
    with pytest.raises(lqcd.FileFormatError, match="spinors, not links"):
        lqcd.read_gauge(path)


def test_bad_spinor_files(lattice, saved, tmp_path):
    lqcd.SpinorField.from_array(lattice, COLUMNS[:2]).write(tmp_path / "psi")
    whole = (tmp_path / "psi").read_bytes()
    links = ff.random_links(EXTENTS)
    for cause, content in [
        ("truncated", whole[:-1000]),
        (
            "it has 1 columns for the batch",
            ff.lime((type, data) for type, _, data in ff.lime_records(whole)[:6]),
        ),
        ("newer lqcd", whole.replace(b"<version>1<", b"<version>2<")),
        ("checksum of the data.*verify=False", whole[:-1000] + b"\1\2" + whole[-998:]),
        ("links, not spinors; open it with read_gauge", ff.gauge_file("ildg", links)),
        ("links, not spinors", ff.gauge_file("scidac", links)),
        ("not a LIME file", ff.milc(links)),
    ]:
        with pytest.raises(lqcd.FileFormatError, match=rf"configuration\.1: .*{cause}"):
            lqcd.read_spinor(saved(content), lattice)
    for content in (whole, ff.lime(etmc(COLUMNS[:1]))):
        with pytest.raises(lqcd.FileFormatError, match="extents are 4x2x6x8, but the lattice has 4x6x2x8"):
            lqcd.read_spinor(saved(content), lqcd.Lattice((4, 6, 2, 8)))
