/* The table of accounts, their spans of erased batches, and their stored form. */
#include "ncservice/store/accounts.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

/* Replaces `removed` bytes at an offset with `size` others. */
static void splice(buffer *in, size_t at, size_t removed, const void *data, size_t size) {
    size_t following = in->size - at - removed;
    if (size > removed && !buffer_extend(in, size - removed)) return;
    if (following) memmove(in->data + at + size, in->data + at + removed, following);
    if (size) memcpy(in->data + at, data, size);
    in->size = at + size + following;
}

/* The table */

static account *account_at(const accounts *self, size_t index) {
    account **all = (account **)(void *)self->all.data;
    return index < self->all.size / sizeof(account *) ? all[index] : NULL;
}

static size_t place_of(const accounts *self, uint64_t channel) {
    size_t low = 0, high = self->all.size / sizeof(account *);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (account_at(self, middle)->channel < channel)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

account *accounts_find(const accounts *self, uint64_t channel) {
    account *found = account_at(self, place_of(self, channel));
    return found && found->channel == channel ? found : NULL;
}

uint64_t accounts_used_by(accounts *self, uint64_t channel) {
    pthread_mutex_lock(&self->lock);
    const account *found = accounts_find(self, channel);
    uint64_t bytes = found ? found->committed_bytes : 0;
    pthread_mutex_unlock(&self->lock);
    return bytes;
}

static account *add_account(accounts *self, uint64_t channel) {
    account *added = calloc(1, sizeof *added);
    if (!added) return NULL;
    added->channel = channel;
    pthread_mutex_lock(&self->lock);
    splice(&self->all, place_of(self, channel) * sizeof(account *), 0, &added, sizeof(account *));
    pthread_mutex_unlock(&self->lock);
    if (!self->all.failed) return added;
    self->all.failed = false;
    free(added);
    return NULL;
}

static void free_account(account *old) {
    list_remove(&old->in_changed);
    list_remove(&old->in_erasing);
    list_remove(&old->in_packing);
    buffer_free(&old->erased);
    buffer_free(&old->committed_erased);
    free(old);
}

void accounts_init(accounts *self) {
    *self = (accounts){.lock = PTHREAD_MUTEX_INITIALIZER};
    list_init(&self->changed);
    list_init(&self->erasing);
    list_init(&self->packing);
}

void accounts_free(accounts *self) {
    account *each;
    for (size_t i = 0; (each = account_at(self, i)); i++) free_account(each);
    buffer_free(&self->all);
    pthread_mutex_destroy(&self->lock);
}

/* Changes */

account *accounts_change(accounts *self, uint64_t channel) {
    account *found = accounts_find(self, channel);
    if (!found) found = add_account(self, channel);
    if (found && list_is_linked(&found->in_changed)) return found;
    if (found) buffer_append(&found->committed_erased, found->erased.data, found->erased.size);
    if (found && !found->committed_erased.failed) {
        list_append(&self->changed, &found->in_changed);
        return found;
    }
    if (found) buffer_free(&found->committed_erased);
    self->failed = true;
    return NULL;
}

void accounts_change_all(accounts *self) {
    const account *each;
    for (size_t i = 0; (each = account_at(self, i)); i++) accounts_change(self, each->channel);
}

void accounts_count(accounts *self, uint64_t channel, uint64_t added, uint64_t freed) {
    account *changed = accounts_change(self, channel);
    if (changed) changed->bytes += added - MIN(changed->bytes + added, freed);
}

void accounts_clear(accounts *self) {
    accounts_change_all(self);
    LIST_EACH (each, &self->changed, account, in_changed) each->bytes = each->erased.size = 0;
}

void accounts_commit(accounts *self) {
    pthread_mutex_lock(&self->lock);
    for (account *each; (each = LIST_POP(&self->changed, account, in_changed));) {
        each->committed_bytes = each->bytes;
        buffer_free(&each->committed_erased);
        /* It goes to the back, so that the channels take turns. */
        list_remove(&each->in_erasing);
        if (each->erased.size) list_append(&self->erasing, &each->in_erasing);
        if (!account_is_empty(each)) continue;
        splice(&self->all, place_of(self, each->channel) * sizeof(account *), sizeof(account *),
               NULL, 0);
        free_account(each);
    }
    pthread_mutex_unlock(&self->lock);
    self->failed = false;
}

void accounts_roll_back(accounts *self) {
    LIST_EACH (each, &self->changed, account, in_changed) {
        each->bytes = each->committed_bytes;
        buffer_free(&each->erased);
        each->erased = each->committed_erased;
        each->committed_erased = (buffer){0};
    }
    accounts_commit(self);
}

/* Erased spans */

static const key_span *span_at(const account *of, size_t index) {
    if (!of || index >= of->erased.size / sizeof(key_span)) return NULL;
    return (const key_span *)(const void *)of->erased.data + index;
}

/* The index of the first span that ends after the key. */
static size_t seek_span(const account *of, const storage_key *key) {
    size_t low = 0, high = of ? of->erased.size / sizeof(key_span) : 0;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (key_compare(&span_at(of, middle)->until, key) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void replace_spans(accounts *self, uint64_t channel, size_t first, size_t end,
                          const key_span *spans, size_t count) {
    account *changed = accounts_change(self, channel);
    if (!changed) return;
    splice(&changed->erased, first * sizeof *spans, (end - first) * sizeof *spans, spans,
           count * sizeof *spans);
    self->failed |= changed->erased.failed;
}

void accounts_hide(accounts *self, key_span span) {
    if (key_span_is_empty(&span)) return;
    const account *of = accounts_find(self, span.from.channel);
    size_t first = seek_span(of, &span.from);
    if (first && key_compare(&span_at(of, first - 1)->until, &span.from) == 0) first--;
    size_t end = first;
    for (const key_span *each;
         (each = span_at(of, end)) && key_compare(&each->from, &span.until) <= 0; end++) {
        if (key_compare(&each->from, &span.from) < 0) span.from = each->from;
        if (key_compare(&each->until, &span.until) > 0) span.until = each->until;
    }
    replace_spans(self, span.from.channel, first, end, &span, 1);
}

void accounts_unhide(accounts *self, key_span span) {
    if (key_span_is_empty(&span)) return;
    const account *of = accounts_find(self, span.from.channel);
    size_t first = seek_span(of, &span.from), end = first, count = 0;
    key_span kept[2];
    for (const key_span *each;
         (each = span_at(of, end)) && key_compare(&each->from, &span.until) < 0; end++) {
        if (key_compare(&each->from, &span.from) < 0)
            kept[count++] = (key_span){each->from, span.from};
        if (key_compare(&each->until, &span.until) > 0)
            kept[count++] = (key_span){span.until, each->until};
    }
    if (first < end) replace_spans(self, span.from.channel, first, end, kept, count);
}

bool accounts_is_hidden(const accounts *self, const storage_key *key) {
    const account *of = accounts_find(self, key->channel);
    const key_span *next = span_at(of, seek_span(of, key));
    return next && key_span_has(next, key);
}

bool accounts_next_visible(const accounts *self, key_span *rest, key_span *visible) {
    const account *of = accounts_find(self, rest->from.channel);
    size_t index = seek_span(of, &rest->from);
    const key_span *next = span_at(of, index);
    if (next && key_span_has(next, &rest->from)) {
        rest->from = next->until;
        next = span_at(of, index + 1);
    }
    *visible = *rest;
    if (next && key_compare(&next->from, &rest->until) < 0) visible->until = next->from;
    rest->from = visible->until;
    return !key_span_is_empty(visible);
}

bool accounts_next_erased(const accounts *self, key_span *span) {
    LIST_EACH (each, &self->erasing, const account, in_erasing) {
        if (!span_at(each, 0)) continue;
        *span = *span_at(each, 0);
        return true;
    }
    return false;
}

/* The stored form */

enum { HEAD_WORDS = 3, SPAN_WORDS = 5, WORD = sizeof(uint64_t) };

static void put_word(buffer *record, uint64_t number) {
    buffer_append(record, &(uint64_t){htole64(number)}, WORD);
}

static uint64_t word_at(const uint8_t *record, size_t index) {
    uint64_t number = 0;
    memcpy(&number, record + index * WORD, WORD);
    return le64toh(number);
}

void account_pack(const account *self, buffer *record) {
    put_word(record, self->bytes);
    put_word(record, self->unpacked_bytes);
    put_word(record, self->unpacked_from);
    const key_span *each;
    for (size_t i = 0; (each = span_at(self, i)); i++) {
        put_word(record, each->from.kind);
        put_word(record, each->from.id);
        put_word(record, each->from.part);
        put_word(record, each->until.id);
        put_word(record, each->until.part);
    }
}

bool accounts_unpack(accounts *self, uint64_t channel, const uint8_t *record, size_t size) {
    size_t words = size / WORD;
    if (size % WORD || words % SPAN_WORDS != HEAD_WORDS) return false;
    account *changed = accounts_change(self, channel);
    if (!changed) return true;
    changed->bytes = word_at(record, 0);
    changed->unpacked_bytes = word_at(record, 1);
    changed->unpacked_from = word_at(record, 2);
    for (size_t at = HEAD_WORDS; at < words; at += SPAN_WORDS) {
        storage_kind kind = word_at(record, at) == STORAGE_LAST ? STORAGE_LAST : STORAGE_BATCH;
        accounts_hide(
            self, (key_span){{channel, kind, word_at(record, at + 1), word_at(record, at + 2)},
                             {channel, kind, word_at(record, at + 3), word_at(record, at + 4)}});
    }
    return true;
}
