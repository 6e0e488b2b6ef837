/* The listing that `ncs ls` needs beyond the public ones. */
#ifndef CLIENT_LISTING_H
#define CLIENT_LISTING_H

#include <ncs/client.h>

/* As ncs_admin_channels. But when it fails only because some services are missing, it sets `json`
 * all the same, to the channels of the others. It takes the client's lock itself. */
ncs_status listing_channels(ncs_client *client, char **json);

#endif
