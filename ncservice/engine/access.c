/* Cutting off the clients whose keys or rights a reload has taken away. */
#include "ncservice/engine/access.h"

right access_right_for(const role *kind) {
    return kind->kind == KIND_SUPPLIER ? RIGHT_PUBLISH : RIGHT_SUBSCRIBE;
}

static void cut_off(member *one) {
    if (one->durable)
        member_go_away(one);
    else
        member_remove(one, DISCARD_DENIED, "its key has lost the right");
}

static void recheck_members(connection *client) {
    TABLE_EACH (each, &client->members, member, by_handle) {
        ncs_status status =
            connection_check_right(client, access_right_for(each->role), each->channel->name);
        if (!status) continue;
        failure cause = failure_keep(status);
        log_write(client->service->host.log, NCS_LOG_INFO, "cut off %s: %s",
                  member_describe(each).text, cause.text);
        member_flush(each);
        Ncs__Response notice = response_with(0, 0, failure_restore(&cause));
        member_respond(each, &notice);
        cut_off(each);
    }
}

bool access_recheck(connection *client) {
    const engine_host *host = &client->service->host;
    ncs_status status = connection_check_key(client->service, client->peer);
    if (!status) {
        recheck_members(client);
        return true;
    }
    failure cause = failure_keep(status);
    log_write(host->log, NCS_LOG_INFO, "cut off the client on %s, pid %u: %s", client->host,
              client->pid, cause.text);
    TABLE_EACH (each, &client->members, member, by_handle) member_flush(each);
    host->dismiss(client->peer, failure_restore(&cause));
    client->peer = NULL;
    TABLE_EACH (each, &client->members, member, by_handle) cut_off(each);
    return false;
}
