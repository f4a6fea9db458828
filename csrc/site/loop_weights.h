/* What sets a gauge action's loops apart: anisotropy, and open boundaries. */
#pragma once

#include "site/open_time.h"

typedef struct {
    double flat, low, tall; /* for loops that are 0, 1 and 2 time slices high */
    double boundary;        /* a further factor for flat loops in the first and the last slice */
} loop_weights;

SITE_FN real flat_weight(const loop_weights *w, site x)
{
    return on_boundary(x, w->boundary * w->flat, w->flat);
}

/* For a plaquette through x. */
SITE_FN real plaquette_weight(const loop_weights *w, site x, int mu, int nu)
{
    return mu == 3 || nu == 3 ? splat(w->low) : flat_weight(w, x);
}

/* For a rectangle through x, which is two links long along `length`. */
SITE_FN real rectangle_weight(const loop_weights *w, site x, int length, int width)
{
    return length == 3 ? splat(w->tall) : plaquette_weight(w, x, length, width);
}
