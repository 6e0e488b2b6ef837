/* Carrying out a purge, and accounting for all that it removed. */
#include "ncservice/engine/purge.h"

#include <inttypes.h>
#include <string.h>

#include "ncservice/engine/backlog/discard.h"
#include "ncservice/engine/backlog/disk_range.h"
#include "ncservice/engine/channel/versions.h"
#include "ncservice/engine/roles/consumer/consumer.h"

static uint64_t total_purged(const channel *home) {
    uint64_t outcomes[OUTCOME_COUNT];
    subscribers_count_outcomes(home, outcomes);
    return outcomes[DISCARD_PURGED];
}

static void log_purge(const channel *home, const char *what, uint64_t count) {
    log_write(home->service->host.log, NCS_LOG_INFO,
              "an operator purged %s of channel \"%s\", with %" PRIu64 " pending event%s", what,
              home->name, count, count == 1 ? "" : "s");
}

/* All that is pending */

/* Nobody knows how many events an unread replay would give, so dropping one is a gap. */
static bool drop_replay(consumer *reader) {
    bool dropped = parking_drop_replay(&reader->parking);
    LIST_EACH (each, &reader->base.queue.on_disk.ranges, disk_range, rows.in_reader) {
        if (!each->rows.is_replay) continue;
        disk_range_discard(each, DISCARD_PURGED);
        dropped = true;
    }
    if (!dropped) return false;
    reader->base.member.channel->lost.gaps++;
    notices_add_gap(&reader->notices,
                    "an operator purged the earlier events that were still to be replayed");
    return true;
}

static void purge_consumer(consumer *reader, Ncs__Purge *done) {
    queue *own = &reader->base.queue;
    done->replays += drop_replay(reader);
    discard_before(own, own->backlog->committed, DISCARD_PURGED);
    if (reader->kind == CONSUMER_GROUP) {
        done->jobs_left += own->pending;
        return;
    }
    own->purged_until = own->backlog->committed;
    queue_mark_changed(own);
    flight_note_purge(&reader->flight);
    notices_send(&reader->notices, true);
    queue_wake(own);
}

uint64_t purge_channel(channel *home, Ncs__Purge *done) {
    uint64_t before = total_purged(home), open_before = subscribers_count_purging(home);
    first_events_end(&home->first, home->service);
    done->last_events = keep_last_forget(&home->last, NULL, NULL);
    if (home->held) {
        done->held_events = home->held->pending;
        discard_before(home->held, home->backlog.committed, DISCARD_PURGED);
    }
    LIST_EACH (each, &home->by_kind[KIND_CONSUMER], consumer, base.member.in_channel)
        if (each->kind != CONSUMER_WORKER) purge_consumer(each, done);
    done->total = total_purged(home);
    done->discarded = done->total - before;
    done->open = subscribers_count_purging(home);
    uint64_t count = done->discarded + done->open - open_before;
    log_purge(home, "the backlogs", count);
    return count;
}

/* One type */

typedef struct choice {
    const char *type, *schema;
} choice;

static bool is_chosen(const ncs_type *type, void *user) {
    const choice *wanted = user;
    return type && strcmp(ncs_type_name(type), wanted->type) == 0 &&
           (!*wanted->schema || strcmp(version_id_of(type).text, wanted->schema) == 0);
}

/* Returns whether there were any such versions. */
static bool mark_versions(backlog *events, choice *wanted) {
    bool found = false;
    TABLE_EACH (each, &events->versions, type_version, by_content) {
        if (!is_chosen(each->type, wanted)) continue;
        each->purged_until = events->committed;
        found = events->has_purged = true;
        type_version_mark_changed(each);
    }
    return found;
}

static void purge_queue(queue *owner, Ncs__Purge *done) {
    LIST_EACH (each, &owner->claims, claim, in_queue) {

        if (each->entry && each->entry->frame)
            discard_purged_of_claim(each);
        else
            done->on_disk |= claim_count(each) > 0;
    }
}

ncs_status purge_type(channel *home, const char *type, const char *schema, Ncs__Purge *done,
                      uint64_t *count) {
    choice wanted = {type, schema};
    ncs_status status = name_check_word("type", type);
    if (!status && *schema) status = name_check_word("schema id", schema);
    if (status) return status;
    if (!known_types_find(&home->types, type))
        return fail(NCS_NOT_FOUND, "channel \"%s\" has no type \"%s\"", home->name, type);
    if (!mark_versions(&home->backlog, &wanted) && *schema)
        return fail(NCS_NOT_FOUND, "channel \"%s\" has no events of type \"%s\" with the schema %s",
                    home->name, type, schema);

    uint64_t before = total_purged(home), held_before = home->held ? home->held->pending : 0;
    first_events_end(&home->first, home->service);
    done->last_events = keep_last_forget(&home->last, is_chosen, &wanted);
    LIST_EACH (each, &home->backlog.queues, queue, in_backlog) purge_queue(each, done);
    if (home->held) done->held_events = held_before - home->held->pending;
    done->total = total_purged(home);
    *count = done->discarded = done->total - before;
    done->retained = retention_holds_events(&home->backlog.retention);
    log_purge(home, type, *count);
    return NCS_OK;
}
