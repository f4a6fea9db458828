#include "core/cost.h"

#include <math.h>
#include <string.h>

#include "core/field.h"
#include "site/rank_args.h"

enum { SPINOR_REALS = 24 };

static const lqcd_member *member_named(const lqcd_job *job, const char *name)
{
    const lqcd_member *member = job->kernel->members;
    while (member->kind && strcmp(member->name, name) != 0) member++;
    return member;
}

/* A CONSTANT or INTEGER member, or 1 if the kernel has none of that name and kind. */
static double number_named(const lqcd_job *job, const char *name, lqcd_member_kind kind)
{
    const lqcd_member *member = member_named(job, name);
    if (member->kind != kind) return 1;
    if (kind == LQCD_CONSTANT) return lqcd_constant_in(job->args, member);
    return (double)*(const lqcd_int *)((const char *)job->args + member->offset);
}

static lqcd_view field_named(const lqcd_job *job, const char *name)
{
    const lqcd_member *member = member_named(job, name);
    return member->kind && lqcd_is_field(member) ? *lqcd_view_in(job->args, member) : (lqcd_view){0};
}

/* Whether an earlier member reads the same records, as in <x, x>. */
static bool is_read_already(const lqcd_job *job, const lqcd_member *member)
{
    const lqcd_view *view = lqcd_view_in(job->args, member);
    for (const lqcd_member *earlier = job->kernel->members; earlier < member; earlier++) {
        if (!lqcd_is_field(earlier) || earlier->kind == LQCD_OUT) continue;
        const lqcd_view *other = lqcd_view_in(job->args, earlier);
        if (view->data && other->data == view->data && other->items >= view->items) return true;
    }
    return false;
}

/* The records of a member that move for each index of the launch, whose `items` count those of a field. */
static double records_moved(const lqcd_job *job, const lqcd_member *member, double items)
{
    const lqcd_view *view = lqcd_view_in(job->args, member);
    const int parities = lqcd_parities(job->frame.parity);
    const int passes = lqcd_is_written(member) + (member->kind != LQCD_OUT && !is_read_already(job, member));
    if (job->kernel->traits.ranged) return passes * parities * items;
    const bool has_neighbors = member->kind == LQCD_LINKS || member->kind == LQCD_STENCIL;
    return passes * (has_neighbors && view->parity_stride ? 2 : parities) *
           (member->items || view->items < items ? view->items : items);
}

static double block_sites(const lqcd_job *job)
{
    const lqcd_geometry *g = &job->frame.geometry;
    return 0.5 * lqcd_parities(job->frame.parity) * g->lanes * g->extent[0] * g->extent[1] * g->extent[2] *
           g->extent[3];
}

