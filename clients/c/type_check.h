/* The question that `ncs schema check` puts to a service. */
#ifndef CLIENT_TYPE_CHECK_H
#define CLIENT_TYPE_CHECK_H

#include <ncs/client.h>
#include <ncs/type.h>

/* NCS_CONFLICT, with the service's reason, if the channel would now refuse the type from a new
 * supplier or consumer. Nothing changes there. It takes the client's lock itself. */
ncs_status type_check_on_channel(ncs_client *client, const char *channel, const ncs_type *type,
                                 bool as_consumer);

#endif
