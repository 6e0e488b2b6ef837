/* Matching patterns against channels, and making and removing their places. */
#include "ncservice/engine/pattern_places.h"

#include <stdlib.h>

#include "cdb/channel_list.h"
#include "ncservice/engine/channel/acceptance.h"
#include "ncservice/engine/channel/mark.h"
#include "ncservice/engine/channel/match.h"
#include "ncservice/engine/roles/consumer/consumer_role.h"
#include "ncservice/engine/roles/consumer/durable.h"
#include "ncservice/engine/roles/consumer/starting.h"

/* Which channels, and as whom */

static bool has_right(const pattern *self, const cdb *tree, right rights, const channel *home) {
    const char *key = *self->key.text ? self->key.text : NULL;
    return !cdb_check_right(tree, key, rights, home->name);
}

static bool matches(const pattern *self, const channel *home) {
    return self->interest && channel_list_matches(self->channels, home->name);
}

static bool is_durable_on(const pattern *self, const channel *home) {
    return self->durable && home->backlog.keeps_members &&
           has_right(self, home->service->tree, RIGHT_SUBSCRIBE, home);
}

/* It is the same after a restart, so a stored place is found again. It differs once the channel has
 * been destroyed, as the clients of that are shut out for good. The name's hash is FNV-1a. */
static identity identity_on(const pattern *self, const channel *home) {
    uint64_t hash = 0xcbf29ce484222325;
    for (const char *at = home->name; *at; at++) hash = (hash ^ (uint8_t)*at) * 0x100000001b3;
    uint64_t destroyed = tombstones_of_channel(&home->directory->tombstones, home->name);
    identity derived;
    put64(derived.bytes, get64(self->identity.bytes) ^ hash);
    put64(derived.bytes + 8, get64(self->identity.bytes + 8) ^ destroyed);
    return derived;
}

static member *find_place(const pattern *self, const channel *home) {
    identity id = identity_on(self, home);
    return table_find(&home->members, &id, sizeof id);
}

/* Making a place */

static bool has_had_events(const channel *home) {
    return home->accepted || home->awaiting;
}

/* A new place is owed what the channel has accepted since the program became ready. */
static void catch_up(consumer *reader, const Ncs__Interest *wanted, int64_t ready_for) {
    subscriber *base = &reader->base;
    channel *home = base->member.channel;
    const retention *retained = &home->backlog.retention;
    if (ready_for <= 0 || !base->ready || !has_had_events(home)) return;
    if (retained->duration && (wanted->from == FROM_START || wanted->from == FROM_TIME)) return;
    int64_t since = ready_time(home, ready_for);
    bool is_whole = false;
    /* Earlier events cannot follow the last ones, which it has been given already. */
    bool may_replay = wanted->from != FROM_LAST || !channel_settings(home)->keep_last;
    if (may_replay && retained->duration) {
        base->replay_since = since;
        base->queue.passed_until = retention_start(retained, since, home->backlog.position);
        is_whole =
            !subscriber_replay(base, base->queue.passed_until) && since >= retained->history_start;
    } else if (may_replay && home->held) {
        is_whole = !match_held(base, home->held);
    }
    subscriber_mark_changed(base);
    subscriber_wake(base);
    if (is_whole) return;
    home->lost.gaps++;
    notices_add_gap(&reader->notices,
                    "it may have had events before this consumer could reach its service");
}

/* A program that was ready before the store went back in time may have had newer values than the
 * restored ones. It gets only those that have been kept since the channel was loaded. */
static ncs_status start_place(consumer *reader, const Ncs__Interest *wanted, int64_t ready_for) {
    const channel *home = reader->base.member.channel;
    if (wanted->from != FROM_LAST || !channel_settings(home)->keep_last || ready_for <= 0 ||
        !was_ready_before_going_back(home, ready_for))
        return consumer_take_interest(reader, wanted, true);
    Ncs__Interest from_now = *wanted;
    from_now.from = 0;
    ncs_status status = consumer_take_interest(reader, &from_now, true);
    if (status) return status;
    return acceptance_repeat_last_from(&reader->base, home->backlog.positions.current.position);
}

static ncs_status make_place(const pattern *self, channel *home, int64_t ready_for, member **made) {
    bool is_durable = is_durable_on(self, home);
    int64_t limit = channel_settings(home)->max_consumers;
    if (!is_durable && limit && home->counts[KIND_CONSUMER] >= limit)
        return fail(NCS_LIMIT, "it is at MaxConsumers");
    member_facts facts = {.identity = identity_on(self, home),
                          .name = self->name,
                          .host = self->host,
                          .pid = self->pid,
                          .durable = is_durable ? self->durable : NULL};
    ncs_status status = quota_check(home->service, NULL, member_weight(&consumer_role));
    if (!status) status = member_new(&consumer_role, home, &facts, made);
    if (status) return status;
    consumer *reader = consumer_of(*made);
    if (is_durable && !self->released) (*made)->holder = self->key;
    reader->resumption.has_attached = true;
    consumer_set_read_only(reader, !has_right(self, home->service->tree, RIGHT_SUBSCRIBE, home));
    member_await_return(*made);
    status = start_place(reader, self->interest, ready_for);
    if (status)
        member_remove(*made, DISCARD_CLOSED, NULL);
    else
        subscriber_mark_changed(&reader->base);
    return status;
}

