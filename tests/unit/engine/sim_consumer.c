/* A simulated consumer. */
#include "tests/unit/engine/sim_consumer.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct known_source {
    identity identity;
    uint32_t id;
    uint32_t offers; /* a bit for each that was introduced; 0 while the id does not hold */
    uint64_t floor;
} known_source;

static sim_consumer *consumer_of(peer *base) {
    return OWNER_OF(base, sim_consumer, peer);
}

sim_arrival *arrival_at(const sim_consumer *self, uint64_t place) {
    assert_true(place < self->received);
    return (sim_arrival *)self->arrivals.data + place;
}

/* Sources */

static known_source *source_at(const sim_consumer *self, size_t i) {
    if (i >= self->sources.size / sizeof(known_source)) return NULL;
    return (known_source *)self->sources.data + i;
}

static known_source *source_by_id(const sim_consumer *self, uint32_t id) {
    known_source *each;
    for (size_t i = 0; (each = source_at(self, i)); i++)
        if (each->offers && each->id == id) break;
    assert_non_null(each);
    return each;
}

static void learn_source(sim_consumer *self, const Ncs__Source *notice) {
    known_source added = {0}, *known;
    assert_true(identity_read(&added.identity, notice->identity.data, notice->identity.len));
    size_t i = 0;
    while ((known = source_at(self, i)) && !identity_equal(&known->identity, &added.identity)) i++;
    if (!known) buffer_append(&self->sources, &added, sizeof added);
    known = source_at(self, i);
    known->id = notice->id;
    for (i = 0; i < notice->n_offers; i++) known->offers |= 1U << notice->offers[i]->id;
}

/* Receiving */

static void on_delivery(peer *base, const delivery_header *header, const blob *batch) {
    static batch_map map;
    sim_consumer *self = consumer_of(base);
    known_source *from = source_by_id(self, header->source);
    from->floor = MAX(from->floor, header->floor);
    assert_int_equal(batch_scan(batch, &map), NCS_OK);
    for (uint32_t i = 0; i < map.header.count; i++) {
        event_record event = batch_record(batch, &map, i);
        assert_true(from->offers >> event.offer & 1);
        assert_true(map.header.base + event.index > from->floor);
        uint32_t number = event.body_size >= sizeof number ? get32(event.body) : 0;
        sim_arrival added = {.number = number, .header = *header, .first = i == 0};
        added.position = header->position + (header->flags & DELIVERY_SPARSE ? event.index : i);
        buffer_append(&self->arrivals, &added, sizeof added);
    }
    assert_false(self->arrivals.failed);
    self->received += map.header.count;
    self->received_until = MAX(self->received_until, header->end);
}

static void on_attached(sim_consumer *self, const Ncs__Attached *attached) {
    known_source *each;
    for (size_t i = 0; (each = source_at(self, i)); i++) each->offers = 0;
    if (attached->session == self->peer.session) return;
    self->sessions++;
    self->kept = attached->kept;
    self->gap = attached->gap;
    self->told = attached->told ? *attached->told : (Ncs__Losses)NCS__LOSSES__INIT;
    self->dropped = attached->dropped ? *attached->dropped : (Ncs__Dropped)NCS__DROPPED__INIT;
    if (!attached->kept) self->received_until = 0;
    self->arrivals.size = self->received = self->shown = 0;
    ncs__ack__init(&self->ack);
    ncs__losses__init(&self->losses);
}

static void on_response(peer *base, const Ncs__Response *response) {
    sim_consumer *self = consumer_of(base);
    switch (response->body_case) {
    case NCS__RESPONSE__BODY_ATTACHED:
        on_attached(self, response->attached);
        self->maximum_batch_size = response->attached->settings->maximum_batch_size;
        break;
    case NCS__RESPONSE__BODY_SETTINGS:
        self->maximum_batch_size = response->settings->maximum_batch_size;
        break;
    case NCS__RESPONSE__BODY_SOURCE:
        learn_source(self, response->source);
        break;
    case NCS__RESPONSE__BODY_FORGET:
        source_by_id(self, response->forget->id)->offers = 0;
        self->forgotten++;
        self->finished += response->forget->finished != 0;
        break;
    case NCS__RESPONSE__BODY_LOSSES:
        self->losses = *response->losses;
        self->losses.gap_cause = NULL;
        break;
    case NCS__RESPONSE__BODY_SUPERSEDED:
        self->superseded = response->superseded->total;
        break;
    case NCS__RESPONSE__BODY_SUSPENSION:
        self->suspension = *response->suspension;
        break;
    case NCS__RESPONSE__BODY_WARNING:
        self->warnings++;
        snprintf(self->warning, sizeof self->warning, "%s", response->warning->text);
        break;
    default:
        break;
    }
}

