/* Reconnecting to a naming daemon, and catching up on the services that registered meanwhile. */
#include "clients/c/core/naming_watch.h"

#include "base/macros.h"
#include "base/name.h"

#define SHORTEST_BACKOFF (100 * MILLISECOND)
#define LONGEST_BACKOFF (2 * SECOND)

static void retry_later(naming_watch *self) {
    if (timer_is_set(&self->retry)) return;
    self->backoff = MIN(MAX(2 * self->backoff, SHORTEST_BACKOFF), LONGEST_BACKOFF);
    io_loop_set_timer(self->set->loop, &self->retry, clock_steady() + self->backoff);
}

static void on_listed(call *done, ncs_status status, Ncs__Response **response) {
    naming_watch *self = OWNER_OF(done, naming_watch, listing);
    if (status || (*response)->body_case != NCS__RESPONSE__BODY_REGISTRATIONS) return;
    self->backoff = 0;
    const Ncs__Registrations *all = (*response)->registrations;
    for (size_t i = 0; i < all->n_services; i++) {
        Ncs__Location location = location_of_registration(all->services[i]);
        self->set->events->on_registered(self->set, &location);
    }
}

static void on_retry(timer *fired) {
    naming_watch *self = OWNER_OF(fired, naming_watch, retry);
    Ncs__Request request = request_empty(NCS__REQUEST__BODY_LIST);
    request.without_channels = true;
    client_connection *connection = NULL;
    ncs_status status = connection_to_naming(self->set, self->daemon, &connection);
    if (!status) status = connection_call(connection, &self->listing, &request);
    if (status && status != NCS_CLOSED) retry_later(self);
}

void naming_watch_restore(naming_watch *self, const client_connection *lost) {
    /* A daemon that has refused the client would log each try, so it is left to the next query. */
    if (lost->broken.status != NCS_UNREACHABLE || endpoint_is_local(lost->endpoint)) return;
    self->set = lost->set;
    self->daemon = lost->naming;
    self->retry.fire = on_retry;
    self->listing.done = on_listed;
    retry_later(self);
}
