/* Purging. */
#include "ncservice/engine/purge.h"

#include <inttypes.h>

#include "ncservice/engine/backlog/discard.h"
#include "ncservice/engine/backlog/disk_range.h"
#include "ncservice/engine/backlog/source.h"
#include "ncservice/engine/channel/known_types.h"
#include "ncservice/engine/channel/versions.h"
#include "ncservice/engine/roles/consumer/consumer.h"
#include "ncservice/engine/roles/consumer/notices.h"

static uint64_t total_purged(const channel *home) {
    uint64_t outcomes[OUTCOME_COUNT];
    outcomes_of_channel(home, outcomes);
    return outcomes[DISCARD_PURGED];
}

uint64_t purge_count_open_in(const queue *owner) {
    uint64_t count = 0;
    LIST_EACH (each, &owner->claims, claim, in_queue) {
        if (claim_start(each) >= owner->purged_until) break;
        count += each->entry ? each->events.count : stretch_of(each)->count;
    }
    return count;
}

uint64_t purge_count_open(const channel *home) {
    uint64_t count = 0;
    LIST_EACH (each, &home->queues, queue, in_channel) count += purge_count_open_in(each);
    return count;
}

/* All that is pending */

/* Nobody knows how many events an unread replay would give, so dropping one is a gap. */
static bool drop_replay(consumer *reader) {
    queue *own = &reader->queue;
    bool dropped = own->parked && reader->parked_at < own->channel->committed;
    if (dropped) {
        queue_add_hole(own, (hole){reader->parked_at, own->channel->committed});
        reader->parked_at = own->channel->committed;
    }
    LIST_EACH (each, &own->stretches, stretch, in_stretches) {
        if (!each->unmatched) continue;
        stretch_discard(each, DISCARD_PURGED);
        dropped = true;
    }
    if (!dropped) return false;
    own->channel->lost.gaps++;
    news_add_gap(reader, "an operator purged the earlier events that were still to be replayed");
    return true;
}

static void purge_consumer(consumer *reader, Ncs__Purge *done) {
    queue *own = &reader->queue;
    done->replays += drop_replay(reader);
    discard_before(own, own->channel->committed, DISCARD_PURGED);
    if (reader->group) {
        done->jobs_left += own->pending;
        return;
    }
    own->purged_until = own->channel->committed;
    queue_changed(own);
    if (reader->sent > reader->settled) reader->purge_through = reader->sent;
    news_send(reader, true);
    consumer_wake(reader);
}

static void log_purge(const channel *home, const char *what, uint64_t count) {
    log_write(home->engine->host.log, NCS_LOG_INFO,
              "an operator purged %s of channel \"%s\", with %" PRIu64 " pending event%s", what,
              home->name, count, count == 1 ? "" : "s");
}

uint64_t purge_channel(channel *home, Ncs__Purge *done) {
    uint64_t before = total_purged(home), open_before = purge_count_open(home);
    done->last_events = keep_last_forget(home, NULL, NULL);
    if (home->held) {
        done->held_events = home->held->pending;
        discard_before(home->held, home->committed, DISCARD_PURGED);
    }
    LIST_EACH (each, &home->roles[ROLE_CONSUMER], consumer, member.in_channel)
        if (!each->is_worker) purge_consumer(each, done);
    done->total = total_purged(home);
    done->discarded = done->total - before;
    done->open = purge_count_open(home);
    uint64_t count = done->discarded + done->open - open_before;
    log_purge(home, "the backlogs", count);
    return count;
}

/* One type */

/* Out of memory an event stays, and a consumer that would misread it finds it unreadable. */
static bool is_purged(entry *batch, uint32_t index) {
    event_record event;
    return entry_record(batch, index, &event) &&
           source_is_purged(batch->source, event.offer, batch->position);
}

static void purge_claim(claim *rest) {
    while (rest) {
        bool purged = is_purged(rest->entry, rest->events.first);
        uint32_t count = 1;
        while (count < rest->events.count &&
               is_purged(rest->entry, rest->events.first + count) == purged)
            count++;
        bool is_last = count == rest->events.count;
        if (purged)
            claim_discard(rest, count, false, DISCARD_PURGED);
        else if (!is_last && !claim_split(rest, count))
            return;
        if (is_last) return;
    }
}

static bool can_purge(const claim *one) {
    return one->state != CLAIM_STAGED && one->state != CLAIM_TAKEN && !one->maybe_handled;
}

void purge_entry(entry *batch) {
    if (!batch->source->has_purged) return;
    LIST_EACH (each, &batch->claims, claim, in_entry)
        if (can_purge(each)) purge_claim(each);
}

typedef struct choice {
    const char *type, *schema;
} choice;

static bool is_chosen(const ncs_type *type, void *user) {
    const choice *wanted = user;
    return type && strcmp(ncs_type_name(type), wanted->type) == 0 &&
           (!*wanted->schema || strcmp(version_id_of(type).text, wanted->schema) == 0);
}

/* Returns whether there were any such offers. */
static bool mark_offers(channel *home, choice *wanted) {
    bool found = false;
    TABLE_EACH (from, &home->sources, source, in_table) {
        for (offer *each = from->offers; each < from->offers + from->offer_count; each++) {
            if (!is_chosen(each->type, wanted)) continue;
            each->purged_until = home->committed;
            found = from->has_purged = true;
            journal_mark_source(from, false);
        }
    }
    return found;
}

static void purge_queue(queue *owner, Ncs__Purge *done) {
    LIST_EACH (each, &owner->claims, claim, in_queue) {
        if (each->entry && !each->entry->source->has_purged) continue;
        if (!each->entry || !each->entry->frame)
            done->on_disk |= each->entry || stretch_of(each)->count;
        else if (can_purge(each))
            purge_claim(each);
    }
}

ncs_status purge_type(channel *home, const char *type, const char *schema, Ncs__Purge *done,
                      uint64_t *count) {
    choice wanted = {type, schema};
    ncs_status status = name_check_word("type", type);
    if (!status && *schema) status = name_check_word("schema id", schema);
    if (status) return status;
    if (!table_find_text(&home->types, type))
        return fail(NCS_NOT_FOUND, "channel \"%s\" has no type \"%s\"", home->name, type);
    if (!mark_offers(home, &wanted) && *schema)
        return fail(NCS_NOT_FOUND, "channel \"%s\" has no events of type \"%s\" with the schema %s",
                    home->name, type, schema);
    uint64_t before = total_purged(home), held_before = home->held ? home->held->pending : 0;
    done->last_events = keep_last_forget(home, is_chosen, &wanted);
    LIST_EACH (each, &home->queues, queue, in_channel) purge_queue(each, done);
    if (home->held) done->held_events = held_before - home->held->pending;
    done->total = total_purged(home);
    *count = done->discarded = done->total - before;
    done->retained = home->shelf.periods.size > 0;
    log_purge(home, type, *count);
    return NCS_OK;
}