/* Life */

static void destroy(peer *base) {
    buffer_free(&consumer_of(base)->arrivals);
    buffer_free(&consumer_of(base)->sources);
    buffer_free(&consumer_of(base)->text);
}

sim_consumer *new_consumer(const char *name) {
    static const peer_role role = {on_response, on_delivery, destroy};
    sim_consumer *self = peer_new(sizeof *self, &role, name);
    ncs__ack__init(&self->ack);
    return self;
}

sim_consumer *add_consumer(const char *name, sim_interest wants) {
    sim_consumer *self = new_consumer(name);
    self->wants = wants;
    if (attach_consumer(self)) fail_msg("%s", self->peer.error);
    return self;
}

typedef struct wire_interest {
    Ncs__Interest interest;
    Ncs__Subscription subscriptions[SIM_SUBSCRIPTIONS], *list[SIM_SUBSCRIPTIONS];
} wire_interest;

static void add_subscription(wire_interest *out, const struct sim_subscription *wanted) {
    size_t place = out->interest.n_subscriptions++;
    Ncs__Subscription *added = out->list[place] = &out->subscriptions[place];
    ncs__subscription__init(added);
    added->domain = WIRE_TEXT("*");
    added->type = WIRE_TEXT(wanted->type);
    added->filters = (char **)wanted->filters;
    while (added->n_filters < SIM_FILTERS && wanted->filters[added->n_filters]) added->n_filters++;
}

static Ncs__Interest *write_interest(const sim_interest *wants, wire_interest *out) {
    static const struct sim_subscription everything = {.type = "*"};
    ncs__interest__init(&out->interest);
    out->interest.subscriptions = out->list;
    for (size_t i = 0; i < SIM_SUBSCRIPTIONS; i++)
        if (wants->subscriptions[i].type) add_subscription(out, &wants->subscriptions[i]);
    if (!out->interest.n_subscriptions) add_subscription(out, &everything);
    out->interest.ready = !wants->unready;
    out->interest.suspended = wants->suspended;
    out->interest.order = wants->order;
    out->interest.max_events = wants->limit;
    out->interest.discard_policy = wants->discard;
    out->interest.prefetch = wants->prefetch;
    out->interest.from = wants->from;
    out->interest.from_time = wants->from_time;
    out->interest.after = wants->after;
    out->interest.latest = wants->latest;
    out->interest.max_rate = wants->max_rate;
    return &out->interest;
}

ncs_status attach_consumer(sim_consumer *self) {
    wire_interest interest;
    Ncs__ConsumerState state = NCS__CONSUMER_STATE__INIT;
    state.interest = write_interest(&self->wants, &interest);
    state.received = self->received;
    state.received_until = self->received_until;
    if (self->wants.group) state.group = WIRE_TEXT(self->wants.group);
    state.ack = &self->ack;
    state.watch = self->wants.watch;
    if (self->wants.durable) state.durable = WIRE_TEXT(self->wants.durable);
    Ncs__Attach attach = NCS__ATTACH__INIT;
    attach.role_case = NCS__ATTACH__ROLE_CONSUMER;
    attach.consumer = &state;
    return peer_attach(&self->peer, &attach);
}

ncs_status tell_interest(sim_consumer *self) {
    wire_interest interest;
    Ncs__Request request = NCS__REQUEST__INIT;
    SET_REQUEST(request, interest, INTEREST, write_interest(&self->wants, &interest));
    return peer_ask(&self->peer, &request);
}

void set_suspended(sim_consumer *self, bool suspended) {
    self->wants.suspended = suspended;
    assert_int_equal(tell_interest(self), NCS_OK);
}

uint64_t drop_losing(sim_consumer *self, size_t deliveries) {
    uint64_t kept = self->received;
    for (uint64_t place = kept; deliveries && place-- > self->ack.settled;) {
        if (!arrival_at(self, place)->first) continue;
        kept = place;
        deliveries--;
    }
    uint64_t lost = self->received - kept;
    self->received = kept;
    self->arrivals.size = kept * sizeof(sim_arrival);
    self->shown = MIN(self->shown, kept);
    /* A notice of a purge came after the deliveries that it covers, so it was lost with them. */
    if (self->losses.purge_through > kept) self->losses.purge_through = 0;
    peer_drop(&self->peer);
    return lost;
}

