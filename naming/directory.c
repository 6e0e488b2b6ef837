/* Records the channels that each service has registered, and looks up the service for a channel. */
#include "naming/directory.h"

#include <stdlib.h>

#include "base/name.h"
#include "transport/endpoint.h"

/* How many services that are down are remembered. The one that registered longest ago goes first.
 */
enum { MAX_ABSENT = 256 };

typedef struct binding {
    table_node in_table;
    Ncs__Binding entry; /* its channel's name is stored after the key */
    char key[];
} binding;

/* Records of services */

void service_record_unbind(service_record *self, const char *channel) {
    binding *old = table_find_text(&self->bindings, name_fold(channel).text);
    if (!old) return;
    table_remove(&self->bindings, &old->in_table);
    free(old);
}

ncs_status service_record_bind(service_record *self, const Ncs__Binding *entry) {
    ncs_status status = name_check_channel(entry->channel);
    if (status) return status;
    service_record_unbind(self, entry->channel);
    if (table_count(&self->bindings) >= MAX_CHANNELS)
        return fail(NCS_LIMIT, "service \"%s\" is at its limit of %d channels", self->name,
                    MAX_CHANNELS);
    size_t length = strlen(entry->channel);
    binding *added = calloc(1, sizeof *added + 2 * (length + 1));
    if (!added) return fail_memory();
    memcpy(added->key, name_fold(entry->channel).text, length + 1);
    ncs__binding__init(&added->entry);
    added->entry.channel = memcpy(added->key + length + 1, entry->channel, length + 1);
    added->entry.created = entry->created;
    if (table_add(&self->bindings, &added->in_table, added, added->key, length)) return NCS_OK;
    free(added);
    return fail_memory();
}

ncs_status service_record_set_endpoints(service_record *self, const char *first,
                                        char *const *others, size_t other_count) {
    if (other_count >= MAX_ENDPOINTS)
        return fail(NCS_LIMIT, "a service may have at most %d endpoints", MAX_ENDPOINTS);
    size_t size = other_count * sizeof(char *) + strlen(first) + 1;
    ncs_status status = name_check_label("endpoint", first);
    for (size_t i = 0; i < other_count && !status; i++) {
        status = name_check_label("endpoint", others[i]);
        size += strlen(others[i]) + 1;
    }
    if (status) return status;
    char **copies = malloc(size);
    if (!copies) return fail_memory();
    free(self->other_endpoints);
    self->other_endpoints = copies;
    self->other_count = other_count;
    self->endpoint = (char *)(copies + other_count);
    char *end = stpcpy(self->endpoint, first);
    for (size_t i = 0; i < other_count; i++) {
        copies[i] = end + 1;
        end = stpcpy(copies[i], others[i]);
    }
    return NCS_OK;
}

void service_record_locate(const service_record *self, Ncs__Location *location) {
    location->service = self->name;
    location->endpoint = self->endpoint;
    location->other_endpoints = self->other_endpoints;
    location->n_other_endpoints = self->other_count;
    location->instance = WIRE_IDENTITY(self->instance);
    location->key = WIRE_TEXT(self->key.text);
    location->term = self->term;
}

static void service_record_free(service_record *self) {
    TABLE_EACH (each, &self->bindings, binding, in_table) service_record_unbind(self, each->key);
    list_remove(&self->in_directory);
    free(self->name);
    free(self->other_endpoints);
    free(self);
}

ncs_status service_record_new(const Ncs__Registration *registration, const char *key,
                              service_record **made) {
    service_record *self = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    self->name = strdup(registration->service);
    self->term = registration->term;
    self->key = key_from(key);
    ncs_status status = self->name ? NCS_OK : fail_memory();
    if (!status)
        status = service_record_set_endpoints(self, registration->endpoint,
                                              registration->other_endpoints,
                                              registration->n_other_endpoints);
    if (!identity_read(&self->instance, registration->instance.data, registration->instance.len))
        status = fail(NCS_PROTOCOL, "a malformed registration");
    for (size_t i = 0; i < registration->n_channels && !status; i++)
        status = service_record_bind(self, registration->channels[i]);
    if (status)
        service_record_free(self);
    else
        *made = self;
    return status;
}

/* Coming and going */

static service_record *find(const directory *self, const char *name) {
    LIST_EACH (each, &self->records, service_record, in_directory)
        if (strcmp(each->name, name) == 0) return each;
    return NULL;
}

static void forget_excess(directory *self) {
    size_t absent = 0;
    LIST_EACH (each, &self->records, service_record, in_directory) absent += !each->running;
    LIST_EACH (each, &self->records, service_record, in_directory) {
        if (each->running || absent <= MAX_ABSENT) continue;
        service_record_free(each);
        absent--;
    }
}

void directory_enter(directory *self, service_record *added) {
    service_record *earlier = find(self, added->name);
    if (earlier) service_record_free(earlier);
    forget_excess(self);
    added->running = true;
    list_append(&self->records, &added->in_directory);
}

void directory_leave(service_record *old) {
    if (old->running && table_count(&old->bindings))
        old->running = false;
    else
        service_record_free(old);
}

static bool tree_names(const cdb *tree, const char *service) {
    const char *each = NULL;
    for (size_t i = 0; (each = cdb_named_service(tree, i)); i++)
        if (strcmp(each, service) == 0) return true;
    return false;
}

void directory_configure(directory *self, const cdb *tree) {
    self->tree = tree;
    LIST_EACH (each, &self->records, service_record, in_directory)
        if (!each->running && !tree_names(tree, each->name) &&
            strcmp(each->name, cdb_default_service(tree)) != 0)
            service_record_free(each);
}

