/* Reads spilled or retained batches from the storage, and puts their events back into a queue. */
#include "ncservice/engine/channel/reading.h"

#include <inttypes.h>
#include <stdlib.h>

#include "ncservice/engine/backlog/amendment.h"
#include "ncservice/engine/backlog/claim.h"
#include "ncservice/engine/backlog/discard.h"
#include "ncservice/engine/backlog/disk_range.h"
#include "ncservice/engine/backlog/length_limit.h"
#include "ncservice/engine/backlog/policy.h"
#include "ncservice/engine/backlog/row.h"
#include "ncservice/engine/channel/match.h"

enum { MAX_READ_BYTES = 1024 * 1024, MAX_READ_ROWS = 2048, FEW_ROWS = 16 };
#define RETRY_DELAY SECOND

typedef struct reading {
    engine_read read; /* for a subscriber */
    bool for_range;   /* and otherwise for the frame of an entry whose claims are in memory */
} reading;

static void on_retry(timer *fired) {
    subscriber_wake(OWNER_OF(fired, subscriber, read_retry));
}

void reading_retry_later(subscriber *reader) {
    reader->read_retry.fire = on_retry;
    runtime_set_timer(reader->member.channel->service, &reader->read_retry, RETRY_DELAY);
}

void reading_cancel(subscriber *reader) {
    if (reader->read) reader->read->owner = NULL;
    timer_cancel(&reader->member.channel->service->timers, &reader->read_retry);
}

static void finish(engine_read *read);

void reading_run(subscriber *reader, uint64_t events, uint64_t bytes) {
    const queue *own = &reader->queue;
    const backlog *home = own->backlog;
    const disk_range *first = queue_first_range(own);
    const claim *next = queue_top(own);
    /* What a purge could not take unseen is read too, so that it does not stay pending. */
    bool indexing = first && (queue_needs_index(own) || (first->position < own->purged_until &&
                                                         !reader->doubts.unheard_from));
    if (first && next && !indexing && claim_position(next) < first->position) first = NULL;
    const claim *dying = LIST_FRONT(&reader->dying, claim, in_flight);
    if (dying && !dying->entry->frame) {
        next = dying;
        first = NULL;
        indexing = true;
    }
    if ((!first && (!next || next->entry->frame)) || (!indexing && (!events || !bytes))) return;
    if (reader->read || timer_is_set(&reader->read_retry) || home->service->stopping) return;

    uint64_t from = first ? first->rows.from : next->entry->position;
    uint64_t until = first ? MIN(first->rows.until, home->committed) : home->committed;
    if (from >= until && first && first->rows.until > home->committed) return;
    reading *self = calloc(1, sizeof *self);
    if (!self) {
        reading_retry_later(reader);
        return;
    }
    self->read = (engine_read){.owner = reader, .finish = finish};
    storage_job *job = &self->read.job;
    self->for_range = first;
    job->from = backlog_key(home, STORAGE_BATCH, from);
    job->until = until;
    job->max_bytes = indexing ? MAX_READ_BYTES : MIN(bytes, MAX_READ_BYTES);
    job->max_ids = indexing                      ? MAX_READ_ROWS
                   : policy_reorders(own->order) ? 1
                                                 : MIN(MAX(events, FEW_ROWS), MAX_READ_ROWS);
    reader->read = &self->read;
    storage *place = backlog_writer(home)->storage;
    place->submit(place, job);
}

/* Taking rows in */

/* The cause is in the last error. */
static void report_damage(const subscriber *reader, uint64_t position) {
    const channel *home = reader->member.channel;
    log_write(home->service->host.log, NCS_LOG_ERROR,
              "the stored batch at position %" PRIu64
              " of channel \"%s\" is damaged, and is lost to %s: %s",
              position, home->name, member_describe(&reader->member).text, ncs_last_error());
}

static entry *find_entry(const backlog *home, uint64_t position) {
    return table_find(&home->log.entries, &position, sizeof position);
}

static void bring_back(entry *batch, blob *frame) {
    if (batch->frame) return;
    entry_restore(batch, frame);
    entry_line_up_to_spill(batch);
}

