/* Reads a channel's counters, and compares their changes with the history. */
#include "tests/soak/counters.h"

#include "tests/soak/journal.h"
#include "tests/soak/seats.h"
#include "tests/soak/tally.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static int64_t number_at(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

static const char *text_at(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

json_t *counters_read(ncs_client *client, const channel_history *channel) {
    char *text = NULL;
    if (ncs_admin_info(client, channel->name, &text)) {
        journal_fault("promise 15", "%s has no counters: %s", channel->name, ncs_last_error());
        return NULL;
    }
    json_t *info = json_loads(text, JSON_ALLOW_NUL, NULL);
    require(info);
    ncs_free(text);
    return info;
}

/* A plain consumer's dead namesakes stay listed for a while, with lower ids. */
static const json_t *find_entry(const json_t *info, const seat *at) {
    if (at->role == WORKER) return json_array_get(json_object_get(info, "groups"), 0);
    const json_t *all = json_object_get(info, "consumers"), *found = NULL;
    for (size_t i = 0; i < json_array_size(all); i++) {
        const json_t *each = json_array_get(all, i);
        if (strncmp(text_at(each, "name"), at->name, strlen(at->name)) == 0 &&
            json_is_true(json_object_get(each, "connected")) &&
            json_is_true(json_object_get(each, "ready")) &&
            (!found || number_at(each, "id") > number_at(found, "id")))
            found = each;
    }
    return found;
}

static bool has_own_place(const seat *at) {
    return at->role != SUPPLIER && at->place == &at->own_place;
}

static const seat *find_unsettled(const json_t *info, const channel_history *channel) {
    const seat *first = seats_of(channel);
    for (const seat *at = first; at < first + SEATS_A_CHANNEL; at++) {
        if (!has_own_place(at)) continue;
        const json_t *entry = find_entry(info, at);
        if (!entry || number_at(entry, "pending")) return at;
    }
    return NULL;
}

/* The last acknowledgements may still be on their way. */
static json_t *read_settled(ncs_client *client, const channel_history *channel) {
    for (int64_t deadline = now_ms() + SOAK_PATIENCE_MS;; pause_ms(20)) {
        json_t *info = counters_read(client, channel);
        const seat *unsettled = info ? find_unsettled(info, channel) : NULL;
        if (!unsettled) return info;
        if (now_ms() > deadline) {
            journal_fault("promise 15", "%s has drained, and is unlisted or has events pending",
                          unsettled->name);
            return info;
        }
        json_decref(info);
    }
}

static counters counters_in(const json_t *entry, const char *delivered) {
    return (counters){entry != NULL,
                      number_at(entry, "accepted"),
                      number_at(entry, delivered),
                      number_at(entry, "discarded"),
                      number_at(entry, "superseded"),
                      number_at(entry, "dead")};
}

static counters change_of(counters before, counters now) {
    return (counters){before.known && now.known,          now.accepted - before.accepted,
                      now.delivered - before.delivered,   now.discarded - before.discarded,
                      now.superseded - before.superseded, now.dead - before.dead};
}

static bounds exactly(int64_t count) {
    return (bounds){count, count};
}

static void expect(const char *name, const char *counter, int64_t change, bounds seen) {
    if (change < seen.least || change > seen.most)
        journal_fault("promise 15",
                      "%s: the service counts %" PRId64 " %s, and the clients from %" PRId64
                      " to %" PRId64,
                      name, change, counter, seen.least, seen.most);
}

static void compare_place(const place *at, counters change, int64_t accepted,
                          bool may_have_lapsed) {
    bounds owed = at->filtered ? history_accepted(at->channel, true) : exactly(accepted);
    expect(at->name, "owed", change.delivered + change.dead + change.superseded + change.discarded,
           owed);

    int64_t untold = (int64_t)at->dismissed;
    bounds handled = exactly((int64_t)at->handled),
           discarded = exactly((int64_t)at->discarded + untold);
    bool lost_track = at->reader_died || may_have_lapsed;
    if (lost_track || at->channel->service_restarted) handled.least -= change.superseded;
    if (lost_track) {
        handled.least -= (int64_t)at->discarded;
        discarded.least = untold;
    }
    expect(at->name, "handled", change.delivered, handled);
    expect(at->name, "discarded", change.discarded, discarded);
    if (!at->latest) expect(at->name, "superseded", change.superseded, exactly(0));
    bool exact = owed.least == owed.most && handled.least == handled.most;
    tally_add(exact ? EXACT_PLACES : BOUNDED_PLACES, 1);
}

static void note_entry(const char *name, const json_t *entry) {
    char *discards = json_dumps(json_object_get(entry, "discards"), JSON_COMPACT);
    journal_note("COUNTERS %s id %" PRId64 " accepted %" PRId64 " delivered %" PRId64
                 " dead %" PRId64 " superseded %" PRId64 " %s",
                 name, number_at(entry, "id"), number_at(entry, "accepted"),
                 number_at(entry, "delivered") + number_at(entry, "events"),
                 number_at(entry, "dead"), number_at(entry, "superseded"),
                 discards ? discards : "");
    free(discards);
}

void counters_audit(ncs_client *client, channel_history *channel, bool may_have_lapsed, bool calm) {
    if (channel->traits & COMMANDS) return;
    json_t *info = read_settled(client, channel);
    note_entry(channel->name, info);
    counters now = counters_in(info, "delivered"), total = change_of(channel->counted, now);
    channel->counted = now;
    bool kept = total.known && (channel->traits & PERSISTENT || !channel->service_died);
    if (kept) expect(channel->name, "accepted", total.accepted, history_accepted(channel, false));
    bool undisturbed = calm && !channel->reader_died && !channel->service_died;
    if (kept && undisturbed && !(channel->traits & PATTERNS)) {
        expect(channel->name, "handled", total.delivered, exactly((int64_t)channel->handled));
        tally_add(EXACT_CHANNELS, 1);
    }
    int64_t dead = 0;
    for (seat *at = seats_of(channel); at < seats_of(channel) + SEATS_A_CHANNEL; at++) {
        if (!has_own_place(at)) continue;
        const json_t *entry = find_entry(info, at);
        note_entry(at->name, entry);
        tally_add(SAME_HOST_CONSUMERS, strcmp(text_at(entry, "transport"), "same-host") == 0);
        tally_add(TCP_CONSUMERS, strcmp(text_at(entry, "transport"), "zeromq") == 0);
        counters own = counters_in(entry, at->role == WORKER ? "events" : "delivered");
        counters change = change_of(at->place->counted, own);
        at->place->counted = own;
        dead += own.dead;
        bool cannot_lapse = calm || at->role == WORKER || at->role == DURABLE;
        if (kept && change.known && (cannot_lapse || !may_have_lapsed))
            compare_place(at->place, change, total.accepted, may_have_lapsed && !calm);
    }
    expect(channel->name, "dead", now.dead, exactly(dead));
    json_decref(info);
}

void counters_audit_dead(const place *at) {
    if (at->counted.known) expect(at->name, "dead", at->counted.dead, exactly((int64_t)at->dead));
}
