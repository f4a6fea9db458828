/* The Wilson operator: one kernel, with any clover term and twist, and the packing of its halo. */
#include "site/access.h"

#include "site/crew.h"
#include "site/hops.h"
#include "site/local_term.h"
#include "site/regions.h"
#if CREW_SIZE > 1
#include "site/hops_in_crews.h"
#endif

SITE_FN void apply_factor(spinor *psi, const hop_args *a, int factor, const site *x)
{
    if (factor != LQCD_FACTOR_ONE) apply_local_term(psi, &a->local, factor == LQCD_FACTOR_INVERSE, x);
}

SITE_FN void sum_result(real *sums, const hop_args *a, const site *x, int item, const spinor *out)
{
    spinor room;
    if (a->summed && is_present(a->probe))
        add_spinor_products(sums, view_spinor(&room, &a->probe, *x, item), out);
    else if (a->summed)
        add_spinor_norm(sums, out);
}

/* Stores a hopped + b added for one flavour, and takes the sums. `hopped` may be NULL. */
SITE_FN void store_flavour(const hop_args *a, const site *x, int item, const spinor *hopped,
                           const spinor *added, real *sums)
{
    spinor out;
    spinor_scale(&out, splat(hopped ? a->a : a->b), hopped ? hopped : added);
    if (hopped && a->q != LQCD_FACTOR_NONE) spinor_add_real(&out, splat(a->b), added);
    sum_result(sums, a, x, item, &out);
    store_spinor(a->out, *x, item, &out);
}

/* Stores a P hopped + b Q y. */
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
        store_flavour(a, x, first + f, hopped ? &hopped[f] : 0, added, sums);
    }
}

#if CREW_SIZE > 1
/* The first member takes the sums, while the next ones store a flavour each. */
SITE_FN void hop(const hop_args *a, site x, real *sums)
{
    hop_in_crew(a, x);
    const int flavours = a->local.flavours, first = x.item * flavours, member = crew_member();
    if (member > flavours) return;
    UNROLLED (f, flavours) {
        const spinor out = spinor_in_room(f);
        if (member == 0) sum_result(sums, a, &x, first + f, &out);
        if (member == 1 + f) store_spinor(a->out, x, first + f, &out);
    }
}
#else
SITE_FN void hop(const hop_args *a, site x, real *sums)
{
    spinor hopped[2];
    if (!enter_region(&x, a->region)) return;
    const site here = x;
    sum_hops(hopped, a, &here);
    finish_site(a, &here, hopped, sums);
}
#endif

#define LOCAL_MEMBERS                                                                                        \
    OUT(out, SPINORS), IN(y, SPINORS, OPTIONAL), IN(probe, SPINORS, OPTIONAL),                               \
        IN(local.clover, CLOVER_BLOCKS, OPTIONAL), IN(local.inverse, CLOVER_BLOCKS, OPTIONAL),               \
        CONSTANT(local.twisted), CONSTANT(local.flavours), CONSTANT(local.once), CONSTANT(q),                \
        CONSTANT(summed)

KERNEL(hop, TRAITS(.flops = 1320, .sums = 3, .tuned = true, .fixed_extent = true, .only_from_c = true),
       LOCAL_MEMBERS, IN(in, SPINORS), LINKS(links), IN(halo, REALS(12), OPTIONAL), CONSTANT(p),
       CONSTANT_EXCEPT_IN_CREWS(dagger), CONSTANT(phased), CONSTANT(complex_phases), CONSTANT(links_once))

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
