/* Which services are alive, and which instance holds each service name. */
#include "naming/registry.h"

#include <stdlib.h>

#include "base/list.h"
#include "base/name.h"
#include "base/timer.h"
#include "naming/directory.h"

/* This includes the instances that are waiting for a name. */
enum { MAX_SERVICES = 1000 };

/* One run of a service. The first on the list with a name holds that name, and
 * any later one is waiting to learn whether the holder is alive. */
typedef struct service {
    list in_registry;
    registry_client *client;
    service_record *record;
    uint32_t request; /* the id of its request to register, until that is answered */
    int64_t challenged_until;
    timer expiry;
} service;

struct registry_client {
    list in_registry;
    registry *registry;
    void *peer;
    service *service;
};

struct registry {
    registry_host host;
    directory channels;
    list clients, services;
    size_t client_count, service_count;
    timers timers;
    int64_t now;
};

static void answer_or_tell(const registry_client *to, uint32_t id, ncs_status status) {
    Ncs__Response response = response_with(id, 0, status);
    to->registry->host.respond(to->peer, &response);
}

static void answer(const registry_client *to, uint32_t id, ncs_status status) {
    if (id) answer_or_tell(to, id, status);
}

static const char *key_of(const registry_client *one) {
    return one->registry->host.peer_key(one->peer);
}

/* Services */

static service *find_service(const registry *self, const char *name) {
    LIST_EACH (each, &self->services, service, in_registry)
        if (strcmp(each->record->name, name) == 0) return each;
    return NULL;
}

static void free_service(registry *self, service *old) {
    timer_cancel(&self->timers, &old->expiry);
    list_remove(&old->in_registry);
    old->client->service = NULL;
    self->service_count--;
    directory_leave(old->record);
    free(old);
}

static void renew(registry *self, service *alive) {
    timer_set(&self->timers, &alive->expiry,
              MIN(alive->challenged_until, self->now + NAMING_LEASE));
}

static void challenge(registry *self, service *holder) {
    Ncs__Empty empty = NCS__EMPTY__INIT;
    Ncs__Response notice = NCS__RESPONSE__INIT;
    SET_RESPONSE(notice, challenge, CHALLENGE, &empty);
    self->host.respond(holder->client->peer, &notice);
    holder->challenged_until = MIN(holder->challenged_until, self->now + NAMING_CHALLENGE);
    timer_set(&self->timers, &holder->expiry, MIN(holder->expiry.at, holder->challenged_until));
}

/* Instances with a term were elected through etcd, so all but the highest term give way. */
static void drop_earlier_terms(registry *self, const char *name) {
    const service *winner = NULL;
    LIST_EACH (each, &self->services, service, in_registry)
        if (strcmp(each->record->name, name) == 0 &&
            (!winner || each->record->term > winner->record->term))
            winner = each;
    LIST_EACH (each, &self->services, service, in_registry) {
        if (!winner || strcmp(each->record->name, name) != 0 || !each->record->term ||
            each->record->term == winner->record->term)
            continue;
        if (each->record->running)
            log_write(self->host.log, NCS_LOG_INFO, "service \"%s\" at %s has a successor", name,
                      each->record->endpoint);
        answer_or_tell(
            each->client, each->record->running ? 0 : each->request,
            fail(NCS_BUSY, "the instance at %s was elected later", winner->record->endpoint));
        free_service(self, each);
    }
}

/* The notice names no channel, so it shows only what a `list` gives any client that is let in. */
static void announce(const registry *self, const service_record *added) {
    Ncs__Location location = NCS__LOCATION__INIT;
    service_record_locate(added, &location);
    Ncs__Response notice = NCS__RESPONSE__INIT;
    SET_RESPONSE(notice, registered, REGISTERED, &location);
    LIST_EACH (each, &self->clients, registry_client, in_registry)
        if (!each->service) self->host.respond(each->peer, &notice);
}

/* Gives the name to its first claimant if nobody holds it. If others claim it too, the holder must
 * show that it is alive. */
