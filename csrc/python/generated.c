/* Kernels whose site code Python has written. */
#include "python/call.h"

#include "site/generated_args.h"

enum { LONGEST_NAME = 96, OTHER_MEMBERS = 4 };

/* It lives as long as the process, since profiles and the GPU's table of functions refer to it. */
typedef struct {
    lqcd_kernel kernel;
    lqcd_member members[LQCD_GENERATED_FIELDS + OTHER_MEMBERS + 1];
    char name[LONGEST_NAME], family[LONGEST_NAME];
} generated_kernel;

static const char *const field_names[LQCD_GENERATED_FIELDS] = {
    "in[0]", "in[1]", "in[2]", "in[3]", "in[4]", "in[5]", "in[6]", "in[7]", "in[8]", "in[9]", "in[10]"};

/* `shifted` and `constant` have a bit for each field that is read at other sites, and that never changes. */
static void list_members(lqcd_member *members, int fields, int shifted, int constant)
{
    typedef generated_args args;
    // NOLINTNEXTLINE(bugprone-sizeof-expression): the size of the pointer is meant
    const lqcd_member others[OTHER_MEMBERS] = {OUT(out, .sizes = ~0ULL, ITEMS(1), OPTIONAL), TABLE(numbers),
                                               TABLE(table), INTEGER(first_row)};
    memcpy(members, others, sizeof others);
    for (int i = 0; i < fields; i++)
        members[OTHER_MEMBERS + i] = (lqcd_member){.name = field_names[i],
                                                   .kind = (shifted >> i) & 1 ? LQCD_STENCIL : LQCD_IN,
                                                   .offset = offsetof(args, in) + i * sizeof(lqcd_view),
                                                   .size = sizeof(lqcd_view),
                                                   .sizes = ~0ULL,
                                                   .items = 1,
                                                   .keeps_ghosts = (constant >> i) & 1};
}

static PyObject *new_generated_kernel(PyObject *module, PyObject *args, PyObject *keywords)
{
    _Static_assert(sizeof(generated_args) <= LQCD_MAX_ARGS_SIZE, "too many fields");
    static char *names[] = {"name", "family", "fields",    "shifted",   "constant", "flops",
                            "sums", "tuned",  "in_double", "registers", "cpu_loop", NULL};
    const char *name, *family;
    int fields, shifted, constant, tuned, in_double;
    lqcd_bits address;
    lqcd_traits traits = {0};
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "ssiiiiippiK", names, &name, &family, &fields, &shifted,
                                     &constant, &traits.flops, &traits.sums, &tuned, &in_double,
                                     &traits.registers, &address))
        return NULL;
    if (fields < 0 || fields > LQCD_GENERATED_FIELDS || traits.sums > LQCD_MAX_SUMS)
        return PyErr_Format(PyExc_ValueError, "a kernel cannot have %d fields and %d sums", fields,
                            traits.sums);
    traits.tuned = tuned, traits.in_double = in_double, traits.depth = shifted ? 2 : 0;

    generated_kernel *made = calloc(1, sizeof *made);
    if (!made) return PyErr_NoMemory();
    strncpy(made->name, name, LONGEST_NAME - 1);
    strncpy(made->family, family, LONGEST_NAME - 1);
    list_members(made->members, fields, shifted, constant);
    lqcd_kernel *kernel = &made->kernel;
    *kernel = (lqcd_kernel){.name = made->name,
                            .family = made->family,
                            .traits = traits,
                            .args_size = sizeof(generated_args),
                            .members = made->members};
    for (const char *letter = family; *letter; letter++)
        kernel->name_hash = lqcd_mix(kernel->name_hash, (lqcd_bits)*letter);
    /* The loop suits one lattice's lanes and one precision, and Python launches it only there. */
    for (int build = 0; build < LQCD_BUILDS; build++)
        kernel->loops[build][!in_double] = (lqcd_cpu_loop *)address; // NOLINT(performance-no-int-to-ptr)
    PyObject *object = lqcd_wrap_kernel(kernel);
    if (!object) free(made);
    return object;
}

PyMethodDef lqcd_generated_functions[] = {
    METHOD("generated_kernel", new_generated_kernel, METH_VARARGS | METH_KEYWORDS), {0}};
