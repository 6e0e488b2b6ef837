/* Leaving the instance that a service's new one replaces, and sending attachments to look for it.
 */
#include "clients/c/core/naming_notices.h"

#include <string.h>

#include "clients/c/core/attachment.h"

/* Naming is asked even so, as the notice does not say that the channel is still with that service.
 */
static void look_again(attachment *self, const Ncs__Location *announced) {
    if (self->service && strcmp(self->service, announced->service) != 0) return;
    bool is_other = !connections_reach(&self->client->connections, announced->instance);
    if (!self->connection || (timer_is_set(&self->timer) && is_other)) attachment_look_again(self);
}

/* One of several daemons may be behind the others, so its word alone ends a connection only in
 * favour of a later term. */
void naming_notices_take(connection_set *set, const Ncs__Location *location) {
    ncs_client *client = OWNER_OF(set, ncs_client, connections);
    LIST_EACH (each, &set->all, client_connection, in_client) {
        if (each->naming || strcmp(each->service, location->service) != 0) continue;
        if (client->naming.count == 1 || (each->term && location->term > each->term))
            connection_compare(each, location);
        if (each->broken.status) attachments_on_lost(each);
    }
    TABLE_EACH (each, &client->attachments, attachment, in_table) {
        if (each->phase == PHASE_ENDED) continue;
        if (!each->locate)
            look_again(each, location);
        else if (each->on_registered)
            each->on_registered(each, location);
    }
}
