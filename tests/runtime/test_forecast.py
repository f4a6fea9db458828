"""A job's kernels are foreseen from an earlier job's. Launches on the CPU stand in for a GPU's."""

import pytest

import lqcd
from lqcd._runtime import core, forecast, kernel_cache, nvrtc, services
from lqcd._runtime.forecast import Forecast, name_of

WHOLE, SPLIT = (0, (12, 12, 12, 12)), (8, (24, 12, 12, 12))


def sources_of_a_solve(block=WHOLE, reconstruct=18, **action):
    """As a GPU would ask for them on that block."""
    halo = "t" if block[0] else ""
    small = lqcd.Lattice((2, 2, 2, 2), device="cpu")

    def job():
        U = lqcd.GaugeField.random(small, 0, 0.3, reconstruct=reconstruct)
        lqcd.Dirac(U, kappa=0.1, **action).solve(lqcd.point_source(small)[0, 0], sloppy="half")

    model = lqcd.Lattice([2 * n for n in block[1]], device="cpu", force_halo=halo)
    sources = dict.fromkeys(core.sources_needed(model._core, job))
    return [forecast.for_block(forecast.for_any_lattice(source), block) for source in sources]


def foreseen(known_jobs, sources, block):
    """The sources that were forecast before they were needed, and all that were forecast."""
    oracle, hits, guesses = Forecast(), [], set()
    oracle.learn([forecast.for_any_lattice(source) for source in job] for job in known_jobs)
    for source in sources:
        hits += [source] * (source in guesses)
        oracle.note(source, block)
        guesses |= set(oracle.next_sources())
    return hits, guesses


def test_a_known_job_is_foreseen_on_another_lattice():
    sources = sources_of_a_solve(SPLIT, csw=1)
    assert foreseen([sources_of_a_solve(csw=1)], sources, SPLIT) == (sources[1:], set(sources[1:]))
    assert any("EXTENTS 24, 12, 12, 12" in source and "SPLIT 8" in source for source in sources)


def test_a_job_is_foreseen_again_on_a_second_lattice_of_one_process():
    larger, oracle = (0, (24, 12, 12, 12)), Forecast()
    first = sources_of_a_solve(csw=1)
    hops = [source for source in sources_of_a_solve(larger, csw=1) if source not in first]
    oracle.learn([map(forecast.for_any_lattice, first)])
    for source in first:
        oracle.note(source, WHOLE)
    oracle.note(hops[0], larger)
    assert len(hops) >= 6 and oracle.next_sources() == hops[1:]


@pytest.mark.parametrize("change", [{"boundary": (1, 1j, 1, 1)}, {"reconstruct": 8}], ids=str)
def test_after_one_hop_with_other_settings_the_others_follow_by_analogy(change):
    known, sources = sources_of_a_solve(csw=1), sources_of_a_solve(csw=1, **change)
    hops = [source for source in sources if name_of(source) == "hop"]
    missed = set(hops) - set(foreseen([known], sources, WHOLE)[0])
    assert len(hops) >= 6 and not set(hops) & set(known) and len(missed) <= 2


def test_the_jobs_that_fit_best_decide():
    jobs = [sources_of_a_solve(**action) for action in ({}, {"mu": 0.1}, {"csw": 1})]
    oracle = Forecast()
    oracle.learn([forecast.for_any_lattice(source) for source in job] for job in jobs)
    place = [name_of(source) for source in jobs[2]].index("invert_clover")
    for source in jobs[2][: place + 1]:
        oracle.note(source, WHOLE)
    assert oracle.next_sources() == sorted(jobs[2][place + 1 :], key=lambda source: name_of(source) != "hop")


def test_a_landmark_tells_a_job_before_its_kernels_do():
    actions = {"Wilson": {}, "twisted": {"mu": 0.1}, "clover": {"csw": 1}}
    jobs = {name: sources_of_a_solve(**action) for name, action in actions.items()}
    oracle = Forecast()
    for name, (first, *rest) in jobs.items():
        oracle.learn([[forecast.for_any_lattice(each) for each in (first, forecast.LANDMARK + name, *rest)]])
    oracle.note(jobs["twisted"][0], WHOLE)
    assert "hop" not in map(name_of, oracle.next_sources())
    assert oracle.note_landmark("twisted") and not oracle.note_landmark("twisted")
    assert set(oracle.next_sources()) == set(jobs["twisted"][1:])


def test_a_job_that_would_have_needed_other_kernels_by_now_is_unlikely():
    short, other = sources_of_a_solve(mu=0.1), sources_of_a_solve(csw=1)
    longer = [source for source in other if source not in short][:6] + short[:3] + other
    oracle = Forecast()
    oracle.learn([forecast.for_any_lattice(source) for source in job] for job in (short, longer, longer))
    for source in short[:3]:
        oracle.note(source, WHOLE)
    assert set(oracle.next_sources()) == set(short[3:])


def test_a_second_process_compiles_ahead_what_the_first_needed(monkeypatch, tmp_path):
    compiled = []
    monkeypatch.setenv("LQCD_CACHE", str(tmp_path))
    monkeypatch.setattr(services, "common_jobs", list)
    monkeypatch.setattr(kernel_cache, "_toolchain", bytes)
    monkeypatch.setattr(nvrtc, "compile_source", lambda source, _: compiled.append(source) or source.encode())
    monkeypatch.setattr(nvrtc.OtherProcess, "compile_source", staticmethod(nvrtc.compile_source))
    first, second, warm = (services.Compiler(threads=3) for _ in range(3))
    for source in sources_of_a_solve():
        assert first.image(source, 90, WHOLE) == source.encode()
    sources = sources_of_a_solve(SPLIT)
    compiled.clear()
    second.image(sources[0], 90, SPLIT)
    second.wait()
    assert sorted(compiled) == sorted(sources)
    assert [warm.image(source, 90, SPLIT) for source in sources] == [source.encode() for source in sources]
    assert len(compiled) == len(sources) and len(kernel_cache.recent_jobs()) == 2


def test_the_common_jobs_are_still_mostly_made_of_todays_kernels():
    """Changing a kernel only spoils its own forecast. tools/record_jobs.py renews them, on a GPU."""
    today = {
        name: forecast.settings_of(forecast.for_any_lattice(source)).keys()
        for name, source in core.sample_sources(core.DOUBLE, 0)
    }
    sources = [source for job in forecast.common_jobs() for source in job if source.startswith("#")]
    current = [
        source
        for source in sources
        if forecast.settings_of(forecast.for_any_lattice(source)).keys() == today.get(name_of(source))
    ]
    assert len(current) >= 0.8 * len(sources)
