#include "multigrid/dense.h"

#include <math.h>

extern lqcd_kernel lqcd_kernel_orthonormalise_blocks, lqcd_kernel_eliminate_panel,
    lqcd_kernel_eliminate_others, lqcd_kernel_unpivot;

/* `work.range` counts the teams. */
static lqcd_status launch_teams(const lqcd_lattice *lattice, const lqcd_kernel *kernel, void *args,
                                lqcd_work work)
{
    const int lanes = lattice->device->max_lanes;
    work.items = 1;
    work.range *= lqcd_is_gpu(lattice->device) ? LQCD_WARP : lanes;
    return lqcd_launch_on_rows(lattice, kernel, args, lanes, work);
}

lqcd_status lqcd_orthonormalise_blocks(const lqcd_lattice *lattice, orthonormalise_blocks_args args)
{
    const double numbers = lqcd_coarse_numbers(args.blocks);
    const lqcd_cost two_passes = {.bytes = 2 * numbers * LQCD_NUMBER_BYTES,
                                  .flops = 16 * numbers * args.blocks.items};
    return launch_teams(lattice, &lqcd_kernel_orthonormalise_blocks, &args,
                        (lqcd_work){.range = 2 * args.blocks.sites, .cost = two_passes});
}

lqcd_status lqcd_coarse_invert(const lqcd_lattice *lattice, lqcd_coarse inverses, lqcd_coarse matrices,
                               bool *regular)
{
    lqcd_device *device = lattice->device;
    const int size = matrices.items, columns = matrices.sites * matrices.length;
    LQCD_SCOPED(lqcd_buffer) *pivots = NULL;
    LQCD_SCOPED(lqcd_sums) sums = {0};
    LQCD_TRY(lqcd_buffer_new(&pivots, device, LQCD_ON_DEVICE, 2 * sizeof(int) * columns));
    LQCD_TRY(device->fill(device, pivots->memory, 0, pivots->bytes));
    LQCD_TRY(lqcd_sums_init(&sums, lattice, 1, true));

    const double all = lqcd_coarse_numbers(matrices), panel = all * LQCD_PANEL / size;
    const lqcd_work on_panel = {
        .range = columns / size,
        .cost = {.bytes = 2 * panel * LQCD_NUMBER_BYTES, .flops = 8 * panel * LQCD_PANEL}};
    const lqcd_work on_others = {
        .range = columns,
        .cost = {.bytes = (2 * all - panel) * LQCD_NUMBER_BYTES, .flops = 8 * (all - panel) * LQCD_PANEL}};
    const lqcd_work on_all = {
        .range = columns, .sums = &sums, .cost = {.bytes = 2 * all * LQCD_NUMBER_BYTES}};
    coarse_invert_args args = {inverses, matrices, (int *)pivots->memory, 0};
    for (; args.first < size; args.first += LQCD_PANEL) {
        LQCD_TRY(launch_teams(lattice, &lqcd_kernel_eliminate_panel, &args, on_panel));
        LQCD_TRY(launch_teams(lattice, &lqcd_kernel_eliminate_others, &args, on_others));
    }
    LQCD_TRY(launch_teams(lattice, &lqcd_kernel_unpivot, &args, on_all));
    LQCD_TRY(lqcd_sums_wait(&sums));
    *regular = isfinite(*lqcd_sums_on_host(&sums));
    return LQCD_OK;
}
