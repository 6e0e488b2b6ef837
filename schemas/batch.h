/* Batches: many events of one supplier in one frame, and the header that delivers one.
 *
 * A record depends on nothing but its batch's header, so a subset is made by copying records, and a
 * whole batch goes on to consumers untouched. docs/internals/protocol.md has the layout. */
#ifndef SCHEMAS_BATCH_H
#define SCHEMAS_BATCH_H

#include <endian.h>

#include "base/macros.h"
#include "schemas/frame.h"

enum {
    BATCH_HEADER_SIZE = 24,
    RECORD_HEADER_SIZE = 24,
    ENVELOPE_PREFIX_SIZE = 4,
    DELIVERY_HEADER_SIZE = 56,
    BATCH_MAX_EVENTS = 1024,
    RECORD_READ_AHEAD = 1024,
    /* The credit that a supplier holds without asking, outside the service's memory budget. */
    SUPPLIER_ALLOWANCE = 16 * 1024,
};

#define RECORD_HAS_ENVELOPE 0x80000000U

typedef struct batch_header {
    uint32_t count;
    uint32_t handle;  /* the supplier's, on its own connection; consumers ignore it */
    uint64_t base;    /* a record's sequence number is this plus its index */
    uint64_t settled; /* the supplier will never resend this sequence number, or a lower one */
    bool delayed_ack; /* nothing waits for the answer, which may be put off */
} batch_header;

/* One event. The pointers are into its batch. */
typedef struct event_record {
    uint32_t offer;
    uint32_t index;
    int64_t time;
    uint64_t count;
    const uint8_t *envelope; /* an encoded ncs.Envelope */
    size_t envelope_size;
    const uint8_t *body;
    size_t body_size;
} event_record;

enum {
    DELIVERY_ACK_SOON = 1, /* the service is waiting for the acknowledgement */
    DELIVERY_REDELIVERED = 2,
    DELIVERY_CONTINUES = 4, /* the next delivery belongs to the same paced batch */
    DELIVERY_PURGED = 8,    /* its events are to be dropped as purged, unless they are repeats */
    DELIVERY_SPARSE = 16,   /* its events were not consecutive in their channel */
};

typedef struct delivery_header {
    uint32_t flags;
    uint32_t handle;
    uint32_t source;
    uint64_t floor;   /* no event of this source up to this sequence number will come again */
    int64_t deadline; /* by the service's steady clock; INT64_MAX if the events do not expire */
    uint64_t end; /* the position in the channel after its last event; 0 if the service gave none */
    /* As programs see it: of its first event, or if it is sparse of a record with the index 0. It
     * is 0 if the service gave none. */
    uint64_t position;
    uint32_t failures; /* the tries of its events that have failed */
    int64_t accepted;  /* when its events were, in UTC; 0 if the service did not say */
} delivery_header;

#define DEFINE_LITTLE_ENDIAN(bits)                                                                 \
    static inline uint##bits##_t get##bits(const uint8_t *at) {                                    \
        uint##bits##_t value;                                                                      \
        memcpy(&value, at, sizeof value);                                                          \
        return le##bits##toh(value);                                                               \
    }                                                                                              \
    static inline void put##bits(uint8_t *at, uint##bits##_t value) {                              \
        value = htole##bits(value);                                                                \
        memcpy(at, &value, sizeof value);                                                          \
    }
DEFINE_LITTLE_ENDIAN(16)
DEFINE_LITTLE_ENDIAN(32)
DEFINE_LITTLE_ENDIAN(64)
#undef DEFINE_LITTLE_ENDIAN

void batch_write_header(uint8_t *at, const batch_header *header);

/* False if the frame is no batch, or its count is out of range. It does not look at the records. */
bool batch_read_header(const blob *frame, batch_header *header);

void delivery_write_header(uint8_t *at, const delivery_header *header);
bool delivery_read_header(const blob *frame, delivery_header *header);

static inline size_t batch_record_size(size_t envelope_size, size_t body_size) {
    return RECORD_HEADER_SIZE + (envelope_size ? ENVELOPE_PREFIX_SIZE + envelope_size : 0) +
           body_size;
}

/* Writes all but the envelope and the body, and returns where those two go, one after the other. */
static inline uint8_t *batch_write_record(uint8_t *at, const event_record *event) {
    size_t rest = batch_record_size(event->envelope_size, event->body_size) - RECORD_HEADER_SIZE;
    put32(at, (uint32_t)rest | (event->envelope_size ? RECORD_HAS_ENVELOPE : 0));
    put16(at + 4, (uint16_t)event->offer);
    put16(at + 6, (uint16_t)event->index);
    put64(at + 8, (uint64_t)event->time);
    put64(at + 16, event->count);
    at += RECORD_HEADER_SIZE;
    if (!event->envelope_size) return at;
    put32(at, (uint32_t)event->envelope_size);
    return at + ENVELOPE_PREFIX_SIZE;
}

/* Reads the record at `at` and returns where the next begins, or NULL if it runs past `end`. */
static inline const uint8_t *batch_read_record(const uint8_t *at, const uint8_t *end,
                                               event_record *event) {
    if (end - at < RECORD_HEADER_SIZE) return NULL;
    /* Another core received the batch, and each record's place is known only from the one before.
     */
    __builtin_prefetch(at + MIN(end - at, RECORD_READ_AHEAD));
    uint32_t word = get32(at);
    size_t rest = word & ~RECORD_HAS_ENVELOPE, envelope_size = 0;
    const uint8_t *content = at + RECORD_HEADER_SIZE;
    if (rest > (size_t)(end - content)) return NULL;
    if (word & RECORD_HAS_ENVELOPE) {
        if (rest < ENVELOPE_PREFIX_SIZE) return NULL;
        envelope_size = get32(content);
        content += ENVELOPE_PREFIX_SIZE;
        rest -= ENVELOPE_PREFIX_SIZE;
        if (envelope_size > rest) return NULL;
    }
    *event = (event_record){.offer = get16(at + 4),
                            .index = get16(at + 6),
                            .time = (int64_t)get64(at + 8),
                            .count = get64(at + 16),
                            .envelope = content,
                            .envelope_size = envelope_size,
                            .body = content + envelope_size,
                            .body_size = rest - envelope_size};
    return content + rest;
}

/* Where each record of a batch lies: record i is from offsets[i] to offsets[i + 1]. */
typedef struct batch_map {
    batch_header header;
    uint32_t offsets[BATCH_MAX_EVENTS + 1];
    uint16_t offers[BATCH_MAX_EVENTS];
    uint16_t indexes[BATCH_MAX_EVENTS];
    bool one_offer;     /* all its events have the same domain and type */
    bool has_envelopes; /* some event has a name, a header or filterable data */
} batch_map;

/* Checks the whole batch and maps it. NCS_PROTOCOL if it is malformed. */
ncs_status batch_scan(const blob *frame, batch_map *map);

/* Record i of a batch that was scanned. */
static inline event_record batch_record(const blob *frame, const batch_map *map, uint32_t i) {
    event_record event = {0};
    batch_read_record(frame->data + map->offsets[i], frame->data + frame->size, &event);
    return event;
}

/* Whether it is a batch of one event with a body of that size. If so, the answer did not depend on
 * the bytes of that body. */
bool batch_is_one_event(const blob *frame, size_t body_size);

/* A new batch of the records for which keep[i] is true; NULL when out of memory. */
blob *batch_select(const blob *frame, const batch_map *map, const bool *keep);

#endif
