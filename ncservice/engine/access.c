/* What each kind of member needs of access.yaml, and cutting off those that a reload has taken it
 * from. */
#include "ncservice/engine/access.h"

#include "ncservice/engine/roles/consumer/consumer_role.h"
#include "ncservice/engine/roles/group/group.h"
#include "ncservice/engine/roles/group/worker.h"
#include "ncservice/engine/roles/group/worker_role.h"

/* A durable name or a group shares its events with other programs, so reading is not enough. */
static ncs_status check_consumer(const connection *client, const char *channel_name,
                                 reservation kind, const char *name, const char *holder) {
    ncs_status status =
        connection_check_right(client, *name ? RIGHT_SUBSCRIBE : RIGHT_SEE_EVENTS, channel_name);
    if (status || !*name) return status;
    return cdb_check_name(client->service->tree, connection_key(client), kind, name, channel_name,
                          holder);
}

ncs_status access_check_attach(const connection *client, const Ncs__Attach *attach,
                               const role *kind) {
    if (kind->kind == KIND_SUPPLIER)
        return connection_check_right(client, RIGHT_PUBLISH, attach->channel);
    if (kind->kind == KIND_RESPONDER)
        return connection_check_right(client, RIGHT_RESPOND, attach->channel);
    if (kind == &worker_role)
        return check_consumer(client, attach->channel, RESERVED_GROUP, attach->consumer->group, "");
    return check_consumer(client, attach->channel, RESERVED_DURABLE, attach->consumer->durable, "");
}

ncs_status access_check_place(const connection *client, const member *place) {
    if (!place) return NCS_OK;
    const char *name = place->channel->name;
    if (place->role->kind == KIND_SUPPLIER)
        return connection_check_right(client, RIGHT_PUBLISH, name);
    if (place->role->kind == KIND_RESPONDER)
        return connection_check_right(client, RIGHT_RESPOND, name);
    const group *joined =
        place->role == &worker_role ? OWNER_OF(place, worker, consumer.base.member)->group : NULL;
    if (joined) return check_consumer(client, name, RESERVED_GROUP, group_name(joined), "");
    return check_consumer(client, name, RESERVED_DURABLE, place->durable ? place->durable : "",
                          place->holder.text);
}

bool access_is_read_only(const connection *client, const channel *home) {
    return connection_check_right(client, RIGHT_SUBSCRIBE, home->name) != NCS_OK;
}

static void cut_off(member *one) {
    if (one->durable)
        member_go_away(one);
    else
        member_remove(one, DISCARD_DENIED, "its key has lost the right");
}

static void recheck_members(connection *client) {
    TABLE_EACH (each, &client->members, member, by_handle) {
        ncs_status status = access_check_place(client, each);
        if (!status && each->role == &consumer_role)
            consumer_set_read_only(consumer_of(each), access_is_read_only(client, each->channel));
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
