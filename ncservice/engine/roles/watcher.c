/* Watchers. */
#include "ncservice/engine/roles/watcher.h"

#include <stdlib.h>

#include "ncservice/engine/attach.h"
#include "ncservice/engine/backlog/entry.h"
#include "ncservice/engine/backlog/source.h"
#include "ncservice/engine/channel/announce.h"
#include "ncservice/engine/channel/channel.h"
#include "ncservice/engine/channel/selector.h"
#include "ncservice/engine/requests.h"
#include "ncservice/engine/roles/consumer/notices.h"

/* A watcher earns time as it passes, and spends it at these prices in nanoseconds: so each second
 * 200 events or 1 MB are sent, or 50,000 events or 100 MB are put to its filters. */
enum { PER_EVENT_SENT = 5000000, PER_BYTE_SENT = 1000, PER_LOOK = 20000, PER_BYTE_SEEN = 10 };

/* How far ahead it may spend. A type that it has not looked at for RARE may go twice as far, so a
 * rare one shows amid a flood of others. */
#define CREDIT SECOND
#define RARE SECOND

#define TELLING_INTERVAL (100 * MILLISECOND)

enum { WINDOW_EVENTS = 512, WINDOW_BYTES = 1024 * 1024 };

typedef struct watcher {
    member member;
    interest interest;
    bool ready, suspended;
    table routings, introductions; /* by source */
    int64_t spent_until;

    /* Of this session, which lasts for one connection. */
    uint64_t sent, settled, skipped;
    uint32_t sizes[WINDOW_EVENTS]; /* of the events in flight, by their numbers */
    uint64_t flight_bytes;
    timer telling;
} watcher;

static watcher *watcher_of(const member *base) {
    return OWNER_OF(base, watcher, member);
}

/* Sources */

static void lose_interest(watcher *self) {
    routings_clear(&self->routings);
    interest_free(&self->interest);
}

void watchers_forget(const source *gone) {
    LIST_EACH (each, &gone->channel->roles[ROLE_WATCHER], watcher, member.in_channel) {
        routings_forget(&each->routings, gone);
        introduction_end(&each->introductions, &each->member, gone);
    }
}

/* Showing */

static void tell_skipped(timer *fired) {
    watcher *self = OWNER_OF(fired, watcher, telling);
    Ncs__Losses losses = NCS__LOSSES__INIT;
    losses.skipped = self->skipped;
    Ncs__Response notice = NCS__RESPONSE__INIT;
    SET_RESPONSE(notice, losses, LOSSES, &losses);
    member_respond(&self->member, &notice);
}

static void skip(watcher *self, uint32_t count) {
    engine *owner = self->member.channel->engine;
    self->skipped += count;
    if (count && !timer_is_set(&self->telling))
        timer_set(&owner->timers, &self->telling, owner->now.steady + TELLING_INTERVAL);
}

static bool can_afford(const watcher *self, const route *way, int64_t now) {
    return self->spent_until < now + (now >= way->next_look ? 2 * CREDIT : CREDIT) &&
           !self->suspended && self->sent - self->settled < WINDOW_EVENTS &&
           self->flight_bytes < WINDOW_BYTES;
}

static void warn_once(void *user, condition *failed, const bound_filter *bound,
                      const filter_fault *fault) {
    if (failed->warned) return;
    char cause[ERROR_SIZE];
    filter_explain(bound, fault, cause, sizeof cause);
    news_warn(user, failed, cause);
}

/* Pays for looking at the event, and if it is chosen for sending it. */
static bool choose(watcher *self, route *way, const entry *batch, const batch_map *map,
                   uint32_t index) {
    uint32_t size = map->offsets[index + 1] - map->offsets[index];
    event_record raw = batch_record(batch->frame, map, index);
    way->next_look = self->member.channel->engine->now.steady + RARE;
    if (!route_passes(way, &raw, batch->accepted.utc, warn_once, &self->member)) {
        self->spent_until += PER_LOOK + (int64_t)size * PER_BYTE_SEEN;
        return false;
    }
    self->spent_until += MAX(PER_EVENT_SENT, (int64_t)size * PER_BYTE_SENT);
    self->sizes[self->sent++ % WINDOW_EVENTS] = size;
    self->flight_bytes += size;
    return true;
}

