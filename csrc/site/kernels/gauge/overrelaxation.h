/* Over-relaxation for the Wilson action. A launch takes the links of one direction and parity, none of
 * which is in another's staples. */
#include "site/access.h"

#include "site/stout.h"
#include "site/subgroups.h"

typedef struct {
    lqcd_view out, links;
    lqcd_int mu, open_time;
    loop_weights weights;
} overrelax_args;

/* Reflects the link about the action's minimum, which keeps the action. `out` may be `links`. */
SITE_FN void overrelax(const overrelax_args *a, site x, real *sums)
{
    const int mu = (int)a->mu;
    const su3 staples = action_staples(&a->links, &x, mu, &a->weights);
    su3 link = load_matrix(a->links, x, mu);
    UNROLLED_ON_GPU (k, 3) {
        real height;
        const quaternion best = best_rotation(&link, &staples, k, &height);
        rotate_rows(&link, quaternion_product(best, best), k);
    }
    su3_reunitarize(&link);
    clear_if_absent(&link, x, mu, a->open_time);
    store_matrix(a->out, x, mu, &link);
}

KERNEL(overrelax, TRAITS(.flops = 3300, .tuned = true, .depth = 1), OUT(out, MATRICES),
       STENCIL(links, GAUGE_LINKS), INTEGER(mu), INTEGER(open_time), NUMBER(weights))

typedef overrelax_args heatbath_staples_args;

/* The heatbath runs a lane at a time. This does its regular part beforehand, on whole vectors. */
SITE_FN void heatbath_staples(const heatbath_staples_args *a, site x, real *sums)
{
    const su3 staples = action_staples(&a->links, &x, (int)a->mu, &a->weights);
    store_matrix(a->out, x, 0, &staples);
}

KERNEL(heatbath_staples, TRAITS(.flops = 2484, .tuned = true, .depth = 1), OUT(out, MATRICES),
       STENCIL(links, GAUGE_LINKS), INTEGER(mu), NUMBER(weights))
