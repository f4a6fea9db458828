#include "multigrid/coarse.h"

#include "core/collect.h"
#include "core/exchange.h"

extern lqcd_kernel lqcd_kernel_coarse_multiply, lqcd_kernel_coarse_overlaps, lqcd_kernel_coarse_combine,
    lqcd_kernel_coarse_pack, lqcd_kernel_coarse_local_term, lqcd_kernel_regroup_coarse,
    lqcd_kernel_regroup_spinors;

/* With fewer threads than this, a GPU waits for memory. */
enum { ENOUGH_THREADS = 40000 };

lqcd_status lqcd_coarse_field_init(lqcd_coarse_field *field, const lqcd_lattice *lattice, int sites,
                                   int items, int length)
{
    LQCD_TRY(lqcd_buffer_new(&field->buffer, lattice->device, LQCD_ON_DEVICE,
                             sizeof(float) * 2 * sites * items * length));
    field->view = (lqcd_coarse){(float *)field->buffer->memory, sites, items, length, items * length};
    return LQCD_OK;
}

void lqcd_coarse_field_clear(lqcd_coarse_field *field) { lqcd_buffer_clear(&field->buffer); }

int lqcd_row_tile(const lqcd_lattice *lattice, int rows, bool chiral)
{
    const int tile = (rows >> chiral) % 16 ? 8 : 16;
    return lqcd_is_gpu(lattice->device) || tile < lattice->device->max_lanes ? tile
                                                                             : lattice->device->max_lanes;
}

/* The same device and ranks without the sites, so that kernels are neither tuned nor compiled for them. */
static lqcd_lattice without_sites(const lqcd_lattice *lattice, int lanes)
{
    return (lqcd_lattice){.device = lattice->device,
                          .services = lattice->services,
                          .transport = lattice->transport,
                          .geometry = {.lanes = lqcd_is_gpu(lattice->device) ? 1 : lanes}};
}

lqcd_status lqcd_launch_on_rows(const lqcd_lattice *lattice, const lqcd_kernel *kernel, void *args, int lanes,
                                lqcd_work work)
{
    const lqcd_lattice rows = without_sites(lattice, lanes);
    work.range /= rows.geometry.lanes;
    LQCD_TRY(lqcd_launch(&rows, kernel, args, work));
    return work.sums ? lqcd_sums_share(work.sums, lattice, work.items, 0) : LQCD_OK;
}

lqcd_status lqcd_regroup(const lqcd_lattice *lattice, regroup_args args)
{
    const lqcd_coarse *blocks = &args.blocks;
    const double finer_bytes =
        args.spinors.data ? lqcd_record_bytes(args.spinors.precision, 24) / 12.0 : LQCD_NUMBER_BYTES;
    const lqcd_work work = {
        .items = blocks->items,
        .range = blocks->sites * (args.spinors.data ? args.blocking.slots : blocks->length),
        .cost = {.bytes = lqcd_coarse_numbers(*blocks) * (LQCD_NUMBER_BYTES + finer_bytes)}};
    return args.spinors.data ? lqcd_launch(lattice, &lqcd_kernel_regroup_spinors, &args, work)
                             : lqcd_launch_on_rows(lattice, &lqcd_kernel_regroup_coarse, &args, 1, work);
}

lqcd_status lqcd_coarse_gather(const lqcd_lattice *lattice, lqcd_coarse whole,
                               const lqcd_gathering *gathering, lqcd_coarse part)
{
    LQCD_SCOPED(lqcd_coarse_field) parts = {0};
    LQCD_TRY(lqcd_coarse_field_init(&parts, lattice, whole.sites, part.items, part.length));
    LQCD_TRY(lqcd_collect(lattice, parts.view.data, part.data, sizeof(float) * 2 * part.plane * part.sites));
    return lqcd_regroup(lattice,
                        (regroup_args){.blocks = whole, .coarse = parts.view, .blocking = gathering->order});
}

/* The halo is then `exchange->incoming`. */
static lqcd_status exchange_faces(lqcd_exchange *exchange, const lqcd_lattice *lattice,
                                  const lqcd_stencil *stencil, lqcd_coarse in)
{
    lqcd_zones zones = {0};
    lqcd_coarse faces = in;
    faces.sites = 0;
    for (int mu = 0; mu < 4; mu++) {
        zones.bytes[mu] = sizeof(float) * 2 * in.plane * stencil->face_sizes[mu];
        faces.sites += 2 * stencil->face_sizes[mu];
    }
    if (!faces.sites) return LQCD_OK;
    LQCD_TRY(lqcd_exchange_init(exchange, lattice, zones, LQCD_ALL_DIRECTIONS));
    faces.data = (float *)exchange->outgoing;
    LQCD_TRY(lqcd_regroup(lattice,
                          (regroup_args){.blocks = faces, .coarse = in, .blocking = {stencil->faces, 1}}));
    return lqcd_exchange_run(exchange);
}

