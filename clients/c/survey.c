/* Finds out which daemons answer, without waiting again for those that are known to be silent. */
#include "clients/c/survey.h"

#include <stdlib.h>

#include "clients/c/core/admin_request.h"

/* For a daemon that failed last time. If it answers later than this, the next round finds it. */
#define BRIEF_WAIT (100 * MILLISECOND)

static void begin(survey_question *question) {
    question->due = clock_steady() + (question->outcome.status ? BRIEF_WAIT : SURVEY_WAIT);
}

/* Naming */

static void on_listed(naming_query *done, ncs_status status, Ncs__Response **response) {
    survey *self = OWNER_OF(done, survey, query);
    status = response_expect(status, response, NCS__RESPONSE__BODY_REGISTRATIONS);
    self->question.outcome = failure_keep(status);
    if (!status) {
        self->answer = *response;
        *response = NULL;
    }
    client_broadcast(self->client);
}

static ncs_status ask_naming(survey *self, call_deadline deadline) {
    if (!naming_query_is_pending(&self->query)) {
        response_free(self->answer);
        self->answer = NULL;
        begin(&self->question);
        /* With no service to read meanwhile, naming gets the usual time. */
        if (list_is_empty(&self->services)) self->question.due = deadline.at;
        naming_query_list_services(&self->query, self->client);
    }
    deadline.at = self->question.due;
    ncs_status status = NCS_OK;
    while (!status && naming_query_is_pending(&self->query))
        status = client_wait(self->client, &deadline);
    if (status != NCS_TIMEOUT) return status;
    self->question.outcome = failure_keep(naming_query_explain(&self->query, "it gives no answer"));
    return NCS_OK;
}

/* Services */

static void on_pong(call *done, ncs_status status, Ncs__Response **response) {
    (void)response;
    surveyed_service *self = OWNER_OF(done, surveyed_service, ping);
    self->question.outcome = failure_keep(status);
    client_broadcast(self->client);
}

static bool owes_answer(const surveyed_service *self) {
    return list_is_linked(&self->ping.in_connection);
}

/* The connection is looked up even while a ping is open, as that ends one to a replaced service. */
static void ping(surveyed_service *self) {
    Ncs__Location location = location_of_registration(self->registration);
    Ncs__Request request = request_empty(NCS__REQUEST__BODY_PING);
    client_connection *connection = NULL;
    ncs_status status = connection_to_service(&self->client->connections, &location, &connection);
    if (owes_answer(self)) return;
    begin(&self->question);
    if (!status) status = connection_call(connection, &self->ping, &request);
    if (status) self->question.outcome = failure_keep(status);
}

static ncs_status await_pong(surveyed_service *self, call_deadline deadline) {
    deadline.at = self->question.due;
    ncs_status status = NCS_OK;
    while (!status && owes_answer(self)) status = client_wait(self->client, &deadline);
    if (status == NCS_TIMEOUT) {
        status = NCS_OK;
        self->question.outcome =
            failure_keep(fail(NCS_TIMEOUT, "cannot reach service \"%s\" at %s: it gives no answer",
                              self->registration->service, self->registration->endpoint));
    }
    self->silence = self->question.outcome;
    return status;
}

static void forget(surveyed_service *self) {
    list_remove(&self->ping.in_connection);
    list_remove(&self->in_survey);
    ncs__registration__free_unpacked(self->registration, NULL);
    free(self);
}

surveyed_service *survey_find(const survey *self, const char *name) {
    LIST_EACH (each, &self->services, surveyed_service, in_survey)
        if (strcmp(each->registration->service, name) == 0) return each;
    return NULL;
}

/* NULL when out of memory. */
static Ncs__Registration *copy_registration(const Ncs__Registration *original) {
    blob *packed = blob_new(ncs__registration__get_packed_size(original));
    if (!packed) return NULL;
    ncs__registration__pack(original, packed->data);
    Ncs__Registration *copy = ncs__registration__unpack(NULL, packed->size, packed->data);
    blob_release(packed);
    return copy;
}

static ncs_status remember(survey *self, const Ncs__Registration *listed) {
    Ncs__Registration *copy = copy_registration(listed);
    if (!copy) return fail_memory();
    surveyed_service *service = survey_find(self, listed->service);
    if (service) {
        ncs__registration__free_unpacked(service->registration, NULL);
    } else if ((service = calloc(1, sizeof *service))) {
        *service = (surveyed_service){.client = self->client, .ping.done = on_pong};
        list_append(&self->services, &service->in_survey);
    } else {
        ncs__registration__free_unpacked(copy, NULL);
        return fail_memory();
    }
    service->registration = copy;
    service->registered = true;
    return NCS_OK;
}

/* Rounds */

ncs_status survey_round(survey *self, failure *naming, Ncs__Response **listed) {
    call_deadline deadline = client_deadline(self->client, self->client->timeout_ms);
    ncs_status status = ask_naming(self, deadline);
    if (status) return status;
    *naming = self->question.outcome;
    *listed = self->answer;
    self->answer = NULL;

    LIST_EACH (each, &self->services, surveyed_service, in_survey) {
        each->registered = false;
        /* Only naming's present word may end a connection to another run of the service. */
        each->registration->instance.len = 0;
    }
    for (size_t i = 0; !status && *listed && i < (*listed)->registrations->n_services; i++)
        status = remember(self, (*listed)->registrations->services[i]);
    LIST_EACH (each, &self->services, surveyed_service, in_survey) ping(each);
    LIST_EACH (each, &self->services, surveyed_service, in_survey) {
        if (!status) status = await_pong(each, deadline);
        if (*listed && !each->registered && each->silence.status) forget(each);
    }
    return status;
}

survey *survey_new(ncs_client *client) {
    survey *self = calloc(1, sizeof *self);
    if (!self) return NULL;
    *self = (survey){.client = client, .query.done = on_listed};
    list_init(&self->services);
    return self;
}

void survey_free(survey *self) {
    if (!self) return;
    client_enter(self->client);
    naming_query_cancel(&self->query);
    LIST_EACH (each, &self->services, surveyed_service, in_survey) forget(each);
    client_leave(self->client);
    response_free(self->answer);
    free(self);
}
