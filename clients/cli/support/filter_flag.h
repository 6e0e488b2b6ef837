/* Filters given on the command line. */
#ifndef CLI_SUPPORT_FILTER_FLAG_H
#define CLI_SUPPORT_FILTER_FLAG_H

#include "base/flags.h"

/* Checks each expression, with no daemon. It shows the first mistake on standard error, with a mark
 * under its column, and returns the exit status. */
int filter_flag_check(const flag_list *expressions);

/* The exit status of a query that has run to its end. Where types are mixed, it is normal for a
 * filter to fail on some events and match others. But if it failed and matched nothing, the empty
 * answer cannot be trusted: this says so, and gives EXIT_INCOMPLETE. */
int filter_flag_result(bool has_failed, bool has_matched);

#endif
