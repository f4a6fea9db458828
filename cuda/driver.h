/* The little of the CUDA driver's interface that lqcd uses, loaded at run time. */
#pragma once

#include <stddef.h>

#include "backend/status.h"

typedef int cu_result;
typedef void *cu_handle; /* a context, stream, event, module or function */

enum { CU_OUT_OF_MEMORY = 2, CU_NOT_READY = 600 };
enum { CU_L2_BYTES = 38, CU_MAJOR_VERSION = 75, CU_MINOR_VERSION = 76 };
enum { CU_POINTER_ORDINAL = 9 };
enum { CU_STREAM_NON_BLOCKING = 1, CU_EVENT_WITHOUT_TIMING = 2, CU_HOST_PORTABLE_AND_MAPPED = 3 };
enum { CU_LAUNCH_MAY_START_EARLY = 6 };

typedef struct {
    int id;
    _Alignas(8) int value[16];
} cu_launch_attribute;

typedef struct {
    unsigned grid[3], block[3], shared_bytes;
    cu_handle stream;
    const cu_launch_attribute *attributes;
    unsigned attribute_count;
} cu_launch_config;

/* Our name, the driver's symbol, and the parameters. Device addresses are passed as pointers.
 * Every symbol must be in the drivers of CUDA 12.0. */
#define CU_FUNCTIONS(F)                                                                                      \
    F(init, cuInit, unsigned)                                                                                \
    F(version, cuDriverGetVersion, int *)                                                                    \
    F(error_text, cuGetErrorString, cu_result, const char **)                                                \
    F(device_count, cuDeviceGetCount, int *)                                                                 \
    F(device, cuDeviceGet, int *, int)                                                                       \
    F(device_name, cuDeviceGetName, char *, int, int)                                                        \
    F(device_uuid, cuDeviceGetUuid, char *, int)                                                             \
    F(device_attribute, cuDeviceGetAttribute, int *, int, int)                                               \
    F(primary_context, cuDevicePrimaryCtxRetain, cu_handle *, int)                                           \
    F(push_context, cuCtxPushCurrent_v2, cu_handle)                                                          \
    F(pop_context, cuCtxPopCurrent_v2, cu_handle *)                                                          \
    F(synchronize_context, cuCtxSynchronize, void)                                                           \
    F(priorities, cuCtxGetStreamPriorityRange, int *, int *)                                                 \
    F(create_stream, cuStreamCreateWithPriority, cu_handle *, unsigned, int)                                 \
    F(synchronize_stream, cuStreamSynchronize, cu_handle)                                                    \
    F(query_stream, cuStreamQuery, cu_handle)                                                                \
    F(stream_waits, cuStreamWaitEvent, cu_handle, cu_handle, unsigned)                                       \
    F(create_event, cuEventCreate, cu_handle *, unsigned)                                                    \
    F(record_event, cuEventRecord, cu_handle, cu_handle)                                                     \
    F(elapsed, cuEventElapsedTime, float *, cu_handle, cu_handle)                                            \
    F(memory, cuMemGetInfo_v2, size_t *, size_t *)                                                           \
    F(allocate, cuMemAlloc_v2, void **, size_t)                                                              \
    F(release, cuMemFree_v2, void *)                                                                         \
    F(allocate_host, cuMemHostAlloc, void **, size_t, unsigned)                                              \
    F(release_host, cuMemFreeHost, void *)                                                                   \
    F(fill, cuMemsetD8Async, void *, unsigned char, size_t, cu_handle)                                       \
    F(copy, cuMemcpyAsync, void *, const void *, size_t, cu_handle)                                          \
    F(pointer_attribute, cuPointerGetAttribute, void *, int, const void *)                                   \
    F(allocation, cuMemGetAddressRange_v2, char **, size_t *, const void *)                                  \
    F(load_module, cuModuleLoadData, cu_handle *, const void *)                                              \
    F(function, cuModuleGetFunction, cu_handle *, cu_handle, const char *)                                   \
    F(launch, cuLaunchKernelEx, const cu_launch_config *, cu_handle, void **, void **)

#define CU_DECLARE(name, symbol, ...) cu_result (*name)(__VA_ARGS__);
typedef struct {
    CU_FUNCTIONS(CU_DECLARE)
} cu_driver;

extern cu_driver lqcd_cu;

/* Fills lqcd_cu on first use. Fails without a driver, and in a forked child. */
lqcd_status lqcd_cu_load(void);

/* The newest CUDA that the driver runs, as 1000 major + 10 minor, or 0 without one. It does not start CUDA.
 */
int lqcd_cu_version(void);

/* Fails in the child of a process that had loaded the driver. */
lqcd_status lqcd_cu_check_fork(void);

lqcd_status lqcd_cu_status(cu_result result, const char *action);

#define CU_TRY(name, ...) LQCD_TRY(lqcd_cu_status(lqcd_cu.name(__VA_ARGS__), #name))