static void send_spans(watcher *self, entry *batch, const span *spans, size_t count) {
    const source *from = batch->source;
    bool introduced = introduction_make(&self->introductions, &self->member, from);
    blob *part = introduced ? entry_extract(batch, spans, count) : NULL;
    blob *head = part ? blob_new(DELIVERY_HEADER_SIZE) : NULL;
    delivery_header header = {.handle = self->member.handle,
                              .source = from->id,
                              .floor = MIN(batch->sequence - 1, from->settled),
                              .deadline = NEVER};
    if (head) delivery_write_header(head->data, &header);
    const connection *client = self->member.connection;
    client->engine->host.send(client->peer, head, part);
    blob_release(head);
    blob_release(part);
}

static void show(watcher *self, entry *batch, const batch_map *map) {
    int64_t now = self->member.channel->engine->now.steady;
    const routing *ways = routings_open(&self->routings, &self->interest, batch->source);
    span spans[WINDOW_EVENTS];
    size_t count = 0;
    uint32_t skipped = ways ? 0 : batch->count;
    self->spent_until = MAX(self->spent_until, now);
    for (uint32_t i = 0; ways && i < batch->count; i++) {
        route *way = &ways->routes[map->offers[i]];
        bool affordable = way->subscription && can_afford(self, way, now);
        if (affordable && choose(self, way, batch, map, i)) spans[count++] = (span){i, 1};
        if (affordable) continue;
        if (way->subscription) skipped += map->one_offer ? batch->count - i : 1;
        if (map->one_offer) break;
    }
    if (count) send_spans(self, batch, spans, count);
    skip(self, skipped);
}

void watchers_show(entry *accepted, const batch_map *map) {
    channel *home = accepted->source->channel;
    LIST_EACH (each, &home->roles[ROLE_WATCHER], watcher, member.in_channel) {
        if (!each->ready || !each->member.connection) continue;
        if (!map && !batch_scan(accepted->frame, &home->engine->map)) map = &home->engine->map;
        if (map) show(each, accepted, map);
    }
}

/* The role */

static ncs_status take_interest(watcher *self, const Ncs__Interest *sent) {
    if (!sent || sent->from) return fail(NCS_INVALID, "a watcher sees only new events");
    interest wants;
    ncs_status status = interest_read(&self->member, sent, &self->interest, &wants);
    if (status) return status;
    lose_interest(self);
    self->interest = wants;
    member_weigh(&self->member, wants.weight);
    self->ready = sent->ready;
    self->suspended = sent->suspended;
    return NCS_OK;
}

static ncs_status create(member *base) {
    base->fleeting = true;
    watcher_of(base)->telling.fire = tell_skipped;
    return NCS_OK;
}

static ncs_status attach(member *base, const Ncs__Request *request) {
    watcher *self = watcher_of(base);
    const Ncs__ConsumerState *state = request->attach->consumer;
    if (*state->durable || *state->group)
        return fail(NCS_INVALID, "a watcher can be neither durable nor in a group");
    ncs_status status = take_interest(self, state->interest);
    if (status) return status;
    base->session = base->channel->engine->next_session++;
    self->sent = self->settled = self->skipped = self->flight_bytes = 0;
    Ncs__Attached attached = NCS__ATTACHED__INIT;
    return attach_confirm(base, request, &attached);
}

static ncs_status serve(member *base, const Ncs__Request *request) {
    watcher *self = watcher_of(base);
    const connection *client = base->connection;
    ncs_status status = NCS_OK;
    switch (request->body_case) {
    case NCS__REQUEST__BODY_ACK:
        if (request->ack->settled > self->sent)
            return fail(NCS_PROTOCOL, "an acknowledgement does not fit what was sent");
        while (self->settled < request->ack->settled)
            self->flight_bytes -= self->sizes[self->settled++ % WINDOW_EVENTS];
        break;
    case NCS__REQUEST__BODY_INTEREST:
        status = take_interest(self, request->interest);
        break;
    case NCS__REQUEST__BODY_DRAIN: /* all that it will get is ahead of the answer */
        if (self->skipped) tell_skipped(&self->telling);
        break;
    case NCS__REQUEST__BODY_DETACH:
        member_remove(base, DISCARD_CLOSED, NULL);
        break;
    default:
        status = fail(NCS_UNSUPPORTED, "the service knows no such request of a watcher");
    }
    connection_answer(client, request, status);
    return NCS_OK;
}

static void disconnect(member *base) {
    timer_cancel(&base->channel->engine->timers, &watcher_of(base)->telling);
    introductions_clear(&watcher_of(base)->introductions);
}

static uint64_t destroy(member *base, outcome reason) {
    (void)reason;
    lose_interest(watcher_of(base));
    return 0;
}

const role watcher_role = {
    ROLE_WATCHER, "watcher", sizeof(watcher), create, attach, serve, disconnect, destroy,
};
