/* The public calls that list the whole site. The client's lock is held only to ask, never to read
 * or write JSON, so a long listing does not hold up the client's events. */
#include "clients/c/listing.h"

#include <jansson.h>
#include <stdlib.h>

#include "base/text.h"
#include "base/units.h"
#include "clients/c/core/admin_request.h"
#include "clients/c/survey.h"

/* An overview is asked for again and again, so between its pages the service gets this many times
 * as long for its real work, up to the limit. */
enum { PAUSE_FACTOR = 3 };
#define LONGEST_PAUSE (20 * MILLISECOND)

/* For each page of a service that has just answered a survey's ping. */
enum { SURVEY_PAGE_MS = 2000 };

typedef struct listing {
    ncs_client *client;
    call_deadline started; /* by which an interrupt between two requests is noticed */
    json_t *rows, *services, *daemons;
    bool with_clients;
    int timeout_ms;     /* for each page */
    ncs_status missing; /* why the first service that could not be read was not */
} listing;

static ncs_status add_entries(listing *self, const Ncs__Registration *service) {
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

static ncs_status add_names(listing *self, const Ncs__Registrations *all) {
    ncs_status status = NCS_OK;
    for (size_t i = 0; !status && i < all->n_services; i++)
        status = add_entries(self, all->services[i]);
    return status;
}

/* Reading a service's pages */

static ncs_status ask_page(const listing *self, const Ncs__Registration *service, Ncs__Admin *admin,
                           Ncs__Response **answer) {
    Ncs__Location location = location_of_registration(service);
    call_deadline deadline = client_deadline(self->client, self->timeout_ms);
    deadline.interrupts = self->started.interrupts;
    client_enter(self->client);
    ncs_status status = admin_ask(self->client, &location, admin, &deadline, answer);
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
        int64_t pause = MIN(PAUSE_FACTOR * (clock_steady() - asked), LONGEST_PAUSE);
        response_free(last);
        last = answer;
        if (status) break;
        admin.channel = answer->report->next_channel;
        admin.next_id = answer->report->next_id;
        status = take_page(service, answer->report->json, rows, figures);
        if (!status && figures && admin.next_id)
            status = admin_pause(self->client, self->started, pause);
    } while (!status && admin.next_id);
    response_free(last);
    return status;
}

/* Reading every service */

/* Several services are first greeted all at once, so that any number of frozen ones cost one wait.
 */
typedef struct greeting {
    call call;
    ncs_client *client;
    bool ignored;
} greeting;

static void on_greeted(call *done, ncs_status status, Ncs__Response **response) {
    (void)status, (void)response;
    client_broadcast(OWNER_OF(done, greeting, call)->client);
}

/* Any failure but silence is left for the reading to meet again. */
static ncs_status greet(const listing *self, const Ncs__Registrations *all, greeting *greetings) {
    ncs_client *client = self->client;
    client_enter(client);
    call_deadline deadline = client_deadline(client, client->timeout_ms);
    deadline.interrupts = self->started.interrupts;
    for (size_t i = 0; i < all->n_services; i++) {
        greetings[i] = (greeting){.call.done = on_greeted, .client = client};
        Ncs__Location location = location_of_registration(all->services[i]);
        Ncs__Request ping = request_empty(NCS__REQUEST__BODY_PING);
        client_connection *service = NULL;
        if (!connection_to_service(&client->connections, &location, &service))
            connection_call(service, &greetings[i].call, &ping);
    }
    ncs_status status = NCS_OK;
    for (greeting *each = greetings; each < greetings + all->n_services; each++) {
        while (!status && list_is_linked(&each->call.in_connection))
            status = client_wait(client, &deadline);
        each->ignored = list_is_linked(&each->call.in_connection);
        list_remove(&each->call.in_connection);
    }
    client_leave(client);
    return status == NCS_TIMEOUT ? NCS_OK : status;
}

/* If it is down, the cause is in the last error. */
static json_t *add_service_row(listing *self, const char *name, const char *endpoint, bool up) {
    json_t *row = json_pack("{ss ss? sb ss?}", "service", name, "endpoint", endpoint, "up", up,
                            "error", up ? NULL : ncs_last_error());
    return json_array_append_new(self->services, row) == 0 ? row : NULL;
}

