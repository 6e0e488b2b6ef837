/* The order of rows' keys, and spans of them. */
#ifndef STORE_KEY_H
#define STORE_KEY_H

#include "base/macros.h"
#include "ncservice/engine/core/storage.h"

/* Keys from the first up to but not including the second. All are batches, or none is. */
typedef struct key_span {
    storage_key from, until;
} key_span;

static inline int key_compare(const storage_key *one, const storage_key *other) {
    if (one->channel != other->channel) return one->channel < other->channel ? -1 : 1;
    if (one->kind != other->kind) return one->kind < other->kind ? -1 : 1;
    if (one->id != other->id) return one->id < other->id ? -1 : 1;
    return (one->part > other->part) - (one->part < other->part);
}

static inline storage_key key_after(storage_key key) {
    if (key.part == INT64_MAX) return (storage_key){key.channel, key.kind, key.id + 1, 0};
    key.part++;
    return key;
}

/* All parts of the ids from first.id up to but not including `until`. */
static inline key_span key_span_of_ids(storage_key first, uint64_t until) {
    return (key_span){{first.channel, first.kind, first.id, 0},
                      {first.channel, first.kind, MIN(until, (uint64_t)INT64_MAX + 1), 0}};
}

static inline key_span key_span_of_batches(uint64_t channel) {
    return key_span_of_ids((storage_key){channel, STORAGE_BATCH, 0, 0}, UINT64_MAX);
}

/* The parts of erasing a whole channel, in key order. */
enum { CHANNEL_SPANS = 4 };
static inline key_span key_span_of_channel(uint64_t channel, size_t index) {
    static const storage_kind kinds[CHANNEL_SPANS][2] = {{STORAGE_ANY, STORAGE_LAST - 1},
                                                         {STORAGE_LAST, STORAGE_LAST},
                                                         {STORAGE_LAST + 1, STORAGE_BATCH - 1},
                                                         {STORAGE_BATCH, STORAGE_BATCH}};
    return (key_span){{channel, kinds[index][0], 0, 0},
                      {channel, kinds[index][1], (uint64_t)INT64_MAX + 1, 0}};
}

/* Whether it is a span of events, which may be too many to delete at once. */
static inline bool key_span_is_sliced(const key_span *span) {
    return span->until.kind == STORAGE_BATCH ||
           (span->until.kind == STORAGE_LAST && span->until.id > span->from.id + 1);
}

static inline key_span key_span_of_row(storage_key key) {
    return (key_span){key, key_after(key)};
}

static inline bool key_span_is_empty(const key_span *span) {
    return key_compare(&span->from, &span->until) >= 0;
}

static inline bool key_span_has(const key_span *span, const storage_key *key) {
    return key_compare(&span->from, key) <= 0 && key_compare(key, &span->until) < 0;
}

#endif
