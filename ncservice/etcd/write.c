/* Turns a storage job into one atomic set of puts and deletions, for intent_log.h to apply.
 *
 * Its changes come down to the rows that it leaves written, and the spans in which no others stay.
 * The heads of what is there now are read first, unless they are known, so that the transaction
 * that makes the changes can also store the bytes then used.
 *
 * Deleting a whole backlog at once would stall etcd. So a write deletes only so many events, and
 * hides the rest of its spans in the channels' accounts. */
#include "ncservice/etcd/write.h"

#include <stdlib.h>

#include "base/macros.h"
#include "ncservice/etcd/accounting.h"
#include "ncservice/etcd/scan.h"

enum { BATCHES_PER_WRITE = 256, SPANS_PER_SLICE = 8 };

/* A new batch is followed by others, so the read before it covers this many further ids. */
enum { LOOK_AHEAD = 1 << 20 };

typedef struct plan {
    txn_client *to;
    const storage_row **puts; /* in key order */
    size_t put_count;
    key_span *erasures; /* in key order, and apart */
    size_t erasure_count;
    size_t deleted; /* rows of events */
    accounts *accounts;
    intent intent;
    head_cache *known; /* as before the write */
    buffer outcome;    /* known_span: what the write leaves, with later ones on top */
} plan;

/* What the changes come down to */

static int compare_puts(const void *one, const void *other) {
    const storage_row *first = *(const storage_row *const *)one,
                      *second = *(const storage_row *const *)other;
    int order = key_compare(&first->key, &second->key);
    return order ? order : (first > second) - (first < second);
}

static int compare_erasures(const void *one, const void *other) {
    return key_compare(&((const key_span *)one)->from, &((const key_span *)other)->from);
}

static bool is_erased(const plan *self, const storage_key *key) {
    for (size_t i = 0; i < self->erasure_count; i++)
        if (key_span_has(&self->erasures[i], key)) return true;
    return false;
}

static void add_erasure(plan *self, key_span span) {
    if (!key_span_is_empty(&span)) self->erasures[self->erasure_count++] = span;
}

/* Backwards, so that a put meets just the erasures that follow it. */
static void gather(plan *self, const storage_job *job) {
    for (size_t i = job->change_count; i-- > 0;) {
        const storage_change *change = &job->changes[i];
        storage_key key = change->row.key;
        if (change->row.value) {
            if (!is_erased(self, &key)) self->puts[self->put_count++] = &change->row;
        } else if (key.kind != STORAGE_ANY) {
            add_erasure(self, key_span_of_ids(key, change->until));
        } else {
            for (size_t each = 0; each < CHANNEL_SPANS; each++)
                add_erasure(self, key_span_of_channel(key.channel, each));
        }
    }
}

static void keep_last_puts(plan *self) {
    qsort(self->puts, self->put_count, sizeof(storage_row *), compare_puts);
    size_t kept = 0;
    for (size_t i = 0; i < self->put_count; i++) {
        if (kept && key_compare(&self->puts[kept - 1]->key, &self->puts[i]->key) == 0) kept--;
        self->puts[kept++] = self->puts[i];
    }
    self->put_count = kept;
}

static void merge_erasures(plan *self) {
    qsort(self->erasures, self->erasure_count, sizeof(key_span), compare_erasures);
    size_t kept = 0;
    for (size_t i = 0; i < self->erasure_count; i++) {
        key_span each = self->erasures[i], *last = &self->erasures[kept ? kept - 1 : 0];
        if (!kept || key_compare(&last->until, &each.from) < 0)
            self->erasures[kept++] = each;
        else if (key_compare(&last->until, &each.until) < 0)
            last->until = each.until;
    }
    self->erasure_count = kept;
}

/* Putting */

static void count_bytes(plan *self, const storage_key *key, uint64_t added, uint64_t freed) {
    self->intent.added += added;
    self->intent.freed += freed;
    accounts_count(self->accounts, key->channel, added, freed);
}

static void note_outcome(plan *self, known_span left) {
    buffer_append(&self->outcome, &left, sizeof left);
}

