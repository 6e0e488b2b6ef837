/* Bisecting the batch log by time. Within one period of Retention, the times of the rows rise with
 * their positions. A row that tells nothing counts as not too early, which costs only reading. */
#include "ncservice/engine/channel/seeking.h"

#include <stdlib.h>

#include "ncservice/engine/backlog/disk_range.h"
#include "ncservice/engine/backlog/row.h"

typedef struct seeking {
    engine_read read;
    uint64_t start; /* of the range, when the read began */
} seeking;

static disk_range *range_to_seek_in(const subscriber *reader) {
    disk_range *first = queue_first_range(&reader->queue);
    bool wanted = reader->replay_since != INT64_MIN && !reader->has_sought;
    return wanted && first && first->rows.is_replay && !first->count ? first : NULL;
}

/* The position after the row that was read, if that is too early for the replay; otherwise 0. */
static uint64_t end_if_early(const storage_job *job, int64_t since) {
    if (job->outcome.status || !job->row_count || job->rows->key.part) return 0;
    Ncs__StoredBatch *head = row_read_batch(job->rows);
    if (!head) return 0;
    uint64_t end = !head->repeat && head->utc < since ? job->rows->key.id + head->count : 0;
    ncs__stored_batch__free_unpacked(head, NULL);
    return end;
}

static void narrow(subscriber *reader, disk_range *range, const storage_job *job) {
    uint64_t end = end_if_early(job, reader->replay_since);
    if (!end) {
        reader->seek_until = job->from.id;
        reader->has_sought = reader->seek_until <= range->rows.from;
        return;
    }
    queue_mark_changed(&reader->queue);
    if (end >= range->rows.until) {
        disk_range_free(range);
        reader->has_sought = true;
        return;
    }
    /* If the date was set forward, later periods may be too early as well. */
    const retention *retained = &reader->queue.backlog->retention;
    if (end >= retention_period_until(retained, range->rows.from, UINT64_MAX))
        reader->seek_until = 0;
    range->rows.from = end;
    range->position = MAX(range->position, end);
    reader->has_sought = reader->seek_until && reader->seek_until <= end;
}

static void finish(engine_read *read) {
    seeking *self = OWNER_OF(read, seeking, read);
    subscriber *reader = read->owner;
    if (reader) {
        reader->read = NULL;
        disk_range *range = range_to_seek_in(reader);
        if (range && range->rows.from == self->start) narrow(reader, range, &read->job);
        subscriber_wake(reader);
    }
    engine_read_free_rows(read);
    free(self);
}

bool seeking_run(subscriber *reader) {
    const disk_range *range = range_to_seek_in(reader);
    if (!range) return false;
    const backlog *home = reader->queue.backlog;
    uint64_t from = range->rows.from, until = MIN(range->rows.until, home->committed);
    until = retention_period_until(&home->retention, from, until);
    if (reader->seek_until) until = MIN(until, reader->seek_until);
    seeking *self = from < until ? calloc(1, sizeof *self) : NULL;
    reader->has_sought = !self;
    if (!self) return false;

    self->start = from;
    self->read =
        (engine_read){.owner = reader,
                      .finish = finish,
                      .job = {.from = backlog_key(home, STORAGE_BATCH, from + (until - from) / 2),
                              .until = until,
                              .max_ids = 1,
                              .max_bytes = 1}};
    reader->read = &self->read;
    storage *place = backlog_writer(home)->storage;
    place->submit(place, &self->read.job);
    return true;
}
