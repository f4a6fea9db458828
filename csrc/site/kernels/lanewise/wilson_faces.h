/* The Wilson hops that cross the faces of multigrid's blocks. */
#include "site/access.h"

#include "site/blocks.h"
#include "site/boundary.h"

typedef struct {
    lqcd_view psi, links;
    float *blocks; /* a coarse field with two items for each of psi's */
    const int *members;
    lqcd_int slots, mu, step;
    double factor;
    lqcd_edges boundary;
} hop_into_blocks_args;

/* (1 + sign gamma_mu) of one chirality of psi. mu must be a constant. */
SITE_FN spinor projected_chirality(const spinor *psi, int chirality, int mu, real sign)
{
    spinor part = spinor_zero(), sum = spinor_zero();
    UNROLLED (s, 2) part.s[2 * chirality + s] = psi->s[2 * chirality + s];
    const half_spinor h = spin_project(&part, mu, sign);
    add_reconstructed(&sum, &h, mu, sign);
    return sum;
}

/* What the members get from x + step mu, times `factor`: first from each item's upper chirality, then from
 * each one's lower. An index is a slot of a block. */
SITE_FN void hop_into_blocks(const hop_into_blocks_args *a, site x, real *sums)
{
    const int mu = (int)a->mu, step = (int)a->step, member = a->members[x.index];
    const int items = a->psi.items, length = 12 * (int)a->slots;
    const lqcd_coarse blocks = {a->blocks, 0, 2 * items, length, 2 * items * length};
    spinor psi = spinor_zero();
    if (member >= 0) {
        const site to = member_site(x, member), from = neighbor(to, mu, step);
        const cplx phase = edge_phase(&a->boundary, to, mu, step, at_edge(to, mu, step));
        su3 link;
        if (step > 0) {
            link = load_matrix(a->links, to, mu);
        } else {
            link = load_matrix(a->links, from, mu);
            link = su3_adjoint(&link);
        }
        psi = load_spinor(a->psi, from, x.item);
        UNROLLED (s, 4) psi.s[s] = su3_apply(&link, false, &psi.s[s]);
        UNROLLED (i, 12) COMPONENT(psi, i) = cmul(cscale(a->factor, phase), COMPONENT(psi, i));
    }
    UNROLLED (chirality, 2) {
        spinor image;
        UNROLLED (nu, 4)
            if (nu == 0 || nu == mu) image = projected_chirality(&psi, chirality, nu, splat(-step));
        store_in_block(&blocks, x.index, chirality * items + x.item, &image);
    }
}

KERNEL(hop_into_blocks, TRAITS(.flops = 360, .depth = 1, .ranged = true), STENCIL(psi, SPINORS),
       STENCIL(links, GAUGE_LINKS), TABLE(blocks), TABLE(members), INTEGER(slots), INTEGER(mu), INTEGER(step),
       NUMBER(factor), EDGES(boundary))
