/* The registry: which services are alive, and which instance holds each name. */
#include "naming/registry.h"

#include <stdlib.h>

#include "base/list.h"
#include "base/name.h"
#include "base/timer.h"
#include "naming/directory.h"

/* Those that wait for a name count too. */
enum { MAX_SERVICES = 1000 };

/* One run of a service. The first on the list with a name holds that name, and
 * any later one is waiting to learn whether the holder is alive. */
typedef struct service {
    list in_registry;
    visitor *visitor;
    dossier *facts;
    uint32_t request; /* the enrolment, until it is answered */
    int64_t challenged_until;
    timer lapse;
} service;

struct visitor {
    list in_registry;
    registry *registry;
    void *peer;
    service *service;
};

struct registry {
    registry_host host;
    directory channels;
    list visitors, services;
    size_t visitor_count, service_count;
    timers timers;
    int64_t now;
};

static void answer_or_tell(const visitor *to, uint32_t id, ncs_status status) {
    Ncs__Response response = response_with(id, 0, status);
    to->registry->host.respond(to->peer, &response);
}

static void answer(const visitor *to, uint32_t id, ncs_status status) {
    if (id) answer_or_tell(to, id, status);
}

static const char *key_of(const visitor *one) {
    return one->registry->host.peer_key(one->peer);
}

/* Services */

static service *find_service(const registry *self, const char *name) {
    LIST_EACH (each, &self->services, service, in_registry)
        if (strcmp(each->facts->name, name) == 0) return each;
    return NULL;
}

static void free_service(registry *self, service *old) {
    timer_cancel(&self->timers, &old->lapse);
    list_remove(&old->in_registry);
    old->visitor->service = NULL;
    self->service_count--;
    directory_leave(old->facts);
    free(old);
}

static void renew(registry *self, service *alive) {
    timer_set(&self->timers, &alive->lapse, MIN(alive->challenged_until, self->now + NAMING_LEASE));
}

static void challenge(registry *self, service *holder) {
    Ncs__Empty empty = NCS__EMPTY__INIT;
    Ncs__Response notice = NCS__RESPONSE__INIT;
    SET_RESPONSE(notice, challenge, CHALLENGE, &empty);
    self->host.respond(holder->visitor->peer, &notice);
    holder->challenged_until = MIN(holder->challenged_until, self->now + NAMING_CHALLENGE);
    timer_set(&self->timers, &holder->lapse, MIN(holder->lapse.at, holder->challenged_until));
}

/* An election has decided between those with a term, so all but the highest give way. */
static void drop_outvoted(registry *self, const char *name) {
    const service *winner = NULL;
    LIST_EACH (each, &self->services, service, in_registry)
        if (strcmp(each->facts->name, name) == 0 &&
            (!winner || each->facts->term > winner->facts->term))
            winner = each;
    LIST_EACH (each, &self->services, service, in_registry) {
        if (!winner || strcmp(each->facts->name, name) != 0 || !each->facts->term ||
            each->facts->term == winner->facts->term)
            continue;
        if (each->facts->running)
            log_write(self->host.log, NCS_LOG_INFO, "service \"%s\" at %s has a successor", name,
                      each->facts->endpoint);
        answer_or_tell(
            each->visitor, each->facts->running ? 0 : each->request,
            fail(NCS_BUSY, "the instance at %s was elected later", winner->facts->endpoint));
        free_service(self, each);
    }
}

/* Gives the name to its first claimant if nobody holds it, and challenges for the others. */
static void settle_name(registry *self, const char *name) {
    drop_outvoted(self, name);
    service *holder = find_service(self, name);
    if (!holder) return;
    if (!holder->facts->running) {
        directory_enter(&self->channels, holder->facts);
        renew(self, holder);
        answer(holder->visitor, holder->request, NCS_OK);
        log_write(self->host.log, NCS_LOG_INFO, "service \"%s\" is at %s", name,
                  holder->facts->endpoint);
    }
    LIST_EACH (each, &self->services, service, in_registry)
        if (each != holder && strcmp(each->facts->name, name) == 0) challenge(self, holder);
}

static void remove_visitor(registry *self, visitor *old) {
    char name[NAME_MAX_WORD + 1] = "";
    if (old->service) {
        if (old->service->facts->running) {
            memcpy(name, old->service->facts->name, strlen(old->service->facts->name));
            log_write(self->host.log, NCS_LOG_INFO, "service \"%s\" at %s is gone", name,
                      old->service->facts->endpoint);
        }
        free_service(self, old->service);
    }
    list_remove(&old->in_registry);
    self->visitor_count--;
    free(old);
    if (*name) settle_name(self, name);
}

static void dismiss(visitor *old, ncs_status status) {
    old->registry->host.dismiss(old->peer, status);
    remove_visitor(old->registry, old);
}

static void on_lapse(timer *fired) {
    service *silent = OWNER_OF(fired, service, lapse);
    registry *self = silent->visitor->registry;
    if (timer_overslept(fired, self->now))
        timer_set(&self->timers, fired, self->now + NAMING_CHALLENGE);
    else
        dismiss(silent->visitor, fail(NCS_UNREACHABLE, "the registration lapsed"));
}

