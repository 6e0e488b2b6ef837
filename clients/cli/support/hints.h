/* Notes on standard error about names that may not be what the user meant. Where the daemons
 * cannot be asked, a note is shorter or left out. */
#ifndef CLI_SUPPORT_HINTS_H
#define CLI_SUPPORT_HINTS_H

#include <ncs.h>

/* Says so if the client's supplier or consumer created the channel, or any that the list names, and
 * names a near one. */
void hint_at_creation(ncs_client *client, const char *channels);

/* Notes each of `types`, which ends with NULL, that the channel has not seen and that is another
 * channel's name or near a known type's. */
void hint_at_types(ncs_client *client, const char *channel, char *const *types);

/* If `channels` is a list or a pattern: notes each pattern that matches no channel, and each of
 * `types` that looks meant for further channels. */
void hint_at_list(ncs_client *client, const char *channels, char *const *types);

/* Adds to the last error, which says that no responder took a request of `type`, the type that may
 * have been meant: one that a responder takes, or else `known`, which may be NULL. */
void hint_at_request_type(ncs_client *client, const char *channel, const char *type,
                          const char *known);

#endif
