/* Sampling a channel's events for a watcher. */
#include "ncservice/engine/roles/watcher.h"

#include "ncservice/engine/channel/announce.h"
#include "ncservice/engine/channel/selector.h"
#include "ncservice/engine/channel/subscribe.h"
#include "ncservice/engine/core/transfer.h"

/* A watcher earns time as it passes, and spends it at these prices in nanoseconds: so each second
 * 200 events or 1 MB are sent, or 50,000 events or 100 MB are put to its filters. */
enum { PER_EVENT_SENT = 5000000, PER_BYTE_SENT = 1000, PER_LOOK = 20000, PER_BYTE_SEEN = 10 };
/* How far ahead it may spend. A type that it has not looked at for RARE may go twice as far, so a
 * rare one shows amid a flood of others. */
#define CREDIT SECOND
#define RARE SECOND
/* A larger event costs only the whole credit, so that small ones soon show again. Its full price
 * sets when the next such event may follow. */
enum { LARGE_EVENT = CREDIT / PER_BYTE_SENT };
#define NOTICE_INTERVAL (100 * MILLISECOND)

enum { WINDOW_EVENTS = 512, WINDOW_BYTES = 1024 * 1024 };

typedef struct watcher {
    member member;
    selector selector;
    bool ready, suspended;
    announcements announced;
    int64_t spent_until, next_large;

    /* Of this session, which lasts for one connection. */
    uint64_t sent, settled, skipped;
    uint32_t sizes[WINDOW_EVENTS]; /* of the events in flight, by their numbers */
    uint64_t flight_bytes;
    timer notice; /* of the skipped events */
} watcher;

static watcher *watcher_of(const member *base) {
    return OWNER_OF(base, watcher, member);
}

/* Sampling */

static void tell_skipped(timer *fired) {
    watcher *self = OWNER_OF(fired, watcher, notice);
    Ncs__Losses losses = NCS__LOSSES__INIT;
    losses.skipped = self->skipped;
    Ncs__Response notice = NCS__RESPONSE__INIT;
    SET_RESPONSE(notice, losses, LOSSES, &losses);
    member_respond(&self->member, &notice);
}

static void skip(watcher *self, uint32_t count) {
    self->skipped += count;
    if (count && !timer_is_set(&self->notice))
        runtime_set_timer(self->member.channel->service, &self->notice, NOTICE_INTERVAL);
}

static bool can_afford(const watcher *self, const type_match *type, uint32_t size, int64_t now) {
    return self->spent_until < now + (now >= type->next_sample ? 2 * CREDIT : CREDIT) &&
           (size <= LARGE_EVENT || now >= self->next_large) && !self->suspended &&
           self->sent - self->settled < WINDOW_EVENTS && self->flight_bytes < WINDOW_BYTES;
}

static void warn_once(void *user, subscription_filter *failed, const bound_filter *bound,
                      const filter_fault *fault) {
    if (failed->warned) return;
    char cause[ERROR_SIZE];
    filter_explain(bound, fault, cause, sizeof cause);
    subscription_filter_warn(failed, user, cause);
}

/* Pays for looking at the event, and if it is chosen for sending it. */
static bool choose(watcher *self, type_match *type, const entry *batch, const batch_map *map,
                   uint32_t index) {
    uint32_t size = map->offsets[index + 1] - map->offsets[index];
    event_record raw = batch_record(batch->frame, map, index);
    int64_t now = self->member.channel->service->now.steady;
    type->next_sample = now + RARE;
    if (!type_match_wants(type, &raw, batch->accepted.utc, warn_once, &self->member)) {
        self->spent_until += PER_LOOK + (int64_t)size * PER_BYTE_SEEN;
        return false;
    }
    int64_t price = MAX(PER_EVENT_SENT, (int64_t)size * PER_BYTE_SENT);
    self->spent_until += MIN(price, CREDIT);
    if (size > LARGE_EVENT) self->next_large = now + price;
    self->sizes[self->sent++ % WINDOW_EVENTS] = size;
    self->flight_bytes += size;
    return true;
}

