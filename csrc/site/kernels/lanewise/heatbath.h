/* The heatbath for the Wilson action, on the links of one direction and parity. */
#include "site/access.h"

#include "site/random.h"
#include "site/stout.h"
#include "site/subgroups.h"

/* 1 - h, for h in [-1, 1] distributed as sqrt(1 - h^2) exp(alpha h). Kennedy and Pendleton's method (1985)
 * accepts more often when alpha is large, and Creutz's (1980) when it is small. */
SITE_FN real distance_from_pole(random_stream *stream, real alpha)
{
    for (;;) {
        real first[2], second[2];
        random_uniforms(stream, first);
        real distance, chance;
        if (alpha > 1.7) {
            random_uniforms(stream, second);
            const real cosine = cos(TWO_PI * second[1]);
            distance = -(log(first[0]) + cosine * cosine * log(second[0])) * reciprocal(alpha);
            chance = 1 - distance / 2;
        } else {
            distance =
                alpha > 1e-30 ? -log1p(first[0] * expm1(-2 * alpha)) * reciprocal(alpha) : 2 * first[0];
            chance = distance * (2 - distance);
        }
        if (first[1] * first[1] <= chance) return distance;
    }
}

/* An element of SU(2) distributed as exp(alpha tr / 2). */
SITE_FN quaternion random_rotation(random_stream *stream, real alpha)
{
    const real distance = distance_from_pole(stream, alpha);
    real uniform[2];
    random_uniforms(stream, uniform);
    const real radius = sqrt(distance * (2 - distance)), angle = TWO_PI * uniform[1];
    const real across = 2 * radius * sqrt(uniform[0] * (1 - uniform[0]));
    const quaternion q = {cmake(1 - distance, radius * (2 * uniform[0] - 1)),
                          cmake(across * cos(angle), across * sin(angle))};
    return q;
}

typedef struct {
    lqcd_view out, links, staples;
    lqcd_int mu, open_time;
    double beta;
    loop_weights weights;
    random_key key;
} heatbath_args;

/* Draws the link anew. `out` may be `links`, and `staples` absent. */
SITE_FN void heatbath(const heatbath_args *a, site x, real *sums)
{
    const int mu = (int)a->mu;
    const su3 staples = is_present(a->staples) ? load_matrix(a->staples, x, 0)
                                               : action_staples(&a->links, &x, mu, &a->weights);
    su3 link = load_matrix(a->links, x, mu);
    random_stream stream = random_at(a->key, x, mu);
    UNROLLED (k, 3) {
        real height;
        const quaternion best = best_rotation(&link, &staples, k, &height);
        rotate_rows(&link, quaternion_product(random_rotation(&stream, a->beta / 3 * height), best), k);
    }
    su3_reunitarize(&link);
    clear_if_absent(&link, x, mu, a->open_time);
    store_matrix(a->out, x, mu, &link);
}

KERNEL(heatbath, TRAITS(.flops = 4500, .tuned = true, .depth = 1), OUT(out, MATRICES),
       STENCIL(links, GAUGE_LINKS), IN(staples, MATRICES, OPTIONAL), INTEGER(mu), INTEGER(open_time),
       NUMBER(beta), NUMBER(weights), INTEGER(key))
