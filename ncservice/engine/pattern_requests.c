/* Attaching a pattern, changing what it wants, and removing it. */
#include "ncservice/engine/pattern_requests.h"

#include <strings.h>

#include "cdb/channel_list.h"
#include "ncservice/engine/pattern_places.h"
#include "ncservice/engine/roles/consumer/durable.h"

/* Any key can leave these in the store, whatever its rights. */
enum { MAX_DURABLE_PATTERNS = 256 };

static void answer(const pattern *self, const Ncs__Request *request, ncs_status status) {
    Ncs__Response response = response_with(request->id, 0, status);
    if (request->id) pattern_respond(self, &response);
}

static pattern *find_by_handle(const connection *client, uint32_t handle) {
    LIST_EACH (each, &client->patterns, pattern, in_connection)
        if (each->handle == handle) return each;
    return NULL;
}

/* What it wants */

static bool subscribes_to(const Ncs__Interest *sent, const Ncs__Subscription *had) {
    for (size_t i = 0; i < sent->n_subscriptions; i++) {
        const Ncs__Subscription *each = sent->subscriptions[i];
        if (name_rank(each->domain, each->type, had->domain, had->type) >= 0) return true;
    }
    return false;
}

static ncs_status check_nothing_dropped(const pattern *self, const Ncs__Interest *sent) {
    channel_item item;
    for (const char *rest = self->channels; channel_list_next(&rest, &item);)
        if (item.is_pattern && !channel_list_matches(self->asked, item.text))
            return fail(NCS_CONFLICT,
                        "durable consumer \"%s\" takes the channels \"%s\", and this program does "
                        "not. Its pending events are kept. Open it on those too, or set the option "
                        "\"resubscribe\" to drop them",
                        self->durable, item.text);
    for (size_t i = 0; i < self->interest->n_subscriptions; i++) {
        const Ncs__Subscription *had = self->interest->subscriptions[i];
        if (subscribes_to(sent, had)) continue;
        return fail(NCS_CONFLICT,
                    "durable consumer \"%s\" of \"%.200s\" subscribes to type \"%s\" in domain "
                    "\"%s\", and this program does not. Its pending events are kept. Subscribe to "
                    "that before becoming ready, or set the option \"resubscribe\" to drop it",
                    self->durable, self->channels, had->type, had->domain);
    }
    return NCS_OK;
}

/* As on one channel, the name keeps its choice. */
static ncs_status check_same_latest(const pattern *self, const Ncs__Interest *sent) {
    if (sent->latest == self->interest->latest) return NCS_OK;
    return fail(
        NCS_CONFLICT,
        "durable consumer \"%s\" of \"%.200s\" takes %s, and that cannot change; open it %s "
        "\"latest\" and \"max_rate\", use another durable name, or kick this one",
        self->durable, self->channels, sent->latest ? "every event" : "only the newest values",
        sent->latest ? "without" : "with one of");
}

static ncs_status take_interest(pattern *self, const Ncs__Interest *sent) {
    ncs_status status = self->inherited ? check_same_latest(self, sent) : NCS_OK;
    if (!status && sent->ready && self->inherited && !sent->resubscribe)
        status = check_nothing_dropped(self, sent);
    if (!status && sent->ready) status = pattern_set_interest(self, sent);
    if (status) return status;
    self->listening = sent->ready;
    pattern_store(self);
    return NCS_OK;
}

static void cover_all(pattern *self, const Ncs__Interest *sent, bool returning) {
    pattern_cover_all(self, sent->ready_for, returning && !self->inherited);
    self->inherited = false;
}

static void serve_interest(pattern *self, const Ncs__Request *request) {
    bool was_listening = self->listening;
    ncs_status status = take_interest(self, request->interest);
    if (self->listening && !was_listening) cover_all(self, request->interest, false);
    answer(self, request, status);
}

/* Attaching */

static ncs_status check_attach(const directory *all, const Ncs__Attach *attach, identity *id) {
    const Ncs__ConsumerState *state = attach->consumer;
    if (attach->role_case != NCS__ATTACH__ROLE_CONSUMER || !state->interest || state->watch ||
        state->respond || *state->group ||
        !identity_read(id, attach->identity.data, attach->identity.len))
        return fail(NCS_INVALID, "only a plain or a durable consumer can take several channels");
    ncs_status status = channel_list_check(attach->channel);
    if (!status) status = name_check_label("client name", attach->name);
    if (!status) status = tombstones_check(&all->tombstones, attach, id);
    if (status || !*state->durable) return status;
    if (!all->service->host.durable)
        return fail(NCS_UNSUPPORTED, "the service has no store, and so no durable consumers");
    return name_check_word("durable name", state->durable);
}

