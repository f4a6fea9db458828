/* Restarted GCR, which allows a preconditioner that changes from step to step. */
#include "solvers/krylov.h"

#include <stdlib.h>

extern lqcd_kernel lqcd_kernel_gcr_orthogonalise, lqcd_kernel_minimal_residual;

/* The images of the directions are orthogonal. `sums` has each one's products with the residual. */
typedef struct {
    int count;
    lqcd_field directions[LQCD_MAX_RESTART], images[LQCD_MAX_RESTART];
    lqcd_sums sums[LQCD_MAX_RESTART];
} basis;

static lqcd_status start(lqcd_krylov *k)
{
    k->own = calloc(1, sizeof(basis));
    return k->own ? LQCD_OK : LQCD_HOST_IS_FULL;
}

static lqcd_status step(lqcd_krylov *k)
{
    basis *b = k->own;
    const int n = b->count++;
    lqcd_field *direction = &b->directions[n], *image = &b->images[n];
    if (!direction->buffer) {
        LQCD_TRY(lqcd_krylov_vector(k, direction));
        LQCD_TRY(lqcd_krylov_vector(k, image));
        LQCD_TRY(lqcd_sums_init(&b->sums[n], k->lattice, 3 * k->columns, false));
    }
    if (k->problem->preconditioner)
        LQCD_TRY(lqcd_krylov_apply(k, k->problem->preconditioner, (lqcd_application){direction, &k->r}));
    else
        LQCD_TRY(lqcd_copy_field(direction, &k->r));

    /* Modified Gram-Schmidt, in which each pass also takes the product that the next one needs. */
    const lqcd_view p = lqcd_view_of(direction), v = lqcd_view_of(image);
    const lqcd_sums *earlier_sums = NULL;
    for (int j = 0; j <= n; j++) {
        const lqcd_field *probe = j < n ? &b->images[j] : &k->r;
        const lqcd_sums *sums = j == n ? &b->sums[n] : j % 2 ? &k->second : &k->first;
        if (j == 0) {
            const lqcd_application application = {image, direction, .probe = probe, .sums = sums};
            LQCD_TRY(lqcd_krylov_apply(k, k->problem->sloppy, application));
        } else {
            gcr_orthogonalise_args args = {.v = v,
                                           .p = p,
                                           .old_v = lqcd_view_of(&b->images[j - 1]),
                                           .old_p = lqcd_view_of(&b->directions[j - 1]),
                                           .probe = lqcd_view_of(probe),
                                           .old_v_v = lqcd_products_on_device(earlier_sums),
                                           .old_v_norm = lqcd_products_on_device(&b->sums[j - 1]),
                                           .group = k->group};
            LQCD_TRY(lqcd_krylov_launch(k, &lqcd_kernel_gcr_orthogonalise, &args, sums));
        }
        earlier_sums = sums;
    }
    minimal_residual_args args = {.r = lqcd_view_of(&k->r),
                                  .x = lqcd_view_of(&k->x),
                                  .p = p,
                                  .v = v,
                                  .r_v = lqcd_products_on_device(&b->sums[n]),
                                  .group = k->group};
    return lqcd_krylov_launch(k, &lqcd_kernel_minimal_residual, &args, &k->now);
}

static lqcd_status restart(lqcd_krylov *k)
{
    ((basis *)k->own)->count = 0;
    return LQCD_OK;
}

static bool is_full(const lqcd_krylov *k)
{
    const int count = ((const basis *)k->own)->count;
    return count >= k->problem->restart || count == LQCD_MAX_RESTART;
}

static void clear(lqcd_krylov *k)
{
    basis *b = k->own;
    for (int i = 0; b && i < LQCD_MAX_RESTART; i++) {
        lqcd_field_clear(&b->directions[i]);
        lqcd_field_clear(&b->images[i]);
        lqcd_sums_clear(&b->sums[i]);
    }
    free(b);
}

const lqcd_method lqcd_gcr = {
    .start = start, .step = step, .update = restart, .must_restart = is_full, .clear = clear};