static void assign_name(registry *self, const char *name) {
    drop_earlier_terms(self, name);
    service *holder = find_service(self, name);
    if (!holder) return;
    if (!holder->record->running) {
        directory_enter(&self->channels, holder->record);
        renew(self, holder);
        answer(holder->client, holder->request, NCS_OK);
        announce(self, holder->record);
        log_write(self->host.log, NCS_LOG_INFO, "service \"%s\" is at %s", name,
                  holder->record->endpoint);
    }
    LIST_EACH (each, &self->services, service, in_registry)
        if (each != holder && strcmp(each->record->name, name) == 0) challenge(self, holder);
}

static void remove_client(registry *self, registry_client *old) {
    char name[NAME_MAX_WORD + 1] = "";
    if (old->service) {
        if (old->service->record->running) {
            memcpy(name, old->service->record->name, strlen(old->service->record->name));
            log_write(self->host.log, NCS_LOG_INFO, "service \"%s\" at %s is gone", name,
                      old->service->record->endpoint);
        }
        free_service(self, old->service);
    }
    list_remove(&old->in_registry);
    self->client_count--;
    free(old);
    if (*name) assign_name(self, name);
}

static void dismiss(registry_client *old, ncs_status status) {
    old->registry->host.dismiss(old->peer, status);
    remove_client(old->registry, old);
}

static void on_expiry(timer *fired) {
    service *silent = OWNER_OF(fired, service, expiry);
    registry *self = silent->client->registry;
    if (timer_overslept(fired, self->now))
        timer_set(&self->timers, fired, self->now + NAMING_CHALLENGE);
    else
        dismiss(silent->client, fail(NCS_UNREACHABLE, "the registration lapsed"));
}

static ncs_status enrol(registry_client *from, uint32_t request,
                        const Ncs__Registration *registration) {
    registry *self = from->registry;
    ncs_status status = name_check_word("service name", registration->service);
    if (!status)
        status = cdb_check_register(self->channels.tree, key_of(from), registration->service);
    if (status) return status;
    if (from->service) return fail(NCS_PROTOCOL, "a malformed registration");
    if (self->service_count >= MAX_SERVICES)
        return fail(NCS_LIMIT, "naming is at its limit of %d services", MAX_SERVICES);
    service *added = calloc(1, sizeof *added);
    if (!added) return fail_memory();
    *added = (service){
        .client = from, .request = request, .challenged_until = NEVER, .expiry.fire = on_expiry};
    status = service_record_new(registration, key_of(from), &added->record);
    if (status) {
        free(added);
        return status;
    }
    from->service = added;
    self->service_count++;
    service *holder = find_service(self, added->record->name);
    list_append(&self->services, &added->in_registry);
    if (holder && identity_equal(&holder->record->instance, &added->record->instance) &&
        holder->record->term == added->record->term)
        dismiss(holder->client, fail(NCS_UNREACHABLE, "the service has connected again"));
    else
        assign_name(self, registration->service);
    return NCS_OK;
}

/* The holder of a name has answered a challenge, so the other claimants are refused. */
static void defend(registry *self, service *holder) {
    if (!holder->record->running) return;
    holder->challenged_until = NEVER;
    LIST_EACH (each, &self->services, service, in_registry) {
        if (each == holder || strcmp(each->record->name, holder->record->name) != 0) continue;
        answer(each->client, each->request,
               fail(NCS_CONFLICT,
                    "a service named \"%s\" is already running at %s; stop it, or choose another "
                    "--name",
                    holder->record->name, holder->record->endpoint));
        free_service(self, each);
    }
}

/* Requests */

