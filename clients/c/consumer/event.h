/* An event inside the library. Only the thread that runs its handler uses it. */
#ifndef CLIENT_EVENT_H
#define CLIENT_EVENT_H

#include "clients/c/consumer/sources.h"
#include "clients/c/core/attachment.h"
#include "clients/c/core/envelope.h"
#include "schemas/batch.h"

struct ncs_event {
    event_record record;
    const char *channel;
    const event_source *source;
    const route *route;
    const void *body;
    bool redelivered;
    failure *unreadable; /* for ncs_event_set_unreadable, where that is possible */
    envelope envelope;   /* unpacked when first asked for; until then its name is NULL */
};

/* Unpacks the body if its subscription asks for that. A NULL allocator is malloc. */
ncs_status event_unpack(ncs_event *event, ProtobufCAllocator *allocator);

/* For IntegrationLogs, without the lock. */
void event_log_handled(const ncs_event *event, const attachment *consumer);

#endif