static ncs_status enrol(visitor *from, uint32_t request, const Ncs__Registration *registration) {
    registry *self = from->registry;
    ncs_status status = name_check_word("service name", registration->service);
    if (!status) status = name_check_label("endpoint", registration->endpoint);
    if (!status)
        status = cdb_check_register(self->channels.tree, key_of(from), registration->service);
    if (status) return status;
    if (from->service) return fail(NCS_PROTOCOL, "a malformed registration");
    if (self->service_count >= MAX_SERVICES)
        return fail(NCS_LIMIT, "naming is at its limit of %d services", MAX_SERVICES);
    service *added = calloc(1, sizeof *added);
    if (!added) return fail_memory();
    *added = (service){
        .visitor = from, .request = request, .challenged_until = NEVER, .lapse.fire = on_lapse};
    status = dossier_new(registration, key_of(from), &added->facts);
    if (status) {
        free(added);
        return status;
    }
    from->service = added;
    self->service_count++;
    service *holder = find_service(self, added->facts->name);
    list_append(&self->services, &added->in_registry);
    if (holder && identity_equal(&holder->facts->instance, &added->facts->instance) &&
        holder->facts->term == added->facts->term)
        dismiss(holder->visitor, fail(NCS_UNREACHABLE, "the service has connected again"));
    else
        settle_name(self, registration->service);
    return NCS_OK;
}

static void defend(registry *self, service *holder) {
    if (!holder->facts->running) return;
    holder->challenged_until = NEVER;
    LIST_EACH (each, &self->services, service, in_registry) {
        if (each == holder || strcmp(each->facts->name, holder->facts->name) != 0) continue;
        answer(each->visitor, each->request,
               fail(NCS_CONFLICT,
                    "a service named \"%s\" is already running at %s; stop it, or choose another "
                    "--name",
                    holder->facts->name, holder->facts->endpoint));
        free_service(self, each);
    }
}

/* Requests */

/* A failure ends the connection. */
static ncs_status serve(visitor *from, const Ncs__Request *request) {
    if (!request) return fail(NCS_PROTOCOL, "a malformed request");
    service *own = from->service;
    const registry *self = from->registry;
    const asker who = {key_of(from), request->id, self->host.respond, from->peer};
    ncs_status status = NCS_OK;
    switch (request->body_case) {
    case NCS__REQUEST__BODY_RESOLVE:
        directory_resolve(&self->channels, &who, request->resolve->channel);
        return NCS_OK;
    case NCS__REQUEST__BODY_LIST:
        directory_list(&self->channels, &who);
        return NCS_OK;
    case NCS__REQUEST__BODY_ENROL:
        return enrol(from, request->id, request->enrol);
    case NCS__REQUEST__BODY_BIND:
        if (own) status = dossier_bind(own->facts, request->bind);
        break;
    case NCS__REQUEST__BODY_UNBIND:
        if (own) dossier_unbind(own->facts, request->unbind->channel);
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
    if (own && own->facts->running) renew(from->registry, own);
    if (!status) answer(from, request->id, NCS_OK);
    return status;
}

static ncs_status welcome(registry *self, void *peer, const Ncs__Request *request,
                          visitor **added) {
    ncs_status status = hello_check(request, "");
    /* The tree may have changed since the handshake. */
    if (!status) status = cdb_check_key(self->channels.tree, self->host.peer_key(peer));
    if (status) return status;
    if (self->visitor_count >= self->host.max_connections)
        return fail(NCS_LIMIT, "naming is at its limit of %zu connections", self->visitor_count);
    *added = calloc(1, sizeof **added);
    if (!*added) return fail_memory();
    **added = (visitor){.registry = self, .peer = peer};
    list_append(&self->visitors, &(*added)->in_registry);
    self->visitor_count++;
    Ncs__Welcome greeting = NCS__WELCOME__INIT;
    greeting.version = PROTOCOL_VERSION;
    Ncs__Response response = response_with(request->id, 0, NCS_OK);
    SET_RESPONSE(response, welcome, WELCOME, &greeting);
    self->host.respond(peer, &response);
    return NCS_OK;
}

visitor *registry_receive(registry *self, void *peer, visitor *from, const blob *frame,
                          int64_t now) {
    self->now = now;
    visitor *added = NULL;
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

void registry_disconnect(registry *self, visitor *gone, int64_t now) {
    self->now = now;
    remove_visitor(self, gone);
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
    list_init(&self->visitors);
    list_init(&self->services);
    list_init(&self->channels.dossiers);
    timers_init(&self->timers);
    return self;
}

void registry_configure(registry *self, const cdb *tree, int64_t now) {
    directory_configure(&self->channels, tree);
    self->now = now;
    LIST_EACH (each, &self->visitors, visitor, in_registry) {
        ncs_status status = each->service
                                ? cdb_check_register(tree, key_of(each), each->service->facts->name)
                                : cdb_check_key(tree, key_of(each));
        if (!status) continue;
        log_write(self->host.log, NCS_LOG_WARNING, "dropped a client: %s", ncs_last_error());
        dismiss(each, status);
    }
}

void registry_free(registry **self) {
    if (!*self) return;
    LIST_EACH (each, &(*self)->visitors, visitor, in_registry) {
        if (each->service) free_service(*self, each->service);
        free(each);
    }
    directory_clear(&(*self)->channels);
    free(*self);
    *self = NULL;
}
