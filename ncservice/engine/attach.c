/* Letting a supplier or a consumer into a channel. */
#include "ncservice/engine/attach.h"

#include <inttypes.h>
#include <stdlib.h>

#include "ncservice/engine/access.h"
#include "ncservice/engine/channel/channel.h"
#include "ncservice/engine/requests.h"
#include "ncservice/engine/roles/consumer/consumer.h"
#include "ncservice/engine/roles/consumer/durable.h"
#include "ncservice/engine/roles/consumer/returning.h"
#include "ncservice/engine/roles/supplier.h"
#include "ncservice/engine/roles/watcher.h"

bool attach_follows_restart(const engine *owner, const Ncs__Attach *attach) {
    return attach->session &&
           (attach->session < owner->first_session || attach->session >= owner->next_session);
}

ncs_status attach_confirm(const member *self, const Ncs__Request *request,
                          Ncs__Attached *attached) {
    attached->created = self->channel->created;
    attached->session = self->session;
    attached->generation = self->channel->engine->tombstones.generation;
    attached->settings = channel_client_settings(self->channel);
    if (!attached->settings) return fail_memory();
    Ncs__Response response = response_with(request->id, 0, NCS_OK);
    SET_RESPONSE(response, attached, ATTACHED, attached);
    member_respond(self, &response);
    free(attached->settings);
    return NCS_OK;
}

/* One that is away takes no place if it can stay away for longer than the grace period. */
static bool takes_place(const member *one) {
    return one->connection || !(one->durable || returning_is_parked(one));
}

/* Those that are away give their places up to a newcomer. */
static ncs_status make_place(channel *home, const role *kind) {
    if (kind == &watcher_role)
        return home->counts[ROLE_WATCHER] < MAX_WATCHERS
                   ? NCS_OK
                   : fail(NCS_LIMIT, "channel \"%s\" is at its limit of %d watchers", home->name,
                          MAX_WATCHERS);
    bool supplies = kind->index == ROLE_SUPPLIER;
    int64_t limit = supplies ? home->settings->max_suppliers : home->settings->max_consumers,
            count = 0;
    if (!limit) return NCS_OK;
    LIST_EACH (each, &home->roles[kind->index], member, in_channel) count += takes_place(each);
    LIST_EACH (each, &home->roles[kind->index], member, in_channel) {
        if (count < limit || each->connection || !takes_place(each)) continue;
        member_lapse(each, DISCARD_LAPSED, "a newcomer needs its place");
        count--;
    }
    if (count < limit) return NCS_OK;
    return fail(NCS_LIMIT,
                "channel \"%s\" takes no more %ss: %s is %" PRId64 "; close one, or raise it",
                home->name, kind->noun, supplies ? "MaxSuppliers" : "MaxConsumers", limit);
}

/* Finds a place for an identity that has none: a durable one that it takes over, or a new one. */
static ncs_status find_place(channel *home, const connection *client, const Ncs__Attach *attach,
                             const role *kind, const identity *id, member **place, bool *is_new) {
    member_facts facts = {*id, attach->name, client->host, NULL, client->pid};
    if (kind == &consumer_role && *attach->consumer->durable)
        facts.durable = attach->consumer->durable;
    ncs_status status = facts.durable ? durable_claim(home, attach, place) : NCS_OK;
    if (!status && !*place) status = quota_check(home->engine, client, member_weight(kind));
    if (!status && !(*place && (*place)->connection)) status = make_place(home, kind);
    if (status) return status;
    *is_new = !*place;
    return *place ? durable_hand_over(*place, &facts) : member_new(kind, home, &facts, place);
}

static ncs_status enter(const connection *client, const Ncs__Attach *attach, const role *kind,
                        channel **home) {
    ncs_status status = name_check_channel(attach->channel);
    if (!status) status = access_check(client, access_right_for(kind), attach->channel);
    if (status) return status;
    if (kind == &watcher_role) return channel_find(client->engine, attach->channel, home);
    status = channel_open(client->engine, attach->channel, home);
    if (!status && attach_follows_restart(client->engine, attach)) channel_begin_grace(*home);
    return status;
}

static ncs_status admit(connection *client, const Ncs__Request *request, const role *kind,
                        const identity *id) {
    const Ncs__Attach *attach = request->attach;
    channel *home = NULL;
    ncs_status status = tombstones_check(client->engine, attach, id);
    if (!status) status = name_check_label("client name", attach->name);
    if (!status) status = enter(client, attach, kind, &home);
    if (status) return status;

    member *self = NULL, *holder = member_by_handle(client, request->handle);
    self = table_find(&home->members, id, sizeof *id);
    if ((self && self->role != kind) || (holder && holder != self))
        return fail(NCS_INVALID, "the handle or the identity is in use");
    if (self && attach->attempt < self->attempt)
        return fail(NCS_UNREACHABLE, "a later request has overtaken this one");
    bool is_new = false;
    if (!self)
        status = find_place(home, client, attach, kind, id, &self, &is_new);
    else if (!takes_place(self))
        status = make_place(home, kind);
    if (status) return status;
    self->attempt = attach->attempt;
    status = member_connect(self, client, request->handle);
    if (!status) status = kind->attach(self, request);
    self->admitted = !status;
    if (status && is_new)
        member_remove(self, DISCARD_CLOSED, NULL);
    else if (status)
        member_go_away(self);
    return status;
}

ncs_status attach_serve(connection *client, const Ncs__Request *request) {
    const Ncs__Attach *attach = request->attach;
    identity id;
    if (!request->id || !request->handle || attach->role_case == NCS__ATTACH__ROLE__NOT_SET ||
        !identity_read(&id, attach->identity.data, attach->identity.len))
        return fail(NCS_PROTOCOL, "a malformed attach request");
    const role *kind = &supplier_role;
    if (attach->role_case == NCS__ATTACH__ROLE_CONSUMER)
        kind = attach->consumer->watch ? &watcher_role : &consumer_role;
    ncs_status status = admit(client, request, kind, &id);
    if (status) connection_answer(client, request, status);
    return NCS_OK;
}
