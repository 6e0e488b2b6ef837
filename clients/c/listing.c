/* Listings of the whole site. The client's lock is held only to ask, never to read or write JSON,
 * so a long listing does not hold up the client's events. */
#include <jansson.h>
#include <stdlib.h>

#include "base/units.h"
#include "clients/c/admin.h"

/* An overview is asked for again and again, so between its pages the service gets this many times
 * as long for its real work, up to the limit. */
enum { REST_FACTOR = 3 };
#define LONGEST_REST (20 * MILLISECOND)

typedef struct listing {
    ncs_client *client;
    waiter started; /* by which an interrupt between two requests is noticed */
    json_t *rows, *services;
} listing;

typedef ncs_status add_service_fn(listing *self, const Ncs__Registration *service);

static ncs_status add_names(listing *self, const Ncs__Registration *service) {
    for (size_t i = 0; i < service->n_channels; i++) {
        const Ncs__Binding *each = service->channels[i];
        json_t *channel = json_pack("{ss ss ss ss}", "id", each->channel, "kind", "channels",
                                    "service", service->service, "endpoint", service->endpoint);
        if (json_array_append_new(self->rows, channel) != 0) return fail_memory();
        json_t *support = json_pack("{ss++ ss ss ss}", "id", each->channel, "-",
                                    format_time(each->created).text, "kind", "NCSupport", "service",
                                    service->service, "endpoint", service->endpoint);
        if (json_array_append_new(self->rows, support) != 0) return fail_memory();
    }
    return NCS_OK;
}

/* Reading a service's pages */

static ncs_status ask_page(const listing *self, const Ncs__Registration *service, Ncs__Admin *admin,
                           Ncs__Response **answer) {
    Ncs__Location location = NCS__LOCATION__INIT;
    location.service = service->service;
    location.endpoint = service->endpoint;
    location.instance = service->instance;
    location.key = service->key;
    waiter patience = waiter_start(self->client, self->client->timeout_ms);
    patience.interrupts = self->started.interrupts;
    client_enter(self->client);
    ncs_status status = admin_ask(self->client, &location, admin, &patience, answer);
    client_leave(self->client);
    return status;
}

static ncs_status take_page(const Ncs__Registration *service, const char *text, json_t *rows,
                            json_t *figures) {
    json_t *page = json_loads(text, 0, NULL);
    bool failed = json_array_extend(rows, json_object_get(page, "channels")) != 0 ||
                  (figures && json_object_update(figures, json_object_get(page, "service")) != 0);
    json_decref(page);
    return failed
               ? fail(NCS_PROTOCOL, "cannot read the channels of service \"%s\"", service->service)
               : NCS_OK;
}

/* With `figures`, which receives the service's own, each channel comes with its clients. */
static ncs_status read_pages(const listing *self, const Ncs__Registration *service, json_t *rows,
                             json_t *figures) {
    Ncs__Admin admin = NCS__ADMIN__INIT;
    admin.action = figures ? NCS__ADMIN__ACTION__OVERVIEW : NCS__ADMIN__ACTION__CHANNELS;
    Ncs__Response *last = NULL;
    ncs_status status = NCS_OK;
    do {
        Ncs__Response *answer = NULL;
        int64_t asked = clock_steady();
        status = ask_page(self, service, &admin, &answer);
        int64_t rest = MIN(REST_FACTOR * (clock_steady() - asked), LONGEST_REST);
        response_free(last);
        last = answer;
        if (status) break;
        admin.channel = answer->report->next_channel;
        admin.next_id = answer->report->next_id;
        status = take_page(service, answer->report->json, rows, figures);
        if (!status && figures && admin.next_id)
            status = admin_rest(self->client, self->started, rest);
    } while (!status && admin.next_id);
    response_free(last);
    return status;
}

static ncs_status add_channels(listing *self, const Ncs__Registration *service) {
    return read_pages(self, service, self->rows, NULL);
}

