/* The sum of a site's hops where registers are many: each is added as soon as it has arrived. */
#pragma once

#include "site/hop.h"

/* The upper half of the hop from y = x + step mu. */
SITE_FN void half_hop(half_spinor *h, const hop_args *a, site x, site y, int item, const su3 *link, int mu,
                      int step, real sign)
{
    half_spinor ahead, *arrived = step > 0 ? &ahead : h;
    if (is_split(x, mu) && at_edge(x, mu, step))
        load_half_spinor(arrived, a->halo, halo_site(x, mu, step), item);
    else
        carry_half_spinor(arrived, a, y, item, link, mu, step, sign);
    UNROLLED (s, 2) {
        if (step < 0) break;
        const color v = su3_apply(link, false, &ahead.s[s]);
        set_color(&h->s[s], &v);
    }
    apply_boundary_phase(h, a, x, mu, step);
    if (mu == 3 && a->phased & LQCD_TIME_WEIGHTED) weigh_time_hop(h, a);
}

SITE_FN void sum_hops(spinor *hopped, const hop_args *a, const site *x)
{
    const int flavours = a->local.flavours;
    UNROLLED (way, 8) {
        const int mu = way / 2, step = step_of(way);
        const real sign = projector_sign(a->dagger, step);
        const site y = periodic_neighbor(*x, mu, step);
        const su3 link = hop_link(a, *x, y, mu, step);
        UNROLLED (f, flavours) {
            half_spinor h;
            half_hop(&h, a, *x, y, x->item * flavours + f, &link, mu, step, sign);
            if (way == 0)
                UNROLLED (i, 12) COMPONENT(hopped[f], i) = empty_sum();
            add_reconstructed(&hopped[f], &h, mu, sign);
        }
    }
}
