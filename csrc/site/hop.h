/* The parts of one hop of the Wilson operator. hops.h adds up a site's eight. */
#pragma once

#include "site/access.h"
#include "site/boundary.h"
#include "site/wilson_args.h"

/* The eight ways from a site are forwards and backwards along x, then along y, and so on. */
SITE_FN int step_of(int way) { return way % 2 ? -1 : 1; }

/* H takes (1 - gamma_mu) from ahead and (1 + gamma_mu) from behind; H† the reverse. */
SITE_FN real projector_sign(bool dagger, int step) { return splat(dagger ? step : -step); }

/* The link that a hop from y = x + step mu uses, with its lanes as carry_half_spinor wants them. */
SITE_FN su3 hop_link(const hop_args *a, site x, site y, int mu, int step)
{
    return stream_matrix(&a->links, step > 0 ? x : unaligned(y), mu, a->links_once);
}

/* The part of a hop that belongs to the sending site y: the projection and, from behind, its link. */
SITE_FN void carry_half_spinor(half_spinor *h, const hop_args *a, site y, int item, const su3 *link, int mu,
                               int step, real sign)
{
    spinor room;
    const spinor *psi = view_spinor(&room, &a->in, unaligned(y), item);
    UNROLLED (s, 2) {
        color v = projected_spin(psi, s, mu, sign);
        if (step < 0) v = su3_apply(link, true, &v);
        align_reals((real *)&v, 6, y);
        set_color(&h->s[s], &v);
    }
}

SITE_FN void apply_boundary_phase(half_spinor *h, const hop_args *a, site x, int mu, int step)
{
    const bool edge = at_edge(x, mu, step);
    if (!((a->phased >> mu) & 1) || !could_be(edge)) return;
    const cplx factor = edge_phase(&a->boundary, x, mu, step, edge);
    const bool is_real = !((a->complex_phases >> mu) & 1);
    UNROLLED (i, 6)
        COMPONENT(*h, i) = is_real ? cscale(factor.re, COMPONENT(*h, i)) : cmul(factor, COMPONENT(*h, i));
}

/* With an anisotropy. The weight of the spatial hops is part of the factor of the whole sum. */
SITE_FN void weigh_time_hop(half_spinor *h, const hop_args *a)
{
    const real weight = splat(a->time_weight);
    UNROLLED (i, 6) COMPONENT(*h, i) = cscale(weight, COMPONENT(*h, i));
}
