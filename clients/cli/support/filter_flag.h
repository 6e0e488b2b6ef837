/* Filters given on the command line. */
#ifndef CLI_SUPPORT_FILTER_FLAG_H
#define CLI_SUPPORT_FILTER_FLAG_H

#include "base/flags.h"

/* Checks each expression, with no daemon. It shows the first mistake on standard error, with a mark
 * under its column, and returns the exit status. */
int filter_flag_check(const flag_list *expressions);

#endif
