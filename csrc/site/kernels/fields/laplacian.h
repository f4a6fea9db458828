/* The spatial covariant hops, from which the Laplacian, its polynomials and Gaussian smearing are made. */
#include "site/access.h"

typedef struct {
    lqcd_view out, links, source, earlier;
    double weights[3];      /* of the hops, of the source, and of `earlier` */
    const double *by_slice; /* if it is given, [t][weight] in their place */
} spatial_hops_args;

/* Four colour vectors share each link: a spinor's, or those of four items of a colour field. */
SITE_FN void view_four(const color *four[4], spinor *room, const lqcd_view *field, site x)
{
    if (HAS_REALS(*field, 24)) {
        const spinor *psi = view_spinor(room, field, x, x.item);
        UNROLLED (i, 4) four[i] = &psi->s[i];
        return;
    }
    UNROLLED_ON_GPU (i, 4) {
        const int item = 4 * x.item + i < field->items ? 4 * x.item + i : 4 * x.item;
        four[i] = (const color *)view_reals((real *)&room->s[i], 6, field, x, item, false);
    }
}

SITE_FN void store_four(const lqcd_view *field, site x, const spinor *four)
{
    if (HAS_REALS(*field, 24)) {
        store_spinor(*field, x, x.item, four);
        return;
    }
    UNROLLED_ON_GPU (i, 4)
        if (4 * x.item + i < field->items) store_numbers(*field, x, 4 * x.item + i, four->s[i].c, 3);
}

SITE_FN real weight_at(const spatial_hops_args *a, site x, int k)
{
    if (!a->by_slice) return splat(a->weights[k]);
    const int t = x.coordinate[3], later = t + local_extent(x, 3) - x.geometry->extent[3];
    return on_block_edge(x, 3, +1, true, a->by_slice[3 * later + k], a->by_slice[3 * t + k]);
}

SITE_CALL void add_four(spinor *sum, real weight, const lqcd_view *field, const site *x)
{
    spinor room;
    const color *four[4];
    view_four(four, &room, field, *x);
    UNROLLED_ON_GPU (s, 4) add_real_multiple(3, sum->s[s].c, weight, four[s]->c);
}

SITE_FN void add_spatial_hop(bool backward, spinor *sum, const spatial_hops_args *a, site x, int mu)
{
    const site y = neighbor(x, mu, backward ? -1 : +1);
    const su3 link = load_matrix(a->links, backward ? y : x, mu);
    spinor room;
    const color *four[4];
    view_four(four, &room, &a->source, y);
    UNROLLED_ON_GPU (s, 4) {
        color moved;
        set_color(&moved, &sum->s[s]);
        UNROLLED (j, 3)
            UNROLLED (i, 3) moved.c[i] = cfma(su3_entry(&link, i, j, backward), four[s]->c[j], moved.c[i]);
        set_color(&sum->s[s], &moved);
    }
}

/* A weighted sum of sum_i U_i(x) source(x + i) + U_i(x - i)† source(x - i), `source` and `earlier`. */
SITE_FN void spatial_hops(const spatial_hops_args *a, site x, real *sums)
{
    spinor sum;
    zero_numbers(12, (cplx *)&sum);
    UNROLLED_ON_GPU (mu, 3) {
        add_spatial_hop(false, &sum, a, x, mu);
        add_spatial_hop(true, &sum, a, x, mu);
    }
    scale_numbers(12, (cplx *)&sum, weight_at(a, x, 0));
    add_four(&sum, weight_at(a, x, 1), &a->source, &x);
    if (is_present(a->earlier)) add_four(&sum, weight_at(a, x, 2), &a->earlier, &x);
    store_four(&a->out, x, &sum);
}

KERNEL(spatial_hops, TRAITS(.flops = 1800, .tuned = true, .depth = 1),
       OUT(out, SPINORS | LQCD_SIZE_BIT(6), ITEMS(1)), STENCIL(links, GAUGE_LINKS),
       STENCIL(source, SPINORS | LQCD_SIZE_BIT(6), ITEMS(1)),
       IN(earlier, SPINORS | LQCD_SIZE_BIT(6), ITEMS(1), OPTIONAL), NUMBER(weights), TABLE(by_slice))
