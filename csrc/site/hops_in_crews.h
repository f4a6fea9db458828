/* The Wilson kernel for a launch that leaves most of a GPU idle, and so takes as long as one thread does.
 * A crew shares each site. First a member takes each hop of each flavour, and then one each component. */
#pragma once

#include "site/hops_at_once.h"
#include "site/local_term.h"

enum { COMPONENTS = 12 };

/* The room first holds a half spinor for each way and flavour, and later a spinor for each flavour. */
#define HOPPED_NUMBER(way, flavour, i) CREW_NUMBER(((flavour)*8 + (way)) * 6 + (i))
#define SHARED_NUMBER(flavour, i) CREW_NUMBER((flavour)*COMPONENTS + (i))

SITE_FN void leave_hop(int way, int flavour, const hop_args *a, site x)
{
    const int mu = way / 2, step = step_of(way), item = x.item * a->local.flavours + flavour;
    const site y = periodic_neighbor(x, mu, step);
    const su3 link = hop_link(a, x, y, mu, step);
    half_spinor h;
    half_hop(&h, a, x, y, item, &link, mu, step, projector_sign(a->dagger, step));
    UNROLLED (i, 6) HOPPED_NUMBER(way, flavour, i) = COMPONENT(h, i);
}

/* One component of H in. Of each half spinor, it takes the spin s that stands for its own. */
SITE_FN cplx sum_of_hops(int spin, int colour, int flavour, const hop_args *a)
{
    cplx upper = empty_sum(), lower = empty_sum();
    UNROLLED (way, 8) {
        const int mu = way / 2, s = spin < 2 ? spin : gamma_column(mu, 1) == spin;
        add_reconstructed_entry(&upper, &lower, HOPPED_NUMBER(way, flavour, 3 * s + colour), s, mu,
                                projector_sign(a->dagger, step_of(way)));
    }
    return spin < 2 ? upper : lower;
}

/* This member's row of each block. */
typedef struct {
    cplx clover[6], inverse[6];
} own_rows;

/* The compiler drops the loads of the other rows, provided that they are plain ones. */
SITE_FN void load_row(cplx *row, int i, const lqcd_view *blocks, site x)
{
    if (!is_present(*blocks)) return;
    const clover_block block = load_clover(*blocks, x, crew_member() / 6);
    UNROLLED (j, 6) row[j] = clover_entry(&block, i, j);
}

/* Puts each member's number for each flavour into the room, in place of what was there. */
SITE_FN void share_components(const cplx *psi, int flavours)
{
    crew_meets();
    UNROLLED (f, flavours) SHARED_NUMBER(f, crew_member()) = psi[f];
    crew_meets();
}

SITE_FN void apply_row(cplx *out, const cplx *row, const cplx *psi, int flavours)
{
    share_components(psi, flavours);
    UNROLLED (f, flavours) {
        out[f] = czero();
        UNROLLED (j, 6) out[f] = cfma(row[j], SHARED_NUMBER(f, crew_member() / 6 * 6 + j), out[f]);
    }
}

/* apply_local_term, for this member's component of each flavour. */
SITE_FN void apply_factor_in_crew(cplx *psi, int factor, const own_rows *rows, const lqcd_local_term *term,
                                  site x)
{
    if (factor <= LQCD_FACTOR_ONE) return;
    const bool inverse = factor == LQCD_FACTOR_INVERSE, has_clover = takes_clover(term, inverse);
    cplx room[2], *plain = has_clover && term->twisted ? room : psi;
    if (has_clover) apply_row(plain, rows->clover, psi, term->flavours);
    if (term->twisted) {
        const twist_factors factors = twist_factors_of(term, inverse, crew_member() / 6, &x);
        twist_component(term->flavours == 2, psi, plain, &factors);
    }
    if (takes_inverse(term, inverse)) apply_row(psi, rows->inverse, psi, term->flavours);
}

/* Leaves a P H in + b Q y in the room. */
SITE_FN void hop_in_crew(const hop_args *a, site x)
{
    const int member = crew_member(), flavours = a->local.flavours;
    const bool has_y = a->q != LQCD_FACTOR_NONE;
    UNROLLED (way, 8)
        if (member % 8 == way && member / 8 < flavours) leave_hop(way, flavours > 1 ? member / 8 : 0, a, x);

    /* These loads are under way while the crew waits for its slowest hop. */
    own_rows rows;
    cplx hopped[2], y[2];
    UNROLLED (i, 6) {
        if (member % 6 != i || member >= COMPONENTS) continue;
        load_row(rows.clover, i, &a->local.clover, x);
        load_row(rows.inverse, i, &a->local.inverse, x);
    }
    UNROLLED (i, COMPONENTS)
        UNROLLED (f, flavours)
            if (has_y && member == i) y[f] = COMPONENT(load_spinor(a->y, x, x.item * flavours + f), i);
    crew_meets();
    if (member >= COMPONENTS) return;

    UNROLLED (f, flavours) hopped[f] = sum_of_hops(member / 3, member % 3, f, a);
    apply_factor_in_crew(hopped, a->p, &rows, &a->local, x);
    apply_factor_in_crew(y, a->q, &rows, &a->local, x);
    UNROLLED (f, flavours) {
        hopped[f] = cscale(splat(a->a), hopped[f]);
        if (has_y) hopped[f] = cfma_real(splat(a->b), y[f], hopped[f]);
    }
    share_components(hopped, flavours);
}

SITE_FN spinor spinor_in_room(int flavour)
{
    spinor psi;
    UNROLLED (i, COMPONENTS) COMPONENT(psi, i) = SHARED_NUMBER(flavour, i);
    return psi;
}
