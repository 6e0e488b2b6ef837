/* An event as a handler sees it. The event, and all that these calls return, is borrowed until the
 * handler returns. */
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

/* Nanoseconds since 1970 UTC, taken at the publish call. */
NCS_API int64_t ncs_event_time(const ncs_event *event);

/* How many events of this type its supplier had published, this one included. */
NCS_API uint64_t ncs_event_count(const ncs_event *event);

/* Whether the event may have been handled before. */
NCS_API bool ncs_event_redelivered(const ncs_event *event);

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
