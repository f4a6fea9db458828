#include "core/field.h"

#include <string.h>

#include "backend/fixed_point.h"

size_t lqcd_stored_bytes(const lqcd_lattice *lattice, const lqcd_format *format, int indices)
{
    return (size_t)lqcd_whole_tiles(lattice, indices) * lattice->geometry.lanes *
           lqcd_record_bytes(format->precision, format->reals);
}

static lqcd_int parity_bytes(const lqcd_field *field)
{
    return (lqcd_int)lqcd_stored_bytes(field->lattice, &field->format, field->lattice->indices);
}

static float scale_for(float largest)
{
    float scale = largest * UNIT_SCALE;
    unsigned bits;
    memcpy(&bits, &scale, sizeof bits);
    bits = SCALE_ROUNDED_UP(bits);
    memcpy(&scale, &bits, sizeof bits);
    return scale;
}

lqcd_status lqcd_field_init(lqcd_field *field, const lqcd_lattice *lattice, lqcd_format format)
{
    if (format.items < 0 || format.reals < 2 || format.reals > LQCD_MAX_REALS || format.reals % 2)
        return LQCD_FAIL(LQCD_BAD_ARGUMENT, "no field has %d items of %d reals", format.items, format.reals);
    if (format.precision == LQCD_FIXED) format.scale = scale_for(format.scale);
    *field = (lqcd_field){.lattice = lattice, .format = format};
    field->item_stride = lqcd_parities(format.parity) * parity_bytes(field);
    size_t bytes;
    if (__builtin_mul_overflow(field->item_stride, format.items, &bytes) || bytes >> 60)
        return LQCD_FAIL(LQCD_OUT_OF_MEMORY, "a batch of %d does not fit any memory", format.items);
    LQCD_TRY(lqcd_buffer_new(&field->buffer, lattice->device, LQCD_ON_DEVICE, bytes));
    field->data = field->buffer->memory;
    return LQCD_OK;
}

lqcd_status lqcd_field_like(lqcd_field *field, const lqcd_field *model, int precision)
{
    lqcd_format format = model->format;
    format.precision = precision;
    return lqcd_field_init(field, model->lattice, format);
}

lqcd_status lqcd_field_opposite(lqcd_field *field, const lqcd_field *model)
{
    lqcd_format format = model->format;
    format.parity = lqcd_opposite(format.parity);
    return lqcd_field_init(field, model->lattice, format);
}

bool lqcd_field_covers(const lqcd_field *field, const lqcd_field *out, int parity)
{
    return !field ||
           (field->format.items == out->format.items && field->lattice->indices == out->lattice->indices &&
            (field->format.parity == LQCD_BOTH || field->format.parity == parity));
}

void lqcd_field_clear(lqcd_field *field)
{
    lqcd_buffer_clear(&field->buffer);
    field->data = NULL;
}

lqcd_status lqcd_field_part(lqcd_field *part, const lqcd_field *whole, int first, int count, int step,
                            int parity)
{
    const lqcd_format *format = &whole->format;
    if (first < 0 || count < 0 || step < 1 || (count && first + (count - 1L) * step >= format->items) ||
        (parity != format->parity && format->parity != LQCD_BOTH))
        return LQCD_FAIL(LQCD_BAD_ARGUMENT, "the field has no such part");
    *part = (lqcd_field){.lattice = whole->lattice,
                         .format = *format,
                         .buffer = lqcd_buffer_share(whole->buffer),
                         .data = whole->data + first * whole->item_stride,
                         .item_stride = whole->item_stride * step};
    if (format->parity == LQCD_BOTH && parity == LQCD_ODD) part->data += parity_bytes(whole);
    part->format.items = count;
    part->format.parity = parity;
    return LQCD_OK;
}

/* A HALF record of zero bytes has scale 0, so it is zero too. */
lqcd_status lqcd_field_set(lqcd_field *field, const lqcd_field *source)
{
    lqcd_device *device = field->lattice->device;
    const lqcd_int bytes = lqcd_parities(field->format.parity) * parity_bytes(field);
    if (source && (source->lattice->device != device || parity_bytes(source) != parity_bytes(field) ||
                   memcmp(&source->format, &field->format, offsetof(lqcd_format, scale)) != 0))
        return LQCD_FAIL(LQCD_BAD_ARGUMENT, "only fields of one format can be copied as bytes");
    __atomic_add_fetch(&field->buffer->writes, 1, __ATOMIC_RELEASE);
    const bool at_once = bytes == field->item_stride && (!source || bytes == source->item_stride);
    const int items = field->format.items, step = at_once ? items : 1;
    for (int item = 0; item < items; item += step) {
        char *to = field->data + item * field->item_stride;
        LQCD_TRY(source ? device->copy(device, to, source->data + item * source->item_stride, bytes * step)
                        : device->fill(device, to, 0, bytes * step));
    }
    return LQCD_OK;
}

void lqcd_view_attach(lqcd_view *view, const lqcd_lattice *lattice, const lqcd_format *format, char *zones)
{
    const int tile = (int)lqcd_stored_bytes(lattice, format, 1), parities = lqcd_parities(format->parity);
    view->ghost = zones;
    view->ghost_tile_stride = (lqcd_int)tile * parities * format->items;
    view->ghost_item_stride = format->items > 1 ? tile * parities : 0;
    view->ghost_parity_stride = parities > 1 ? tile : 0;
}

lqcd_view lqcd_view_of(const lqcd_field *field)
{
    if (!field || !field->buffer) return (lqcd_view){0};
    const lqcd_format *format = &field->format;
    return (lqcd_view){.data = field->data,
                       .writes = &field->buffer->writes,
                       .item_stride = format->items > 1 ? field->item_stride : 0,
                       .parity_stride = format->parity == LQCD_BOTH ? parity_bytes(field) : 0,
                       .items = format->items,
                       .precision = format->precision,
                       .reals = format->reals,
                       .scale = format->scale};
}
