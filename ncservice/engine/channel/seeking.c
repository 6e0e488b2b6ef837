/* Bisecting the first period of a replay's range. */
#include "ncservice/engine/channel/seeking.h"

#include <stdlib.h>

#include "ncservice/engine/backlog/disk_range.h"

static disk_range *range_to_seek_in(const subscriber *reader) {
    disk_range *first = queue_first_range(&reader->queue);
    bool wanted = reader->replay_since != INT64_MIN && !reader->has_sought;
    return wanted && first && first->rows.is_replay && !first->count ? first : NULL;
}

static void narrow(subscriber *reader, disk_range *range, const storage_job *job) {
    bisection *search = &reader->search;
    bisection_narrow(search, job);
    /* If the date was set forward, later periods may be too early as well. */
    const retention *retained = &reader->queue.backlog->retention;
    reader->has_sought =
        bisection_is_done(search) &&
        search->low < retention_period_until(retained, range->rows.from, UINT64_MAX);
    if (search->low == range->rows.from) return;
    queue_mark_changed(&reader->queue);
    if (search->low >= range->rows.until) {
        disk_range_free(range);
        reader->has_sought = true;
        return;
    }
    range->rows.from = search->low;
    range->position = MAX(range->position, search->low);
}

static void finish(engine_read *read) {
    subscriber *reader = read->owner;
    if (reader) {
        reader->read = NULL;
        disk_range *range = range_to_seek_in(reader);
        if (range && range->rows.from == reader->search.low) narrow(reader, range, &read->job);
        subscriber_wake(reader);
    }
    engine_read_free_rows(read);
    free(read);
}

bool seeking_run(subscriber *reader) {
    const disk_range *range = range_to_seek_in(reader);
    if (!range) return false;
    const backlog *home = reader->queue.backlog;
    bisection *search = &reader->search;
    uint64_t from = range->rows.from, until = MIN(range->rows.until, home->committed);
    if (bisection_is_done(search) || search->low != from)
        *search = (bisection){.since = reader->replay_since,
                              .low = from,
                              .high = retention_period_until(&home->retention, from, until)};
    reader->read = bisection_is_done(search) ? NULL : malloc(sizeof *reader->read);
    reader->has_sought = !reader->read;
    if (!reader->read) return false;

    *reader->read =
        (engine_read){.owner = reader, .finish = finish, .job = bisection_next_read(search, home)};
    storage *place = backlog_writer(home)->storage;
    place->submit(place, &reader->read->job);
    return true;
}
