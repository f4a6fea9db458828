#include "multigrid/gmres.h"

#include <complex.h>
#include <math.h>
#include <stdlib.h>

typedef double complex number;

/* One item's least-squares problem, which Givens rotations keep triangular. */
typedef struct {
    number *triangle; /* by columns, each as long as it needs to be */
    number *right, *cosines, *sines;
    double target;
} least_squares;

typedef struct {
    lqcd_coarse_field basis, directions; /* the directions are the basis, preconditioned */
    lqcd_sums overlaps, norms2;
    least_squares *problems;
    number *numbers, *weights;
} workspace;

static void workspace_clear(workspace *w)
{
    lqcd_coarse_field_clear(&w->basis);
    lqcd_coarse_field_clear(&w->directions);
    lqcd_sums_clear(&w->overlaps);
    lqcd_sums_clear(&w->norms2);
    free(w->problems);
    free(w->numbers);
}

static size_t column_start(int j) { return (size_t)j * (j + 1) / 2; }

static lqcd_status workspace_init(workspace *w, const lqcd_gmres *gmres, lqcd_coarse b)
{
    const lqcd_lattice *lattice = gmres->lattice;
    const int most = gmres->max_iterations;
    const size_t row = most + 1, each = column_start(most) + 3 * row;
    w->problems = calloc(b.items, sizeof *w->problems);
    w->numbers = malloc(b.items * (each + row) * sizeof(number));
    if (!w->problems || !w->numbers) return LQCD_HOST_IS_FULL;
    w->weights = w->numbers + b.items * each;
    for (int c = 0; c < b.items; c++) {
        number *own = w->numbers + c * each;
        w->problems[c] = (least_squares){own + 3 * row, own, own + row, own + 2 * row};
    }
    LQCD_TRY(lqcd_coarse_field_init(&w->basis, lattice, (most + 1) * b.sites, b.items, b.length));
    if (gmres->precondition)
        LQCD_TRY(lqcd_coarse_field_init(&w->directions, lattice, most * b.sites, b.items, b.length));
    LQCD_TRY(lqcd_sums_init(&w->overlaps, lattice, 2 * most * b.items, true));
    return lqcd_sums_init(&w->norms2, lattice, b.items, true);
}

/* Takes in column j of the Hessenberg matrix, and returns whether the residual is still too large. */
static bool add_column(least_squares *p, int j, const number *overlaps, size_t stride, double below)
{
    number *column = p->triangle + column_start(j), carried = overlaps[0];
    for (int i = 0; i < j; i++) {
        const number next = overlaps[(i + 1) * stride];
        column[i] = conj(p->cosines[i]) * carried + p->sines[i] * next;
        carried = p->cosines[i] * next - p->sines[i] * carried;
    }
    const double length = hypot(cabs(carried), below), inverse = length > 0 ? 1 / length : 0;
    column[j] = length;
    p->cosines[j] = carried * inverse;
    p->sines[j] = below * inverse;
    p->right[j + 1] = -p->sines[j] * p->right[j];
    p->right[j] *= conj(p->cosines[j]);
    return cabs(p->right[j + 1]) > p->target;
}

static void back_substitute(least_squares *p, int count, number *weights, size_t stride)
{
    for (int j = count - 1; j >= 0; j--) {
        const number *column = p->triangle + column_start(j);
        const number weight = weights[j * stride] = creal(column[j]) > 0 ? p->right[j] / creal(column[j]) : 0;
        for (int i = 0; i < j; i++) p->right[i] -= column[i] * weight;
    }
}

/* Makes basis vector `count` from v by classical Gram-Schmidt. The host learns the sums while the device
 * is still normalising it. */
static lqcd_status extend_basis(const workspace *w, const lqcd_lattice *lattice, int count, lqcd_coarse v)
{
    const lqcd_coarse next = lqcd_coarse_sites(w->basis.view, count * v.sites, v.sites);
    const coarse_basis_args args = {.out = next,
                                    .v = v,
                                    .basis = w->basis.view,
                                    .weights = (const lqcd_complex *)lqcd_sums_on_device(&w->overlaps),
                                    .factor = -1,
                                    .count = count};
    lqcd_sums overlaps = w->overlaps;
    overlaps.count = 2 * count * v.items;
    if (count) LQCD_TRY(lqcd_coarse_overlaps(lattice, args, &overlaps));
    LQCD_TRY(lqcd_coarse_combine(lattice, args, &w->norms2));
    LQCD_TRY(lqcd_coarse_combine(
        lattice, (coarse_basis_args){.out = next, .v = next, .norms2 = lqcd_sums_on_device(&w->norms2)},
        NULL));
    LQCD_TRY(lqcd_sums_wait(&overlaps));
    return lqcd_sums_wait(&w->norms2);
}

lqcd_status lqcd_gmres_solve(const lqcd_gmres *gmres, lqcd_coarse x, lqcd_coarse b, lqcd_int *iterations)
{
    const lqcd_lattice *lattice = gmres->lattice;
    LQCD_SCOPED(workspace) w = {0};
    LQCD_TRY(workspace_init(&w, gmres, b)); // NOLINT(clang-analyzer-unix.Malloc): LQCD_SCOPED frees it
    const lqcd_coarse directions = gmres->precondition ? w.directions.view : w.basis.view;
    const number *overlaps = (const number *)lqcd_sums_on_host(&w.overlaps);
    const double *norms2 = lqcd_sums_on_host(&w.norms2);

    LQCD_TRY(extend_basis(&w, lattice, 0, b));
    for (int c = 0; c < b.items; c++) {
        w.problems[c].right[0] = sqrt(norms2[c]);
        w.problems[c].target = gmres->tolerance * sqrt(norms2[c]);
    }
    int count = 0;
    for (bool running = true; running && count < gmres->max_iterations; count++) {
        const lqcd_coarse v = lqcd_coarse_sites(w.basis.view, count * b.sites, b.sites),
                          direction = lqcd_coarse_sites(directions, count * b.sites, b.sites),
                          image = lqcd_coarse_sites(v, b.sites, b.sites);
        if (gmres->precondition) LQCD_TRY(gmres->precondition(gmres->context, direction, v));
        LQCD_TRY(gmres->apply(gmres->context, image, direction));
        LQCD_TRY(extend_basis(&w, lattice, count + 1, image));
        running = false;
        for (int c = 0; c < b.items; c++)
            running |= add_column(&w.problems[c], count, overlaps + c, b.items, sqrt(norms2[c]));
    }
    *iterations += count;

    for (int c = 0; c < b.items; c++) back_substitute(&w.problems[c], count, w.weights + c, b.items);
    double *weights = lqcd_sums_on_device(&w.overlaps);
    LQCD_TRY(lattice->device->upload(lattice->device, weights, w.weights, sizeof(number) * count * b.items));
    const coarse_basis_args solution = {
        .out = x, .basis = directions, .weights = (const lqcd_complex *)weights, .factor = 1, .count = count};
    return lqcd_coarse_combine(lattice, solution, NULL);
}
