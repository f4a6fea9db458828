/* Columns against a basis of such columns. A column is `group` items of a field of any kind. */
#include "site/access.h"

typedef struct {
    lqcd_view basis, source;
    lqcd_int columns; /* of the basis */
    int group;
} basis_overlaps_args;

SITE_FN void sum_overlaps(int count, const basis_overlaps_args *a, site x, real *sums)
{
    const int columns = (int)a->columns, runs = (columns + LQCD_COLUMNS_AT_ONCE - 1) / LQCD_COLUMNS_AT_ONCE;
    const int column = x.item / runs, first = (x.item - column * runs) * LQCD_COLUMNS_AT_ONCE;
    EACH_IN_GROUP (member, a->group) {
        cplx v[MAX_NUMBERS], psi[MAX_NUMBERS];
        load_numbers(psi, count, a->source, x, column * a->group + member);
        UNROLLED_ON_GPU (j, LQCD_COLUMNS_AT_ONCE) {
            if (first + j >= columns) break;
            real products[3] = {splat(0), splat(0), splat(0)};
            load_numbers(v, count, a->basis, x, (first + j) * a->group + member);
            sum_products(count, products, v, psi);
            sums[2 * j] += products[0];
            sums[2 * j + 1] += products[1];
        }
    }
}

/* An item sums <basis j, source c> for one c and a run of four j, which share the load of the source. */
SITE_FN void basis_overlaps(const basis_overlaps_args *a, site x, real *sums)
{
    WITH_SIZE_OF(a->source, sum_overlaps, a, x, sums);
}

KERNEL(basis_overlaps, TRAITS(.flops = 96 * LQCD_COLUMNS_AT_ONCE, .sums = 2 * LQCD_COLUMNS_AT_ONCE),
       IN(basis, ANY_SIZE, ITEMS(1)), IN(source, ANY_SIZE, ITEMS(1)), INTEGER(columns), CONSTANT(group))

typedef struct {
    lqcd_view out, basis;
    const lqcd_complex *weights; /* [column of out][column of basis] */
    lqcd_int columns, group;
} add_from_basis_args;

SITE_FN void add_combination(int count, const add_from_basis_args *a, site x)
{
    const int group = (int)a->group, column = x.item / group, member = x.item - column * group;
    cplx sum[MAX_NUMBERS], v[MAX_NUMBERS];
    load_numbers(sum, count, a->out, x, x.item);
    for (int j = 0; j < a->columns; j++) {
        load_numbers(v, count, a->basis, x, j * group + member);
        add_multiple(count, sum, complex_of(a->weights[column * a->columns + j]), v);
    }
    store_numbers(a->out, x, x.item, sum, count);
}

/* Column c of `out` gains the sum of weights[c][j] basis j. An item is one member of a column. */
SITE_FN void add_from_basis(const add_from_basis_args *a, site x, real *sums)
{
    WITH_SIZE_OF(a->out, add_combination, a, x);
}

KERNEL(add_from_basis, TRAITS(.flops = 96, .tuned = true), INOUT(out, ANY_SIZE),
       IN(basis, ANY_SIZE, ITEMS(1)), TABLE(weights), INTEGER(columns), INTEGER(group))
