/* What ncs pub and ncs request share: the flags that describe an event, and its supplier. */
#ifndef CLI_EVENTS_SENDER_H
#define CLI_EVENTS_SENDER_H

#include "clients/cli/events/encoder.h"
#include "clients/cli/events/property.h"
#include "clients/cli/support/command.h"

/* Start from {0}, and fill the first part from the command line. `type` and `body` may be NULL. */
typedef struct sender {
    const char *channel, *type, *body, *proto, *supplier_name, *naming;
    flag_list proto_paths, header_flags, data_flags;
    ncs_publish_options event;
    int64_t wait;
    bool wait_given, domain_given;

    properties header, data;
    ncs_client *client;
    ncs_supplier *supplier;
    encoder next; /* the next event's type and body */
} sender;

/* Rows for a table of flags. */
/* clang-format off */
#define SENDER_FLAGS(self)                                                                         \
    PROTO_FLAGS(&(self)->proto, &(self)->proto_paths),                                             \
    {"header", FLAG_LIST, &(self)->header_flags, "K=V",                                            \
     .help = "Priority=N, Timeout=DUR, StartTime=TIME, StopTime=TIME, or your own"},               \
    {"data", FLAG_LIST, &(self)->data_flags, "K=V",                                                \
     .help = "filterable data: a boolean, a number or a string"},                                  \
    {"name", FLAG_STRING, &(self)->event.name, "EVENT", .help = "the event's name"},               \
    {"domain", FLAG_STRING, &(self)->event.domain, "NAME", .fallback = DEFAULT_DOMAIN,             \
     .given = &(self)->domain_given, .help = "the event's domain"},                                \
    {"as", FLAG_STRING, &(self)->supplier_name, "NAME",                                            \
     .help = "the supplier's name, as others see it"}
/* clang-format on */

/* Opens the supplier, encodes the body and calls stop_on_signals. It checks the arguments as early
 * as it can, so that a mistake creates no channel. */
ncs_status sender_open(sender *self);

/* Call it whether or not opening succeeded. */
void sender_close(sender *self);

#endif
