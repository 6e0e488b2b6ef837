/* Asking naming for the services again and again, and attaching a link to each. */
#include "clients/c/pattern/links.h"

#include <stdio.h>

#include "clients/c/pattern/child.h"
#include "clients/c/pattern/matches.h"

/* Naming is asked this often while a service is missing, as its events may not be held for long. */
#define EAGER_INTERVAL (250 * MILLISECOND)

static bool is_over(const pattern_consumer *self) {
    return self->consumer.base.closed || self->consumer.base.phase == PHASE_ENDED;
}

/* One link */

static ncs_status on_notice(attachment *base, Ncs__Response **sent) {
    child *link = child_of(base);
    if ((*sent)->body_case != NCS__RESPONSE__BODY_MATCHES || is_over(link->parent)) return NCS_OK;
    return matches_take(link, (*sent)->matches);
}

static void survey_now(attachment *base) {
    pattern_consumer *parent = child_of(base)->parent;
    if (!is_over(parent) && !naming_query_is_pending(&parent->survey))
        client_set_timer(base->client, &parent->next_survey, clock_steady());
}

static child *find(pattern_consumer *self, const char *service) {
    CHILD_EACH (each, self) {
        if (each->role != CHILD_LINK) break;
        if (strcmp(each->service, service) == 0) return each;
    }
    return NULL;
}

static ncs_status add(pattern_consumer *self, const char *service, child **added) {
    const attachment *whole = &self->consumer.base;
    child *link = child_new(self, CHILD_LINK, true);
    if (!link) return fail_memory();
    attachment *base = child_base(link);
    base->locate = survey_now;
    base->is_opening = whole->is_opening;
    link->kind.notice = on_notice;
    ncs_status status = attachment_begin(base, whole->channel, whole->name);
    if (status) return status;
    snprintf(link->service, sizeof link->service, "%s", service);
    base->service = link->service;
    child_adopt(link);
    *added = link;
    return NCS_OK;
}

static ncs_status keep_location(attachment *base, Ncs__Location *location) {
    Ncs__Response holder = NCS__RESPONSE__INIT;
    SET_RESPONSE(holder, location, LOCATION, location);
    blob *packed = frame_from_response(&holder);
    Ncs__Response *copy = packed ? frame_to_response(packed) : NULL;
    blob_release(packed);
    if (!copy) return fail_memory();
    response_free(base->location_owner);
    base->location_owner = copy;
    base->location = copy->location;
    return NCS_OK;
}

static ncs_status follow(pattern_consumer *self, const Ncs__Registration *service) {
    child *link = find(self, service->service);
    ncs_status status = link ? NCS_OK : add(self, service->service, &link);
    if (status) return status;
    attachment *base = child_base(link);
    Ncs__Location location = location_of_registration(service);
    if (base->connection) connection_compare(base->connection, &location);
    /* One that is waiting to try again asks for a survey of its own. */
    if (base->phase != PHASE_BACKING_OFF || timer_is_set(&base->timer)) return NCS_OK;
    status = keep_location(base, &location);
    if (!status) attachment_attach_at(base, base->location);
    return status;
}

/* All of them */

static ncs_status follow_all(pattern_consumer *self, const Ncs__Registrations *all) {
    ncs_client *client = self->consumer.base.client;
    ncs_status status = NCS_OK;
    for (size_t i = 0; i < all->n_services && !status; i++) status = follow(self, all->services[i]);
    bool is_whole = all->n_services && !all->n_absent;
    CHILD_EACH (each, self) {
        if (each->role != CHILD_LINK) break;
        is_whole &= child_base(each)->connection != NULL;
    }
    int64_t delay = is_whole ? client->check_interval : MIN(client->check_interval, EAGER_INTERVAL);
    client_set_timer(client, &self->next_survey, clock_steady() + delay);
    return status;
}

/* Without naming's word, each link goes to where it last found its service. */
static void try_last_locations(pattern_consumer *self) {
    ncs_client *client = self->consumer.base.client;
    CHILD_EACH (each, self) {
        attachment *base = child_base(each);
        if (each->role != CHILD_LINK) break;
        if (base->phase != PHASE_BACKING_OFF || !base->location || timer_is_set(&base->timer))
            continue;
        Ncs__Location last = *base->location;
        last.instance.len = 0; /* whichever is there now */
        attachment_attach_at(base, &last);
    }
    client_set_timer(client, &self->next_survey, clock_steady() + NAMING_SILENCE_LIMIT);
}

