/* Going through the heads of a span's rows in order, a page at a time. */
#ifndef ETCD_SCAN_H
#define ETCD_SCAN_H

#include "ncservice/etcd/transaction.h"

/* The most heads in one answer. */
enum { SCAN_PAGE = 1024 };

typedef struct head {
    storage_key key;
    size_t record_size;
    buffer record; /* as much of it as has been fetched */
} head;

/* Start from {.rest = span}. */
typedef struct scan {
    key_span rest;
    head *heads; /* the page */
    size_t count;
    unsigned widenings;
} scan;

static inline bool scan_is_over(const scan *self) {
    return key_compare(&self->rest.from, &self->rest.until) >= 0;
}

/* Replaces the page with the next, of at most `limit` heads. It may be empty before the end. */
ncs_status scan_next(scan *self, txn_client *in, size_t limit);

/* The same in two halves, so that one transaction can begin many scans. */
void scan_ask(const scan *self, txn_client *in, size_t limit);
ncs_status scan_take(scan *self, const txn_client *in, const json_t *answer, size_t range);

void scan_free(scan *self);

#endif
