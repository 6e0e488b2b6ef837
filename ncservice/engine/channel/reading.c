/* Bringing a queue's events back from disk. */
#include "ncservice/engine/channel/reading.h"

#include <inttypes.h>
#include <stdlib.h>

#include "ncservice/engine/backlog/discard.h"
#include "ncservice/engine/backlog/disk_range.h"
#include "ncservice/engine/backlog/row.h"
#include "ncservice/engine/backlog/spill.h"
#include "ncservice/engine/channel/match.h"
#include "ncservice/engine/purge.h"
#include "ncservice/engine/roles/consumer/consumer.h"

enum { MAX_READ_BYTES = 1024 * 1024, MAX_READ_ROWS = 2048, FEW_ROWS = 16 };

#define RETRY_DELAY SECOND

typedef struct reading {
    storage_job job;
    queue *queue;     /* NULL once it is gone */
    bool for_stretch; /* and otherwise for the frame of an entry whose claims are in memory */
} reading;

static void on_retry(timer *fired) {
    consumer_wake(OWNER_OF(fired, queue, read_retry)->consumer);
}

static void retry_later(queue *owner) {
    engine *host = owner->channel->engine;
    owner->read_retry.fire = on_retry;
    timer_set(&host->timers, &owner->read_retry, host->now.steady + RETRY_DELAY);
}

void reading_cancel(queue *owner) {
    if (owner->reading) owner->reading->queue = NULL;
    timer_cancel(&owner->channel->engine->timers, &owner->read_retry);
}

void reading_run(queue *owner, uint64_t events, uint64_t bytes) {
    const channel *home = owner->channel;
    const stretch *first = stretch_first(owner);
    const claim *next = queue_top(owner);
    /* What a purge could not take unseen is read too, so that it does not stay pending. */
    bool indexing = first && (queue_needs_index(owner) || (first->position < owner->purged_until &&
                                                           !owner->consumer->unheard_from));
    if (first && next && !indexing && claim_position(next) < first->position) first = NULL;
    if ((!first && (!next || next->entry->frame)) || (!indexing && (!events || !bytes))) return;
    if (owner->reading || timer_is_set(&owner->read_retry) || home->engine->stopping) return;

    uint64_t from = first ? first->row : next->entry->position;
    uint64_t until = first ? MIN(first->until, home->committed) : home->committed;
    if (from >= until && first && first->until > home->committed) return;
    reading *self = calloc(1, sizeof *self);
    if (!self) {
        retry_later(owner);
        return;
    }
    bool in_turn = owner->order != POLICY_PRIORITY && owner->order != POLICY_DEADLINE;
    self->queue = owner;
    self->for_stretch = first;
    self->job.from = (storage_key){home->id, STORAGE_BATCH, from, 0};
    self->job.until = until;
    self->job.max_bytes = indexing ? MAX_READ_BYTES : MIN(bytes, MAX_READ_BYTES);
    self->job.max_ids = indexing  ? MAX_READ_ROWS
                        : in_turn ? MIN(MAX(events, FEW_ROWS), MAX_READ_ROWS)
                                  : 1;
    owner->reading = self;
    storage *place = home->engine->archives[shelf_archive(home)].storage;
    place->submit(place, &self->job);
}

/* Taking rows in */

/* The cause is in the last error. */
static void report_damage(const queue *owner, uint64_t position) {
    log_write(owner->channel->engine->host.log, NCS_LOG_ERROR,
              "the stored batch at position %" PRIu64
              " of channel \"%s\" is damaged, and is lost to %s: %s",
              position, owner->channel->name, member_describe(&owner->consumer->member).text,
              ncs_last_error());
}

static entry *find_entry(const queue *owner, uint64_t position) {
    return table_find(&owner->channel->shelf.entries, &position, sizeof position);
}

static void bring_back(entry *batch, blob *frame) {
    if (batch->frame) return;
    entry_restore(batch, frame);
    spill_line_up(batch);
}

/* A reference to the row's entry, with its frame; NULL when out of memory. */
static entry *open_entry(const queue *owner, const Ncs__StoredBatch *head, blob *frame,
                         const batch_map *map) {
    entry *batch = find_entry(owner, head->position);
    if (batch) {
        bring_back(batch, frame);
        return entry_retain(batch);
    }
    batch = row_to_entry(owner->channel, head, frame, map);
    if (batch && !shelf_adopt(batch)) {
        entry_release(batch);
        return NULL;
    }
    if (!batch) return NULL;
    batch->stored = batch->folded = true;
    spill_line_up(batch);
    return batch;
}