static void ensure_place(const pattern *self, channel *home, int64_t ready_for) {
    bool is_durable = is_durable_on(self, home);
    if (find_place(self, home) || (is_durable && durable_find(home, self->durable))) return;
    member *place = NULL;
    ncs_status status = is_durable || self->listening
                            ? make_place(self, home, ready_for, &place)
                            : fail(NCS_UNSUPPORTED, "it can have no durable place there");
    if (status && self->durable && !self->connection)
        log_write(home->service->host.log, NCS_LOG_WARNING,
                  "channel \"%s\" keeps no events for durable consumer \"%s\" of \"%.200s\", which "
                  "is away: %s",
                  home->name, self->durable, self->channels, ncs_last_error());
    if (status) return;
    if (self->listening && self->wants_suppliers)
        supplier_notices_start_early(&consumer_of(place)->delivery.suppliers, subscriber_of(place));
    if (self->inherited && has_had_events(home)) {
        home->lost.gaps++;
        notices_add_gap(&consumer_of(place)->notices,
                        "it kept no events for this durable consumer while that was away");
    } else {
        catch_up(consumer_of(place), self->interest, ready_for);
    }
}

/* Telling the client */

typedef struct found_channel {
    Ncs__Match match;
    identity identity;
} found_channel;

/* False if the pattern is not to have the channel. That includes one that it was kicked off. */
static bool describe(const pattern *self, const channel *home, found_channel *out) {
    if (!matches(self, home) || !has_right(self, home->service->tree, RIGHT_SEE_EVENTS, home))
        return false;
    *out = (found_channel){NCS__MATCH__INIT, identity_on(self, home)};
    out->match.channel = home->name;
    out->match.identity = WIRE_IDENTITY(out->identity);
    out->match.durable = is_durable_on(self, home);
    return !tombstones_refuse_client(&home->directory->tombstones, &out->identity);
}

static void tell(const pattern *self, Ncs__Match **channels, size_t count, bool complete) {
    Ncs__Matches body = NCS__MATCHES__INIT;
    body.channels = channels;
    body.n_channels = count;
    body.complete = complete;
    Ncs__Response notice = NCS__RESPONSE__INIT;
    SET_RESPONSE(notice, matches, MATCHES, &body);
    if (self->listening) pattern_respond(self, &notice);
}

void pattern_cover_all(pattern *self, int64_t ready_for, bool returning) {
    const table *channels = &self->directory->channels;
    found_channel *found = calloc(table_count(channels) + 1, sizeof *found);
    Ncs__Match **pointers = calloc(table_count(channels) + 1, sizeof(void *));
    size_t count = 0;
    TABLE_EACH (home, channels, channel, in_directory) {
        if (!found || !pointers || !describe(self, home, &found[count])) continue;
        pointers[count] = &found[count].match;
        if (pointers[count++]->durable || !returning) ensure_place(self, home, ready_for);
    }
    /* Without the memory its connection ends, and it asks again. */
    if (found && pointers)
        tell(self, pointers, count, true);
    else
        connection_send(self->connection, NULL, NULL);
    free(found);
    free(pointers);
}

static void cover(const pattern *self, channel *home) {
    found_channel found;
    if (!describe(self, home, &found)) return;
    ensure_place(self, home, 0);
    tell(self, &(Ncs__Match *){&found.match}, 1, false);
}

void patterns_cover_channel(channel *home) {
    PATTERN_EACH (each, home->directory) cover(each, home);
}

void patterns_cover_granted(directory *all, const cdb *earlier) {
    PATTERN_EACH (each, all) {
        /* A durable place needs more than the right to read. */
        right needed = each->durable ? RIGHT_SUBSCRIBE : RIGHT_SEE_EVENTS;
        if (!*each->key.text) continue;
        TABLE_EACH (home, &all->channels, channel, in_directory) {
            bool was_whole = has_right(each, earlier, needed, home) &&
                             has_right(each, all->service->tree, needed, home);
            if (!was_whole) cover(each, home);
        }
    }
}

/* The client's attach request */

/* A client that lost its right to the channel comes back as a new one, with the same identity. */
void pattern_place_resume(member *place, const Ncs__Attach *attach) {
    if (!attach->session) flight_mark_redelivered(&consumer_of(place)->flight);
}

void pattern_place_begin(member *place, const Ncs__Attach *attach) {
    const Ncs__Interest *wanted = attach->consumer->interest;
    if (!attach->session) catch_up(consumer_of(place), wanted, wanted->ready_for);
}

/* Removing places */

void pattern_drop_unused_places(const pattern *self) {
    TABLE_EACH (home, &self->directory->channels, channel, in_directory) {
        member *place = matches(self, home) ? find_place(self, home) : NULL;
        if (place && !place->attempt && !place->durable) member_remove(place, DISCARD_CLOSED, NULL);
    }
}

void pattern_kick_places(const pattern *self, const char *reason) {
    TABLE_EACH (home, &self->directory->channels, channel, in_directory) {
        member *place =
            self->durable && matches(self, home) ? durable_find(home, self->durable) : NULL;
        if (!place) continue;
        if (place->connection) member_shut_out(place, reason);
        member_remove(place, DISCARD_KICKED,
                      subscriber_of(place)->queue.pending ? "an operator kicked it" : NULL);
    }
}