static pattern *find_own(const directory *all, const identity *id, const char *durable) {
    PATTERN_EACH (each, all)
        if (each->durable ? strcmp(each->durable, durable) == 0
                          : !*durable && identity_equal(&each->identity, id))
            return each;
    return NULL;
}

static ncs_status check_durable_name(const directory *all, const connection *client,
                                     const Ncs__Attach *attach, const pattern *holder) {
    const char *key = connection_key(client);
    int count = 0;
    PATTERN_EACH (each, all) count += each->durable && strcmp(each->key.text, key ? key : "") == 0;
    if (!holder && count >= MAX_DURABLE_PATTERNS)
        return fail(NCS_LIMIT,
                    "service \"%s\" is at its limit of %d durable consumers with patterns; remove "
                    "one with %s",
                    all->service->options.name, MAX_DURABLE_PATTERNS,
                    all->service->options.local ? "a kick" : "\"ncs kick\"");
    return cdb_check_name(all->service->tree, key, RESERVED_DURABLE, attach->consumer->durable,
                          holder && holder->channels ? holder->channels : attach->channel,
                          holder && !holder->released ? holder->key.text : "");
}

/* Frees a durable name for another program, as durable.h does on one channel. */
static ncs_status displace(pattern *holder, const Ncs__Attach *attach) {
    if (attach->session)
        return fail(NCS_CLOSED,
                    "the durable name \"%s\" has been taken over by \"%s\" (%s, pid %u)",
                    holder->durable, holder->name, holder->host, holder->pid);
    if (!holder->connection) return NCS_OK;
    ncs_status status = durable_probe(&holder->probe, holder->connection);
    if (status)
        return fail(status,
                    "the durable name \"%s\" is in use by \"%s\" (%s, pid %u) on \"%.200s\"",
                    holder->durable, holder->name, holder->host, holder->pid, holder->asked);
    failure why =
        failure_keep(fail(NCS_CLOSED, "the durable name \"%s\" has been taken over by \"%s\"",
                          holder->durable, attach->name));
    pattern_shut_out(holder, why.text);
    return NCS_OK;
}

static ncs_status admit(directory *all, connection *client, const Ncs__Request *request,
                        pattern **admitted) {
    const Ncs__Attach *attach = request->attach;
    member_facts facts = {.name = attach->name, .host = client->host, .pid = client->pid};
    ncs_status status = check_attach(all, attach, &facts.identity);
    if (status) return status;
    const char *durable = attach->consumer->durable;
    pattern *self = find_own(all, &facts.identity, durable);
    const pattern *other = find_by_handle(client, request->handle);
    bool is_new = !self, is_same = self && identity_equal(&self->identity, &facts.identity);
    if (member_by_handle(client, request->handle) || (other && other != self))
        return fail(NCS_INVALID, "the handle is in use");
    if (is_same && attach->attempt < self->attempt)
        return fail(NCS_UNREACHABLE, "a later request has overtaken this one");
    if (*durable) status = check_durable_name(all, client, attach, self);
    if (!status && self && !is_same) status = displace(self, attach);
    if (!status) status = quota_check(all->service, &client->quota, sizeof *self);
    if (!status && is_new) status = pattern_new(all, durable, &self);
    if (status) return status;
    /* One that was restored does not know what its program had asked for. */
    if (!is_same || self->inherited) status = pattern_set_program(self, &facts, attach->channel);
    if (!status) {
        self->attempt = attach->attempt;
        self->wants_suppliers = attach->consumer->roster;
        pattern_connect(self, client, request->handle);
        status = take_interest(self, attach->consumer->interest);
    }
    if (status && is_new)
        pattern_remove(self);
    else if (status)
        pattern_go_away(self);
    else
        *admitted = self;
    return status;
}

