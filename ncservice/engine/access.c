/* Holding clients to what access.yaml grants. */
#include "ncservice/engine/access.h"

#include "ncservice/engine/channel/channel.h"
#include "ncservice/engine/requests.h"
#include "ncservice/engine/roles/supplier.h"

static const char *key_of(const engine *owner, void *peer) {
    return owner->host.peer_key ? owner->host.peer_key(peer) : NULL;
}

ncs_status access_check_peer(const engine *owner, void *peer) {
    const char *key = key_of(owner, peer);
    if (cdb_key_name(owner->tree, key)) return NCS_OK;
    return fail(NCS_DENIED, "key %s is not listed in access.yaml", key);
}

ncs_status access_check(const connection *client, right rights, const char *name) {
    const engine *owner = client->engine;
    return cdb_check_right(owner->tree, key_of(owner, client->peer), rights, name);
}

right access_right_for(const role *kind) {
    return kind->index == ROLE_SUPPLIER ? RIGHT_PUBLISH : RIGHT_SUBSCRIBE;
}

static void cut_off(member *one) {
    if (one->durable)
        member_go_away(one);
    else
        member_remove(one, DISCARD_DENIED, "its key has lost the right");
}

static void revoke_members(connection *client) {
    TABLE_EACH (each, &client->members, member, by_handle) {
        ncs_status status = access_check(client, access_right_for(each->role), each->channel->name);
        if (!status) continue;
        failure cause = failure_keep(status);
        log_write(client->engine->host.log, NCS_LOG_INFO, "cut off %s: %s",
                  member_describe(each).text, cause.text);
        supplier_catch_up(each);
        Ncs__Response notice = response_with(0, 0, failure_restore(&cause));
        member_respond(each, &notice);
        cut_off(each);
    }
}

void access_revoke(engine *owner) {
    LIST_EACH (each, &owner->connections, connection, in_engine) {
        ncs_status status = access_check_peer(owner, each->peer);
        if (!status) {
            revoke_members(each);
            continue;
        }
        failure cause = failure_keep(status);
        log_write(owner->host.log, NCS_LOG_INFO, "cut off the client on %s, pid %u: %s", each->host,
                  each->pid, cause.text);
        TABLE_EACH (one, &each->members, member, by_handle) supplier_catch_up(one);
        owner->host.dismiss(each->peer, failure_restore(&cause));
        each->peer = NULL;
        TABLE_EACH (one, &each->members, member, by_handle) cut_off(one);
        connection_free(each);
    }
}
