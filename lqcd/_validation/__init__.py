"""The checks of `lqcd validate`. Each group is a function of a Setting that yields Checks."""

from lqcd._validation import domain_wall, dynamics, ensembles, exact, staggered, variants

QUICK = {
    "symmetries": exact.symmetries,
    "free field": exact.free_field,
    "Abelian background": exact.abelian_background,
    "formats and devices": exact.formats_and_devices,
    "staggered quarks": staggered.checks,
    "domain walls": domain_wall.checks,
    "forces": dynamics.forces,
    "Wilson variants": variants.checks,
    "short chains": dynamics.short_chains,
}
FULL = QUICK | {name: ensemble.checks for name, ensemble in ensembles.ENSEMBLES.items()}
