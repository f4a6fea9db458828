#include "backend/status.h"

#include <stdarg.h>
#include <stdio.h>

static _Thread_local char message[512];

void lqcd_explain(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    (void)vsnprintf(message, sizeof message, format, values);
    va_end(values);
}

const char *lqcd_last_message(void) { return message; }
