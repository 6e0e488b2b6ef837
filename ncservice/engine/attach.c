/* Checking an attach request, and finding or making the member that it is for. */
#include "ncservice/engine/attach.h"

#include <inttypes.h>
#include <string.h>

#include "ncservice/engine/access.h"
#include "ncservice/engine/channel/subscriber.h"
#include "ncservice/engine/creation.h"
#include "ncservice/engine/going_back.h"
#include "ncservice/engine/lifecycle.h"
#include "ncservice/engine/pattern_places.h"
#include "ncservice/engine/roles/consumer/consumer.h"
#include "ncservice/engine/roles/consumer/consumer_role.h"
#include "ncservice/engine/roles/consumer/durable.h"
#include "ncservice/engine/roles/group/worker_role.h"
#include "ncservice/engine/roles/responder.h"
#include "ncservice/engine/roles/supplier.h"
#include "ncservice/engine/roles/watcher.h"

/* One that is away takes no place if it can stay away for longer than the grace period. */
static bool takes_place(const member *one) {
    bool is_parked = one->role == &consumer_role && subscriber_of(one)->queue.parked;
    return one->connection || !(one->durable || is_parked);
}

/* Consumers that may only read have places of their own, so that they can take nobody else's. */
static bool competes(const member *one, bool read_only) {
    return takes_place(one) &&
           read_only == (one->role == &consumer_role && subscriber_of(one)->queue.read_only);
}

/* Those that are away give their places up to a newcomer. */
static ncs_status make_place(channel *home, const connection *client, member_kind kind) {
    if (kind == KIND_WATCHER)
        return home->counts[KIND_WATCHER] < MAX_WATCHERS
                   ? NCS_OK
                   : fail(NCS_LIMIT, "channel \"%s\" is at its limit of %d watchers", home->name,
                          MAX_WATCHERS);
    bool supplies = kind == KIND_SUPPLIER;
    const settings *values = channel_settings(home);
    int64_t limit = supplies ? values->max_suppliers : values->max_consumers, count = 0;
    if (!limit) return NCS_OK;
    bool read_only = kind == KIND_CONSUMER && access_is_read_only(client, home);
    LIST_EACH (each, &home->by_kind[kind], member, in_channel) count += competes(each, read_only);
    LIST_EACH (each, &home->by_kind[kind], member, in_channel) {
        if (count < limit || each->connection || !competes(each, read_only)) continue;
        member_lapse(each, DISCARD_LAPSED, "a newcomer needs its place");
        count--;
    }
    if (count < limit) return NCS_OK;
    return fail(NCS_LIMIT,
                "channel \"%s\" takes no more %s: %s is %" PRId64 "; close one, or raise it",
                home->name, supplies ? "suppliers" : "consumers",
                supplies ? "MaxSuppliers" : "MaxConsumers", limit);
}

/* Finds a place for an identity that has none: a durable one that it takes over, or a new one. */
static ncs_status find_place(channel *home, const connection *client, const Ncs__Attach *attach,
                             const role *kind, const identity *id, member **place, bool *is_new) {
    member_facts facts = {
        .identity = *id, .name = attach->name, .host = client->host, .pid = client->pid};
    if (kind == &consumer_role && *attach->consumer->durable)
        facts.durable = attach->consumer->durable;
    ncs_status status =
        facts.durable ? access_check_place(client, durable_find(home, facts.durable)) : NCS_OK;
    if (!status && facts.durable) status = durable_request(home, attach, place);
    if (!status && !*place)
        status = quota_check(home->service, &client->quota, member_weight(kind));
    if (!status && !(*place && (*place)->connection)) status = make_place(home, client, kind->kind);
    if (status) return status;
    *is_new = !*place;
    return *place ? durable_hand_over(*place, &facts) : member_new(kind, home, &facts, place);
}

/* A pattern creates no channel. But after a restart it brings back one whose suppliers it was
 * watching, as those may never return. */
