/* An event inside the library. Only the thread that runs its handler uses it. */
#ifndef CLIENT_EVENT_H
#define CLIENT_EVENT_H

#include <ncs/binding.h>

#include "base/buffer.h"
#include "clients/c/consumer/inbox.h"
#include "clients/c/consumer/sources.h"
#include "clients/c/core/attachment.h"
#include "clients/c/core/envelope.h"
#include "schemas/batch.h"

/* A reply that a responder's program has set. It has a descriptor or a reference to a type. */
typedef struct reply_draft {
    const ProtobufCMessageDescriptor *descriptor;
    ncs_type *type;
    size_t size;
    uint8_t body[];
} reply_draft;

/* What the program says of an event. Zeroed, it is handled. */
typedef struct verdict {
    ncs_outcome outcome;
    int delay_ms;
    const char *reason; /* or NULL; an event owns the one in it */
    reply_draft *reply; /* likewise */
    bool too_late;      /* it is a request that was not begun, as its timeout had passed */
} verdict;

struct ncs_event {
    event_record record;
    const char *channel;
    const event_source *source;
    const route *route;
    const void *body;
    const inbox_item *delivery; /* only during its turn */
    blob *batch;                /* that holds the record; NULL for one from a page */
    uint64_t position;
    int64_t accepted;
    uint32_t failures;
    bool redelivered;
    bool is_reply;
    int64_t begin_by; /* for a request that a responder got, and otherwise 0 */
    verdict verdict;
    envelope envelope; /* unpacked when first asked for; until then its name is NULL */
};

/* Unpacks the body if its subscription asks for that. A NULL allocator is malloc. */
ncs_status event_unpack(ncs_event *event, ProtobufCAllocator *allocator);

/* Keeps a copy of the reason. */
void event_set_verdict(const ncs_event *event, ncs_outcome outcome, const char *reason,
                       int delay_ms);
void event_clear_verdict(ncs_event *event);
void verdict_clear(verdict *self);

/* The last check before the program gets an event. A request that fails it has its verdict. */
static inline bool event_may_begin(const ncs_event *event) {
    if (!event->begin_by || clock_steady() < event->begin_by) return true;
    ((ncs_event *)event)->verdict = (verdict){NCS_OUTCOME_REJECT, .too_late = true};
    return false;
}

/* For one of the present turn. */
static inline event_key event_key_of(const ncs_event *event) {
    const inbox_item *delivery = event->delivery;
    return (event_key){event->source->identity, delivery->base + event->record.index,
                       delivery->header.floor, event->failures};
}

struct type_finder;

/* Writes the members of its JSON object, with no brace after them. `finder` may be NULL. */
ncs_status event_put_json(buffer *out, const ncs_event *event, const struct type_finder *finder);

/* For IntegrationLogs. The second needs the lock released. */
typedef struct log_line {
    char text[ERROR_SIZE];
} log_line;

log_line event_describe_handled(const ncs_event *event, const attachment *consumer);
void event_log_handled(const ncs_event *event, const attachment *consumer);

#endif
