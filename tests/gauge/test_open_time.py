"""Links with open boundaries in time, against NumPy and openQCD."""

import pickle

import formulas
import numpy as np
import pytest
import variants
from support import (
    TOLERANCE,
    assert_close,
    data_file,
    links_array,
    make_lattice,
    make_open_links,
    open_links_array,
    upload,
    variant_case,
)

import lqcd
from lqcd import GaugeField

SMALL = (4, 2, 6, 8)  # time is cut into lanes on the CPU
LINKS = open_links_array(SMALL)


@pytest.fixture
def U():
    return make_open_links(make_lattice(SMALL))


def test_constructors_leave_the_last_time_links_out(U):
    lattice = U.lattice
    periodic, cut = GaugeField.random(lattice, 3), GaugeField.random(lattice, 3, open_time=True)
    expected = periodic.gather()
    expected[3, -1] = 0
    assert cut.open_time and not periodic.open_time and isinstance(cut, GaugeField)
    np.testing.assert_array_equal(cut.gather(), expected)
    unit = GaugeField.unit(lattice, open_time=True)
    assert_close([*unit.plaquette(weighted=True), unit.rectangle(), unit.wilson_loop(2, 3)], np.ones(5))
    assert GaugeField.from_matrices(U[:], open_time=True).open_time
    assert not GaugeField.from_matrices(U[:]).open_time and not U.unit(lattice).open_time
    with pytest.raises(ValueError, match=r"must be zero.*links\[3, -1\] = 0"):
        upload(GaugeField, lattice, links_array(SMALL), open_time=True)


def test_a_subclass_can_be_open(U):
    class Mine(GaugeField):
        pass

    links = Mine.from_matrices(U[:], open_time=True).stout(0.1)
    assert isinstance(links, Mine) and links.open_time and type(links.unit(U.lattice)) is Mine


@pytest.mark.parametrize("reconstruct", [18, 12, 8])
@pytest.mark.parametrize("precision", TOLERANCE)
def test_every_format_keeps_absent_links_zero(U, precision, reconstruct):
    links = U.convert(precision=precision, reconstruct=reconstruct)
    assert links.open_time and not links.gather()[3, -1].any()
    assert_close(links.gather(), LINKS, TOLERANCE[precision])
    assert not links.stout(0.1).gather()[3, -1].any()


def test_results_inherit_the_boundary(U):
    g, momenta = GaugeField.random(U.lattice, 1)[0], lqcd.MatrixField.momenta(U.lattice, 2)
    results = [U.ape(0.5), U.ape(0.5, spatial=True), U.hyp(), U.reunitarized(), U.transformed(g)]
    results += [U.evolved(momenta, 0.1), U.fix_gauge("landau", tol=1e-3)[0], lqcd.heatbath(U, 6.0, 1)]
    for links in results:
        array = links.gather()
        assert links.open_time and not array[3, -1].any()
        assert_close(abs(np.linalg.det(array)), abs(np.linalg.det(LINKS)), 1e-12)


def test_pickles_keep_the_boundary():
    U = make_open_links(lqcd.Lattice(SMALL), reconstruct=8)
    loaded = pickle.loads(pickle.dumps(U))
    assert loaded.open_time and loaded.reconstruct == 8
    assert_close(loaded, LINKS)


def test_smearing_drops_absent_staples(U):
    assert_close(U.stout(0.1).gather(), formulas.stout(LINKS, 0.1))
    with np.errstate(all="ignore"):
        expected = formulas.ape(LINKS, 0.5)
    expected[3, -1] = 0
    assert_close(U.ape(0.5).gather(), expected)


@pytest.mark.split
@pytest.mark.parametrize("extents", [SMALL, (4, 4, 4, 6)])
def test_observables_and_flow(extents):
    U, links = make_open_links(make_lattice(extents)), open_links_array(extents)
    assert_close(U.plaquette(), formulas.plaquette(links))
    assert_close(U.plaquette(weighted=True).total, variants.open_plaquette(links))
    densities = U.energy_density(clover=False), U.energy_density(), U.charge_density()
    for density, expected in zip(densities, variants.open_slices(links), strict=True):
        assert_close(density.slice_sums(), expected)

    flow, flowed = lqcd.flow(U, 0.05, step=0.05), variants.open_flow_step(links, 0.05)
    assert_close(flow.U.gather(), flowed)
    _, energy, charge = variants.open_slices(flowed)
    energy, quarter = energy / np.prod(extents[:3]), extents[3] // 4
    assert_close(flow.energy_slices[-1], energy)
    assert_close(flow.charge_slices[-1], charge)
    assert_close(flow.energy[-1], energy[quarter:-quarter].mean())
    assert_close(flow.plaquette[-1], variants.open_plaquette(flowed))
    assert_close(lqcd.flow(U, 0.05, step=0.05, slices=[2]).energy[-1], energy[2])


def test_loops_that_do_not_fit_are_left_out_or_refused(U):
    loops = [formulas.trace(formulas.path(LINKS, [mu, 4, 4, -mu, -4, -4])).real for mu in (1, 2, 3)]
    assert_close(U.wilson_loop(1, 2), np.mean(np.array(loops)[:, :-2]) / 3)
    with pytest.raises(ValueError, match="duration"):
        U.wilson_loop(1, SMALL[3])
    with pytest.raises(ValueError, match="no Polyakov loop"):
        U.polyakov_loop()


@pytest.mark.parametrize("format", ["ildg", "nersc", "milc", "openqcd", "ddalphaamg"])
def test_files_are_recognised_as_open(tmp_path, format):
    make_open_links(lqcd.Lattice(SMALL)).write(path := tmp_path / "links", format)
    U = lqcd.read_gauge(path)
    assert U.open_time and U.metadata["format"] == format
    assert_close(U, LINKS, 1e-7)
    closed = lqcd.read_gauge(path, open_time=False)
    assert not closed.open_time and closed.metadata == U.metadata


def test_a_periodic_file_cannot_be_read_as_open(tmp_path):
    GaugeField.unit(lqcd.Lattice(SMALL)).write(tmp_path / "links")
    assert not lqcd.read_gauge(tmp_path / "links").open_time
    with pytest.raises(ValueError, match="must be zero"):
        lqcd.read_gauge(tmp_path / "links", open_time=True)


@pytest.mark.split
def test_openqcd_densities_and_flow():
    assert lqcd.read_gauge(data_file("reference/wilson_variants/open_4x4x4x8_a.openqcd")).open_time
    U, parameters, values = variant_case("open_gauge")
    assert_close(3 * U.plaquette().total, values["header_plaquette"])
    assert_close(U.plaquette(weighted=True).total, values["weighted_plaquette"])
    step = parameters["flow_step"]
    for prefix, links in ("", U), ("flowed_", lqcd.flow(U, step * parameters["flow_steps"], step=step).U):
        assert_close(links.energy_density(clover=False).slice_sums(), values[prefix + "E_plaquette"], 1e-12)
        assert_close(links.energy_density().slice_sums(), values[prefix + "E_clover"], 1e-12)
        assert_close(links.charge_density().slice_sums(), values[prefix + "Q"], 1e-12)