static bool may_create(const runtime *service, const Ncs__Attach *attach, const role *kind) {
    if (!attach->matched) return kind != &watcher_role;
    const Ncs__Roster *roster = kind == &consumer_role ? attach->consumer->roster : NULL;
    return roster && roster->n_known && runtime_is_earlier_session(service, attach->session) &&
           strcmp(cdb_service(service->tree, attach->channel), service->options.name) == 0;
}

static ncs_status enter(directory *all, const connection *client, const Ncs__Attach *attach,
                        const role *kind, channel **home) {
    ncs_status status = name_check_channel(attach->channel);
    if (!status) status = access_check_attach(client, attach, kind);
    if (status) return status;
    if (!may_create(all->service, attach, kind)) {
        status = channel_find(all, attach->channel, home);
        if (status == NCS_NOT_FOUND && kind == &watcher_role)
            first_events_await(&all->awaited, all->service, attach->channel);
        return status;
    }
    status = creation_open(all, client, attach, home);
    if (!status && runtime_is_earlier_session(all->service, attach->session))
        lifecycle_begin_grace(*home);
    return status;
}

static ncs_status admit(directory *all, connection *client, const Ncs__Request *request,
                        const role *kind, const identity *id) {
    const Ncs__Attach *attach = request->attach;
    channel *home = NULL;
    ncs_status status = tombstones_check(&all->tombstones, attach, id);
    if (!status) status = name_check_label("client name", attach->name);
    if (!status) status = enter(all, client, attach, kind, &home);
    if (status) return status;
    going_back_check(home, client, attach);

    member *self = table_find(&home->members, id, sizeof *id);
    const member *holder = member_by_handle(client, request->handle);
    if ((self && self->role != kind) || (holder && holder != self))
        return fail(NCS_INVALID, "the handle or the identity is in use");
    if (self && attach->attempt < self->attempt)
        return fail(NCS_UNREACHABLE, "a later request has overtaken this one");
    status = access_check_place(client, self);
    if (status) return status;
    bool is_new = false;
    if (!self)
        status = find_place(home, client, attach, kind, id, &self, &is_new);
    else if (!takes_place(self))
        status = make_place(home, client, kind->kind);
    if (status) return status;

    self->attempt = attach->attempt;
    self->keeps_types = kind != &supplier_role && attach->consumer->keeps_types;
    key_text last_holder = self->holder;
    if (self->durable) self->holder = key_from(connection_key(client));
    if (kind == &consumer_role)
        consumer_set_read_only(consumer_of(self), access_is_read_only(client, home));
    status = member_connect(self, client, request->handle);
    bool is_matched = attach->matched && kind == &consumer_role;
    if (!status && is_matched) pattern_place_resume(self, attach);
    if (!status) status = kind->attach(self, request);
    if (!status && is_matched && is_new) pattern_place_begin(self, attach);
    self->admitted = !status;
    if (status) self->holder = last_holder;
    if (status && is_new)
        member_remove(self, DISCARD_CLOSED, NULL);
    else if (status)
        member_go_away(self);
    return status;
}

static const role *role_for(const Ncs__Attach *attach) {
    if (attach->role_case != NCS__ATTACH__ROLE_CONSUMER) return &supplier_role;
    if (attach->consumer->respond) return &responder_role;
    if (attach->consumer->watch) return &watcher_role;
    return *attach->consumer->group ? &worker_role : &consumer_role;
}

ncs_status attach_serve(directory *all, connection *client, const Ncs__Request *request) {
    const Ncs__Attach *attach = request->attach;
    identity id;
    if (!request->id || !request->handle || attach->role_case == NCS__ATTACH__ROLE__NOT_SET ||
        !identity_read(&id, attach->identity.data, attach->identity.len))
        return fail(NCS_PROTOCOL, "a malformed attach request");
    ncs_status status = admit(all, client, request, role_for(attach), &id);
    if (status) connection_answer(client, request, status);
    return NCS_OK;
}
