/* The Dirac operator: one kernel for every action, and the packing of its halo. */
#include "site/local_term.h"

/* H takes (1 - gamma_mu) from ahead and (1 + gamma_mu) from behind; H† the reverse. */
SITE_FN real projector_sign(bool dagger, int step) { return splat(dagger ? step : -step); }

/* The link that a hop from y = x + step mu uses, with its lanes as carry_half_spinor wants them. */
SITE_FN su3 hop_link(const hop_args *a, site x, site y, int mu, int step)
{
    return stream_matrix(a->links, step > 0 ? x : unaligned(y), mu, a->links_once);
}

/* The part of a hop that belongs to the sending site y: the projection and, from behind, its link. */
SITE_FN half_spinor carry_half_spinor(const hop_args *a, site y, int item, const su3 *link, int mu, int step,
                                      real sign)
{
    const spinor psi = load_spinor(a->in, unaligned(y), item);
    half_spinor h = spin_project(&psi, mu, sign);
    if (step < 0) {
        UNROLLED (s, 2) h.s[s] = su3_apply(link, true, &h.s[s]);
    }
    align_reals((real *)&h, 12, y);
    return h;
}

SITE_FN void apply_boundary_phase(half_spinor *h, const hop_args *a, site x, int mu, int step)
{
    const bool edge = at_edge(x, mu, step);
    if (!((a->phased >> mu) & 1) || !could_be(edge)) return;
    const lqcd_complex phase = step > 0 ? ALONG(a->phase_ahead, mu) : ALONG(a->phase_behind, mu);
    const cplx factor =
        cmake(on_block_edge(x, mu, step, edge, phase.re, 1), on_block_edge(x, mu, step, edge, phase.im, 0));
    const bool is_real = !((a->complex_phases >> mu) & 1);
    UNROLLED (i, 6)
        COMPONENT(*h, i) = is_real ? cscale(factor.re, COMPONENT(*h, i)) : cmul(factor, COMPONENT(*h, i));
}

/* Adds the hop from x + step mu to the sums of `count` items, which share the link. */
SITE_FN void add_hop(spinor *sums, const hop_args *a, site x, int item, int count, int mu, int step,
                     real sign)
{
    const site y = periodic_neighbor(x, mu, step);
    const su3 link = hop_link(a, x, y, mu, step);
    UNROLLED (f, FLAVOURS_AT_ONCE) {
        if (f >= count) break;
        half_spinor h;
        if (is_split(x, mu) && at_edge(x, mu, step))
            h = load_half_spinor(a->halo, halo_site(x, mu, step), item + f);
        else
            h = carry_half_spinor(a, y, item + f, &link, mu, step, sign);
        if (step > 0) {
            UNROLLED (s, 2) h.s[s] = su3_apply(&link, false, &h.s[s]);
        }
        apply_boundary_phase(&h, a, x, mu, step);
        add_reconstructed(&sums[f], &h, mu, sign);
    }
}

/* hopped = H in, or H† in, for `count` items. */
SITE_FN void sum_hops(bool dagger, spinor *hopped, const hop_args *a, site x, int item, int count)
{
    spinor sum[FLAVOURS_AT_ONCE];
    UNROLLED (f, FLAVOURS_AT_ONCE) sum[f] = spinor_zero();
    UNROLLED (mu, 4) {
        add_hop(sum, a, x, item, count, mu, +1, projector_sign(dagger, +1));
        add_hop(sum, a, x, item, count, mu, -1, projector_sign(dagger, -1));
    }
    UNROLLED (f, FLAVOURS_AT_ONCE)
        UNROLLED (s, 4)
            if (f < count) hopped[f].s[s] = color_copy(&sum[f].s[s]);
}

SITE_FN bool in_region(const hop_args *a, site x)
{
    if (!x.geometry->split || a->region == LQCD_EVERYWHERE) return true;
    bool boundary = false;
    UNROLLED (mu, 4) boundary |= is_split(x, mu) && (at_edge(x, mu, +1) || at_edge(x, mu, -1));
    return boundary == (a->region == LQCD_BOUNDARY);
}

SITE_FN void apply_term(spinor *psi, const hop_args *a, int term, const site *x)
{
    if (term != LQCD_TERM_ONE) apply_local_term(psi, &a->local, term == LQCD_TERM_INVERSE, x);
}

/* Stores a P hopped + b Q y, where `hopped` may be NULL, and takes the sums. */
SITE_FN void finish_site(const hop_args *a, const site *x, spinor *hopped, real *sums)
{
    const int flavours = a->local.flavours, first = x->item * flavours;
    spinor y[2];
    if (hopped) apply_term(hopped, a, a->p, x);
    if (a->q != LQCD_TERM_NONE) {
        UNROLLED_ON_GPU (f, flavours) y[f] = load_spinor(a->y, *x, first + f);
        apply_term(y, a, a->q, x);
    }
    UNROLLED_ON_GPU (f, flavours) {
        spinor *out = hopped ? &hopped[f] : &y[f];
        spinor_scale(out, splat(hopped ? a->a : a->b));
        if (hopped && a->q != LQCD_TERM_NONE) spinor_add_real(out, splat(a->b), &y[f]);
        if (a->summed && is_present(a->probe)) {
            const spinor probe = load_spinor(a->probe, *x, first + f);
            add_spinor_products(sums, &probe, out);
        } else if (a->summed) {
            add_spinor_norm(sums, out);
        }
        store_spinor(a->out, *x, first + f, out);
    }
}

SITE_FN void hop(const hop_args *a, site x, real *sums)
{
    if (!in_region(a, x)) return;
    const int flavours = a->local.flavours, count = flavours < FLAVOURS_AT_ONCE ? flavours : FLAVOURS_AT_ONCE;
    spinor hopped[2];
    UNROLLED_ON_GPU (pass, flavours / count)
        WITH_CONSTANT(a->dagger, sum_hops, hopped + pass, a, x, x.item * flavours + pass, count);
    const site here = x;
    finish_site(a, &here, hopped, sums);
}

#define LOCAL_MEMBERS                                                                                        \
    OUT(out), IN(y), IN(probe), IN(local.clover), IN(local.inverse), CONSTANT(local.twisted),                \
        CONSTANT(local.flavours), CONSTANT(local.once), CONSTANT(q), CONSTANT(summed)

KERNEL(hop, TRAITS(.flops = 1320, .sums = 3, .tuned = true, .fixed_extent = true, .registers = {0, 128}),
       LOCAL_MEMBERS, IN(in), LINKS(links), IN(halo), CONSTANT(p), CONSTANT(dagger), CONSTANT(phased),
       CONSTANT(complex_phases), CONSTANT(links_once))

/* out = b Q y */
SITE_FN void local_term(const local_term_args *a, site x, real *sums) { finish_site(a, &x, 0, sums); }

KERNEL(local_term, TRAITS(.flops = 552, .sums = 3), LOCAL_MEMBERS)

SITE_FN void pack_face(const hop_args *a, site x, int mu, int step, int index)
{
    if (index < 0 || index >= along(x.geometry->face_size, mu) || !face_site(&x, mu, step, index)) return;
    const site y = periodic_neighbor(x, mu, step);
    su3 link;
    if (step < 0) link = load_matrix(a->links, unaligned(y), mu);
    const half_spinor h = carry_half_spinor(a, y, x.item, &link, mu, step, projector_sign(a->dagger, step));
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

KERNEL(pack_halo, TRAITS(.flops = 78, .ranged = true), OUT(halo), IN(in), IN(links), CONSTANT(dagger))
