"""2 + 1 flavours of domain-wall quarks. test_determinant.py has their weights and forces."""

import numpy as np
from support import make_links

import lqcd


def flavours(power, mass):
    def quarks(mass):
        return lambda U: lqcd.Moebius(U, mass=mass, Ls=2, M5=1.4)

    return lqcd.Determinant(quarks(mass), power, over=quarks(1), solver={"rtol": 1e-7}, force_rtol=1e-3)


def test_a_short_chain_conserves_phase_space():
    U, glue = make_links(lqcd.Lattice((2, 2, 2, 2)), 0.3), lqcd.OMF2([lqcd.GaugeAction.iwasaki(2.2)], 2)
    hmc = lqcd.HMC(U, lqcd.OMF2([flavours(2, 0.2), flavours(1, 0.4)], 2, inner=glue), length=0.5)
    weights = np.exp([-step.delta_h for step in hmc.run(20, thermalize=4, progress=False)])[4:]
    assert abs(weights.mean() - 1) < 3.5 * weights.std() / np.sqrt(weights.size) < 0.15