/* `amended` is what is left of the queue's share, if that is stored apart. */
static ncs_status take_batch(stretch *from, const Ncs__StoredBatch *head, blob *frame,
                             const Ncs__StoredShares *amended) {
    queue *owner = from->marker.queue;
    batch_map *map = &owner->channel->engine->map;
    bool wanted[BATCH_MAX_EVENTS];
    bool matching = from->unmatched && !amended && !head->repeat;
    uint32_t first =
        (uint32_t)MIN(from->position - MIN(from->position, head->position), head->count);
    uint32_t owed =
        row_mark_share(amended ? amended : head->shares, owner, first, head->count, wanted);
    if (matching) owed = head->count - first;
    if (queue_has_hole_at(owner, head->position)) owed = 0;

    entry *batch = NULL;
    ncs_status status = NCS_OK;
    if (row_check(owner->channel, head, frame, map)) {
        if (owed) {
            report_damage(owner, head->position);
            journal_mark_lost(owner, head->position);
        }
        outcome_record_unqueued(owner, DISCARD_DAMAGED, owed);
    } else if (!(batch = open_entry(owner, head, frame, map))) {
        return fail_memory();
    } else if (owed) {
        candidates events = match_prepare(batch, map);
        /* A best-effort channel replays from disk only what it held for a returning consumer. */
        bool is_owed = !owner->channel->keeps_events || owner->replay_owed ||
                       head->position < owner->sent_until;
        if (matching) match_narrow_to_replay(&events, owner, first, is_owed, wanted);
        events.wanted = wanted;
        events.decided = !matching;
        status = match_entry(owner, &events);
        if (!status) queue_commit(batch, owner, &from->marker);
    }
    if (!status) {
        stretch_take(from, owed);
        from->row = from->position = head->position + head->count;
        if (batch && !from->unmatched) from->since = batch->accepted.steady;
        if (batch) purge_entry(batch);
    }
    /* Only now that the stretch has passed it does an entry that nobody wants take its row along.
     */
    if (batch) entry_release(batch);
    return status;
}

/* The rows are all the parts of one position. */
static ncs_status take_position(stretch *from, const storage_row *rows, size_t count) {
    queue *owner = from->marker.queue;
    Ncs__StoredShares *amended = NULL;
    for (size_t i = 1; i < count && !amended; i++)
        if (rows[i].key.part == owner->consumer->member.number) amended = row_read_shares(&rows[i]);
    Ncs__StoredBatch *head = rows->key.part == 0 ? row_read_batch(rows) : NULL;
    ncs_status status = NCS_OK;
    if (head) {
        status = take_batch(from, head, rows->payload, amended);
        ncs__stored_batch__free_unpacked(head, NULL);
    } else if (rows->key.part == 0 && !rows->damaged) {
        status = fail_memory();
    } else {
        /* What it held shows as the count that is left over when the stretch ends. */
        error_set("its description is unreadable");
        if (rows->key.part == 0) report_damage(owner, rows->key.id);
        if (from->unmatched && rows->key.part == 0)
            outcome_record_unqueued(owner, DISCARD_DAMAGED, 1);
        from->row = rows->key.id + 1;
        from->position = MAX(from->position, from->row);
    }
    if (amended) ncs__stored_shares__free_unpacked(amended, NULL);
    return status;
}

static ncs_status take_stretch(queue *owner, const storage_job *job) {
    stretch *from = stretch_first(owner);
    if (!from || from->row != job->from.id) return NCS_OK;
    for (size_t first = 0, end = 0; first < job->row_count; first = end) {
        while (end < job->row_count && job->rows[end].key.id == job->rows[first].key.id) end++;
        if (job->rows[first].key.id < from->row) continue;
        ncs_status status = take_position(from, &job->rows[first], end - first);
        if (status) return status;
    }
    if (job->complete) from->row = MAX(from->row, job->until);
    from->position = MAX(from->position, from->row);
    if (from->position >= from->until) {
        if (from->count)
            log_write(owner->channel->engine->host.log, NCS_LOG_ERROR,
                      "%" PRIu64
                      " stored events of channel \"%s\" are damaged or missing, and are lost to %s",
                      from->count, owner->channel->name,
                      member_describe(&owner->consumer->member).text);
        stretch_discard(from, DISCARD_DAMAGED);
    }
    discard_before(owner, owner->purged_until, DISCARD_PURGED);
    channel_enforce(owner->channel);
    return NCS_OK;
}

static void take_frames(queue *owner, const storage_job *job) {
    for (size_t i = 0; i < job->row_count; i++) {
        entry *batch = job->rows[i].payload ? find_entry(owner, job->rows[i].key.id) : NULL;
        if (!batch) continue;
        bring_back(entry_retain(batch), job->rows[i].payload);
        purge_entry(batch);
        entry_release(batch);
    }
    entry *asked = find_entry(owner, job->from.id);
    if (!asked || asked->frame) return;
    error_set("its checksum is wrong, or it is missing");
    report_damage(owner, asked->position);
    entry_retain(asked);
    LIST_EACH (each, &asked->claims, claim, in_entry)
        if (each->queue == owner && each->state != CLAIM_TAKEN)
            claim_discard(each, each->events.count, false, DISCARD_DAMAGED);
    entry_release(asked);
}

void reading_finish(engine *owner, storage_job *job) {
    reading *self = OWNER_OF(job, reading, job);
    queue *target = self->queue;
    if (target) {
        target->reading = NULL;
        ncs_status status = job->outcome.status ? failure_restore(&job->outcome) : NCS_OK;
        if (!status && self->for_stretch) status = take_stretch(target, job);
        if (!status && !self->for_stretch) take_frames(target, job);
        if (status) {
            log_write(owner->host.log, NCS_LOG_ERROR,
                      "cannot read the backlog of channel \"%s\": %s", target->channel->name,
                      ncs_last_error());
            retry_later(target);
        }
        consumer_wake(target->consumer);
    }
    for (size_t i = 0; i < job->row_count; i++) {
        blob_release(job->rows[i].value);
        blob_release(job->rows[i].payload);
    }
    free(job->rows);
    free(self);
}