static void send_spans(watcher *self, entry *batch, const span *spans, size_t count) {
    const source *from = batch->source;
    bool announced = announce_source(&self->announced, &self->member, from);
    blob *part = announced ? entry_extract(batch, spans, count) : NULL;
    blob *head = part ? blob_new(DELIVERY_HEADER_SIZE) : NULL;
    delivery_header header = {.handle = self->member.handle,
                              .source = from->id,
                              .floor = MIN(batch->sequence - 1, from->settled),
                              .deadline = NEVER,
                              .position = entry_public_position(batch) + spans->first};
    if (head) delivery_write_header(head->data, &header);
    transfer_send(self->member.connection, head, part);
    blob_release(head);
    blob_release(part);
}

static void accepted(member *base, entry *batch, const batch_map *map) {
    watcher *self = watcher_of(base);
    if (!self->ready || !base->connection) return;
    int64_t now = base->channel->service->now.steady;
    type_match *types = selector_matches(&self->selector, batch->source);
    span spans[WINDOW_EVENTS];
    size_t count = 0;
    uint32_t skipped = types ? 0 : batch->count;
    self->spent_until = MAX(self->spent_until, now);
    for (uint32_t i = 0; types && i < batch->count; i++) {
        type_match *type = &types[map->offers[i]];
        uint32_t size = map->offsets[i + 1] - map->offsets[i];
        bool affordable = type->subscription && can_afford(self, type, size, now) &&
                          transfer_may_send(base->connection, size);
        if (affordable && choose(self, type, batch, map, i)) spans[count++] = (span){i, 1};
        if (affordable) continue;
        if (type->subscription) skipped += map->one_offer ? batch->count - i : 1;
        if (map->one_offer) break;
    }
    /* A delivery has one position, so each run of consecutive events is one. */
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && spans[end].first == spans[end - 1].first + 1) end++;
        send_spans(self, batch, spans + first, end - first);
    }
    skip(self, skipped);
}

/* The role */

static ncs_status take_interest(watcher *self, const Ncs__Interest *sent) {
    if (!sent || sent->from) return fail(NCS_INVALID, "a watcher sees only new events");
    subscriptions wanted;
    ncs_status status = subscribe_read(&self->member, sent, &self->selector.subscriptions, &wanted);
    if (status) return status;
    selector_set(&self->selector, &wanted);
    member_weigh(&self->member, wanted.weight);
    self->ready = sent->ready;
    self->suspended = sent->suspended;
    return NCS_OK;
}

static ncs_status create(member *base) {
    watcher_of(base)->notice.fire = tell_skipped;
    return NCS_OK;
}

static uint64_t destroy(member *base, outcome reason) {
    (void)reason;
    selector_free(&watcher_of(base)->selector);
    return 0;
}

static ncs_status attach(member *base, const Ncs__Request *request) {
    watcher *self = watcher_of(base);
    const Ncs__ConsumerState *state = request->attach->consumer;
    if (*state->durable || *state->group)
        return fail(NCS_INVALID, "a watcher can be neither durable nor in a group");
    ncs_status status = take_interest(self, state->interest);
    if (status) return status;
    base->session = runtime_new_session(base->channel->service);
    self->sent = self->settled = self->skipped = self->flight_bytes = 0;
    Ncs__Attached attached = NCS__ATTACHED__INIT;
    return member_confirm_attach(base, request, &attached);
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
        if (self->skipped) tell_skipped(&self->notice);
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
    timer_cancel(&base->channel->service->timers, &watcher_of(base)->notice);
    announce_reset(&watcher_of(base)->announced);
}

static void source_ended(member *base, uint32_t source_id, bool finished) {
    selector_forget_source(&watcher_of(base)->selector, source_id);
    announce_source_end(&watcher_of(base)->announced, base, source_id, finished);
}

const role watcher_role = {
    .kind = KIND_WATCHER,
    .noun = "watcher",
    .size = sizeof(watcher),
    .no_grace = true,
    .create = create,
    .destroy = destroy,
    .attach = attach,
    .serve = serve,
    .disconnect = disconnect,
    .accepted = accepted,
    .source_ended = source_ended,
};
