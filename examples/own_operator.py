"""Two flavours of twisted Wilson quarks, from an operator in field algebra with no adjoint and no force.

    python examples/own_operator.py [TRAJECTORIES]

This is ensemble A of docs/validation.md, whose plaquette is 0.62460(2).
"""

import sys

import lqcd
from lqcd import analysis

KAPPA, TWIST = 0.177, 0.177
THERMALIZATION = 150


def twisted_wilson(U: lqcd.GaugeField) -> lqcd.Operator:
    def apply(psi: lqcd.SpinorField) -> lqcd.SpinorField:
        result = psi + 1j * TWIST * psi.gamma("g5")
        for mu, gamma in enumerate(["gx", "gy", "gz", "gt"]):
            ahead, behind = U[mu] @ psi.shift(mu), (U[mu].H @ psi).shift(mu, -1)
            result = result - KAPPA * (ahead + behind + (behind - ahead).gamma(gamma))
        return result

    return lqcd.Operator.from_function(apply, U.lattice)


quarks = lqcd.Determinant(twisted_wilson, power=2, solver={"rtol": 1e-8}, force_rtol=1e-4)
integrator = lqcd.OMF2([quarks], steps=7, inner=lqcd.OMF4([lqcd.GaugeAction(6.0)], steps=1))
hmc = lqcd.HMC(lqcd.GaugeField.random(lqcd.Lattice((4, 4, 4, 4)), 1, width=0.3), integrator, seed=1)
length = int(sys.argv[1]) if sys.argv[1:] else 1000
skipped = min(THERMALIZATION, length // 5)
for _ in hmc.run(skipped + length, thermalize=skipped // 3):
    pass
print(hmc.history)
print("plaquette", analysis.observable(hmc.history.plaquette[skipped:]))
