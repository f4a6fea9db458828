/* The links of a staggered hopping term. Each site keeps, for each direction, the link that leaves it and the
 * one that arrives, with all their signs. A hop then reads only its own site's links, and needs no ghosts.
 *
 * A link has 18 reals, or 12 or 9 if it is unitary. Both copies of a link are rounded alike, so D stays
 * anti-Hermitian in any precision. */
#pragma once

#include "site/access.h"

#if ROOM_FOR_SUMS
#define view_one_of_many view_reals
#else
#include NEIGHBORS_BACK_END
#endif

#define LINK_PAIRS REALS(36) | LQCD_SIZE_BIT(24) | LQCD_SIZE_BIT(18), ITEMS(4)

/* The rows of a unitary matrix are a, b and z conj(a x b), where z is its determinant. */
SITE_FN void set_third_row(su3 *u, cplx z)
{
    su3_complete(u);
    UNROLLED (i, 3) ENTRY(*u, 2, i) = cmul(z, ENTRY(*u, 2, i));
}

/* U(3) in 12 reals: a and b + z a. As a is orthogonal to b, it finds z again. Zero stays zero. */
SITE_FN void unitary_to_twelve(real *code, const su3 *u)
{
    const cplx z = su3_determinant(u);
    cplx *numbers = (cplx *)code;
    UNROLLED (i, 3) {
        numbers[i] = ENTRY(*u, 0, i);
        numbers[3 + i] = cfma(z, ENTRY(*u, 0, i), ENTRY(*u, 1, i));
    }
}

SITE_FN void unitary_from_twelve(su3 *u, const real *code)
{
    const color *rows = (const color *)code;
    const cplx z = color_dot(&rows[0], &rows[1]);
    set_color(&u->row[0], &rows[0]);
    UNROLLED (i, 3) ENTRY(*u, 1, i) = cfma(cneg(z), rows[0].c[i], rows[1].c[i]);
    set_third_row(u, z);
}

/* U(3) in 9 reals: 8 for a and b, and one for z. */
SITE_FN void unitary_to_nine(real *code, const su3 *u)
{
    const cplx z = su3_determinant(u);
    real point[2] = {z.re, z.im};
    su3_to_eight(code, u);
    sphere_encode(code + 8, point, 1);
}

SITE_FN void unitary_from_nine(su3 *u, const real *code)
{
    real point[2];
    const real sign = sphere_decode(point, code + 8, 1);
    const su3 special = su3_from_eight(code);
    UNROLLED (i, 2) set_color(&u->row[i], &special.row[i]);
    set_third_row(u, cmake(sign * point[0], sign * point[1]));
}

/* The two links of direction mu at x: in place if they can be read there, or else in `room`. */
SITE_FN const su3 *view_link_pair(su3 room[2], const lqcd_view *field, site x, int mu, bool once)
{
    real packed[24];
    if (HAS_REALS(*field, 24)) {
        const real *code = view_one_of_many(packed, 24, field, x, mu, once);
        UNROLLED_ON_GPU (side, 2) unitary_from_twelve(&room[side], &code[side ? 12 : 0]);
    } else if (HAS_REALS(*field, 18)) {
        const real *code = view_one_of_many(packed, 18, field, x, mu, once);
        UNROLLED_ON_GPU (side, 2) unitary_from_nine(&room[side], &code[side ? 9 : 0]);
    } else if (HAS_REALS(*field, 36)) {
        return (const su3 *)view_one_of_many((real *)room, 36, field, x, mu, once);
    }
    return room;
}

SITE_FN void store_link_pair(lqcd_view field, site x, int mu, const su3 pair[2])
{
    real code[24];
    if (HAS_REALS(field, 24)) {
        UNROLLED_ON_GPU (side, 2) unitary_to_twelve(&code[side ? 12 : 0], &pair[side]);
        store_reals(field, x, mu, code, 24);
    } else if (HAS_REALS(field, 18)) {
        UNROLLED_ON_GPU (side, 2) unitary_to_nine(&code[side ? 9 : 0], &pair[side]);
        store_reals(field, x, mu, code, 18);
    } else {
        store_reals(field, x, mu, (const real *)pair, 36);
    }
}
