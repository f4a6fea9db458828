"""The folded checksums against their definitions."""

import file_formats as ff
import numpy as np
import pytest

from lqcd._io.checksums import MilcChecksum, NerscChecksum, ScidacChecksum


@pytest.mark.parametrize("volume", [1, 16, 58, 899, 2000])
@pytest.mark.parametrize("order", "<>")
def test_sums_do_not_depend_on_how_the_sites_arrive(volume, order):
    rng = np.random.default_rng(volume)
    sites = rng.integers(256, size=(volume, 24), dtype=np.uint8)
    data = sites.tobytes()
    expected = {
        ScidacChecksum: ff.scidac_sums(data, volume),
        MilcChecksum: ff.milc_sums(data, order),
        NerscChecksum: (ff.nersc_sum(data, order),),
    }
    cuts = [0, *sorted(rng.integers(volume, size=3)), volume]
    for checksum_type, sums in expected.items():
        checksum = checksum_type(24, np.dtype(f"{order}c8"))
        for run in rng.permutation(4):
            checksum.add(int(cuts[run]), sites[cuts[run] : cuts[run + 1]])
        assert checksum.total(None) == sums
