/* Packing. Once a channel has been given a block's worth of small rows, it waits a little, and then
 * goes through those that are still there. So rows that are erased soon are never read or written
 * again, and a channel of large rows is never looked at. */
#include "ncservice/store/sqlite/packing.h"

#include "base/clock.h"

#define SMALL_ROW KIB
#define BLOCK_BYTES (32 * KIB)
#define SURVIVAL_TIME (250 * MILLISECOND)

/* What a row takes in a block besides its blobs, before compression. */
enum { ROW_HEADERS = 24 };

/* A step ends with the block in which it has looked at this many rows, or at twice as many. */
enum { STEP_ROWS = 1024 };

/* A run that cannot grow any more is packed if it has this many rows. */
enum { SHORTEST_RUN = 8 };

/* Rows without a payload are records, which may change, and whose ids lie far from the events'. */
static bool is_packable(const storage_row *row) {
    return row->key.part == 0 && row->payload && row_size(row) <= SMALL_ROW;
}

static void schedule(database *in, account *of) {
    if (of->unpacked_bytes < BLOCK_BYTES || list_is_linked(&of->in_packing)) return;
    of->unpacked_bytes = 0;
    of->pack_until = of->unpacked_until;
    of->pack_at = clock_steady() + SURVIVAL_TIME;
    list_append(&in->accounts.packing, &of->in_packing);
}

void packing_note(database *in, const storage_row *row) {
    account *of = is_packable(row) ? accounts_find(&in->accounts, row->key.channel) : NULL;
    if (!of) return;
    of->unpacked_bytes += ROW_HEADERS + row_size(row);
    of->unpacked_from = MIN(of->unpacked_from, row->key.id);
    of->unpacked_until = MAX(of->unpacked_until, row->key.id + 1);
    schedule(in, of);
}

int64_t packing_due(const database *in) {
    const account *first = LIST_FRONT(&in->accounts.packing, const account, in_packing);
    return first ? first->pack_at : NEVER;
}

int packing_insert(edit *change, const block *rows) {
    if (!block_row(rows, 0)) return SQLITE_OK;
    storage_row stored;
    int code = block_pack(rows, &stored);
    if (!code) code = edit_insert(change, &change->to->tables[TABLE_BATCHES], &stored);
    backend_release_row(&stored);
    return code;
}

/* One step */

typedef struct step {
    key_span span;
    uint64_t resume_at; /* the id that the next step starts from */
    bool finished;
} step;

/* Rows that will make one block. */
typedef struct run {
    block rows;
    buffer entries; /* cursor_entry, for each */
    size_t bytes;
} run;

static void run_free(run *self) {
    block_free(&self->rows);
    buffer_free(&self->entries);
    self->bytes = 0;
}

static int run_offer(run *self, edit *change, const cursor_entry *entry) {
    const row_table *on = &change->to->tables[TABLE_BATCHES];
    uint64_t size = 0;
    storage_row row;
    int code = edit_fetch_size(change, on, entry, &size);
    if (code || size > SMALL_ROW || entry->key.part) return code;
    code = edit_fetch(change, on, entry, &row);
    if (code) return code;
    if (row.damaged || !is_packable(&row)) {
        backend_release_row(&row);
        return SQLITE_OK;
    }
    self->bytes += ROW_HEADERS + size;
    buffer_append(&self->entries, entry, sizeof *entry);
    return block_append(&self->rows, &row) && !self->entries.failed ? SQLITE_OK : SQLITE_NOMEM;
}

static int run_pack(run *self, edit *change) {
    const cursor_entry *entries = (const cursor_entry *)(const void *)self->entries.data;
    size_t count = self->entries.size / sizeof *entries;
    int code = SQLITE_OK;
    if (count >= SHORTEST_RUN) {
        for (size_t i = 0; !code && i < count; i++)
            code = edit_delete(change, &change->to->tables[TABLE_BATCHES], &entries[i], NULL);
        if (!code) code = packing_insert(change, &self->rows);
    }
    run_free(self);
    return code;
}

/* Sets the span of the first block that ends at the key or later, or one after all keys. */
static int find_block(edit *change, const storage_key *from, key_span *found) {
    key_cursor keys;
    block_seek(&keys, change->to, from);
    const cursor_entry *entry = edit_next(change, &keys);
    storage_key end = key_span_of_batches(from->channel).until;
    *found = entry ? block_span(&entry->key) : (key_span){end, end};
    return keys.code;
}

static int pack_some(edit *change, void *user) {
    step *self = user;
    key_cursor keys;
    cursor_start_span(&keys, &change->to->tables[TABLE_BATCHES], self->span);
    key_span next_block = {0};
    run gathered = {0};
    int code = SQLITE_OK;
    const cursor_entry *entry = NULL;
    for (size_t seen = 0; !code && (entry = edit_next(change, &keys)); seen++) {
        if (seen >= (gathered.bytes ? 2 * STEP_ROWS : STEP_ROWS)) break;
        /* Blocks must not overlap, so a run ends where one begins. */
        if (key_compare(&entry->key, &next_block.from) >= 0) {
            code = run_pack(&gathered, change);
            if (!code) code = find_block(change, &entry->key, &next_block);
            if (code || key_compare(&entry->key, &next_block.from) >= 0) continue;
        }
        code = run_offer(&gathered, change, entry);
        if (!code && gathered.bytes >= BLOCK_BYTES) code = run_pack(&gathered, change);
    }
    self->finished = !entry;
    self->resume_at = entry ? entry->key.id : self->span.until.id;
    if (!code) code = keys.code;
    /* The last run waits for more rows, unless it is most of a block. */
    if (!code && (entry || gathered.bytes >= BLOCK_BYTES / 2)) code = run_pack(&gathered, change);
    if (!code && gathered.bytes) self->resume_at = block_row(&gathered.rows, 0)->key.id;
    run_free(&gathered);
    return code;
}

ncs_status packing_step(database *in) {
    account *of = LIST_FRONT(&in->accounts.packing, account, in_packing);
    uint64_t channel = of->channel;
    step next = {.span = key_span_of_ids(
                     (storage_key){channel, STORAGE_BATCH, of->unpacked_from, 0}, of->pack_until)};
    ncs_status status = edit_run(in, pack_some, &next);
    of = accounts_find(&in->accounts, channel);
    if (!of) return status;
    /* An id with very many parts must not hold it in one place. */
    if (!status) of->unpacked_from = MAX(next.resume_at, of->unpacked_from + !next.finished);
    if (!status && !next.finished) return NCS_OK;
    list_remove(&of->in_packing);
    schedule(in, of);
    return status;
}
