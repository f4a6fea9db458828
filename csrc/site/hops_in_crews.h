/* The Wilson kernel for a launch that leaves most of a GPU idle, and so takes as long as one thread does.
 * A crew of eight shares each site: a member for each hop, and then one for each chirality of P and of Q. */
#pragma once

#include "site/hops_at_once.h"
#include "site/local_term.h"

/* The room holds half spinors: first one for each way, and then one for each factor and chirality. */
SITE_FN void leave_half(const cplx *half, int place, int flavour, const hop_args *a)
{
    UNROLLED (i, 6) CREW_NUMBER((place * a->local.flavours + flavour) * 6 + i) = half[i];
}

SITE_FN void take_half(cplx *half, int place, int flavour, const hop_args *a)
{
    UNROLLED (i, 6) half[i] = CREW_NUMBER((place * a->local.flavours + flavour) * 6 + i);
}

SITE_FN void leave_hop(int way, const hop_args *a, site x)
{
    const int mu = way / 2, step = step_of(way);
    const site y = periodic_neighbor(x, mu, step);
    const su3 link = hop_link(a, x, y, mu, step);
    UNROLLED (f, a->local.flavours) {
        half_spinor h;
        half_hop(&h, a, x, y, x.item * a->local.flavours + f, &link, mu, step,
                 projector_sign(a->dagger, step));
        leave_half((cplx *)&h, way, f, a);
    }
}

SITE_FN void add_up_hops(spinor *hopped, int flavour, const hop_args *a)
{
    UNROLLED (i, 12) COMPONENT(*hopped, i) = empty_sum();
    UNROLLED (way, 8) {
        half_spinor h;
        take_half((cplx *)&h, way, flavour, a);
        add_reconstructed(hopped, &h, way / 2, projector_sign(a->dagger, step_of(way)));
    }
}

/* Parts 0 and 1 are the chiralities of P H in, and 2 and 3 those of Q y. The compiler drops the work on the
 * other chirality, provided that its loads are plain ones. */
SITE_FN void work_out_part(cplx halves[2][6], int part, const hop_args *a, site x)
{
    const int factor = part < 2 ? a->p : a->q;
    lqcd_local_term term = a->local;
    term.once = false;
    spinor psi[2];
    UNROLLED (f, term.flavours) {
        if (part < 2)
            add_up_hops(&psi[f], f, a);
        else
            psi[f] = load_spinor(a->y, x, x.item * term.flavours + f);
    }
    if (factor != LQCD_FACTOR_ONE) apply_local_term(psi, &term, factor == LQCD_FACTOR_INVERSE, &x);
    UNROLLED (f, term.flavours)
        UNROLLED (i, 6) halves[f][i] = chiral_half(&psi[f], part % 2)[i];
}

/* Gives the first member hopped = P H in, and Q y if there is a y. */
SITE_FN void hop_in_crew(spinor *hopped, spinor *y, const hop_args *a, site x)
{
    const int member = crew_member(), parts = a->q == LQCD_FACTOR_NONE ? 2 : 4;
    UNROLLED (way, 8)
        if (member == way) leave_hop(way, a, x);
    crew_meets();
    cplx halves[2][6];
    UNROLLED (part, parts)
        if (member == part) work_out_part(halves, part, a, x);
    crew_meets();
    UNROLLED (f, a->local.flavours)
        if (member < parts) leave_half(halves[f], member, f, a);
    crew_meets();
    UNROLLED (f, a->local.flavours)
        UNROLLED (part, parts)
            if (member == 0) take_half(chiral_half(part < 2 ? &hopped[f] : &y[f], part % 2), part, f, a);
}
