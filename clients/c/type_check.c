/* Asking a channel's service whether it would accept a type. */
#include "clients/c/type_check.h"

#include "clients/c/core/admin_request.h"

ncs_status type_check_on_channel(ncs_client *client, const char *channel, const ncs_type *type,
                                 bool as_consumer) {
    Ncs__Type candidate;
    type_to_wire(type, &candidate);
    Ncs__Admin admin = NCS__ADMIN__INIT;
    admin.action = NCS__ADMIN__ACTION__CHECK_TYPE;
    admin.candidate = &candidate;
    admin.as_consumer = as_consumer;
    Ncs__Response *answer = NULL;
    ncs_status status = admin_ask_about(client, channel, &admin, &answer);
    response_free(answer);
    return status;
}
