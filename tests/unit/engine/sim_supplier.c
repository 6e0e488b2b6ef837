/* A simulated supplier. */
#include "tests/unit/engine/sim_supplier.h"

#include <ncs/header.h>
#include <stdio.h>

const char *const sim_type_names[SIM_TYPES] = {"lab.Status", "lab.Alarm", "lab.Scan"};

typedef struct kept_event {
    sim_event event;
    uint32_t number;
    int64_t time;
    bool ends_batch;
} kept_event;

static void add_property(Ncs__Property *slot, Ncs__Property **all, size_t *count, const char *name,
                         int64_t value, int64_t unit, int64_t origin) {
    if (!value) return;
    ncs__property__init(slot);
    slot->name = WIRE_TEXT(name);
    slot->value_case = NCS__PROPERTY__VALUE_INTEGER;
    slot->integer = origin + (value == EXPLICIT_ZERO ? 0 : value * unit);
    all[(*count)++] = slot;
}

static void append_record(buffer *out, const kept_event *kept, uint32_t index) {
    const sim_event *event = &kept->event;
    Ncs__Property slots[5], *header[4], *data[1];
    Ncs__Envelope envelope = NCS__ENVELOPE__INIT;
    envelope.header = header;
    envelope.data = data;
    char name[16];
    snprintf(name, sizeof name, "%u", event->name);
    if (event->name) envelope.name = name;
    size_t *count = &envelope.n_header;
    add_property(&slots[0], header, count, NCS_HEADER_PRIORITY, event->priority, 1, 0);
    add_property(&slots[1], header, count, NCS_HEADER_TIMEOUT, event->timeout, MILLISECOND, 0);
    add_property(&slots[2], header, count, NCS_HEADER_START_TIME, event->start, MILLISECOND,
                 kept->time);
    add_property(&slots[3], header, count, NCS_HEADER_STOP_TIME, event->stop, MILLISECOND,
                 kept->time);
    add_property(&slots[4], data, &envelope.n_data, "level", event->level, 1, 0);

    event_record record = {.offer = event->type,
                           .index = index,
                           .time = kept->time,
                           .count = kept->number,
                           .envelope_size = ncs__envelope__get_packed_size(&envelope),
                           .body_size = sizeof kept->number + event->padding};
    uint8_t *at = buffer_extend(out, batch_record_size(record.envelope_size, record.body_size));
    assert_non_null(at);
    at = batch_write_record(at, &record);
    at += ncs__envelope__pack(&envelope, at);
    memset(at, 0, record.body_size);
    put32(at, kept->number);
}

/* The rest of the oldest batch that is not sent. */
static blob *next_batch(const sim_supplier *self, uint32_t *count) {
    const kept_event *first = (const kept_event *)self->events.data + self->sent;
    buffer bytes = {0};
    buffer_extend(&bytes, BATCH_HEADER_SIZE);
    *count = 0;
    do append_record(&bytes, &first[*count], *count);
    while (!first[(*count)++].ends_batch);
    batch_write_header(bytes.data, &(batch_header){*count, RIG_HANDLE, self->sent + 1,
                                                   self->accepted, self->delayed_ack});
    blob *frame = blob_copy(bytes.data, bytes.size);
    buffer_free(&bytes);
    return frame;
}

static void demand_credit(sim_supplier *self, uint64_t credit) {
    if (credit == self->demanded) return;
    Ncs__Demand demand = NCS__DEMAND__INIT;
    demand.credit = self->demanded = credit;
    Ncs__Request request = NCS__REQUEST__INIT;
    SET_REQUEST(request, demand, DEMAND, &demand);
    peer_tell(&self->peer, &request);
}

static void send_batches(sim_supplier *self) {
    while (self->peer.link && self->sent < self->published) {
        uint32_t count;
        blob *frame = next_batch(self, &count);
        if (self->spent + frame->size > self->credit) {
            demand_credit(self, self->spent + frame->size);
            blob_release(frame);
            return;
        }
        self->spent += frame->size;
        self->sent += count;
        self->ever_sent = MAX(self->ever_sent, self->sent);
        peer_send(&self->peer, frame);
    }
}

static void take_progress(sim_supplier *self, const Ncs__Progress *progress) {
    assert_true(progress->accepted <= self->published);
    assert_true(progress->credit >= self->credit);
    self->accepted = MAX(self->accepted, progress->accepted);
    self->credit = progress->credit;
    snprintf(self->waiting, sizeof self->waiting, "%s", progress->waiting);
}

static void on_response(peer *base, const Ncs__Response *response) {
    sim_supplier *self = OWNER_OF(base, sim_supplier, peer);
    if (response->body_case == NCS__RESPONSE__BODY_ATTACHED) {
        assert_int_equal(response->attached->n_refused, 0);
        self->spent = self->credit = self->demanded = 0;
        take_progress(self, response->attached->progress);
        self->sent = self->accepted;
        send_batches(self);
    } else if (response->body_case == NCS__RESPONSE__BODY_PROGRESS) {
        take_progress(self, response->progress);
        /* With an id, it is the last word after a detach. */
        if (!response->id) send_batches(self);
    }
}

static void destroy(peer *base) {
    buffer_free(&OWNER_OF(base, sim_supplier, peer)->events);
}

sim_supplier *new_supplier(const char *name) {
    static const peer_role role = {.on_response = on_response, .destroy = destroy};
    return peer_new(sizeof(sim_supplier), &role, name);
}

sim_supplier *add_supplier(const char *name) {
    sim_supplier *self = new_supplier(name);
    if (attach_supplier(self)) fail_msg("%s", self->peer.error);
    return self;
}

ncs_status attach_supplier(sim_supplier *self) {
    Ncs__Type types[SIM_TYPES];
    Ncs__Offer offers[SIM_TYPES], *all[SIM_TYPES];
    for (uint32_t i = 0; i < SIM_TYPES; i++) {
        ncs__type__init(&types[i]);
        types[i].name = WIRE_TEXT(sim_type_names[i]);
        ncs__offer__init(&offers[i]);
        offers[i].id = i;
        offers[i].domain = WIRE_TEXT("ALMA");
        offers[i].type = &types[i];
        all[i] = &offers[i];
    }
    Ncs__SupplierState state = NCS__SUPPLIER_STATE__INIT;
    state.offers = all;
    state.n_offers = SIM_TYPES;
    state.settled = self->accepted;
    state.sent = self->ever_sent;
    Ncs__Attach attach = NCS__ATTACH__INIT;
    attach.role_case = NCS__ATTACH__ROLE_SUPPLIER;
    attach.supplier = &state;
    return peer_attach(&self->peer, &attach);
}

static void publish_strided(sim_supplier *self, const sim_event *events, size_t count,
                            size_t stride) {
    assert_in_range(count, 1, BATCH_MAX_EVENTS);
    for (size_t i = 0; i < count; i++) {
        kept_event kept = {events[i * stride], rig_next_event(), rig_utc(), i + 1 == count};
        buffer_append(&self->events, &kept, sizeof kept);
    }
    assert_false(self->events.failed);
    self->published += count;
    send_batches(self);
    rig_run();
}

void publish_batch(sim_supplier *self, const sim_event *events, size_t count) {
    publish_strided(self, events, count, 1);
}

void publish_copies(sim_supplier *self, size_t count, sim_event event) {
    publish_strided(self, &event, count, 0);
}

void publish_plain(sim_supplier *self, size_t count) {
    publish_copies(self, count, (sim_event){0});
}