/* Handling */

void settle_quietly(sim_consumer *self, uint64_t count) {
    for (; count; count--) {
        sim_arrival *next = arrival_at(self, self->ack.settled++);
        if (self->ack.settled <= self->losses.purge_through || next->header.flags & DELIVERY_PURGED)
            self->ack.purged++;
        else if (next->header.deadline <= rig_steady())
            self->ack.expired++;
        else
            next->handled = true;
    }
}

void acknowledge(sim_consumer *self, uint64_t count) {
    settle_quietly(self, count);
    Ncs__Request request = NCS__REQUEST__INIT;
    SET_REQUEST(request, ack, ACK, &self->ack);
    peer_tell(&self->peer, &request);
    rig_run();
}

void fail_next(sim_consumer *self, Ncs__Outcome__Kind kind, int64_t delay) {
    Ncs__Outcome failed = NCS__OUTCOME__INIT, rest = NCS__OUTCOME__INIT, *both[] = {&failed, &rest};
    failed.kind = kind;
    failed.first = self->ack.settled++;
    failed.count = 1;
    failed.reason = WIRE_TEXT("the database is down");
    failed.delay = delay * MILLISECOND;
    rest.kind = NCS__OUTCOME__KIND__RETURN;
    rest.first = self->ack.settled;
    bool returns = kind == NCS__OUTCOME__KIND__RETRY && !self->wants.group;
    if (returns) self->ack.settled = self->received;
    Ncs__Ack ack = self->ack;
    ack.outcomes = both;
    ack.n_outcomes = 1 + (size_t)returns;
    Ncs__Request request = NCS__REQUEST__INIT;
    SET_REQUEST(request, ack, ACK, &ack);
    peer_tell(&self->peer, &request);
    rig_run();
}

/* Text */

static void add_word(sim_consumer *self, const char *before, uint64_t number) {
    buffer_printf(&self->text, "%s%s%" PRIu64, self->text.size ? " " : "", before, number);
}

static const char *finish_text(sim_consumer *self) {
    buffer_append(&self->text, "", 1);
    assert_false(self->text.failed);
    self->text.size = 0;
    return (const char *)self->text.data;
}

static void add_run(sim_consumer *self, uint32_t first, uint32_t length) {
    if (length) add_word(self, "", first);
    if (length > 1) buffer_printf(&self->text, "%c%u", length > 2 ? '-' : ' ', first + length - 1);
}

static const char *describe_arrivals(sim_consumer *self, uint64_t from, bool only_handled) {
    uint32_t first = 0, length = 0;
    for (uint64_t place = from; place < self->received; place++) {
        const sim_arrival *each = arrival_at(self, place);
        if (only_handled && !each->handled) continue;
        if (each->number != first + length) {
            add_run(self, first, length);
            first = each->number;
            length = 0;
        }
        length++;
    }
    add_run(self, first, length);
    self->shown = self->received;
    return finish_text(self);
}

const char *take_sent(sim_consumer *self) {
    return describe_arrivals(self, self->shown, false);
}

const char *take_drained(sim_consumer *self) {
    uint64_t from = self->ack.settled;
    while (self->ack.settled < self->received)
        acknowledge(self, self->received - self->ack.settled);
    return describe_arrivals(self, from, true);
}

static uint64_t add_count(sim_consumer *self, const json_t *object, const char *key) {
    uint64_t count = info_count(object, key);
    char label[32];
    snprintf(label, sizeof label, "%s ", key);
    if (count) add_word(self, label, count);
    return count;
}

const char *describe_counts(sim_consumer *self, const json_t *report) {
    static const char *const reasons[] = {"limit", "expired", "purged"};
    const json_t *own = info_member(report, "consumers", self->peer.name);
    if (!own) return "gone";
    add_count(self, own, "delivered");
    add_count(self, own, "pending");
    add_count(self, own, "superseded");
    uint64_t discarded = 0;
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        discarded += add_count(self, json_object_get(own, "discards"), reasons[i]);
    assert_int_equal(info_count(own, "discarded"), discarded);
    return finish_text(self);
}
