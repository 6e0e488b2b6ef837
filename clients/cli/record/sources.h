/* The two ways in which ncs record gets its events. Each fills an open recording until the options
 * or a signal end it, and prints "ready" once it has begun. */
#ifndef CLI_RECORD_SOURCES_H
#define CLI_RECORD_SOURCES_H

#include "clients/cli/record/options.h"
#include "clients/cli/record/recording.h"

/* Through a consumer. */
ncs_status record_live(ncs_client *client, const record_options *asked, recording *out);

/* Through a history query. */
ncs_status record_history(ncs_client *client, const record_options *asked, recording *out,
                          bool *filter_has_failed);

#endif
