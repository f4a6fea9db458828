/* A map from well-mixed 64-bit hashes to small values. Entries stay for the life of the process. */
#pragma once

#include <stdbool.h>
#include <stdlib.h>

#include "backend/types.h"

enum { LQCD_TABLE_BUCKETS = 1024 };

typedef struct lqcd_entry {
    lqcd_bits key;
    union {
        void *pointer;
        int numbers[3];
    };
    struct lqcd_entry *next;
} lqcd_entry;

typedef struct {
    lqcd_entry *buckets[LQCD_TABLE_BUCKETS];
} lqcd_table;

/* Neither function needs a lock. */
static inline const lqcd_entry *lqcd_table_find(const lqcd_table *table, lqcd_bits key)
{
    const lqcd_entry *entry = __atomic_load_n(&table->buckets[key % LQCD_TABLE_BUCKETS], __ATOMIC_ACQUIRE);
    while (entry && entry->key != key) entry = entry->next;
    return entry;
}

/* Without memory the entry is dropped, and the caller will work its value out again. */
static inline void lqcd_table_add(lqcd_table *table, lqcd_entry entry)
{
    lqcd_entry *added = malloc(sizeof *added), **bucket = &table->buckets[entry.key % LQCD_TABLE_BUCKETS];
    if (!added) return;
    *added = entry;
    added->next = NULL;
    while (
        !__atomic_compare_exchange_n(bucket, &added->next, added, false, __ATOMIC_RELEASE, __ATOMIC_RELAXED))
        ;
}
