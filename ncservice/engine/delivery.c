/* Sending a consumer its events. */
#include "ncservice/engine/delivery.h"

#include <stdlib.h>

#include "ncservice/engine/budget.h"
#include "ncservice/engine/connection.h"
#include "ncservice/engine/consumer.h"
#include "ncservice/engine/source.h"

enum {
    WINDOW_BYTES = 2 * 1024 * 1024,
    /* What a delivery takes of the window besides its bytes, which bounds their number too. */
    DELIVERY_COST = 512,
    /* A consumer may put off acknowledging until this much has been sent. */
    ACK_EVERY_BYTES = WINDOW_BYTES / 4,
};

/* Introducing sources */

typedef struct introduction {
    table_node in_table;
    uint32_t source;
    uint32_t version; /* the consumer knows the offers up to this one */
} introduction;

static introduction *find_introduction(const consumer *reader, uint32_t id) {
    return table_find(&reader->introductions, &id, sizeof id);
}

static void free_introduction(consumer *reader, introduction *old) {
    table_remove(&reader->introductions, &old->in_table);
    free(old);
}

static bool send_offers(const consumer *reader, const source *from, uint32_t known_version) {
    struct {
        Ncs__Offer offer;
        Ncs__Type type;
    } *parts = calloc(from->offer_count, sizeof *parts);
    Ncs__Source body = NCS__SOURCE__INIT;
    body.id = from->id;
    body.identity = WIRE_IDENTITY(from->identity);
    body.name = from->name;
    body.offers = calloc(from->offer_count, sizeof(void *));
    bool allocated = parts && body.offers;
    for (uint32_t i = 0; allocated && i < from->offer_count; i++) {
        const offer *each = &from->offers[i];
        if (each->version <= known_version) continue;
        offer_to_wire(i, each->domain, each->type, &parts[i].offer, &parts[i].type);
        body.offers[body.n_offers++] = &parts[i].offer;
    }
    Ncs__Response notice = NCS__RESPONSE__INIT;
    SET_RESPONSE(notice, source, SOURCE, &body);
    if (allocated) member_respond(&reader->member, &notice);
    free(body.offers);
    free(parts);
    return allocated;
}

static bool introduce(consumer *reader, const source *from) {
    introduction *known = find_introduction(reader, from->id);
    if (!known) {
        known = calloc(1, sizeof *known);
        if (!known) return false;
        known->source = from->id;
        if (!table_add(&reader->introductions, &known->in_table, known, &known->source,
                       sizeof known->source)) {
            free(known);
            return false;
        }
    }
    if (known->version != from->version && !send_offers(reader, from, known->version)) return false;
    known->version = from->version;
    return true;
}

void delivery_forget(consumer *reader, const source *gone) {
    introduction *known = find_introduction(reader, gone->id);
    if (!known) return;
    free_introduction(reader, known);
    Ncs__Forget body = NCS__FORGET__INIT;
    body.id = gone->id;
    body.finished = gone->finished;
    Ncs__Response notice = NCS__RESPONSE__INIT;
    SET_RESPONSE(notice, forget, FORGET, &body);
    member_respond(&reader->member, &notice);
}

void delivery_forget_all(consumer *reader) {
    while (table_count(&reader->introductions))
        free_introduction(reader, table_first(&reader->introductions));
}

/* Sending */

static bool can_follow(const claim *last, const claim *next) {
    return next && next->entry == last->entry && next->events.first > last->events.first;
}

/* Moves the claims that can travel together into flight, and returns the last of them. */
static claim *gather(consumer *reader, span *spans, size_t *count) {
    claim *last = NULL;
    do {
        last = queue_take(&reader->queue);
        list_append(&reader->flight, &last->in_flight);
        reader->sent += last->events.count;
        spans[(*count)++] = last->events;
    } while (can_follow(last, queue_next(&reader->queue)));
    return last;
}

static bool wants_ack(consumer *reader, uint32_t bytes) {
    reader->bytes_since_asking += bytes;
    if (reader->bytes_since_asking < ACK_EVERY_BYTES &&
        !budget_is_tight(reader->member.channel->engine))
        return false;
    reader->bytes_since_asking = 0;
    return true;
}

/* False when out of memory. What was gathered is then sent again on the next connection. */
static bool send_next(consumer *reader) {
    span spans[BATCH_MAX_EVENTS];
    size_t count = 0;
    claim *last = gather(reader, spans, &count);
    const source *from = last->entry->source;
    blob *batch = introduce(reader, from) ? entry_extract(last->entry, spans, count) : NULL;
    blob *head = batch ? blob_new(DELIVERY_HEADER_SIZE) : NULL;
    if (head) {
        last->window_bytes = (uint32_t)batch->size + DELIVERY_COST;
        last->copy_bytes = batch == last->entry->frame ? 0 : (uint32_t)batch->size;
        reader->flight_bytes += last->window_bytes;
        budget_charge(reader->member.channel, last->copy_bytes);
        delivery_header header = {
            .flags = wants_ack(reader, last->window_bytes) ? DELIVERY_ACK_SOON : 0,
            .handle = reader->member.handle,
            .source = from->id,
            .floor = MIN(last->view->floor, from->settled),
            .deadline = NEVER,
        };
        delivery_write_header(head->data, &header);
    }
    const connection *client = reader->member.connection;
    client->engine->host.send(client->peer, head, batch);
    bool sent = head != NULL;
    blob_release(head);
    blob_release(batch);
    return sent;
}

void delivery_run(consumer *reader) {
    if (!reader->member.connection) return;
    while (!reader->suspended && reader->flight_bytes < WINDOW_BYTES && queue_next(&reader->queue))
        if (!send_next(reader)) return;
    consumer_answer_drains(reader);
}

/* Landing */

static void land(consumer *reader, claim *flown) {
    reader->flight_bytes -= flown->window_bytes;
    budget_refund(reader->member.channel, flown->copy_bytes);
    flown->window_bytes = flown->copy_bytes = 0;
    list_remove(&flown->in_flight);
}

void delivery_settle(consumer *reader, uint64_t total) {
    LIST_EACH (each, &reader->flight, claim, in_flight) {
        uint32_t count = (uint32_t)MIN(total - reader->settled, each->events.count);
        if (!count) break;
        if (count == each->events.count) land(reader, each);
        reader->settled += count;
        queue_settle(each, count);
    }
}

void delivery_rewind(consumer *reader, uint64_t total) {
    while (reader->sent > total) {
        claim *last = LIST_BACK(&reader->flight, claim, in_flight);
        reader->sent -= last->events.count;
        land(reader, last);
        queue_put_back(last);
    }
}
