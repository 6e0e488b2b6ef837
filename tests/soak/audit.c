/* Brings every seat to rest, and then gives the checker what the services say. */
#include "tests/soak/audit.h"

#include "tests/soak/cast.h"
#include "tests/soak/counters.h"
#include "tests/soak/journal.h"
#include "tests/soak/retained.h"
#include "tests/soak/rights.h"
#include "tests/soak/tally.h"

#include <inttypes.h>
#include <jansson.h>
#include <signal.h>

static int64_t grace_over_at[SERVICES];

void audit_note_grace(int service, int64_t over_at) {
    grace_over_at[service] = over_at;
}

/* The steps of settling. Each returns whether the seat is through it, and else helps it along. */

static bool is_open(seat *at) {
    return at->opening && cast_is_free(at);
}

static bool is_resumed(seat *at) {
    if (!is_open(at)) return false;
    if (!at->opening->reader.suspended) return true;
    cast_tell(at, RESUME);
    return false;
}

static bool holds_nobody_up(seat *at) {
    verb operating = peers[OPERATING_PEER].doing;
    if (operating == REVIVE || operating == PURGE) return false;
    return at->role == WORKER || at->channel->traits & HOLDS_BACK ? is_resumed(at) : is_open(at);
}

static bool is_flushed(seat *at) {
    if (at->role != SUPPLIER) return true;
    if (!at->settled) cast_tell(at, FLUSH);
    return at->settled && at->opening->source.told == at->opening->source.count &&
           !at->opening->source.open_requests;
}

static bool is_drained(seat *at) {
    if (at->role == SUPPLIER || (at->opening && at->opening->reader.suspended)) return true;
    if (!at->settled) cast_tell(at, DRAIN);
    return at->settled;
}

static bool knows_suppliers(seat *at) {
    if (at->manner != WATCHDOG) return true;
    if (!at->opening) return false;
    const reader *watchdog = &at->opening->reader;
    size_t index = (size_t)(at->channel - channels);
    for (size_t i = 0; i < SUPPLIERS_A_CHANNEL; i++) {
        const opening *supplier = seats[index * SEATS_A_CHANNEL + i].opening;
        if (!supplier || !history_is_present(watchdog, &supplier->source)) return false;
    }
    return watchdog->present_count == SUPPLIERS_A_CHANNEL ||
           now_ms() < grace_over_at[index / KINDS];
}

static const char *promise_against_waiting(const seat *stuck) {
    if (stuck->manner == WATCHDOG) return "promise 5 or 11";
    if (stuck->channel->traits & COMMANDS) return "promise 5 or 12";
    for (const seat *at = seats; at < seats + SEATS; at++)
        if (at->channel == stuck->channel && at->opening && at->opening->reader.suspended)
            return "promise 4 or 5";
    return "promise 5";
}

static bool all_pass(bool (*step)(seat *), const char *goal, void (*wait)(void)) {
    for (int64_t deadline = now_ms() + SOAK_PATIENCE_MS * 3 / 2;; wait()) {
        bool passed = true, late = now_ms() > deadline;
        for (seat *at = seats; at < seats + SEATS; at++) {
            if (step(at)) continue;
            passed = false;
            if (late) journal_fault(promise_against_waiting(at), "%s never %s", at->name, goal);
        }
        if (passed || late) return passed;
    }
}

static void list_dead_letters(ncs_client *client, const seat *at) {
    uint64_t cursor = 0;
    do {
        char *text = NULL;
        if (ncs_admin_dead_letters(client, at->channel->name,
                                   at->role == WORKER ? "crew" : at->name, NULL, &cursor, &text)) {
            journal_fault("promise 8", "%s has no list of dead letters: %s", at->name,
                          ncs_last_error());
            return;
        }
        json_t *page = json_loads(text, JSON_ALLOW_NUL, NULL);
        require(page);
        for (size_t i = 0; i < json_array_size(page); i++) {
            json_t *body = json_object_get(json_array_get(page, i), "body");
            /* A frame is opaque, and has its number in the filterable data. */
            if (!json_is_object(body)) body = json_object_get(json_array_get(page, i), "data");
            history_dead_letter(at->place,
                                (uint64_t)json_integer_value(json_object_get(body, "number")));
        }
        json_decref(page);
        ncs_free(text);
    } while (cursor);
}

/* While nothing else changes them, so the count must be that of the list. */
static void purge_some_dead_letters(ncs_client *client) {
    size_t start = pick(SEATS);
    for (size_t i = 0; i < SEATS; i++) {
        const seat *at = &seats[(start + i) % SEATS];
        if (!at->place->dead) continue;
        journal_note("PURGE DEAD %s", at->name);
        uint64_t count = 0;
        ncs_status status = ncs_admin_purge_dead(
            client, at->channel->name, at->role == WORKER ? "crew" : at->name, NULL, &count);
        if (status || count != at->place->dead)
            journal_fault("promise 14",
                          "%s: %" PRIu64 " of %" PRIu64 " dead letters were purged: %s", at->name,
                          count, at->place->dead, status ? ncs_last_error() : "no error");
        tally_add(PURGED_DEAD_LETTERS, count);
        history_dead_letters_purged(at->place);
        return;
    }
}

static void audit_all(bool may_have_lapsed, bool calm) {
    ncs_client *client = rights_open_client(NULL, OPERATOR_KEY);
    /* A naming daemon that has just restarted may not know every service yet. */
    char *listed = NULL;
    WAIT_WITHIN(SOAK_PATIENCE_MS, ncs_admin_channels(client, &listed) == NCS_OK);
    ncs_free(listed);
    for (size_t i = 0; i < CHANNELS; i++)
        counters_audit(client, &channels[i], may_have_lapsed, calm);
    for (seat *at = seats; at < seats + SEATS; at++) {
        if (at->role == SUPPLIER && at->opening) history_audit_supplier(&at->opening->source);
        if (at->role == SUPPLIER || at->place != &at->own_place) continue;
        if (at->role == DURABLE || at->role == WORKER) list_dead_letters(client, at);
        history_audit(at->place, may_have_lapsed);
        counters_audit_dead(at->place);
    }
    history_audit_requests();
    for (size_t i = 0; i < CHANNELS; i++)
        if (channels[i].traits & RETAINS) retained_audit(client, &channels[i], pick);
    purge_some_dead_letters(client);
    (void)ncs_client_close(&client);
}

bool audit_round(void (*wait)(void), int64_t lapse_at, bool calm) {
    journal_note("SETTLE");
    for (seat *at = seats; at < seats + SEATS; at++) at->settled = false;
    bool settled = all_pass(holds_nobody_up, "opened", wait) &&
                   all_pass(is_flushed, "flushed", wait) && all_pass(is_drained, "drained", wait) &&
                   all_pass(is_resumed, "resumed", wait) &&
                   all_pass(knows_suppliers, "knew its suppliers", wait) &&
                   all_pass(is_drained, "drained", wait);
    if (!settled) {
        for (size_t i = 0; i < PEERS; i++) cast_end_peer(i, SIGKILL);
        return false;
    }
    audit_all(now_ms() >= lapse_at, calm);
    for (size_t i = 0; i < CHANNELS; i++) history_channel_audited(&channels[i]);
    return true;
}