/* Gives a reference to the row's entry, with its frame, and maps that. NCS_INVALID if it is
 * damaged. */
static ncs_status open_entry(backlog *home, const Ncs__StoredBatch *head, blob *frame,
                             batch_map *map, entry **opened) {
    entry *batch = find_entry(home, head->position);
    ncs_status status = batch ? row_check(batch->source, frame, head->count, map)
                              : row_to_entry(home, head, frame, map, &batch);
    if (status) return status;
    if (table_holds(&batch->in_log)) {
        bring_back(entry_retain(batch), frame);
    } else if (entry_add_to_log(batch)) {
        batch->stored = batch->folded = true;
        entry_line_up_to_spill(batch);
    } else {
        entry_release(batch);
        return fail_memory();
    }
    *opened = batch;
    return NCS_OK;
}

/* Without the memory to split a claim, its events start their tries anew. */
static void restore_failures(queue *own, entry *batch, const Ncs__StoredShares *amended) {
    claim *next = LIST_FRONT(&batch->claims, claim, in_entry);
    for (size_t i = 0; i + 2 < amended->n_tries; i += 3) {
        uint32_t first = amended->tries[i], end = first + amended->tries[i + 1];
        while (next && (next->queue != own || next->events.first < end)) {
            claim *each = next;
            uint32_t start = each->events.first, stop = start + each->events.count;
            bool overlaps = each->queue == own && stop > first && amended->tries[i + 2];
            if (overlaps && start < first && !claim_split(each, first - start)) return;
            if (overlaps && stop > end) each = claim_split(each, end - each->events.first);
            if (!each) return;
            if (overlaps) claim_set_failures(each, amended->tries[i + 2]);
            if (each == next) next = LIST_AFTER(&batch->claims, next, claim, in_entry);
        }
    }
}

/* `amended` is what is left of the queue's share, if that is stored apart. */
static ncs_status take_batch(subscriber *reader, disk_range *from, const Ncs__StoredBatch *head,
                             blob *frame, const Ncs__StoredShares *amended) {
    queue *own = &reader->queue;
    backlog *home = own->backlog;
    batch_map *map = &home->service->map;
    bool wanted[BATCH_MAX_EVENTS];
    bool matching = from->rows.is_replay && !amended && !head->repeat;
    uint32_t first =
        (uint32_t)MIN(from->position - MIN(from->position, head->position), head->count);
    uint32_t owed =
        row_mark_share(amended ? amended : head->shares, own, first, head->count, wanted);
    if (matching) owed = head->count - first;
    if (holes_cover(own, head->position)) owed = 0;

    entry *batch = NULL;
    ncs_status status = open_entry(home, head, frame, map, &batch);
    if (status == NCS_INVALID) {
        status = NCS_OK;
        if (owed) {
            report_damage(reader, head->position);
            amend_lost_share(own, head->position);
        }
        queue_record_unqueued(own, DISCARD_DAMAGED, owed);
    } else if (!status && owed) {
        candidates events = match_prepare(batch, map);
        /* A best-effort channel replays from disk only what it held for a returning consumer. */
        bool is_owed =
            !home->keeps_events || reader->replay_owed || head->position < own->sent_until;
        if (matching) match_narrow_to_replay(&events, reader, first, is_owed, wanted);
        events.wanted = wanted;
        events.decided = !matching;
        status = match_entry(reader, &events);
        if (!status) claims_commit(batch, own, &from->marker);
        if (!status && amended) restore_failures(own, batch, amended);
    }
    if (!status) {
        disk_range_take(from, owed);
        from->rows.from = head->position + head->count;
        from->position = MAX(from->position, from->rows.from);
        if (batch && !from->rows.is_replay) from->since = batch->accepted.steady;
        if (batch) discard_purged_of_entry(batch);
    }
    /* Only now that the range has passed it does an entry that nobody wants take its row along. */
    if (batch) entry_release(batch);
    return status;
}