/* A service that is known to be `silent` is not asked, and the cause is then in the last error. */
static ncs_status add_service(listing *self, const Ncs__Registration *service, ncs_status silent) {
    json_t *rows = json_array(), *figures = json_object();
    ncs_status status = rows && figures ? silent : fail_memory();
    if (!status) status = read_pages(self, service, rows, self->with_clients ? figures : NULL);
    bool up = !status;
    if (status != NCS_INTERRUPTED && status != NCS_CLOSED && status != NCS_NO_MEMORY) {
        if (!self->missing) self->missing = status;
        json_t *row = add_service_row(self, service->service, service->endpoint, up);
        bool failed = !row || (up && (json_object_update(row, figures) != 0 ||
                                      json_array_extend(self->rows, rows) != 0));
        status = failed ? fail_memory() : NCS_OK;
    }
    json_decref(rows);
    json_decref(figures);
    return status;
}

static ncs_status add_absent(listing *self, const char *name) {
    error_set("service \"%s\" is not running; start it with \"ncservice --name %s\"", name, name);
    if (!self->missing) self->missing = NCS_UNREACHABLE;
    return add_service_row(self, name, NULL, false) ? NCS_OK : fail_memory();
}

static ncs_status fail_silent(const listing *self, const Ncs__Registration *service) {
    return fail(NCS_TIMEOUT, "cannot reach service \"%s\" at %s: no answer within %s",
                service->service, service->endpoint,
                format_duration(self->timeout_ms * MILLISECOND).text);
}

static ncs_status add_services(listing *self, const Ncs__Registrations *all) {
    greeting *greetings = calloc(all->n_services + 1, sizeof *greetings);
    if (!greetings) return fail_memory();
    ncs_status status = all->n_services > 1 ? greet(self, all, greetings) : NCS_OK;
    for (size_t i = 0; !status && i < all->n_services; i++) {
        const Ncs__Registration *each = all->services[i];
        status = add_service(self, each, greetings[i].ignored ? fail_silent(self, each) : NCS_OK);
    }
    free(greetings);
    for (size_t i = 0; !status && i < all->n_absent; i++) status = add_absent(self, all->absent[i]);
    return status;
}

