/* The Wilson operator: one kernel, with any clover term and twist, and the packing of its halo. */
#include "site/access.h"

#include "site/boundary.h"
#include "site/local_term.h"
#include "site/regions.h"

/* H takes (1 - gamma_mu) from ahead and (1 + gamma_mu) from behind; H† the reverse. */
SITE_FN real projector_sign(bool dagger, int step) { return splat(dagger ? step : -step); }

/* The link that a hop from y = x + step mu uses, with its lanes as carry_half_spinor wants them. */
SITE_FN su3 hop_link(const hop_args *a, site x, site y, int mu, int step)
{
    site base = step > 0 ? x : unaligned(y);
    base.nearby = x.revisited;
    return stream_matrix(&a->links, base, mu, a->links_once);
}

/* The part of a hop that belongs to the sending site y: the projection and, from behind, its link. */
SITE_FN void carry_half_spinor(half_spinor *h, const hop_args *a, site y, int item, const su3 *link, int mu,
                               int step, real sign)
{
    spinor room;
    y.nearby = mu < 2; /* the sites before x have read it */
    const spinor *psi = view_spinor(&room, &a->in, unaligned(y), item);
    UNROLLED (s, 2) {
        color v = projected_spin(psi, s, mu, sign);
        if (step < 0) v = su3_apply(link, true, &v);
        align_reals((real *)&v, 6, y);
        set_color(&h->s[s], &v);
        if (step < 0) SET_ASIDE(h->s[s]);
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
        SET_ASIDE(h->s[s]);
    }
    apply_boundary_phase(h, a, x, mu, step);
}

/* The eight ways from a site are forwards and backwards along x, then along y, and so on. */
SITE_FN int step_of(int way) { return way % 2 ? -1 : 1; }

SITE_FN void add_way(spinor *sum, const half_spinor *h, int way, bool dagger)
{
    if (way == 0) {
        UNROLLED (i, 12) COMPONENT(*sum, i) = cneg(czero()); /* adding to -0 compiles to nothing */
    }
    add_reconstructed(sum, h, way / 2, projector_sign(dagger, step_of(way)));
}

/* hopped = H in, or H† in, for the flavours of a column, which share their links. */
SITE_FN void sum_hops(bool dagger, spinor *hopped, const hop_args *a, site x)
{
    const int flavours = a->local.flavours > 1 ? 2 : 1;
    half_spinor halves[2][8];
    UNROLLED (way, 8) {
        const int mu = way / 2, step = step_of(way);
        const site y = periodic_neighbor(x, mu, step);
        const su3 link = hop_link(a, x, y, mu, step);
        UNROLLED_ON_GPU (f, flavours) {
            half_hop(&halves[f][way], a, x, y, x.item * flavours + f, &link, mu, step,
                     projector_sign(dagger, step));
            if (ROOM_FOR_SUMS) add_way(&hopped[f], &halves[f][way], way, dagger);
        }
    }
    if (ROOM_FOR_SUMS) return;
    UNROLLED_ON_GPU (f, flavours) {
        spinor sum;
        UNROLLED (way, 8) add_way(&sum, &halves[f][way], way, dagger);
        UNROLLED (s, 4) set_color(&hopped[f].s[s], &sum.s[s]);
    }
}

SITE_FN void apply_factor(spinor *psi, const hop_args *a, int factor, const site *x)
{
    if (factor != LQCD_FACTOR_ONE) apply_local_term(psi, &a->local, factor == LQCD_FACTOR_INVERSE, x);
}

/* Stores a P hopped + b Q y, where `hopped` may be NULL, and takes the sums. */
SITE_FN void finish_site(const hop_args *a, const site *x, spinor *hopped, real *sums)
{
    const int flavours = a->local.flavours, first = x->item * flavours;
    spinor y[2];
    if (hopped) apply_factor(hopped, a, a->p, x);
    if (a->q > LQCD_FACTOR_ONE) {
        UNROLLED_ON_GPU (f, flavours) y[f] = load_spinor(a->y, *x, first + f);
        apply_factor(y, a, a->q, x);
    }
    UNROLLED_ON_GPU (f, flavours) {
        const spinor *added = a->q == LQCD_FACTOR_ONE ? view_spinor(&y[f], &a->y, *x, first + f) : &y[f];
        spinor room, out;
        spinor_scale(&out, splat(hopped ? a->a : a->b), hopped ? &hopped[f] : added);
        if (hopped && a->q != LQCD_FACTOR_NONE) spinor_add_real(&out, splat(a->b), added);
        if (a->summed && is_present(a->probe))
            add_spinor_products(sums, view_spinor(&room, &a->probe, *x, first + f), &out);
        else if (a->summed)
            add_spinor_norm(sums, &out);
        store_spinor(a->out, *x, first + f, &out);
    }
}

SITE_FN void hop(const hop_args *a, site x, real *sums)
{
    if (!enter_region(&x, a->region)) return;
    spinor hopped[2];
    WITH_CONSTANT(a->dagger, sum_hops, hopped, a, x);
    const site here = x;
    finish_site(a, &here, hopped, sums);
}

#define LOCAL_MEMBERS                                                                                        \
    OUT(out, SPINORS), IN(y, SPINORS, OPTIONAL), IN(probe, SPINORS, OPTIONAL),                               \
        IN(local.clover, CLOVER_BLOCKS, OPTIONAL), IN(local.inverse, CLOVER_BLOCKS, OPTIONAL),               \
        CONSTANT(local.twisted), CONSTANT(local.flavours), CONSTANT(local.once), CONSTANT(q),                \
        CONSTANT(summed)

KERNEL(hop, TRAITS(.flops = 1320, .sums = 3, .tuned = true, .fixed_extent = true, .only_from_c = true),
       LOCAL_MEMBERS, IN(in, SPINORS), LINKS(links), IN(halo, REALS(12), OPTIONAL), CONSTANT(p),
       CONSTANT(dagger), CONSTANT(phased), CONSTANT(complex_phases), CONSTANT(links_once))

/* out = b Q y */
SITE_FN void local_term(const local_term_args *a, site x, real *sums) { finish_site(a, &x, 0, sums); }

KERNEL(local_term, TRAITS(.flops = 552, .sums = 3, .only_from_c = true), LOCAL_MEMBERS)

SITE_FN void pack_face(const hop_args *a, site x, int mu, int step, int index)
{
    if (index < 0 || index >= along(x.geometry->face_size, mu) || !face_site(&x, mu, step, index)) return;
    const site y = periodic_neighbor(x, mu, step);
    su3 link;
    if (step < 0) link = load_matrix(a->links, unaligned(y), mu);
    half_spinor h;
    carry_half_spinor(&h, a, y, x.item, &link, mu, step, projector_sign(a->dagger, step));
    store_half_spinor(a->halo, halo_site(x, mu, step), x.item, &h);
}

/* Fills the halo as if the block were periodic. Other ranks' share is exchanged afterwards. */
SITE_FN void pack_halo(const pack_halo_args *a, site x, real *sums)
{
    UNROLLED (mu, 4) {
        if (!is_split(x, mu)) continue;
        const int index = x.index - along(x.geometry->face_start, mu);
        pack_face(a, x, mu, -1, index);
        pack_face(a, x, mu, +1, index - along(x.geometry->face_size, mu));
    }
}

KERNEL(pack_halo, TRAITS(.flops = 78, .ranged = true, .only_from_c = true), OUT(halo, REALS(12)),
       IN(in, SPINORS), IN(links, GAUGE_LINKS), CONSTANT(dagger))
