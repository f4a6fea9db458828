/* Loads and stores of the objects of site code. Only this file and the back ends know a format.
 * Every family of kernels includes it first.
 *
 * A back end supplies HAS_REALS(), store_reals(), stream_reals() and view_reals(). The last gives the numbers
 * in place if they can be read there, or else in `room`. `once` says that no other site will want them. */
#pragma once

#include "site/clover.h"
#include "site/compression.h"
#include "site/numbers.h"
#include "site/spin.h"

SITE_FN bool is_present(lqcd_view field) { return field.precision != LQCD_ABSENT; }

SITE_FN cplx complex_of(lqcd_complex z) { return cmake(splat(z.re), splat(z.im)); }

SITE_FN void load_reals(real *values, int count, lqcd_view field, site x, int item)
{
    stream_reals(values, count, &field, x, item, false);
}

SITE_FN void load_numbers(cplx *z, int count, lqcd_view field, site x, int item)
{
    load_reals((real *)z, 2 * count, field, x, item);
}

SITE_FN void store_numbers(lqcd_view field, site x, int item, const cplx *z, int count)
{
    store_reals(field, x, item, (const real *)z, 2 * count);
}

SITE_FN cplx load_scalar(lqcd_view field, site x, int item)
{
    cplx z;
    load_numbers(&z, 1, field, x, item);
    return z;
}

SITE_FN void store_scalar(lqcd_view field, site x, int item, cplx z) { store_numbers(field, x, item, &z, 1); }

SITE_FN spinor load_spinor(lqcd_view field, site x, int item)
{
    spinor psi;
    load_reals((real *)&psi, 24, field, x, item);
    return psi;
}

SITE_FN const spinor *view_spinor(spinor *room, const lqcd_view *field, site x, int item)
{
    return (const spinor *)view_reals((real *)room, 24, field, x, item, false);
}

SITE_FN void store_spinor(lqcd_view field, site x, int item, const spinor *psi)
{
    store_reals(field, x, item, (const real *)psi, 24);
}

SITE_FN void load_half_spinor(half_spinor *h, lqcd_view field, site x, int item)
{
    load_reals((real *)h, 12, field, x, item);
}

SITE_FN void store_half_spinor(lqcd_view field, site x, int item, const half_spinor *h)
{
    store_reals(field, x, item, (const real *)h, 12);
}

/* A matrix keeps 18 reals; one in SU(3) may keep 12 or 8, and an anti-Hermitian one 10. */
SITE_CALL su3 load_packed_matrix(const lqcd_view *field, const site *x, int item)
{
    real packed[10];
    if (HAS_REALS(*field, 8)) {
        load_reals(packed, 8, *field, *x, item);
        return su3_from_eight(packed);
    }
    load_reals(packed, 10, *field, *x, item);
    return antihermitian_from_ten(packed);
}

/* load_matrix, inlined. */
SITE_FN su3 stream_matrix(const lqcd_view *field, site x, int item, bool once)
{
    su3 u;
    if (HAS_REALS(*field, 12)) {
        stream_reals((real *)&u, 12, field, x, item, once);
        su3_complete(&u);
    } else if (HAS_REALS(*field, 18)) {
        stream_reals((real *)&u, 18, field, x, item, once);
    } else {
        const lqcd_view field_copy = *field; /* so that the originals can stay in registers */
        const site x_copy = x;
        const su3 unpacked = load_packed_matrix(&field_copy, &x_copy, item);
        UNROLLED (i, 3) set_color(&u.row[i], &unpacked.row[i]);
    }
    return u;
}

SITE_CALL su3 load_matrix_at(const lqcd_view *field, const site *x, int item)
{
    return stream_matrix(field, *x, item, false);
}

/* For links, `item` is the direction. */
SITE_FN su3 load_matrix(lqcd_view field, site x, int item) { return load_matrix_at(&field, &x, item); }

SITE_CALL void store_matrix(lqcd_view field, site x, int item, const su3 *u)
{
    real packed[10];
    if (HAS_REALS(field, 18)) {
        store_reals(field, x, item, (const real *)u, 18);
    } else if (HAS_REALS(field, 12)) {
        store_reals(field, x, item, (const real *)u, 12);
    } else if (HAS_REALS(field, 10)) {
        antihermitian_to_ten(packed, u);
        store_reals(field, x, item, packed, 10);
    } else {
        su3_to_eight(packed, u);
        store_reals(field, x, item, packed, 8);
    }
}

/* A clover field has an item for each chirality, of 36 reals, or 28 if it was made from links. */
SITE_FN const clover_block *view_clover(clover_block *room, const lqcd_view *field, site x, int chirality,
                                        bool once)
{
    if (!HAS_REALS(*field, 28))
        return (const clover_block *)view_reals((real *)room, 36, field, x, chirality, once);
    pauli_block packed;
    clover_from_pauli(room, (const pauli_block *)view_reals((real *)&packed, 28, field, x, chirality, once));
    return room;
}

SITE_FN clover_block load_clover(lqcd_view field, site x, int chirality)
{
    clover_block room, block;
    const real *from = (const real *)view_clover(&room, &field, x, chirality, false);
    UNROLLED (i, 36) ((real *)&block)[i] = from[i];
    return block;
}

SITE_FN void store_clover(lqcd_view field, site x, int chirality, const clover_block *block)
{
    store_reals(field, x, chirality, (const real *)block, 36);
}

SITE_FN void store_pauli_block(lqcd_view field, site x, int chirality, const pauli_block *block)
{
    store_reals(field, x, chirality, (const real *)block, 28);
}
