/* The options of ncs sub, as parsed from its command line. */
#ifndef CLI_COMMANDS_SUB_OPTIONS_H
#define CLI_COMMANDS_SUB_OPTIONS_H

#include <ncs.h>

#include "base/flags.h"

typedef struct sub_options {
    const char *channel; /* or a pattern or a list */
    const char *domain, *consumer_name, *durable, *group, *exec, *reply, *proto, *naming;
    char **types; /* ends with NULL */
    flag_list filters, proto_paths;
    uint64_t count, max_events, prefetch, after, max_deliveries;
    ncs_discard discard;
    ncs_from from;
    int64_t from_time, idle, wait;
    double max_rate;
    bool latest, suppliers, respond, resubscribe, json;
} sub_options;

/* Fills a zeroed request, which then borrows from argv. Otherwise as flags_parse. */
bool sub_options_parse(sub_options *asked, int argc, char **argv, int *exit_status);

#endif
