/* Fields: [item][parity][tile] in one buffer, which several fields may look into. */
#pragma once

#include "core/lattice.h"
#include "core/pool.h"

typedef struct {
    int items, parity, precision, reals;
    float scale;
} lqcd_format;

typedef struct {
    const lqcd_lattice *lattice;
    lqcd_format format;
    lqcd_buffer *buffer;
    char *data;
    lqcd_int item_stride;
} lqcd_field;

/* The contents are undefined. For FIXED, `format.scale` is the largest number to be stored. */
lqcd_status lqcd_field_init(lqcd_field *field, const lqcd_lattice *lattice, lqcd_format format);
lqcd_status lqcd_field_like(lqcd_field *field, const lqcd_field *model, int precision);
/* Room for what a hopping term makes of `model`. */
lqcd_status lqcd_field_opposite(lqcd_field *field, const lqcd_field *model);
void lqcd_field_clear(lqcd_field *field);

/* Whether the field, if there is one, has records on that parity for all the items of `out`. */
bool lqcd_field_covers(const lqcd_field *field, const lqcd_field *out, int parity);

/* Items first, first + step, ... of `whole`, on one parity or all that it has. Shares the memory. */
lqcd_status lqcd_field_part(lqcd_field *part, const lqcd_field *whole, int first, int count, int step,
                            int parity);

/* Copies the bytes of a field of the same format, or with NULL sets all to zero. */
lqcd_status lqcd_field_set(lqcd_field *field, const lqcd_field *source);

/* An absent view for NULL, or for a field that was never initialised. */
lqcd_view lqcd_view_of(const lqcd_field *field);

static inline int lqcd_parities(int parity) { return parity == LQCD_BOTH ? 2 : 1; }

static inline int lqcd_opposite(int parity) { return parity == LQCD_BOTH ? parity : !parity; }

static inline int lqcd_element_bytes(int precision)
{
    return precision == LQCD_DOUBLE ? 8 : precision == LQCD_SINGLE ? 4 : 2;
}

static inline int lqcd_record_bytes(int precision, int reals)
{
    return reals * lqcd_element_bytes(precision) + (precision == LQCD_HALF ? 4 : 0);
}

/* Of one record, and 0 for an absent field. */
static inline double lqcd_view_bytes(lqcd_view view) { return lqcd_record_bytes(view.precision, view.reals); }

/* The bytes that `indices` of one item and parity take. */
size_t lqcd_stored_bytes(const lqcd_lattice *lattice, const lqcd_format *format, int indices);

/* Points a view at ghost zones or a halo, which are [tile][item][parity] so that a zone is one message. */
void lqcd_view_attach(lqcd_view *view, const lqcd_lattice *lattice, const lqcd_format *format, char *zones);
