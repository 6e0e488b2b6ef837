/* Subscribing as the flags of a command ask, and telling of outages. */
#include "clients/cli/support/subscribing.h"

#include <stdio.h>
#include <string.h>

#include "cdb/channel_list.h"
#include "clients/cli/support/command.h"

bool type_in_any_package(const char *type, char pattern[NAME_MAX_WORD + 1]) {
    return !strchr(type, '.') && *type != '*' &&
           snprintf(pattern, NAME_MAX_WORD + 1, "*.%s", type) <= NAME_MAX_WORD;
}

static ncs_status subscribe_to_pattern(ncs_consumer *consumer, const char *type,
                                       const subscribing *how) {
    const flag_list *filters = how->filters;
    ncs_subscribe_options options = {
        .size = sizeof options,
        .domain = how->domain,
        .filter = filters->count ? filters->items[0] : NULL,
        .max_batch = how->max_batch,
    };
    ncs_status status = how->on_events ? ncs_subscribe_bytes_batch(consumer, type, how->on_events,
                                                                   how->user, &options)
                                       : ncs_subscribe_bytes(consumer, type, NULL, NULL, &options);
    for (size_t i = 1; i < filters->count && !status; i++)
        status = ncs_filter_add(consumer, type, how->domain, filters->items[i], NULL);
    return status;
}

ncs_status subscribe_to_type(ncs_consumer *consumer, const char *type, const subscribing *how) {
    char anywhere[NAME_MAX_WORD + 1];
    ncs_status status = subscribe_to_pattern(consumer, type, how);
    if (status || !type_in_any_package(type, anywhere)) return status;
    return subscribe_to_pattern(consumer, anywhere, how);
}

bool is_part_of(const char *whole, const char *channel) {
    return is_channel_list(whole) && strcmp(channel, whole) != 0;
}

void say_outage(const char *whole, ncs_state state, const char *channel, const char *reason) {
    /* A pattern speaks for its channels, as it may match thousands. The channels of a list with no
     * pattern speak for themselves. */
    bool is_told_elsewhere = is_part_of(whole, channel) ? channel_list_matches(whole, channel)
                                                        : strchr(whole, ',') && !strchr(whole, '*');
    if (is_told_elsewhere) return;
    if (state == NCS_STATE_CONNECTED)
        command_say("reconnected to channel \"%s\"", channel);
    else
        command_say("reconnecting: %s", reason);
}
