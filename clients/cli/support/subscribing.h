/* What the commands that read events share: short type names, several filters, and what they say
 * of an outage. */
#ifndef CLI_SUPPORT_SUBSCRIBING_H
#define CLI_SUPPORT_SUBSCRIBING_H

#include <ncs.h>

#include "base/flags.h"
#include "base/name.h"

/* A short name also stands for that message in any package. If `type` is one, this writes the
 * pattern for that and returns true. */
bool type_in_any_package(const char *type, char pattern[NAME_MAX_WORD + 1]);

typedef struct subscribing {
    const char *domain;
    const flag_list *filters; /* any of them may match */
    size_t max_batch;
    ncs_batch_fn *on_events; /* NULL for a polled consumer */
    void *user;
} subscribing;

/* Subscribes to the bytes of a type, which may have a short name. */
ncs_status subscribe_to_type(ncs_consumer *consumer, const char *type, const subscribing *how);

/* Whether a callback's `channel` is only one of the channels that the consumer was opened on. */
bool is_part_of(const char *whole, const char *channel);

/* Says that a consumer of `whole` is reconnecting or has reconnected, once for each outage. */
void say_outage(const char *whole, ncs_state state, const char *channel, const char *reason);

#endif
