/* Reads spilled or retained batches from the storage, and puts their events back into a queue. */
#include "ncservice/engine/channel/reading.h"

#include <inttypes.h>
#include <stdlib.h>

#include "ncservice/engine/backlog/amendment.h"
#include "ncservice/engine/backlog/claim.h"
#include "ncservice/engine/backlog/discard.h"
#include "ncservice/engine/backlog/disk_range.h"
#include "ncservice/engine/backlog/length_limit.h"
#include "ncservice/engine/backlog/range_tally.h"
#include "ncservice/engine/backlog/row.h"
#include "ncservice/engine/channel/match.h"
#include "ncservice/engine/channel/seeking.h"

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

/* What to read */

static disk_range *first_range_where(const queue *own, bool (*is_chosen)(const disk_range *)) {
    LIST_EACH (each, &own->on_disk.ranges, disk_range, rows.in_reader)
        if (is_chosen(each)) return each;
    return NULL;
}

static bool is_uncounted(const disk_range *range) {
    return range->uncounted;
}

/* The range that must be read before anything is sent, or NULL. */
static disk_range *range_in_the_way(const subscriber *reader) {
    const queue *own = &reader->queue;
    disk_range *found = own->ranges.plain ? first_range_where(own, range_is_plain) : NULL;
    /* What a purge could not take unseen is read too, so that it does not stay pending. */
    if (found && (queue_needs_summaries(own) ||
                  (found->position < own->purged_until && !reader->doubts.unheard_from)))
        return found;
    found = length_limit_range_to_read(own);
    return found || discard_is_deferred(own) ? found : queue_range_to_discard(own);
}

/* The range that must be read to bring the counts up to date, or NULL. */
static disk_range *range_out_of_date(const queue *own) {
    if (own->ranges.uncounted) return first_range_where(own, is_uncounted);
    disk_range *expired = queue_range_to_expire(own);
    return expired && !discard_is_deferred(own) ? expired : NULL;
}

/* At most one of the two is set. */
typedef struct target {
    const disk_range *range;
    const entry *entry; /* for its frame */
    bool to_send;
} target;

static target choose_target(const subscriber *reader, bool can_send) {
    const queue *own = &reader->queue;
    const claim *dying = LIST_FRONT(&reader->dying, claim, in_flight), *next = queue_top(own);
    if (dying && !dying->entry->frame) return (target){.entry = dying->entry};
    const disk_range *range = range_in_the_way(reader);
    if (range) return (target){.range = range};
    if (can_send && !own->backlog->tallies.awaited && !queue_range_to_discard(own)) {
        range = queue_range_to_send(own);
        if (range) return (target){.range = range, .to_send = true};
        if (next && !next->entry->frame) return (target){.entry = next->entry, .to_send = true};
    }
    return (target){.range = range_out_of_date(own)};
}

static void set_read_size(storage_job *job, const queue *own, target chosen, uint64_t events,
                          uint64_t bytes) {
    job->max_bytes = chosen.to_send ? MIN(bytes, MAX_READ_BYTES) : MAX_READ_BYTES;
    job->max_ids = chosen.to_send ? MIN(MAX(events, FEW_ROWS), MAX_READ_ROWS) : MAX_READ_ROWS;
    if (chosen.entry && chosen.to_send && policy_reorders(own->order)) job->max_ids = 1;
    if (!chosen.range || !queue_needs_summaries(own)) return;
    /* Each event may get a claim, which takes ten times the bytes of a small one. */
    job->max_bytes = MIN(own->backlog->memory.budget->size / 256, MAX_READ_BYTES / 4);
    job->max_ids = MAX_READ_ROWS;
}