static void on_surveyed(naming_query *done, ncs_status status, Ncs__Response **response) {
    pattern_consumer *self = OWNER_OF(done, pattern_consumer, survey);
    if (is_over(self)) return;
    if (status || (*response)->body_case != NCS__RESPONSE__BODY_REGISTRATIONS)
        try_last_locations(self);
    else if (follow_all(self, (*response)->registrations))
        client_log(self->consumer.base.client, NCS_LOG_WARNING,
                   "cannot look for the channels \"%s\" on every service yet: %s",
                   self->consumer.base.channel, ncs_last_error());
}

static void on_survey_due(timer *fired) {
    pattern_consumer *self = OWNER_OF(fired, pattern_consumer, next_survey);
    ncs_client *client = self->consumer.base.client;
    if (is_over(self)) return;
    if (naming_query_is_pending(&self->survey)) {
        try_last_locations(self);
        return;
    }
    client_set_timer(client, fired, clock_steady() + NAMING_SILENCE_LIMIT);
    naming_query_list_services(&self->survey, client);
}

/* A link goes straight to a later term. Any other news is for a survey to confirm. */
static void on_registered(attachment *whole, const Ncs__Location *announced) {
    pattern_consumer *self = OWNER_OF(whole, pattern_consumer, consumer.base);
    if (is_over(self)) return;
    child *link = find(self, announced->service);
    attachment *base = link ? child_base(link) : NULL;
    if (base && base->phase == PHASE_BACKING_OFF) {
        client_cancel_timer(whole->client, &base->timer);
        base->backoff = 0;
        Ncs__Location location = *announced;
        if (location_succeeds(announced, base->location) && !keep_location(base, &location))
            attachment_attach_at(base, base->location);
    }
    naming_query_cancel(&self->survey);
    client_set_timer(whole->client, &self->next_survey, clock_steady());
}

/* Opening */

/* Fails with a service's refusal. Otherwise sets `*is_awaited` if one has yet to answer. */
static ncs_status check_answers(pattern_consumer *self, bool *is_awaited) {
    *is_awaited = false;
    CHILD_EACH (each, self) {
        const attachment *base = child_base(each);
        ncs_status status = base->trouble.status;
        if (each->role != CHILD_LINK) break;
        if (base->opened) continue;
        if (!status || status == NCS_BUSY)
            *is_awaited = true;
        else if (status != NCS_UNREACHABLE || base->phase == PHASE_ENDED)
            return fail(status == NCS_INVALID ? NCS_UNSUPPORTED : status, "%s", base->trouble.text);
    }
    return NCS_OK;
}

static void warn_missing(const attachment *base, const char *service) {
    client_log(base->client, NCS_LOG_WARNING,
               "service \"%s\" is out of reach; its channels \"%s\" follow when it is back",
               service, base->channel);
}

ncs_status links_open(pattern_consumer *self) {
    attachment *base = &self->consumer.base;
    base->is_opening = true;
    call_deadline deadline = client_deadline(base->client, base->client->timeout_ms);
    self->survey.done = on_surveyed;
    self->next_survey.fire = on_survey_due;
    base->on_registered = on_registered;
    Ncs__Request request = request_empty(NCS__REQUEST__BODY_LIST);
    request.without_channels = true;
    Ncs__Response *listed = NULL;
    ncs_status status = naming_ask(base->client, &request, &deadline, &listed);
    if (status) return status;
    if (listed->body_case != NCS__RESPONSE__BODY_REGISTRATIONS)
        status = fail(NCS_PROTOCOL, "naming sent a malformed answer");
    if (!status && !is_over(self)) status = follow_all(self, listed->registrations);
    for (size_t i = 0; !status && i < listed->registrations->n_absent; i++)
        warn_missing(base, listed->registrations->absent[i]);
    response_free(listed);
    for (bool is_awaited = true; !status && is_awaited;) {
        status = check_answers(self, &is_awaited);
        if (!status && is_awaited) status = client_wait(base->client, &deadline);
    }
    if (status && status != NCS_TIMEOUT) return status;
    CHILD_EACH (each, self) {
        const attachment *link = child_base(each);
        if (each->role != CHILD_LINK || link->opened) continue;
        if (link->trouble.status == NCS_BUSY) return failure_restore(&link->trouble);
        warn_missing(base, each->service);
    }
    base->is_opening = false;
    CHILD_EACH (each, self) child_base(each)->is_opening = false;
    return NCS_OK;
}

void links_stop(pattern_consumer *self) {
    naming_query_cancel(&self->survey);
    client_cancel_timer(self->consumer.base.client, &self->next_survey);
}