/* The kernels whose line does not tell all. `sites` counts both parities, and `records` the items too. */
static void correct(lqcd_cost *cost, const lqcd_job *job, double sites, double records)
{
    const char *name = job->kernel->name;
    if (!strcmp(name, "combine") && !field_named(job, "y").reals) {
        cost->flops = 3 * records * field_named(job, "x").reals;
    } else if (!strcmp(name, "column_products") && !field_named(job, "probe").reals) {
        cost->flops = 2 * records * field_named(job, "v").reals;
    } else if (!strcmp(name, "largest")) {
        cost->flops = records * field_named(job, "source").reals;
    } else if (!strcmp(name, "add_from_basis")) {
        cost->flops *= number_named(job, "columns", LQCD_INTEGER);
    } else if (!strcmp(name, "shifted_directions")) { /* for the direction, and for each column of r */
        cost->flops *= 1 + number_named(job, "kept", LQCD_INTEGER);
    } else if (!strcmp(name, "read_array") || !strcmp(name, "write_array")) {
        const int element = number_named(job, "single", LQCD_CONSTANT) != 0 ? sizeof(float) : sizeof(double);
        cost->bytes += records * field_named(job, "field").reals * element;
    } else if (!strcmp(name, "hop_into_blocks")) { /* all items share a link, and each writes two spinors */
        cost->bytes += (sites - records) * lqcd_view_bytes(field_named(job, "links")) +
                       2 * records * lqcd_record_bytes(LQCD_SINGLE, SPINOR_REALS);
    } else if (!strcmp(name, "openqcd_links")) {
        cost->bytes += records * lqcd_record_bytes(LQCD_DOUBLE, 18);
    } else if (!strcmp(name, "prepend_link")) { /* it uses one direction of the four */
        cost->bytes -=
            3 * sites *
            (lqcd_view_bytes(field_named(job, "links")) + 2 * lqcd_view_bytes(field_named(job, "force")));
    } else if (!strcmp(name, "slice_overlaps") || !strcmp(name, "slice_combinations")) {
        const bool overlaps = !strcmp(name, "slice_overlaps");
        const lqcd_view a = field_named(job, overlaps ? "left" : "out");
        const lqcd_view b = field_named(job, overlaps ? "right" : "source");
        cost->flops = 4 * block_sites(job) * a.items * b.items * a.reals;
        cost->bytes = block_sites(job) * (a.items + (a.data == b.data ? 0 : b.items)) * lqcd_view_bytes(a);
    } else if (!strcmp(name, "spatial_hops")) { /* it uses three directions of the four */
        cost->bytes -= sites * lqcd_view_bytes(field_named(job, "links"));
    } else if (!strcmp(name, "mix_along")) {
        const lqcd_view out = field_named(job, "out");
        cost->flops = 4 * block_sites(job) * out.items * out.reals * number_named(job, "terms", LQCD_INTEGER);
        cost->bytes = 2 * block_sites(job) * out.items * lqcd_view_bytes(out);
    } else if (!strcmp(name, "time_lines")) { /* an index is a line, with a matrix product for each link */
        const lqcd_geometry *g = &job->frame.geometry;
        const int length = g->extent[3] << (g->lane_bit[3] != 0);
        *cost = (lqcd_cost){.flops = 198 * sites * length, .bytes = cost->bytes * length};
    }
}

lqcd_cost lqcd_cost_of(const lqcd_job *job)
{
    const lqcd_frame *frame = &job->frame;
    const lqcd_kernel *kernel = job->kernel;
    const double of_parity =
        (double)frame->indices * (kernel->lanewise && kernel->traits.ranged ? 1 : frame->geometry.lanes);
    const double sites = of_parity * lqcd_parities(frame->parity);
    const double items =
        lqcd_active_items(frame->items, frame->skip) * number_named(job, "group", LQCD_CONSTANT);
    int reals = SPINOR_REALS;
    lqcd_cost cost = {0};
    for (const lqcd_member *member = kernel->members; member->kind; member++) {
        if (!lqcd_is_field(member)) continue;
        const lqcd_view *view = lqcd_view_in(job->args, member);
        if (view->precision == LQCD_ABSENT) continue;
        if (!member->sizes) reals = view->reals;
        cost.bytes += of_parity * records_moved(job, member, items) * lqcd_view_bytes(*view);
    }
    cost.flops = sites * items * kernel->traits.flops * reals / SPINOR_REALS;
    correct(&cost, job, sites, sites * items);
    return cost;
}

double lqcd_sites_in_region(const lqcd_lattice *lattice, lqcd_int region, int depth)
{
    const lqcd_geometry *g = &lattice->geometry;
    const double all = (double)lqcd_sites_of_parity(lattice);
    double interior = all;
    for (int mu = LQCD_FIRST_OVERLAPPED; mu < 4; mu++)
        if ((g->split >> mu) & 1) interior *= fmax(1 - 2.0 * depth / g->extent[mu], 0);
    return region == LQCD_EVERYWHERE ? all : region == LQCD_INTERIOR ? interior : all - interior;
}
