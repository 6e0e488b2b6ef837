/* Queries that tell whether a filter failed on some event, which decides the exit status of `ncs`.
 */
#ifndef CLIENT_FILTER_FAILURES_H
#define CLIENT_FILTER_FAILURES_H

#include <ncs/history.h>

/* As ncs_history_open, with more filters. An event passes if one matches it, though others fail. */
ncs_status history_open_with_filters(ncs_client *client, const char *channels,
                                     const ncs_history_options *options, const char *const *filters,
                                     size_t count, ncs_history **history);

/* Covers the events that the service has tested so far. */
bool history_filter_has_failed(const ncs_history *history);

/* Start from {expression}, which may be NULL, and use it for all the pages of one listing. */
typedef struct dead_filter {
    const char *expression;
    bool has_failed;
} dead_filter;

/* As ncs_admin_dead_letters, ncs_admin_retry_dead and ncs_admin_purge_dead. */
ncs_status admin_list_dead(ncs_client *client, const char *channel, const char *consumer,
                           dead_filter *filter, uint64_t *cursor, char **json);
ncs_status admin_retry_dead(ncs_client *client, const char *channel, const char *consumer,
                            dead_filter *filter, uint64_t *count);
ncs_status admin_purge_dead(ncs_client *client, const char *channel, const char *consumer,
                            dead_filter *filter, uint64_t *count);

#endif
