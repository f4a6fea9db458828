/* One step of each kind of link smearing, and one stage of the Wilson flow. */
#include "site/access.h"

#include "site/drift.h"
#include "site/projection.h"
#include "site/stout.h"

typedef struct {
    lqcd_view out, links;
    double rho, drift;
    int dimensions;
} stout_args;

SITE_FN void stout(const stout_args *a, site x, real *sums)
{
    const su3 staples = staples_within(&a->links, &x, x.item, a->dimensions);
    const su3 link = load_matrix(a->links, x, x.item);
    const su3 exponent = stout_exponent(&staples, &link, splat(a->rho));
    su3 smeared = rotated_link(&exponent, &link);
    store_updated_link(a->out, x, &smeared, a->drift);
}

KERNEL(stout, TRAITS(.flops = 3500, .tuned = true, .depth = 1), OUT(out, MATRICES),
       STENCIL(links, GAUGE_LINKS), NUMBER(rho), NUMBER(drift), CONSTANT(dimensions))

typedef struct {
    lqcd_view out, exponent, links, previous, first;
    double weight, carry, drift;
    double inward; /* how often a spatial link of the first or last slice counts its staples along time */
} flow_stage_args;

/* A stout step by X = weight Z + carry X_previous, which is kept in `exponent` if that is given.
 * The last stage also gets the `first` X. Its maximum is then |X3 - 5/4 X2 + 3/4 X1|^2, the distance
 * between the third-order step and a second-order one. */
SITE_FN void flow_stage(const flow_stage_args *a, site x, real *maxima)
{
    const real low = on_boundary(x, x.item == 3 ? 1 : a->inward, 1);
    const su3 staples = weighted_staples(&a->links, &x, x.item, 4, splat(1), low);
    const su3 link = load_matrix(a->links, x, x.item);
    su3 exponent = stout_exponent(&staples, &link, splat(a->weight));
    if (is_present(a->previous)) {
        const su3 previous = load_matrix(a->previous, x, x.item);
        su3_add(&exponent, splat(a->carry), &previous);
        if (is_present(a->first)) {
            su3 error = load_matrix(a->first, x, x.item);
            su3_scale(&error, splat(0.75));
            su3_add(&error, splat(-1.25), &previous);
            su3_add(&error, splat(1), &exponent);
            maxima[0] = su3_overlap(&error, &error);
        }
    }
    if (is_present(a->exponent)) store_matrix(a->exponent, x, x.item, &exponent);
    su3 flowed = rotated_link(&exponent, &link);
    store_updated_link(a->out, x, &flowed, a->drift);
}

KERNEL(flow_stage, TRAITS(.flops = 3550, .sums = 1, .maxima = true, .tuned = true, .depth = 1),
       OUT(out, MATRICES), OUT(exponent, MATRICES, OPTIONAL), STENCIL(links, GAUGE_LINKS),
       IN(previous, MATRICES, OPTIONAL), IN(first, MATRICES, OPTIONAL), NUMBER(weight), NUMBER(carry),
       NUMBER(drift), NUMBER(inward))

/* The two staples of a link along mu that step along nu, and the items that they are made of. */
typedef struct {
    int mu, nu, sides, middle;
} staple_recipe;

typedef struct {
    lqcd_view out, links, stapled;
    const staple_recipe *recipes; /* [item][pair] */
    lqcd_int pairs, open_time;
    double alpha;
    double uncertainty; /* of the links, from rounding */
} projected_smearing_args;

/* Projects (1 - alpha) U + alpha (the mean of staples of `stapled`): an APE step, or a level of HYP.
 * The sum is 0, or NaN if some matrix is singular. */
SITE_FN void projected_smearing(const projected_smearing_args *a, site x, real *sums)
{
    const staple_recipe *recipes = a->recipes + x.item * a->pairs;
    const real weight = splat(a->alpha / (double)(2 * a->pairs));
    su3 sum = load_matrix(a->links, x, recipes->mu);
    su3_scale(&sum, splat(1 - a->alpha));
    for (int pair = 0; pair < a->pairs; pair++) {
        const staple_recipe r = recipes[pair];
        UNROLLED_ON_GPU (side, 2) {
            const su3 path = mixed_staple(a->stapled, x, r.mu, r.nu, 1 - 2 * side, r.sides, r.middle);
            su3_add(&sum, weight, &path);
        }
    }
    su3_project(&sum, splat(a->uncertainty));
    clear_if_absent(&sum, x, recipes->mu, a->open_time);
    store_matrix(a->out, x, x.item, &sum);
    sums[0] = 0 * ENTRY(sum, 0, 0).re;
}

KERNEL(projected_smearing, TRAITS(.flops = 4500, .sums = 1, .tuned = true, .depth = 1), OUT(out, MATRICES),
       IN(links, GAUGE_LINKS), STENCIL(stapled, GAUGE_LINKS), TABLE(recipes), INTEGER(pairs),
       INTEGER(open_time), NUMBER(alpha), NUMBER(uncertainty))
