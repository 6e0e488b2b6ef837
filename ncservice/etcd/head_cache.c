/* A sorted array of spans, in which neighbours that have no rows are joined. */
#include "ncservice/etcd/head_cache.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_SPANS = 4096 };

static known_span *span_at(const head_cache *self, size_t index) {
    if (index >= self->spans.size / sizeof(known_span)) return NULL;
    return (known_span *)(void *)self->spans.data + index;
}

/* The index of the first span that ends after the key. */
static size_t seek(const head_cache *self, const storage_key *key) {
    size_t low = 0, high = self->spans.size / sizeof(known_span);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (key_compare(&span_at(self, middle)->span.until, key) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void replace(head_cache *self, size_t first, size_t end, const known_span *with,
                    size_t count) {
    size_t size = sizeof *with, following = self->spans.size - end * size;
    if (!buffer_extend(&self->spans, count * size) || self->spans.size > MAX_SPANS * size) {
        head_cache_clear(self);
        return;
    }
    uint8_t *at = self->spans.data + first * size;
    memmove(at + count * size, self->spans.data + end * size, following);
    memcpy(at, with, count * size);
    self->spans.size = (first + count) * size + following;
}

static bool joins(const known_span *one, const known_span *next) {
    return one && next && !one->is_row && !next->is_row &&
           key_compare(&one->span.until, &next->span.from) >= 0;
}

void head_cache_set(head_cache *self, known_span learned) {
    key_span *span = &learned.span;
    if (key_span_is_empty(span)) return;
    size_t first = seek(self, &span->from), end = first, count = 0;
    if (first && joins(span_at(self, first - 1), &learned)) first--;
    for (const known_span *each;
         (each = span_at(self, end)) &&
         (key_compare(&each->span.from, &span->until) < 0 || joins(&learned, each));)
        end++;

    /* Only a span with no rows can reach beyond the new one. */
    key_span before = {first < end ? span_at(self, first)->span.from : span->from, span->from},
             after = {span->until, first < end ? span_at(self, end - 1)->span.until : span->until};
    bool has_before = !key_span_is_empty(&before), has_after = !key_span_is_empty(&after);
    if (!learned.is_row && has_before) span->from = before.from;
    if (!learned.is_row && has_after) span->until = after.until;
    known_span parts[3];
    if (learned.is_row && has_before) parts[count++] = (known_span){.span = before};
    parts[count++] = learned;
    if (learned.is_row && has_after) parts[count++] = (known_span){.span = after};
    replace(self, first, end, parts, count);
}

bool head_cache_scan(const head_cache *self, scan *rows, size_t limit) {
    key_span rest = rows->rest;
    size_t first = seek(self, &rest.from), end = first, count = 0;
    for (; !key_span_is_empty(&rest); end++) {
        const known_span *each = span_at(self, end);
        if (!each || !key_span_has(&each->span, &rest.from)) return false;
        if (each->is_row && count == limit) break;
        count += each->is_row;
        rest.from = each->span.until;
    }
    rows->heads = calloc(count + 1, sizeof *rows->heads);
    if (!rows->heads) return false;
    for (size_t i = first; i < end; i++) {
        const known_span *each = span_at(self, i);
        if (each->is_row)
            rows->heads[rows->count++] =
                (head){.key = each->span.from, .record_size = each->record_size};
    }
    rows->rest.from = key_span_is_empty(&rest) ? rest.until : rest.from;
    return true;
}

void head_cache_clear(head_cache *self) {
    buffer_free(&self->spans);
}
