/* Holds the services' counters to what the clients saw: rule 15 of history.h. */
#ifndef TESTS_SOAK_COUNTERS_H
#define TESTS_SOAK_COUNTERS_H

#include "tests/soak/history.h"

#include <jansson.h>

/* What `ncs info --json` prints, which the caller releases; or NULL after a fault. */
json_t *counters_read(ncs_client *client, const channel_history *channel);

/* For a channel that has settled, before history_audit. The flags are those of audit_round. */
void counters_audit(ncs_client *client, channel_history *channel, bool may_have_lapsed, bool calm);

/* After history_audit, which has counted the dead letters that are listed. */
void counters_audit_dead(const place *at);

#endif
