#include "core/ghosts.h"

#include "core/exchange.h"
#include "core/launch.h"
#include "site/field_args.h"

extern lqcd_kernel lqcd_kernel_fill_ghosts;

static lqcd_ghost_label label_for(const lqcd_field *field, int directions, int depth)
{
    return (lqcd_ghost_label){.writes = __atomic_load_n(&field->buffer->writes, __ATOMIC_ACQUIRE),
                              .data = field->data,
                              .item_stride = field->item_stride,
                              .items = field->format.items,
                              .parity = field->format.parity,
                              .directions = directions,
                              .depth = depth};
}

static bool serves(lqcd_ghost_label kept, lqcd_ghost_label wanted)
{
    return kept.writes == wanted.writes && kept.data == wanted.data &&
           kept.item_stride == wanted.item_stride && kept.items == wanted.items &&
           kept.parity == wanted.parity && kept.depth == wanted.depth &&
           !(wanted.directions & ~kept.directions);
}

/* The buffer's ghosts, if they serve. */
static lqcd_buffer *find_kept(lqcd_buffer *buffer, lqcd_ghost_label wanted)
{
    pthread_mutex_lock(&buffer->device->lock);
    lqcd_buffer *kept = buffer->ghosts;
    kept = kept && serves(kept->label, wanted) ? lqcd_buffer_share(kept) : NULL;
    pthread_mutex_unlock(&buffer->device->lock);
    return kept;
}

static void replace_kept(lqcd_buffer *buffer, lqcd_buffer *ghosts)
{
    pthread_mutex_lock(&buffer->device->lock);
    lqcd_buffer *earlier = buffer->ghosts;
    buffer->ghosts = ghosts ? lqcd_buffer_share(ghosts) : NULL;
    pthread_mutex_unlock(&buffer->device->lock);
    lqcd_buffer_clear(&earlier);
}

/* Directions go in turn, so that each passes on the ghosts of those before it. */
static lqcd_status fill(char *zones, const lqcd_field *field, const lqcd_lattice *lattice, int directions)
{
    const lqcd_geometry *g = &lattice->geometry;
    const lqcd_format *format = &field->format;
    const int depth = g->ghost_depth;
    fill_ghosts_args args = {.field = lqcd_view_of(field)};
    lqcd_view_attach(&args.field, lattice, format, zones);
    args.field.writes = NULL; /* the field's own sites stay as they are */
    for (int mu = 0; mu < 4; mu++) {
        if (!((directions >> mu) & 1)) continue;
        if (g->extent[mu] < depth)
            return LQCD_FAIL(LQCD_BAD_ARGUMENT,
                             "a rank's block is too thin along %c for ghosts %d sites deep", "xyzt"[mu],
                             depth);
        args.mu = mu;
        const lqcd_work work = {
            .items = format->items, .parity = format->parity, .range = 2 * g->zone_size[mu]};
        LQCD_TRY(lqcd_launch(lattice, &lqcd_kernel_fill_ghosts, &args, work));
        int indices[4] = {0};
        indices[mu] = g->zone_size[mu];
        LQCD_TRY(lqcd_exchange_in_place(lattice, lqcd_zones_of(lattice, format, indices),
                                        zones + lqcd_zone_bytes(lattice, format, g->zone_start[mu])));
    }
    return LQCD_OK;
}

lqcd_status lqcd_ghosts_of(lqcd_buffer **ghosts, const lqcd_field *field, const lqcd_lattice *lattice,
                           int directions, bool keep)
{
    const lqcd_format *format = &field->format;
    const lqcd_ghost_label label =
        label_for(field, directions & lattice->geometry.split, lattice->geometry.ghost_depth);
    if (keep) {
        *ghosts = find_kept(field->buffer, label);
        if (*ghosts) return LQCD_OK;
        replace_kept(field->buffer, NULL);
    }
    LQCD_TRY(lqcd_buffer_new(ghosts, lattice->device, LQCD_ON_DEVICE,
                             lqcd_zone_bytes(lattice, format, lattice->ghost_indices)));
    LQCD_TRY(fill((*ghosts)->memory, field, lattice, label.directions));
    (*ghosts)->label = label;
    if (keep) replace_kept(field->buffer, *ghosts);
    return LQCD_OK;
}
