#include "multigrid/coarse.h"

#include "core/exchange.h"
#include "core/launch.h"

extern lqcd_kernel lqcd_kernel_coarse_multiply, lqcd_kernel_coarse_overlaps, lqcd_kernel_coarse_combine,
    lqcd_kernel_coarse_pack, lqcd_kernel_regroup_coarse, lqcd_kernel_regroup_spinors;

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

static bool on_gpu(const lqcd_lattice *lattice) { return lattice->device->ordinal >= 0; }

int lqcd_row_tile(const lqcd_lattice *lattice, int rows, bool chiral)
{
    const int tile = (rows >> chiral) % 16 ? 8 : 16;
    return on_gpu(lattice) || tile < lattice->device->max_lanes ? tile : lattice->device->max_lanes;
}

/* The same device and ranks without the sites, so that kernels are neither tuned nor compiled for them. */
static lqcd_lattice without_sites(const lqcd_lattice *lattice, int lanes)
{
    return (lqcd_lattice){.device = lattice->device,
                          .services = lattice->services,
                          .transport = lattice->transport,
                          .geometry = {.lanes = on_gpu(lattice) ? 1 : lanes}};
}

static lqcd_status launch_on_rows(const lqcd_lattice *lattice, const lqcd_kernel *kernel, void *args,
                                  int tile, lqcd_work work)
{
    const lqcd_lattice rows = without_sites(lattice, tile);
    work.range /= rows.geometry.lanes;
    LQCD_TRY(lqcd_launch(&rows, kernel, args, work));
    return work.sums ? lqcd_sums_share(work.sums, lattice, work.items, 0) : LQCD_OK;
}

lqcd_status lqcd_regroup(const lqcd_lattice *lattice, regroup_args args)
{
    const lqcd_coarse *blocks = &args.blocks;
    if (args.spinors.data)
        return lqcd_launch(lattice, &lqcd_kernel_regroup_spinors, &args,
                           (lqcd_work){.items = blocks->items, .range = blocks->sites * args.blocking.slots});
    return launch_on_rows(lattice, &lqcd_kernel_regroup_coarse, &args, 1,
                          (lqcd_work){.items = blocks->items, .range = blocks->sites * blocks->length});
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

lqcd_status lqcd_coarse_multiply(const lqcd_lattice *lattice, lqcd_coarse out, const lqcd_coarse *y,
                                 double factor, const lqcd_stencil *stencil, lqcd_coarse in)
{
    const lqcd_matrices *m = &stencil->matrices;
    const int items = out.items * out.length / m->rows, rows = m->sites * m->rows;
    if (out.sites != m->sites || in.items * in.length != items * (m->columns << m->chiral))
        return LQCD_FAIL(LQCD_BAD_ARGUMENT, "the coarse fields do not fit the matrices");
    LQCD_SCOPED(lqcd_exchange) exchange = {0};
    LQCD_TRY(exchange_faces(&exchange, lattice, stencil, in));
    coarse_multiply_args args = {.out = out,
                                 .in = in,
                                 .y = y ? *y : (lqcd_coarse){0},
                                 .matrices = *m,
                                 .halo = (float *)exchange.incoming,
                                 .factor = factor,
                                 .items = items,
                                 .together = items == 1 ? 1 : LQCD_ITEMS_AT_ONCE};
    const int groups = (items + args.together - 1) / args.together;
    args.row_threads = on_gpu(lattice) && (lqcd_int)rows * groups < ENOUGH_THREADS ? LQCD_THREADS_A_ROW : 1;
    return launch_on_rows(lattice, &lqcd_kernel_coarse_multiply, &args, m->tile,
                          (lqcd_work){.items = groups, .range = rows * args.row_threads});
}

lqcd_status lqcd_coarse_overlaps(const lqcd_lattice *lattice, coarse_basis_args args, const lqcd_sums *sums)
{
    const int runs = (args.v.sites + LQCD_SITES_A_SUM - 1) / LQCD_SITES_A_SUM;
    const lqcd_work work = {.items = args.count * args.v.items, .range = runs * args.v.length, .sums = sums};
    return launch_on_rows(lattice, &lqcd_kernel_coarse_overlaps, &args, lattice->device->max_lanes, work);
}

lqcd_status lqcd_coarse_combine(const lqcd_lattice *lattice, coarse_basis_args args, const lqcd_sums *sums)
{
    const lqcd_work work = {.items = args.out.items, .range = args.out.sites * args.out.length, .sums = sums};
    return launch_on_rows(lattice, &lqcd_kernel_coarse_combine, &args, lattice->device->max_lanes, work);
}

lqcd_status lqcd_coarse_add(const lqcd_lattice *lattice, lqcd_coarse out, double factor, lqcd_coarse in)
{
    return lqcd_coarse_combine(
        lattice, (coarse_basis_args){.out = out, .v = out, .basis = in, .count = 1, .factor = factor}, NULL);
}

lqcd_status lqcd_coarse_pack(const lqcd_lattice *lattice, coarse_pack_args args)
{
    return launch_on_rows(lattice, &lqcd_kernel_coarse_pack, &args, 1,
                          (lqcd_work){.items = 1, .range = args.matrices.sites * args.matrices.rows});
}
