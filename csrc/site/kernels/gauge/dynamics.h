/* The two steps of molecular dynamics. */
#include "site/access.h"

#include "site/drift.h"
#include "site/forces.h"

typedef struct {
    lqcd_view out, links, momenta;
    double dt, drift;
} evolve_args;

/* exp(dt P) U */
SITE_FN void evolve(const evolve_args *a, site x, real *sums)
{
    su3 u = load_matrix(a->momenta, x, x.item);
    su3_scale(&u, splat(a->dt));
    const su3 rotation = su3_exponential(&u, false), link = load_matrix(a->links, x, x.item);
    u = su3_mul(&rotation, &link);
    store_updated_link(a->out, x, &u, a->drift);
}

KERNEL(evolve, TRAITS(.flops = 1200), OUT(out, MATRICES), IN(links, GAUGE_LINKS), IN(momenta, MATRICES),
       NUMBER(dt), NUMBER(drift))

typedef struct {
    lqcd_view out, momenta, force;
    double dt;
} kick_args;

/* P + dt F, where an absent P is 0. Sums |F|^2. */
SITE_FN void kick(const kick_args *a, site x, real *sums)
{
    su3 force = load_matrix(a->force, x, x.item);
    sums[0] = su3_overlap(&force, &force);
    su3_scale(&force, splat(a->dt));
    store_force(&a->out, &a->momenta, &x, &force);
}

KERNEL(kick, TRAITS(.flops = 72, .sums = 1), OUT(out, MATRICES), IN(momenta, MATRICES, OPTIONAL),
       IN(force, MATRICES), NUMBER(dt))