/* The rows are all the parts of one position. */
static ncs_status take_position(subscriber *reader, disk_range *from, const storage_row *rows,
                                size_t count) {
    Ncs__StoredShares *amended = NULL;
    for (size_t i = 1; i < count && !amended; i++)
        if (rows[i].key.part == reader->queue.id) amended = row_read_shares(&rows[i]);
    if (amended && amended->rewinds != reader->queue.rewinds) {
        ncs__stored_shares__free_unpacked(amended, NULL);
        amended = NULL;
    }
    Ncs__StoredBatch *head = rows->key.part == 0 ? row_read_batch(rows) : NULL;
    ncs_status status = NCS_OK;
    if (head) {
        status = take_batch(reader, from, head, rows->payload, amended);
        ncs__stored_batch__free_unpacked(head, NULL);
    } else if (rows->key.part == 0 && !rows->damaged) {
        status = fail_memory();
    } else {
        /* What it held shows as the count that is left over when the range ends. */
        error_set("its description is unreadable");
        if (rows->key.part == 0) report_damage(reader, rows->key.id);
        if (from->rows.is_replay && rows->key.part == 0)
            queue_record_unqueued(&reader->queue, DISCARD_DAMAGED, 1);
        from->rows.from = rows->key.id + 1;
        from->position = MAX(from->position, from->rows.from);
    }
    if (amended) ncs__stored_shares__free_unpacked(amended, NULL);
    return status;
}

static ncs_status take_range(subscriber *reader, const storage_job *job) {
    channel *home = reader->member.channel;
    queue *own = &reader->queue;
    disk_range *from = queue_first_range(own);
    if (!from || from->rows.from != job->from.id) return NCS_OK;
    for (size_t first = 0, end = 0; first < job->row_count; first = end) {
        while (end < job->row_count && job->rows[end].key.id == job->rows[first].key.id) end++;
        if (job->rows[first].key.id < from->rows.from) continue;
        ncs_status status = take_position(reader, from, &job->rows[first], end - first);
        if (status) return status;
    }
    if (job->complete) from->rows.from = MAX(from->rows.from, job->until);
    from->position = MAX(from->position, from->rows.from);
    if (from->position >= from->rows.until) {
        if (from->count)
            log_write(home->service->host.log, NCS_LOG_ERROR,
                      "%" PRIu64
                      " stored events of channel \"%s\" are damaged or missing, and are lost to %s",
                      from->count, home->name, member_describe(&reader->member).text);
        disk_range_discard(from, DISCARD_DAMAGED);
    }
    discard_before(own, own->purged_until, DISCARD_PURGED);
    length_limit_enforce_all(&home->backlog);
    return NCS_OK;
}

static void take_frames(subscriber *reader, const storage_job *job) {
    const backlog *home = reader->queue.backlog;
    for (size_t i = 0; i < job->row_count; i++) {
        entry *batch = job->rows[i].payload ? find_entry(home, job->rows[i].key.id) : NULL;
        if (!batch) continue;
        bring_back(entry_retain(batch), job->rows[i].payload);
        discard_purged_of_entry(batch);
        entry_release(batch);
    }

    entry *asked = find_entry(home, job->from.id);
    if (!asked || asked->frame) return;
    error_set("its checksum is wrong, or it is missing");
    report_damage(reader, asked->position);
    entry_retain(asked);
    LIST_EACH (each, &asked->claims, claim, in_entry)
        if (each->queue == &reader->queue && (each->state != CLAIM_TAKEN || each->dying))
            claim_discard(each, each->events.count, false, DISCARD_DAMAGED);
    entry_release(asked);
}

static void finish(engine_read *read) {
    reading *self = OWNER_OF(read, reading, read);
    const storage_job *job = &read->job;
    subscriber *reader = read->owner;
    if (reader) {
        const channel *home = reader->member.channel;
        reader->read = NULL;
        ncs_status status = job->outcome.status ? failure_restore(&job->outcome) : NCS_OK;
        if (!status && self->for_range) status = take_range(reader, job);
        if (!status && !self->for_range) take_frames(reader, job);
        if (status) {
            log_write(home->service->host.log, NCS_LOG_ERROR,
                      "cannot read the backlog of channel \"%s\": %s", home->name,
                      ncs_last_error());
            reading_retry_later(reader);
        }
        subscriber_wake(reader);
    }
    engine_read_free_rows(read);
    free(self);
}
