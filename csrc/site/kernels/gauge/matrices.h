/* The algebra of 3x3 matrix fields. */
#include "site/access.h"

#include "site/codes.h"
#include "site/exponential.h"
#include "site/open_time.h"

typedef struct {
    lqcd_view out, source;
    int map;
} map_matrices_args;

/* Applies a function to each matrix; LQCD_MAP_COPY changes only the format. */
SITE_FN void map_matrices(const map_matrices_args *a, site x, real *sums)
{
    su3 u = load_matrix(a->source, x, x.item);
    if (a->map == LQCD_MAP_ADJOINT) u = su3_adjoint(&u);
    if (a->map == LQCD_MAP_ALGEBRA) u = su3_traceless_antihermitian(&u);
    if (a->map == LQCD_MAP_EXPONENTIAL) u = su3_exponential(&u, false);
    if (a->map == LQCD_MAP_REUNITARIZE) su3_reunitarize(&u);
    store_matrix(a->out, x, x.item, &u);
}

KERNEL(map_matrices, TRAITS(.flops = 42), OUT(out, MATRICES), IN(source, MATRICES), CONSTANT(map))

typedef struct {
    lqcd_view out, left, right;
} multiply_matrices_args;

SITE_FN void multiply_matrices(const multiply_matrices_args *a, site x, real *sums)
{
    const su3 left = load_matrix(a->left, x, x.item), right = load_matrix(a->right, x, x.item);
    const su3 product = su3_mul(&left, &right);
    store_matrix(a->out, x, x.item, &product);
}

KERNEL(multiply_matrices, TRAITS(.flops = 198), OUT(out, MATRICES), IN(left, MATRICES), IN(right, MATRICES))

typedef multiply_matrices_args multiply_color_args;

SITE_FN void multiply_colors(int count, const multiply_color_args *a, site x)
{
    const su3 u = load_matrix(a->left, x, x.item);
    color v[MAX_NUMBERS / 3];
    load_numbers((cplx *)v, count, a->right, x, x.item);
    UNROLLED_ON_GPU (s, count / 3) v[s] = su3_apply(&u, false, &v[s]);
    store_numbers(a->out, x, x.item, (const cplx *)v, count);
}

/* The matrices `left` act on each colour vector in the records of `right`. */
SITE_FN void multiply_color(const multiply_color_args *a, site x, real *sums)
{
    WITH_SIZE_OF(a->right, multiply_colors, a, x);
}

KERNEL(multiply_color, TRAITS(.flops = 264), OUT(out, ANY_SIZE), IN(left, MATRICES), IN(right, ANY_SIZE))

typedef struct {
    lqcd_view out, source;
    const lqcd_complex *matrix; /* 4x4 */
} multiply_spin_args;

SITE_FN void multiply_spin(const multiply_spin_args *a, site x, real *sums)
{
    const spinor psi = load_spinor(a->source, x, x.item);
    spinor out = spinor_zero();
    UNROLLED_ON_GPU (s, 4)
        UNROLLED_ON_GPU (t, 4)
            UNROLLED (c, 3)
                out.s[s].c[c] = cfma(complex_of(a->matrix[4 * s + t]), psi.s[t].c[c], out.s[s].c[c]);
    store_spinor(a->out, x, x.item, &out);
}

KERNEL(multiply_spin, TRAITS(.flops = 384), OUT(out, SPINORS), IN(source, SPINORS), TABLE(matrix))

typedef struct {
    lqcd_view out, source;
} trace_args;

/* Sums the traces, and stores them if `out` is given. */
SITE_FN void trace(const trace_args *a, site x, real *sums)
{
    const su3 u = load_matrix(a->source, x, x.item);
    const cplx z = su3_trace(&u);
    if (is_present(a->out)) store_scalar(a->out, x, x.item, z);
    sums[0] = z.re;
    sums[1] = z.im;
}

KERNEL(trace, TRAITS(.flops = 4, .sums = 2), OUT(out, SCALARS, OPTIONAL), IN(source, MATRICES))

typedef struct {
    lqcd_view links;
    lqcd_int open_time;
} su3_defect_args;

/* How far a link is from SU(3), or an absent one from 0: the largest error, squared, in its rows' products
 * and in its third row. */
SITE_FN void su3_defect(const su3_defect_args *a, site x, real *maxima)
{
    const su3 u = load_matrix(a->links, x, x.item);
    const real length = link_presence(x, x.item, a->open_time);
    su3 completed = u;
    su3_complete(&completed);
    UNROLLED (i, 3) {
        const cplx product = color_dot(&u.row[i / 2], &u.row[(i + 1) / 2]);
        maxima[0] = real_max(maxima[0], cnorm2(cmake(product.re - (i == 1 ? splat(0) : length), product.im)));
        maxima[0] = real_max(maxima[0], cnorm2(csub(ENTRY(u, 2, i), ENTRY(completed, 2, i))));
    }
}

KERNEL(su3_defect, TRAITS(.flops = 130, .sums = 1, .maxima = true, .in_double = true), IN(links, MATRICES),
       INTEGER(open_time))
