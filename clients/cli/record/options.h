/* The options of ncs record, as parsed from its command line. */
#ifndef CLI_RECORD_OPTIONS_H
#define CLI_RECORD_OPTIONS_H

#include <ncs.h>

#include "base/flags.h"
#include "clients/cli/support/typed_time.h"

typedef struct record_options {
    char *channels; /* the operands with commas between them; the caller frees it */
    const char *output, *domain, *durable, *consumer_name, *naming;
    flag_list types, filters;
    ncs_from from;
    time_window window;
    bool is_history; /* the window has ended, so a query gives its events */
    uint64_t count, max_size;
    int64_t max_duration, wait;
    bool resubscribe;
} record_options;

/* Fills zeroed options, which then borrow from argv. Otherwise as flags_parse. */
bool record_options_parse(record_options *asked, int argc, char **argv, int *exit_status);

#endif
