/* The options of ncs sub, as parsed from its command line. */
#ifndef CLI_COMMANDS_SUB_OPTIONS_H
#define CLI_COMMANDS_SUB_OPTIONS_H

#include <ncs.h>

#include "base/flags.h"

typedef struct sub_options {
    const char *channel, *domain, *consumer_name, *durable, *group, *exec, *naming;
    char **types; /* ends with NULL */
    flag_list filters;
    uint64_t count, max_events, prefetch, after, max_deliveries;
    ncs_discard discard;
    ncs_from from;
    int64_t from_time, idle, wait;
    bool resubscribe, json;
} sub_options;

/* Fills a zeroed request, which then borrows from argv. Otherwise as flags_parse. */
bool sub_options_parse(sub_options *asked, int argc, char **argv, int *exit_status);

#endif
