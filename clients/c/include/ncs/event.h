/* An event as a handler sees it. The event, and all that these calls return, is borrowed until the
 * handler returns, or until it is released if the program holds it. */
#ifndef NCS_EVENT_H
#define NCS_EVENT_H

#include <ncs/header.h>
#include <ncs/type.h>

typedef struct ncs_event ncs_event;

typedef enum ncs_kind {
    NCS_BOOLEAN = 1,
    NCS_INTEGER = 2,
    NCS_REAL = 3,
    NCS_STRING = 4,
} ncs_kind;

/* One named value of the variable header or the filterable data:
 *
 *     ncs_property antenna = {"antenna", NCS_STRING, {.string = "DV01"}}; */
typedef struct ncs_property {
    const char *name;
    ncs_kind kind;
    union {
        bool boolean;
        int64_t integer;
        double real;
        const char *string;
    } value;
} ncs_property;

/* The unpacked message in a handler subscribed with a descriptor, and NULL in any other. */
NCS_API const void *ncs_event_body(const ncs_event *event);

/* The body as it travelled. */
NCS_API const void *ncs_event_bytes(const ncs_event *event, size_t *size);

/* The type, with the schema that this event's supplier offered. */
NCS_API const ncs_type *ncs_event_type(const ncs_event *event);
NCS_API const char *ncs_event_type_name(const ncs_event *event);

NCS_API const char *ncs_event_channel(const ncs_event *event);
NCS_API const char *ncs_event_domain(const ncs_event *event);

/* The event's name, or "". */
NCS_API const char *ncs_event_name(const ncs_event *event);

/* The name of the supplier that published it. */
NCS_API const char *ncs_event_supplier(const ncs_event *event);

/* 32 hex digits that tell suppliers of one name apart, as the `id` of a supplier notice does. They
 * stay the same for the supplier's whole life. It is "" for a reply. */
NCS_API const char *ncs_event_supplier_id(const ncs_event *event);

/* Nanoseconds since 1970 UTC, taken at the publish call. */
NCS_API int64_t ncs_event_time(const ncs_event *event);

/* When the service accepted it, by the service's clock and in the same unit. Replays and history
 * queries go by this time. It is 0 for a reply, and from a service of release 0.1.0. */
NCS_API int64_t ncs_event_accepted(const ncs_event *event);

/* How many events of this type its supplier had published, this one included. */
NCS_API uint64_t ncs_event_count(const ncs_event *event);

/* Whether the event may have been handled before. */
NCS_API bool ncs_event_redelivered(const ncs_event *event);

/* Which try this is: 1, plus the times that it was given back for a retry or left unfinished by a
 * worker that died. */
NCS_API uint32_t ncs_event_deliveries(const ncs_event *event);

/* Its position in its channel, which rises with acceptance, though not always by 1. It is below
 * 2^53. On a persistent channel it stays valid through restarts and fail-overs; see `after` in
 * ncs_consumer_options. It is 0 from a service of release 0.1.0. */
NCS_API uint64_t ncs_event_position(const ncs_event *event);

/* Both say that the program could not handle the event. They take effect when its handler returns,
 * or when it is released; the last call counts. `reason` is copied, cut to 500 bytes, and shown to
 * operators. In a batch, the events for which neither is called count as handled.
 *
 *                 | retry                                       | reject
 *     durable     | comes again, and later events wait for it   | becomes a dead letter
 *     worker      | goes to any worker; other jobs go on        | becomes a dead letter
 *     any other   | is discarded, and told as NCS_LOSS_FAILED   | likewise
 *
 * A retry comes after `delay_ms`. With 0 it comes after 100 ms, and twice as long for each further
 * try, up to 10 s. An event that has had its last try is rejected instead; see `max_deliveries` in
 * ncs_consumer_options, which also lets a consumer that is not durable retry. */
NCS_API void ncs_event_retry(const ncs_event *event, const char *reason, int delay_ms);
NCS_API void ncs_event_reject(const ncs_event *event, const char *reason);

/* The variable header and the filterable data, in the order published. */
NCS_API const ncs_property *ncs_event_header(const ncs_event *event, size_t *count);
NCS_API const ncs_property *ncs_event_data(const ncs_event *event, size_t *count);

/* The property of that name, or NULL. */
NCS_API const ncs_property *ncs_event_find_header(const ncs_event *event, const char *name);
NCS_API const ncs_property *ncs_event_find_data(const ncs_event *event, const char *name);

/* The whole event as one line of JSON, as `ncs sub --json` prints it. A body that does not fit its
 * schema is given in base64, with the cause under "error". Free it with ncs_free. */
NCS_API ncs_status ncs_event_to_json(const ncs_event *event, char **json);

#endif
