#include "cuda/driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>

cu_driver lqcd_cu;

static const char *missing;
static cu_result init_result;
static bool forked;

static void note_fork(void) { forked = true; }

static void resolve_symbols(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library) {
        missing = "libcuda.so.1";
        return;
    }
#define CU_RESOLVE(name, symbol, ...)                                                                        \
    *(void **)&lqcd_cu.name = dlsym(library, #symbol);                                                       \
    missing = lqcd_cu.name ? missing : #symbol ", which came with CUDA 12,";
    CU_FUNCTIONS(CU_RESOLVE)
}

static void open_library(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, resolve_symbols);
}

static void start(void)
{
    open_library();
    if (missing) return;
    pthread_atfork(NULL, NULL, note_fork);
    init_result = lqcd_cu.init(0);
}

int lqcd_cu_version(void)
{
    int version = 0;
    open_library();
    return lqcd_cu.version && !lqcd_cu.version(&version) ? version : 0;
}

lqcd_status lqcd_cu_check_fork(void)
{
    if (!forked) return LQCD_OK;
    return LQCD_FAIL(LQCD_DEVICE_FAILED, "CUDA does not work in a forked process; start workers with "
                                         "multiprocessing's 'spawn' method, or use device='cpu'");
}

lqcd_status lqcd_cu_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    if (missing) return LQCD_FAIL(LQCD_DEVICE_FAILED, "no usable NVIDIA driver: %s was not found", missing);
    LQCD_TRY(lqcd_cu_check_fork());
    return lqcd_cu_status(init_result, "start (in a forked process, use 'spawn' instead)");
}

lqcd_status lqcd_cu_status(cu_result result, const char *action)
{
    if (!result) return LQCD_OK;
    const char *text = NULL;
    lqcd_cu.error_text(result, &text);
    return LQCD_FAIL(result == CU_OUT_OF_MEMORY ? LQCD_OUT_OF_MEMORY : LQCD_DEVICE_FAILED,
                     "the GPU failed to %s: %s (CUDA error %d)", action, text ? text : "no reason given",
                     result);
}