static ncs_status add_overview(listing *self, const Ncs__Registration *service) {
    json_t *rows = json_array(), *figures = json_object();
    ncs_status status = rows && figures ? read_pages(self, service, rows, figures) : fail_memory();
    bool up = !status;
    if (status != NCS_INTERRUPTED && status != NCS_CLOSED && status != NCS_NO_MEMORY) {
        json_t *row = json_pack("{ss ss sb ss?}", "service", service->service, "endpoint",
                                service->endpoint, "up", up, "error", up ? NULL : ncs_last_error());
        bool failed = json_array_append_new(self->services, row) != 0 ||
                      (up && (json_object_update(row, figures) != 0 ||
                              json_array_extend(self->rows, rows) != 0));
        status = failed ? fail_memory() : NCS_OK;
    }
    json_decref(rows);
    json_decref(figures);
    return status;
}

/* Putting it together */

typedef struct sorted_row {
    const char *key;
    json_t *row;
} sorted_row;

static int compare_rows(const void *one, const void *other) {
    return strcmp(((const sorted_row *)one)->key, ((const sorted_row *)other)->key);
}

/* A new array; NULL when out of memory. */
static json_t *sort_by(const json_t *rows, const char *key) {
    size_t count = json_array_size(rows);
    sorted_row *order = calloc(count + 1, sizeof *order);
    json_t *sorted = json_array();
    bool failed = !order || !sorted;
    for (size_t i = 0; !failed && i < count; i++) {
        json_t *row = json_array_get(rows, i);
        const char *value = json_string_value(json_object_get(row, key));
        order[i] = (sorted_row){value ? value : "", row};
    }
    if (!failed) qsort(order, count, sizeof *order, compare_rows);
    for (size_t i = 0; !failed && i < count; i++) failed = json_array_append(sorted, order[i].row);
    free(order);
    if (!failed) return sorted;
    json_decref(sorted);
    return NULL;
}

static ncs_status gather(listing *self, add_service_fn *add_service) {
    ncs_client *client = self->client;
    Ncs__Request request = request_empty(NCS__REQUEST__BODY_LIST);
    Ncs__Response *listed = NULL;
    client_enter(client);
    waiter patience = waiter_start(client, client->timeout_ms);
    ncs_status status = naming_ask(client, &request, &patience, &listed);
    status = response_expect(status, &listed, NCS__RESPONSE__BODY_REGISTRATIONS);
    /* The reference stays, as another thread may close the client meanwhile. */
    pthread_mutex_unlock(&client->lock);
    for (size_t i = 0; !status && i < listed->registrations->n_services; i++)
        status = add_service(self, listed->registrations->services[i]);
    pthread_mutex_lock(&client->lock);
    client_leave(client);
    response_free(listed);
    return status;
}

static ncs_status list_all(ncs_client *client, add_service_fn *add_service, const char *key,
                           char **json) {
    listing self = {client, waiter_start(client, NCS_FOREVER), json_array(), json_array()};
    ncs_status status = self.rows && self.services ? gather(&self, add_service) : fail_memory();
    json_t *all = status ? NULL : sort_by(self.rows, key);
    if (all && add_service == add_overview)
        all = json_pack("{so so}", "services", sort_by(self.services, "service"), "channels", all);
    if (!status && !(*json = json_dumps(all, JSON_COMPACT | JSON_REAL_PRECISION(15))))
        status = fail_memory();
    json_decref(all);
    json_decref(self.rows);
    json_decref(self.services);
    return status;
}

ncs_status ncs_admin_names(ncs_client *client, char **json) {
    REQUIRE(client);
    REQUIRE(json);
    return list_all(client, add_names, "id", json);
}

ncs_status ncs_admin_channels(ncs_client *client, char **json) {
    REQUIRE(client);
    REQUIRE(json);
    return list_all(client, add_channels, "channel", json);
}

ncs_status ncs_admin_overview(ncs_client *client, char **json) {
    REQUIRE(client);
    REQUIRE(json);
    return list_all(client, add_overview, "channel", json);
}