/* A failure ends the connection. */
static ncs_status serve(registry_client *from, const Ncs__Request *request) {
    if (!request) return fail(NCS_PROTOCOL, "a malformed request");
    service *own = from->service;
    const registry *self = from->registry;
    const requester who = {key_of(from), request->id, self->host.respond, from->peer};
    ncs_status status = NCS_OK;
    switch (request->body_case) {
    case NCS__REQUEST__BODY_RESOLVE:
        directory_resolve(&self->channels, &who, request->resolve->channel);
        return NCS_OK;
    case NCS__REQUEST__BODY_LIST:
        directory_list(&self->channels, &who, !request->without_channels);
        return NCS_OK;
    case NCS__REQUEST__BODY_ENROL:
        return enrol(from, request->id, request->enrol);
    case NCS__REQUEST__BODY_BIND:
        if (own) status = service_record_bind(own->record, request->bind);
        break;
    case NCS__REQUEST__BODY_UNBIND:
        if (own) service_record_unbind(own->record, request->unbind->channel);
        break;
    case NCS__REQUEST__BODY_ADVERTISE:
        if (own)
            status = service_record_set_endpoints(own->record, request->advertise->endpoint,
                                                  request->advertise->other_endpoints,
                                                  request->advertise->n_other_endpoints);
        break;
    case NCS__REQUEST__BODY_DEFEND:
        if (own) defend(from->registry, own);
        break;
    case NCS__REQUEST__BODY_PING:
        break;
    default:
        answer(from, request->id, fail(NCS_UNSUPPORTED, "naming does not know this request"));
        return NCS_OK;
    }
    if (own && own->record->running) renew(from->registry, own);
    if (!status) answer(from, request->id, NCS_OK);
    return status;
}

static ncs_status welcome(registry *self, void *peer, const Ncs__Request *request,
                          registry_client **added) {
    ncs_status status = hello_check(request, "");
    /* The tree may have changed since the handshake. */
    if (!status) status = cdb_check_key(self->channels.tree, self->host.peer_key(peer));
    if (status) return status;
    if (self->client_count >= self->host.max_connections)
        return fail(NCS_LIMIT, "naming is at its limit of %zu connections", self->client_count);
    *added = calloc(1, sizeof **added);
    if (!*added) return fail_memory();
    **added = (registry_client){.registry = self, .peer = peer};
    list_append(&self->clients, &(*added)->in_registry);
    self->client_count++;
    Ncs__Welcome greeting = NCS__WELCOME__INIT;
    greeting.version = PROTOCOL_VERSION;
    Ncs__Response response = response_with(request->id, 0, NCS_OK);
    SET_RESPONSE(response, welcome, WELCOME, &greeting);
    self->host.respond(peer, &response);
    return NCS_OK;
}

registry_client *registry_receive(registry *self, void *peer, registry_client *from,
                                  const blob *frame, int64_t now) {
    self->now = now;
    registry_client *added = NULL;
    Ncs__Request *request = NULL;
    ncs_status status = request_unpack(frame, &request);
    if (!status) status = from ? serve(from, request) : welcome(self, peer, request, &added);
    if (request) ncs__request__free_unpacked(request, NULL);
    if (!status) return added;
    log_write(self->host.log, NCS_LOG_WARNING, "dropped a client: %s", ncs_last_error());
    if (from)
        dismiss(from, status);
    else
        self->host.dismiss(peer, status);
    return NULL;
}

void registry_disconnect(registry *self, registry_client *gone, int64_t now) {
    self->now = now;
    remove_client(self, gone);
}

void registry_note_progress(registry *self, registry_client *from, int64_t now) {
    self->now = now;
    if (from->service && from->service->record->running) renew(self, from->service);
}

int64_t registry_advance(registry *self, int64_t now) {
    self->now = now;
    timers_run(&self->timers, now);
    return timers_next(&self->timers);
}

registry *registry_new(const registry_host *host) {
    registry *self = calloc(1, sizeof *self);
    if (!self) return NULL;
    self->host = *host;
    self->channels.reload_refused = host->reload_refused;
    list_init(&self->clients);
    list_init(&self->services);
    list_init(&self->channels.records);
    timers_init(&self->timers);
    return self;
}

void registry_configure(registry *self, const cdb *tree, int64_t now) {
    directory_configure(&self->channels, tree);
    self->now = now;
    LIST_EACH (each, &self->clients, registry_client, in_registry) {
        ncs_status status =
            each->service ? cdb_check_register(tree, key_of(each), each->service->record->name)
                          : cdb_check_key(tree, key_of(each));
        if (!status) continue;
        log_write(self->host.log, NCS_LOG_WARNING, "dropped a client: %s", ncs_last_error());
        dismiss(each, status);
    }
}

void registry_free(registry **self) {
    if (!*self) return;
    LIST_EACH (each, &(*self)->clients, registry_client, in_registry) {
        if (each->service) free_service(*self, each->service);
        free(each);
    }
    directory_clear(&(*self)->channels);
    free(*self);
    *self = NULL;
}
