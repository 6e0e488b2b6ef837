/* What is known of the heads in etcd: the sizes of some rows, and some spans that have none. With
 * it, a write of new batches that erases recent ones needs no read first.
 *
 * Nobody else writes during a term, so it stays true until a write fails. Clear it then. */
#ifndef ETCD_HEAD_CACHE_H
#define ETCD_HEAD_CACHE_H

#include "ncservice/etcd/scan.h"

typedef struct known_span {
    key_span span;
    bool is_row; /* it is one row's; otherwise it has none */
    size_t record_size;
} known_span;

/* Start from {0}. */
typedef struct head_cache {
    buffer spans; /* known_span, in order and apart */
} head_cache;

/* Replaces what was known of that span. If the cache is full or memory runs out, it forgets all. */
void head_cache_set(head_cache *self, known_span learned);

/* Gives a new scan its first page, of at most `limit` heads without their records. False if that
 * page is not known. */
bool head_cache_scan(const head_cache *self, scan *rows, size_t limit);

/* It also frees the memory. */
void head_cache_clear(head_cache *self);

#endif