static void serve_attach(directory *all, connection *client, const Ncs__Request *request) {
    pattern *self = NULL;
    ncs_status status = admit(all, client, request, &self);
    if (!self) {
        connection_answer(client, request, status);
        return;
    }
    Ncs__ClientSettings none = NCS__CLIENT_SETTINGS__INIT;
    Ncs__Attached attached = NCS__ATTACHED__INIT;
    attached.session = self->session;
    attached.settings = &none;
    Ncs__Response response = response_with(request->id, 0, NCS_OK);
    SET_RESPONSE(response, attached, ATTACHED, &attached);
    pattern_respond(self, &response);
    const Ncs__Attach *attach = request->attach;
    if (self->listening) cover_all(self, attach->consumer->interest, attach->session);
}

/* Leaving */

static void serve_detach(pattern *self, const Ncs__Request *request) {
    answer(self, request, NCS_OK);
    pattern_drop_unused_places(self);
    self->listening = false;
    if (self->durable && self->interest)
        pattern_go_away(self);
    else
        pattern_remove(self);
}

void pattern_requests_end(connection *gone) {
    LIST_EACH (each, &gone->patterns, pattern, in_connection) pattern_go_away(each);
}

/* Operators */

static void kick(pattern *self) {
    failure why = failure_keep(
        fail(NCS_CLOSED, "consumer \"%s\" was kicked off \"%.200s\"", self->name, self->channels));
    log_write(self->directory->service->host.log, NCS_LOG_INFO, "%s", why.text);
    pattern_shut_out(self, why.text);
    pattern_kick_places(self, why.text);
    pattern_drop_unused_places(self);
    pattern_remove(self);
}

static void release(pattern *self) {
    self->released = true;
    pattern_store(self);
    TABLE_EACH (home, &self->directory->channels, channel, in_directory) {
        member *place = durable_find(home, self->durable);
        if (!place || !channel_list_matches(self->channels, home->name)) continue;
        place->holder = (key_text){{0}};
        subscriber_mark_changed(subscriber_of(place));
    }
}

static ncs_status administer(directory *all, const connection *client, const Ncs__Admin *asked) {
    bool kicks = asked->action == NCS__ADMIN__ACTION__KICK;
    ncs_status status = fail(NCS_NOT_FOUND, "\"%.200s\" has no %sconsumer \"%s\"", asked->channel,
                             kicks ? "" : "durable ", asked->consumer);
    PATTERN_EACH (each, all) {
        bool is_named = (each->durable && strcmp(each->durable, asked->consumer) == 0) ||
                        (kicks && strcmp(each->name, asked->consumer) == 0);
        if (!is_named || !each->channels || strcasecmp(each->channels, asked->channel) != 0)
            continue;
        status = pattern_check_right(each, client, RIGHT_ADMIN);
        if (status) return status;
        (kicks ? kick : release)(each);
    }
    return status;
}

static void serve_admin(directory *all, connection *client, const Ncs__Request *request) {
    store_writer *durable = &all->backlogs.durable;
    Ncs__Report report = NCS__REPORT__INIT;
    Ncs__Response response = response_with(request->id, 0, administer(all, client, request->admin));
    if (!response.status) SET_RESPONSE(response, report, REPORT, &report);
    if (!response.status && durable->storage)
        store_writer_defer_reply(durable, store_writer_hurry(durable), client, &response);
    else
        connection_respond(client, &response);
}

bool pattern_requests_serve(directory *all, connection *client, const Ncs__Request *request) {
    if (request->body_case == NCS__REQUEST__BODY_ATTACH) {
        bool is_ours = request->id && request->handle && is_channel_list(request->attach->channel);
        if (is_ours) serve_attach(all, client, request);
        return is_ours;
    }
    if (request->body_case == NCS__REQUEST__BODY_ADMIN) {
        Ncs__Admin__Action action = request->admin->action;
        bool is_ours =
            is_channel_list(request->admin->channel) &&
            (action == NCS__ADMIN__ACTION__KICK || action == NCS__ADMIN__ACTION__RELEASE);
        if (is_ours) serve_admin(all, client, request);
        return is_ours;
    }
    pattern *self = find_by_handle(client, request->handle);
    if (!self) return false;
    switch (request->body_case) {
    case NCS__REQUEST__BODY_INTEREST:
        serve_interest(self, request);
        break;
    case NCS__REQUEST__BODY_DETACH:
        serve_detach(self, request);
        break;
    case NCS__REQUEST__BODY_CHECK:
    case NCS__REQUEST__BODY_DRAIN:
        answer(self, request, NCS_OK);
        break;
    default:
        answer(self, request,
               fail(NCS_UNSUPPORTED, "the service knows no such request of a pattern"));
    }
    return true;
}