/* Decides how a product is shared out, and returns its launch. */
static lqcd_work product_work(const lqcd_lattice *lattice, coarse_multiply_args *a)
{
    const lqcd_matrices *m = &a->matrices;
    int range = m->sites * m->rows;
    a->row_threads = 1;
    if (lattice->device->has_tensor_cores && a->items > 1) {
        const int tiles = (m->rows >> m->chiral) / LQCD_TENSOR_TILE;
        a->row_tiles = tiles % 3 == 0 ? 3 : tiles % 2 == 0 ? 2 : 1;
        a->together = a->items > LQCD_TENSOR_TILE ? LQCD_TENSOR_ITEMS : LQCD_TENSOR_TILE;
        range = range / (a->row_tiles * LQCD_TENSOR_TILE) * LQCD_WARP;
    } else {
        a->together = a->items == 1 ? 1 : LQCD_ITEMS_AT_ONCE;
    }
    const int groups = (a->items + a->together - 1) / a->together;
    if (lqcd_is_gpu(lattice->device) && !a->row_tiles && (lqcd_int)range * groups < ENOUGH_THREADS)
        a->row_threads = LQCD_THREADS_A_ROW;

    const double rows = (double)m->sites * m->points * m->rows;
    const double numbers =
        lqcd_coarse_numbers(a->in) + lqcd_coarse_numbers(a->out) + lqcd_coarse_numbers(a->y);
    const lqcd_cost cost = {.bytes = rows * (m->columns + 1) * sizeof(int) + numbers * LQCD_NUMBER_BYTES,
                            .flops = 8 * rows * m->columns * a->items};
    return (lqcd_work){.items = groups, .range = range * a->row_threads, .cost = cost};
}

lqcd_status lqcd_coarse_multiply(const lqcd_lattice *lattice, lqcd_coarse out, lqcd_multiple y,
                                 const lqcd_stencil *stencil, lqcd_multiple in)
{
    const lqcd_matrices *m = &stencil->matrices;
    const int items = out.items * out.length / m->rows;
    if (out.sites != m->sites || in.field.items * in.field.length != items * (m->columns << m->chiral))
        return LQCD_FAIL(LQCD_BAD_ARGUMENT, "the coarse fields do not fit the matrices");
    LQCD_SCOPED(lqcd_exchange) exchange = {0};
    LQCD_TRY(exchange_faces(&exchange, lattice, stencil, in.field));
    coarse_multiply_args args = {.out = out,
                                 .in = in.field,
                                 .y = y.field,
                                 .matrices = *m,
                                 .halo = (float *)exchange.incoming,
                                 .factor = in.factor,
                                 .y_factor = y.factor,
                                 .items = items};
    const lqcd_work work = product_work(lattice, &args);
    return lqcd_launch_on_rows(lattice, &lqcd_kernel_coarse_multiply, &args, m->tile, work);
}

lqcd_status lqcd_coarse_overlaps(const lqcd_lattice *lattice, coarse_basis_args args, const lqcd_sums *sums)
{
    const int runs = (args.v.sites + LQCD_SITES_A_SUM - 1) / LQCD_SITES_A_SUM;
    const double numbers = lqcd_coarse_numbers(args.v);
    const lqcd_work work = {
        .items = args.count * args.v.items,
        .range = runs * args.v.length,
        .sums = sums,
        .cost = {.bytes = numbers * (args.count + 1) * LQCD_NUMBER_BYTES, .flops = 8 * numbers * args.count}};
    return lqcd_launch_on_rows(lattice, &lqcd_kernel_coarse_overlaps, &args, lattice->device->max_lanes,
                               work);
}

lqcd_status lqcd_coarse_combine(const lqcd_lattice *lattice, coarse_basis_args args, const lqcd_sums *sums)
{
    const double numbers = lqcd_coarse_numbers(args.out);
    const int fields = args.count + 1 + (args.v.data != NULL);
    const lqcd_work work = {
        .items = args.out.items,
        .range = args.out.sites * args.out.length,
        .sums = sums,
        .cost = {.bytes = numbers * fields * LQCD_NUMBER_BYTES, .flops = numbers * (8 * args.count + 4)}};
    return lqcd_launch_on_rows(lattice, &lqcd_kernel_coarse_combine, &args, lattice->device->max_lanes, work);
}

lqcd_status lqcd_coarse_add(const lqcd_lattice *lattice, lqcd_coarse out, double factor, lqcd_coarse in)
{
    return lqcd_coarse_combine(
        lattice, (coarse_basis_args){.out = out, .v = out, .basis = in, .count = 1, .factor = factor}, NULL);
}

lqcd_status lqcd_coarse_pack(const lqcd_lattice *lattice, coarse_pack_args args)
{
    /* Neighbouring threads are to read neighbouring numbers. */
    args.row_threads = lqcd_is_gpu(lattice->device) && args.adjoint ? LQCD_THREADS_A_ROW : 1;
    const double numbers = lqcd_coarse_numbers(args.source);
    const lqcd_work work = {
        .items = 1,
        .range = args.matrices.sites * args.matrices.rows * args.row_threads,
        .cost = {.bytes = numbers * (LQCD_NUMBER_BYTES + sizeof(int)), .flops = 6 * numbers}};
    return lqcd_launch_on_rows(lattice, &lqcd_kernel_coarse_pack, &args, 1, work);
}

lqcd_status lqcd_coarse_local_term(const lqcd_lattice *lattice, coarse_local_term_args args)
{
    const double read = lqcd_coarse_numbers(args.untwisted), written = lqcd_coarse_numbers(args.out);
    const lqcd_work work = {.items = args.out.items,
                            .range = args.out.sites * args.out.length,
                            .cost = {.bytes = (read + written) * LQCD_NUMBER_BYTES, .flops = 2 * read}};
    return lqcd_launch_on_rows(lattice, &lqcd_kernel_coarse_local_term, &args, 1, work);
}