void reading_run(subscriber *reader, uint64_t events, uint64_t bytes) {
    queue *own = &reader->queue;
    backlog *home = own->backlog;
    if (reader->read || timer_is_set(&reader->read_retry) || home->service->stopping) return;
    /* What the channel awaits may have gone meanwhile. */
    if (home->tallies.awaited == own) length_limit_enforce(home);
    target chosen = choose_target(reader, events && bytes);
    const disk_range *range = chosen.range;
    if (!range && !chosen.entry) return;
    if (range && range == queue_first_range(own) && seeking_run(reader)) return;

    uint64_t from = range ? range->rows.from : chosen.entry->position;
    uint64_t until = range ? MIN(range->rows.until, home->committed) : home->committed;
    if (from >= until && range && range->rows.until > home->committed) return;
    reading *self = calloc(1, sizeof *self);
    if (!self) {
        reading_retry_later(reader);
        return;
    }
    self->read = (engine_read){.owner = reader, .finish = finish};
    storage_job *job = &self->read.job;
    self->for_range = range;
    job->from = backlog_key(home, STORAGE_BATCH, from);
    job->until = until;
    set_read_size(job, own, chosen, events, bytes);
    reader->read = &self->read;
    own->reads_to_send = chosen.to_send;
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

/* All the parts of one position. */
typedef struct stored_batch {
    const storage_row *rows;
    size_t count;
    Ncs__StoredBatch *head;
} stored_batch;

/* The first of the batch's events that lies in the range. */
static uint32_t first_in_range(const disk_range *range, const Ncs__StoredBatch *head) {
    return (uint32_t)MIN(range->position - MIN(range->position, head->position), head->count);
}

/* Marks the events of the batch that the range has, unless it is a replay's to match, and returns
 * how many. `amended` is what is left of the queue's share, if that is stored apart. */
static uint32_t mark_owed(const disk_range *range, const Ncs__StoredBatch *head,
                          const Ncs__StoredShares *amended, bool *wanted) {
    const queue *own = range->marker.queue;
    const Ncs__StoredShares *shares = amended || range->amended_only ? amended : head->shares;
    if (holes_cover(own, head->position)) shares = NULL;
    return row_mark_share(shares, own, first_in_range(range, head), head->count, wanted);
}

/* Tells an entry that has just been read back which of its events counted ranges have. */
static ncs_status find_counted_events(const backlog *home, entry *batch, const stored_batch *read) {
    if (!home->tallies.limit) return NCS_OK;
    LIST_EACH (each, &home->queues, queue, in_backlog) {
        const disk_range *range = queue_range_at(each, batch->position);
        if (!range || !range->counted) continue;
        if (!range_tally_prepare(batch)) return fail_memory();
        Ncs__StoredShares *amended = NULL;
        ncs_status status = amendment_read(each, read->rows, read->count, &amended);
        if (status) return status;
        bool wanted[BATCH_MAX_EVENTS];
        mark_owed(range, read->head, amended, wanted);
        for (uint32_t i = 0; i < batch->count; i++) batch->on_disk[i] += wanted[i];
        if (amended) ncs__stored_shares__free_unpacked(amended, NULL);
    }
    return NCS_OK;
}

/* Gives a reference to the row's entry, with its frame, and maps that. NCS_INVALID if it is
 * damaged. */
static ncs_status open_entry(backlog *home, const stored_batch *read, batch_map *map,
                             entry **opened) {
    const Ncs__StoredBatch *head = read->head;
    blob *frame = read->rows->payload;
    entry *batch = find_entry(home, head->position);
    ncs_status status = batch ? row_check(batch->source, frame, head->count, map)
                              : row_to_entry(home, head, frame, map, &batch);
    if (status) return status;
    if (table_holds(&batch->in_log)) {
        bring_back(entry_retain(batch), frame);
    } else if (!find_counted_events(home, batch, read) && entry_add_to_log(batch)) {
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
            bool overlaps = each->queue == own && stop > first;
            if (overlaps && start < first && !claim_split(each, first - start)) return;
            if (overlaps && stop > end) each = claim_split(each, end - each->events.first);
            if (!each) return;
            if (overlaps) claim_set_failures(each, amended->tries[i + 2]);
            if (each == next) next = LIST_AFTER(&batch->claims, next, claim, in_entry);
        }
    }
}

static ncs_status take_batch(subscriber *reader, disk_range *from, const stored_batch *read,
                             const Ncs__StoredShares *amended) {
    queue *own = &reader->queue;
    backlog *home = own->backlog;
    const Ncs__StoredBatch *head = read->head;
    batch_map *map = &home->service->map;
    bool wanted[BATCH_MAX_EVENTS];
    bool matching = from->rows.is_replay && !amended && !head->repeat;
    uint32_t first = first_in_range(from, head), owed = mark_owed(from, head, amended, wanted);
    if (matching && !holes_cover(own, head->position)) owed = head->count - first;

    entry *batch = NULL;
    uint64_t sendable = own->sendable;
    ncs_status status = open_entry(home, read, map, &batch);
    if (status == NCS_INVALID) {
        status = NCS_OK;
        if (owed) {
            report_damage(reader, head->position);
            amend_lost_share(own, head->position);
            if (from->counted) range_tally_restart(home);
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
        if (batch && from->counted) range_tally_remove(batch, wanted);
        disk_range_take(from, owed, own->sendable - sendable);
        from->rows.from = head->position + head->count;
        from->position = MAX(from->position, from->rows.from);
        if (batch && !from->rows.is_replay) from->since = batch->accepted.steady;
        if (batch) discard_purged_of_entry(batch);
        if (batch) discard_note_new_claims(batch, own);
    }
    /* Only now that the range has passed it does an entry that nobody wants take its row along. */
    if (batch) entry_release(batch);
    return status;
}

/* The rows are all the parts of one position. */
static ncs_status take_position(subscriber *reader, disk_range *from, const storage_row *rows,
                                size_t count) {
    Ncs__StoredShares *amended = NULL;
    ncs_status status = amendment_read(&reader->queue, rows, count, &amended);
    if (status) return status;
    Ncs__StoredBatch *head = NULL;
    ncs_status unpacked = rows->key.part == 0 ? row_read_batch(rows, &head) : NCS_INVALID;
    if (head) {
        status = take_batch(reader, from, &(stored_batch){rows, count, head}, amended);
        ncs__stored_batch__free_unpacked(head, NULL);
    } else if (unpacked != NCS_INVALID) {
        status = unpacked;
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
    disk_range *from = queue_range_at(own, job->from.id);
    if (!from || from->rows.from != job->from.id) return NCS_OK;
    for (size_t first = 0, end = 0; first < job->row_count; first = end) {
        while (end < job->row_count && job->rows[end].key.id == job->rows[first].key.id) end++;
        uint64_t position = job->rows[first].key.id;
        if (position < from->rows.from || position >= from->rows.until) continue;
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
        reader->queue.reads_to_send = false;
        /* Under a limit, suppliers may have been waiting for this read. */
        if (queue_needs_summaries(&reader->queue)) home->service->memory.room_was_made = true;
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
