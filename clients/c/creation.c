/* Whether a client created a channel, which `ncs` tells its user. */
#include "clients/c/creation.h"

#include "clients/c/core/attachment.h"

channel_creation client_creation(ncs_client *client, const char *channel) {
    channel_creation found = {0};
    client_enter(client);
    TABLE_EACH (each, &client->attachments, attachment, in_table) {
        if (!each->created_channel || strcmp(each->channel, channel) != 0) continue;
        found = (channel_creation){true, each->is_configured, each->near};
    }
    client_leave(client);
    return found;
}