/* `all` is NULL while naming is down. */
static ncs_status add_surveyed(listing *self, const survey *site, const Ncs__Registrations *all) {
    LIST_EACH (each, &site->services, surveyed_service, in_survey) {
        ncs_status silent = each->silence.status ? failure_restore(&each->silence) : NCS_OK;
        ncs_status status = add_service(self, each->registration, silent);
        if (status) return status;
        json_t *row = json_array_get(self->services, json_array_size(self->services) - 1);
        if (all && !each->registered && json_object_set_new(row, "registered", json_false()) != 0)
            return fail_memory();
    }
    ncs_status status = NCS_OK;
    for (size_t i = 0; !status && all && i < all->n_absent; i++)
        if (!survey_find(site, all->absent[i])) status = add_absent(self, all->absent[i]);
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

/* With the lock held. Through `text`, as an endpoint need not be UTF-8. */
static ncs_status add_daemons(listing *self) {
    for (size_t i = 0; i < self->client->naming.count; i++) {
        const naming_daemon *each = &self->client->naming.items[i];
        const char *trouble = naming_daemon_trouble(each);
        const char *delay = connections_naming_delay(&self->client->connections, each);
        if (trouble && delay) trouble = delay;
        char text[ERROR_SIZE];
        text_escape(text, sizeof text, each->endpoint);
        json_t *row = json_pack("{ss sb ss?}", "endpoint", text, "up", !trouble, "error", trouble);
        if (json_array_append_new(self->daemons, row) != 0) return fail_memory();
        if (trouble || !each->tells_reloads) continue;
        json_t *refused = each->reload_refused ? json_string(format_time(each->reload_refused).text)
                                               : json_null();
        if (json_object_set_new(row, "reload_refused", refused) != 0) return fail_memory();
    }
    return NCS_OK;
}

typedef ncs_status add_fn(listing *self, const Ncs__Registrations *all);

static ncs_status gather(listing *self, add_fn *add) {
    ncs_client *client = self->client;
    Ncs__Request request = request_empty(NCS__REQUEST__BODY_LIST);
    Ncs__Response *listed = NULL;
    client_enter(client);
    call_deadline deadline = client_deadline(client, client->timeout_ms);
    ncs_status status = naming_ask(client, &request, &deadline, &listed);
    status = response_expect(status, &listed, NCS__RESPONSE__BODY_REGISTRATIONS);
    if (!status) status = add_daemons(self);
    /* The reference stays, as another thread may close the client meanwhile. */
    client_unlock(client);
    if (!status) status = add(self, listed->registrations);
    client_lock(client);
    client_leave(client);
    response_free(listed);
    return status;
}

static ncs_status name_the_missing(const listing *self) {
    size_t i = 0, named = 0;
    const json_t *service = NULL;
    json_array_foreach (self->services, i, service) {
        const char *cause = json_string_value(json_object_get(service, "error"));
        if (!cause) continue;
        error_set("%s%s%s", named ? ncs_last_error() : "", named ? "; " : "", cause);
        named++;
    }
    return self->missing;
}

static ncs_status listing_init(listing *self, ncs_client *client, bool with_clients) {
    *self = (listing){.client = client,
                      .started = client_deadline(client, NCS_FOREVER),
                      .rows = json_array(),
                      .services = json_array(),
                      .daemons = json_array(),
                      .with_clients = with_clients,
                      .timeout_ms = client->timeout_ms};
    return self->rows && self->services && self->daemons ? NCS_OK : fail_memory();
}

static void listing_free(listing *self) {
    json_decref(self->rows);
    json_decref(self->services);
    json_decref(self->daemons);
}

/* `key` orders the rows. `naming_error` may be NULL. */
static ncs_status write_json(const listing *self, const char *key, const char *naming_error,
                             char **json) {
    json_t *all = sort_by(self->rows, key);
    if (all && self->with_clients)
        all = json_pack("{sO so so ss*}", "naming", self->daemons, "services",
                        sort_by(self->services, "service"), "channels", all, "naming_error",
                        naming_error);
    *json = json_dumps(all, JSON_COMPACT | JSON_REAL_PRECISION(15));
    json_decref(all);
    return *json ? NCS_OK : fail_memory();
}

static ncs_status list_all(ncs_client *client, add_fn *add, bool with_clients, char **json) {
    listing self;
    ncs_status status = listing_init(&self, client, with_clients);
    if (!status) status = gather(&self, add);
    if (!status) status = write_json(&self, add == add_names ? "id" : "channel", NULL, json);
    if (!status && !with_clients) status = name_the_missing(&self);
    listing_free(&self);
    return status;
}

survey *listing_open_survey(ncs_client *client) {
    return survey_new(client);
}

void listing_close_survey(survey *self) {
    survey_free(self);
}

ncs_status listing_survey(survey *site, char **json) {
    listing self;
    failure naming = {0};
    Ncs__Response *listed = NULL;
    ncs_status status = listing_init(&self, site->client, true);
    self.timeout_ms = SURVEY_PAGE_MS;
    client_enter(site->client);
    if (!status) status = survey_round(site, &naming, &listed);
    if (!status && listed) status = add_daemons(&self);
    client_leave(site->client);
    if (!status) status = add_surveyed(&self, site, listed ? listed->registrations : NULL);
    if (!status) status = write_json(&self, "channel", listed ? NULL : naming.text, json);
    if (!status && !listed) status = failure_restore(&naming);
    response_free(listed);
    listing_free(&self);
    return status;
}

ncs_status ncs_admin_names(ncs_client *client, char **json) {
    REQUIRE(client);
    REQUIRE(json);
    return list_all(client, add_names, false, json);
}

ncs_status listing_channels(ncs_client *client, char **json) {
    return list_all(client, add_services, false, json);
}

ncs_status ncs_admin_channels(ncs_client *client, char **json) {
    REQUIRE(client);
    REQUIRE(json);
    char *text = NULL;
    ncs_status status = listing_channels(client, &text);
    if (status)
        free(text);
    else
        *json = text;
    return status;
}

ncs_status ncs_admin_overview(ncs_client *client, char **json) {
    REQUIRE(client);
    REQUIRE(json);
    return list_all(client, add_services, true, json);
}
