/* How C functions fail: a status, and a message kept for the calling thread. */
#pragma once

typedef enum {
    LQCD_OK,
    LQCD_BAD_ARGUMENT,
    LQCD_OUT_OF_MEMORY,
    LQCD_DEVICE_FAILED,
    LQCD_CALLBACK_FAILED, /* the callback's owner holds the reason */
} lqcd_status;

/* Records the message. */
void lqcd_explain(const char *format, ...) __attribute__((format(printf, 1, 2)));
const char *lqcd_last_message(void);

#define LQCD_FAIL(status, ...) (lqcd_explain(__VA_ARGS__), (status))
#define LQCD_HOST_IS_FULL LQCD_FAIL(LQCD_OUT_OF_MEMORY, "the host is out of memory")

#define LQCD_TRY(call)                                                                                       \
    do {                                                                                                     \
        const lqcd_status status_ = (call);                                                                  \
        if (status_ != LQCD_OK) return status_;                                                              \
    } while (0)
