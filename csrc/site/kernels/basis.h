/* Columns of spinors against a basis of such columns. */

typedef struct {
    lqcd_view basis, source;
    lqcd_int count; /* of the basis */
    int flavours;
} basis_overlaps_args;

/* Item c count + j sums <basis j, source c> and |source c|^2. */
SITE_FN void basis_overlaps(const basis_overlaps_args *a, site x, real *sums)
{
    const int column = x.item / (int)a->count, j = x.item - column * (int)a->count;
    UNROLLED_ON_GPU (f, a->flavours) {
        const spinor v = load_spinor(a->basis, x, j * a->flavours + f),
                     psi = load_spinor(a->source, x, column * a->flavours + f);
        add_spinor_products(sums, &v, &psi);
    }
}

KERNEL(basis_overlaps, TRAITS(.flops = 144, .sums = 3), IN(basis), IN(source), INTEGER(count),
       CONSTANT(flavours))

typedef struct {
    lqcd_view out, basis;
    const lqcd_complex *weights; /* [column][count] */
    lqcd_int count, flavours;
} add_from_basis_args;

/* Column c of `out` gains the sum of weights[c][j] basis j. An item is one flavour of a column. */
SITE_FN void add_from_basis(const add_from_basis_args *a, site x, real *sums)
{
    const int flavours = (int)a->flavours, column = x.item / flavours, f = x.item - column * flavours;
    spinor sum = load_spinor(a->out, x, x.item);
    for (int j = 0; j < a->count; j++) {
        const spinor v = load_spinor(a->basis, x, j * flavours + f);
        spinor_add(&sum, complex_of(a->weights[column * a->count + j]), &v);
    }
    store_spinor(a->out, x, x.item, &sum);
}

KERNEL(add_from_basis, TRAITS(.flops = 96, .tuned = true), INOUT(out), IN(basis), TABLE(weights),
       INTEGER(count), INTEGER(flavours))
