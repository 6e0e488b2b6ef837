/* Sampling a channel's events for a watcher. */
#include "ncservice/engine/roles/watcher.h"

#include "ncservice/engine/channel/announce.h"
#include "ncservice/engine/channel/selector.h"
#include "ncservice/engine/channel/subscribe.h"
#include "ncservice/engine/core/transfer.h"
#include "ncservice/engine/roles/sampler.h"

/* The samplers' prices in nanoseconds: so each second 200 events or 1 MB are sent, and 50,000
 * events or 100 MB are put to its filters. */
enum { PER_EVENT_SENT = 5000000, PER_BYTE_SENT = 1000, PER_LOOK = 20000, PER_BYTE_SEEN = 10 };
/* A type that has not had a turn for so long is favoured, so it shows amid a flood of others. */
#define RARE SECOND
/* A larger event costs only the whole credit, so that small ones soon show again. Its full price
 * sets when the next such event may follow. */
enum { LARGE_EVENT = SAMPLER_CREDIT / PER_BYTE_SENT };
#define NOTICE_INTERVAL (100 * MILLISECOND)

enum { WINDOW_EVENTS = 512, WINDOW_BYTES = 1024 * 1024 };

typedef struct watcher {
    member member;
    selector selector;
    bool ready, suspended;
    bool is_new; /* it has been shown nothing of this channel, also on an earlier connection */
    announcements announced;
    sampler looking, sending; /* choose what is put to the filters, and what is sent */
    int64_t next_large;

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

static bool may_send(const watcher *self, uint32_t size, int64_t now) {
    return (size <= LARGE_EVENT || now >= self->next_large) && !self->suspended &&
           self->sent - self->settled < WINDOW_EVENTS && self->flight_bytes < WINDOW_BYTES &&
           transfer_may_send(self->member.connection, size);
}

static void warn_once(void *user, subscription_filter *failed, const bound_filter *bound,
                      const filter_fault *fault) {
    if (failed->warned) return;
    char cause[ERROR_SIZE];
    filter_explain(bound, fault, cause, sizeof cause);
    subscription_filter_warn(failed, user, cause);
}

/* These two are offered the next `count` events of a type, of which the first has that size. They
 * return how many to skip, or 0 once they have paid for the first. */

static uint32_t offer_to_filters(watcher *self, type_match *type, uint32_t count, uint32_t size,
                                 int64_t now) {
    int64_t price = PER_LOOK + (int64_t)size * PER_BYTE_SEEN;
    uint32_t passed = sampler_offer(&self->looking, now, count, price, now >= type->next_look);
    if (!passed) type->next_look = now + RARE;
    return passed;
}

static uint32_t offer_to_send(watcher *self, type_match *type, uint32_t count, uint32_t size,
                              int64_t now) {
    if (!may_send(self, size, now)) return count;
    int64_t price = MAX(PER_EVENT_SENT, (int64_t)size * PER_BYTE_SENT);
    uint32_t passed = sampler_offer(&self->sending, now, count, MIN(price, SAMPLER_CREDIT),
                                    now >= type->next_sample);
    if (passed) return passed;
    type->next_sample = now + RARE;
    if (size > LARGE_EVENT) self->next_large = now + price;
    self->sizes[self->sent++ % WINDOW_EVENTS] = size;
    self->flight_bytes += size;
    return 0;
}

/* Fills `spans` with the events to send, and counts the others that the watcher may have wanted. In
 * a batch of one type it steps over those, so they cost nothing. */
static size_t choose(watcher *self, type_match *types, const entry *batch, const batch_map *map,
                     span spans[static WINDOW_EVENTS]) {
    int64_t now = self->member.channel->service->now.steady;
    sampler_advance(&self->looking, now);
    sampler_advance(&self->sending, now);
    size_t count = 0;
    uint32_t skipped = 0;
    for (uint32_t i = 0, passed; i < batch->count; i += MAX(passed, 1U)) {
        type_match *type = &types[map->offers[i]];
        uint32_t size = map->offsets[i + 1] - map->offsets[i];
        uint32_t alike = map->one_offer ? batch->count - i : 1;
        passed = alike;
        if (!type->subscription) continue;
        passed = type->filters ? offer_to_filters(self, type, alike, size, now) : 0;
        if (!passed && type->filters) {
            event_record raw = batch_record(batch->frame, map, i);
            if (!type_match_wants(type, &raw, batch->accepted.utc, warn_once, &self->member))
                continue;
            alike = 1;
        }
        if (!passed) passed = offer_to_send(self, type, alike, size, now);
        if (!passed) spans[count++] = (span){i, 1};
        skipped += passed;
    }
    skip(self, skipped);
    return count;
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
                              .position = entry_public_position(batch) + spans->first,
                              .accepted = batch->accepted.utc};
    if (head) delivery_write_header(head->data, &header);
    transfer_send(self->member.connection, head, part);
    blob_release(head);
    blob_release(part);
}

static void accepted(member *base, entry *batch, const batch_map *map) {
    watcher *self = watcher_of(base);
    if (!self->ready || !base->connection) return;
    type_match *types = selector_matches(&self->selector, batch->source);
    if (!types) {
        skip(self, batch->count);
        return;
    }
    span spans[WINDOW_EVENTS];
    size_t count = choose(self, types, batch, map, spans);
    /* A delivery has one position, so each run of consecutive events is one. */
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && spans[end].first == spans[end - 1].first + 1) end++;
        send_spans(self, batch, spans + first, end - first);
    }
}

/* The role */

static void show_first_events(watcher *self) {
    if (!self->ready || !self->is_new) return;
    self->is_new = false;
    const channel *home = self->member.channel;
    batch_map *map = &home->service->map;
    for (uint32_t i = 0; i < home->first.count; i++)
        if (!batch_scan(home->first.copies[i]->frame, map))
            accepted(&self->member, home->first.copies[i], map);
    skip(self, (uint32_t)MIN(home->first.skipped, UINT32_MAX));
}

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
    uint64_t session = request->attach->session;
    self->is_new = !session || runtime_is_earlier_session(base->channel->service, session);
    base->session = runtime_new_session(base->channel->service);
    self->sent = self->settled = self->skipped = self->flight_bytes = 0;
    Ncs__Attached attached = NCS__ATTACHED__INIT;
    status = member_confirm_attach(base, request, &attached);
    if (!status) show_first_events(self);
    return status;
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
        show_first_events(self);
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