/* `old` is the row that it replaces, or NULL. */
static void put_row(plan *self, const storage_row *row, const head *old) {
    intent *out = &self->intent;
    buffer record = {0};
    layout_pack(row, &record);
    out->operations.failed |= record.failed;
    size_t pieces = layout_piece_count(record.size);
    intent_put(out, layout_head(row->key), record.data, MIN(record.size, LAYOUT_HEAD_SIZE));
    for (size_t i = 0, at = LAYOUT_HEAD_SIZE; i < pieces; i++, at += LAYOUT_PIECE_SIZE)
        (old ? intent_put : intent_put_new_piece)(out, layout_piece(row->key, i), record.data + at,
                                                  MIN(record.size - at, LAYOUT_PIECE_SIZE));
    if (old && layout_piece_count(old->record_size) > pieces)
        intent_delete(out, layout_piece(row->key, pieces), layout_piece(key_after(row->key), 0));
    count_bytes(self, &row->key, layout_weight(record.size),
                old ? layout_weight(old->record_size) : 0);
    accounts_unhide(self->accounts, key_span_of_row(row->key));
    note_outcome(self, (known_span){key_span_of_row(row->key), true, record.size});
    buffer_free(&record);
}

/* Erasing */

/* The first put that is not before the key, or NULL. */
static const storage_key *next_put(const plan *self, const storage_key *key) {
    size_t low = 0, high = self->put_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (key_compare(&self->puts[middle]->key, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < self->put_count ? &self->puts[low]->key : NULL;
}

/* Deletes the page's rows in runs, between those that the job puts. */
static void erase_page(plan *self, const scan *page) {
    intent *out = &self->intent;
    for (size_t at = 0; at < page->count;) {
        const storage_key *first = &page->heads[at].key, *put = next_put(self, first);
        if (put && key_compare(put, first) == 0) {
            at++;
            continue;
        }
        for (; at < page->count && (!put || key_compare(&page->heads[at].key, put) < 0); at++)
            count_bytes(self, first, 0, layout_weight(page->heads[at].record_size));
        storage_key until = key_after(page->heads[at - 1].key);
        intent_delete(out, layout_head(*first), layout_head(until));
        intent_delete(out, layout_piece(*first, 0), layout_piece(until, 0));
    }
}

/* Goes on from the page that the scan has, and leaves in it the events that it has no time for. */
static ncs_status erase_span(plan *self, scan *rows) {
    bool sliced = key_span_is_sliced(&rows->rest);
    for (;;) {
        erase_page(self, rows);
        if (sliced) self->deleted += rows->count;
        if (scan_is_over(rows) || (sliced && self->deleted >= BATCHES_PER_WRITE)) return NCS_OK;
        ncs_status status =
            scan_next(rows, self->to, sliced ? BATCHES_PER_WRITE - self->deleted : SCAN_PAGE);
        if (status) return status;
    }
}

/* Applying a job */

/* The erasures and then the puts are numbered as one list. */
static key_span span_of(const plan *self, size_t index) {
    if (index < self->erasure_count) return self->erasures[index];
    return key_span_of_row(self->puts[index - self->erasure_count]->key);
}

/* The span to read for a put. It looks ahead from the last of a run of batches, and not among dead
 * letters, whose rows are written again. */
static key_span span_to_read(const plan *self, key_span row) {
    if (row.from.kind != STORAGE_BATCH || row.from.part || row.from.id > INT64_MAX / 2) return row;
    key_span ahead = key_span_of_ids(row.from, row.from.id + LOOK_AHEAD);
    const storage_key *next = next_put(self, &row.until);
    return next && key_span_has(&ahead, next) ? row : ahead;
}

/* Gives each scan its first page, with one read for all that are not known. */
static ncs_status begin_scans(plan *self, scan *scans, size_t first, size_t count) {
    size_t erased = BATCHES_PER_WRITE / MIN(MAX(self->erasure_count, 1), TXN_MAX_OPERATIONS);
    size_t asked[TXN_MAX_OPERATIONS], asked_count = 0;
    for (size_t i = 0; i < count; i++) {
        bool puts = first + i >= self->erasure_count;
        scans[i].rest = span_of(self, first + i);
        if (head_cache_scan(self->known, &scans[i], erased)) continue;
        if (puts) scans[i].rest = span_to_read(self, scans[i].rest);
        scan_ask(&scans[i], self->to, puts ? 1 : erased);
        asked[asked_count++] = i;
    }
    json_t *answer = NULL;
    ncs_status status = asked_count ? txn_read(self->to, &answer) : NCS_OK;
    for (size_t i = 0; !status && i < asked_count; i++) {
        scan *rows = &scans[asked[i]];
        key_span whole = rows->rest;
        status = scan_take(rows, self->to, answer, i);
        if (!status && !rows->count) head_cache_set(self->known, (known_span){.span = whole});
    }
    json_decref(answer);
    return status;
}

/* Adds those from `first` up to `end` to the intent. */
static ncs_status add_changes(plan *self, size_t first, size_t end) {
    scan scans[TXN_MAX_OPERATIONS] = {0};
    ncs_status status = begin_scans(self, scans, first, end - first);
    for (size_t i = first; i < end; i++) {
        scan *rows = &scans[i - first];
        if (!status && i < self->erasure_count) {
            status = erase_span(self, rows);
            if (!status) accounts_hide(self->accounts, rows->rest);
            note_outcome(self, (known_span){.span = {self->erasures[i].from, rows->rest.from}});
        } else if (!status) {
            const storage_row *row = self->puts[i - self->erasure_count];
            bool replaces = rows->count && key_compare(&rows->heads->key, &row->key) == 0;
            put_row(self, row, replaces ? rows->heads : NULL);
        }
        scan_free(rows);
    }
    return status;
}

/* A job that needs neither a read nor a write must still find out that the term is over, or that a
 * failed write was made after all. */
static ncs_status check_fence(txn_client *in) {
    json_t *answer = NULL;
    txn_range(in, ETCD_LEADER_KEY, NULL, 1);
    ncs_status status = txn_read(in, &answer);
    json_decref(answer);
    return status;
}

static ncs_status commit(plan *self) {
    ncs_status status = self->intent.operations.size ? NCS_OK : check_fence(self->to);
    if (!status) status = accounting_commit(self->accounts, &self->intent, self->to);
    if (status) return status;
    const known_span *left = (const known_span *)(const void *)self->outcome.data;
    for (size_t i = 0; i < self->outcome.size / sizeof *left; i++)
        head_cache_set(self->known, left[i]);
    if (self->outcome.failed) head_cache_clear(self->known);
    return NCS_OK;
}

static ncs_status apply(plan *self, const storage_job *job) {
    gather(self, job);
    keep_last_puts(self);
    merge_erasures(self);
    ncs_status status = NCS_OK;
    size_t count = self->erasure_count + self->put_count;
    for (size_t at = 0; !status && at < count; at += TXN_MAX_OPERATIONS)
        status = add_changes(self, at, MIN(count, at + TXN_MAX_OPERATIONS));
    return status ? status : commit(self);
}

ncs_status etcd_write(txn_client *to, accounts *all, head_cache *known, const storage_job *job) {
    plan self = {.to = to,
                 .accounts = all,
                 .known = known,
                 .puts = calloc(job->change_count, sizeof(storage_row *)),
                 .erasures = calloc(CHANNEL_SPANS * job->change_count, sizeof(key_span))};
    ncs_status status = self.puts && self.erasures ? apply(&self, job) : fail_memory();
    intent_free(&self.intent);
    buffer_free(&self.outcome);
    free(self.puts);
    free(self.erasures);
    return status;
}

ncs_status etcd_delete_erased(txn_client *to, accounts *all, head_cache *known) {
    plan self = {.to = to, .accounts = all, .known = known};
    ncs_status status = NCS_OK;
    key_span span;
    for (size_t i = 0; !status && i < SPANS_PER_SLICE && self.deleted < BATCHES_PER_WRITE &&
                       accounts_next_erased(all, &span);
         i++) {
        scan rows = {.rest = span};
        status = erase_span(&self, &rows);
        accounts_unhide(all, (key_span){span.from, rows.rest.from});
        note_outcome(&self, (known_span){.span = {span.from, rows.rest.from}});
        scan_free(&rows);
    }
    if (!status) status = commit(&self);
    buffer_free(&self.outcome);
    intent_free(&self.intent);
    return status;
}
