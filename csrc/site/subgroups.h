/* Updating one link in its three SU(2) subgroups in turn (Cabibbo and Marinari, 1982). The Wilson action
 * holds -beta Re tr(link staples†) / 3. */
#pragma once

#include "site/color.h"

/* The matrix [[a, b], [-conj b, conj a]]: an element of SU(2), times a length. */
typedef struct {
    cplx a, b;
} quaternion;

SITE_FN quaternion quaternion_product(quaternion p, quaternion q)
{
    const quaternion product = {cfma(cneg(p.b), cconj(q.b), cmul(p.a, q.a)),
                                cfma(p.b, cconj(q.a), cmul(p.a, q.b))};
    return product;
}

/* Subgroup k acts on two rows. */
SITE_FN int upper_row(int k) { return k == 1 ? 1 : 0; }
SITE_FN int second_row(int k) { return k == 0 ? 1 : 2; }

/* The element of subgroup k that makes Re tr(element link staples†) largest. The part of that trace which
 * the subgroup can change is then `height`. */
SITE_FN quaternion best_rotation(const su3 *link, const su3 *staples, int k, real *height)
{
    const color *u = &link->row[upper_row(k)], *v = &link->row[second_row(k)];
    const color *s = &staples->row[upper_row(k)], *t = &staples->row[second_row(k)];
    const cplx a = cadd(color_dot(u, s), color_dot(t, v)), b = csub(color_dot(v, s), color_dot(t, u));
    *height = real_sqrt(cnorm2(a) + cnorm2(b));
    const mask flat = *height == 0;
    const real factor = choose(flat, splat(0), reciprocal(*height));
    const quaternion best = {cchoose(flat, creal_part(splat(1)), cscale(factor, a)), cscale(factor, b)};
    return best;
}

SITE_FN void rotate_rows(su3 *link, quaternion q, int k)
{
    UNROLLED (j, 3) {
        const cplx upper = ENTRY(*link, upper_row(k), j), lower = ENTRY(*link, second_row(k), j);
        ENTRY(*link, upper_row(k), j) = cfma(q.b, lower, cmul(q.a, upper));
        ENTRY(*link, second_row(k), j) = cfma(cneg(cconj(q.b)), upper, cmul(cconj(q.a), lower));
    }
}