void directory_clear(directory *self) {
    LIST_EACH (each, &self->records, service_record, in_directory) service_record_free(each);
}

/* Answering requests */

/* Letter case is ignored, so that a name that differs only in it goes to the service that will
 * refuse it. If two services have the channel, the one that the tree assigns it to wins. */
static const service_record *find_host(const directory *self, const char *channel,
                                       const char *assigned, int64_t *created) {
    name_key key = name_fold(channel);
    const service_record *host = NULL;
    LIST_EACH (each, &self->records, service_record, in_directory) {
        const binding *bound = table_find_text(&each->bindings, key.text);
        if (!bound || (host && strcmp(each->name, assigned) != 0)) continue;
        host = each;
        *created = bound->entry.created;
    }
    return host ? host : find(self, assigned);
}

static ncs_status not_running(const char *service, const char *channel, const char *assigned) {
    error_set("service \"%s\", which hosts channel \"%s\", is not running; start it with "
              "\"ncservice --name %s\"",
              service, channel, service);
    if (strcmp(service, assigned) != 0)
        error_set("%s, or give its channels up: reload naming with a services.yaml that does not "
                  "name it",
                  ncs_last_error());
    return NCS_UNREACHABLE;
}

void directory_resolve(const directory *self, const requester *from, const char *channel) {
    ncs_status status = name_check_channel(channel);
    if (!status) status = cdb_check_right(self->tree, from->key, RIGHT_ANY, channel);
    Ncs__Response response = response_with(from->request, 0, status);
    if (status) {
        from->respond(from->peer, &response);
        return;
    }
    Ncs__Location location = NCS__LOCATION__INIT;
    const char *assigned = cdb_service(self->tree, channel);
    const service_record *host = find_host(self, channel, assigned, &location.created);
    location.service = WIRE_TEXT(host ? host->name : assigned);
    if (host && host->running) {
        service_record_locate(host, &location);
        SET_RESPONSE(response, location, LOCATION, &location);
    } else {
        response =
            response_with(from->request, 0, not_running(location.service, channel, assigned));
        SET_RESPONSE(response, absence, ABSENCE, &location);
    }
    from->respond(from->peer, &response);
}

/* The caller has made room in `all` for one more name. */
static void note_absent(const directory *self, const char *name, Ncs__Registrations *all) {
    const service_record *known = find(self, name);
    if (known && known->running) return;
    for (size_t i = 0; i < all->n_absent; i++)
        if (strcmp(all->absent[i], name) == 0) return;
    all->absent[all->n_absent++] = WIRE_TEXT(name);
}

static bool holds_a_moved_channel(const directory *self, const service_record *one) {
    TABLE_EACH (each, &one->bindings, binding, in_table)
        if (strcmp(cdb_service(self->tree, each->entry.channel), one->name) != 0) return true;
    return false;
}

static void list_absent(const directory *self, Ncs__Registrations *all) {
    const char *name = NULL;
    for (size_t i = 0; (name = cdb_named_service(self->tree, i)); i++) note_absent(self, name, all);
    LIST_EACH (each, &self->records, service_record, in_directory)
        if (!each->running && holds_a_moved_channel(self, each)) note_absent(self, each->name, all);
}

void directory_list(const directory *self, const requester *from, bool with_channels) {
    size_t service_count = 1, binding_count = 1, named_count = 0;
    LIST_EACH (each, &self->records, service_record, in_directory) {
        service_count++;
        binding_count += table_count(&each->bindings);
    }
    while (cdb_named_service(self->tree, named_count)) named_count++;
    Ncs__Registrations all = NCS__REGISTRATIONS__INIT;
    all.services = calloc(service_count, sizeof(void *));
    all.absent = calloc(service_count + named_count, sizeof(void *));
    Ncs__Registration *entries = calloc(service_count, sizeof *entries);
    Ncs__Binding **bindings = calloc(binding_count, sizeof(void *)), **next = bindings;
    bool allocated = all.services && all.absent && entries && bindings;
    LIST_EACH (each, &self->records, service_record, in_directory) {
        if (!allocated || !each->running) continue;
        Ncs__Registration *entry = all.services[all.n_services] = &entries[all.n_services];
        all.n_services++;
        ncs__registration__init(entry);
        entry->service = each->name;
        entry->endpoint = each->endpoint;
        entry->other_endpoints = each->other_endpoints;
        entry->n_other_endpoints = each->other_count;
        entry->instance = WIRE_IDENTITY(each->instance);
        entry->key = each->key.text;
        entry->term = each->term;
        entry->channels = next;
        if (!with_channels) continue;
        TABLE_EACH (bound, &each->bindings, binding, in_table)
            if (!cdb_check_right(self->tree, from->key, RIGHT_ANY, bound->entry.channel))
                *next++ = &bound->entry;
        entry->n_channels = (size_t)(next - entry->channels);
    }
    if (allocated) list_absent(self, &all);
    if (self->reload_refused) {
        all.reload_case = NCS__REGISTRATIONS__RELOAD_RELOAD_REFUSED;
        all.reload_refused = *self->reload_refused;
    }
    Ncs__Response response = response_with(from->request, 0, allocated ? NCS_OK : fail_memory());
    SET_RESPONSE(response, registrations, REGISTRATIONS, &all);
    from->respond(from->peer, &response);
    free(all.services);
    free(all.absent);
    free(entries);
    free(bindings);
}
