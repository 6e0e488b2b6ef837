/* Serving a worker's requests, from attaching to detaching. */
#include "ncservice/engine/roles/group/worker_role.h"

#include "ncservice/engine/backlog/length_limit.h"
#include "ncservice/engine/channel/mark.h"
#include "ncservice/engine/channel/match.h"
#include "ncservice/engine/roles/consumer/departure.h"
#include "ncservice/engine/roles/group/group_role.h"
#include "ncservice/engine/roles/group/worker.h"

static worker *worker_of_member(const member *any) {
    return worker_of(consumer_of(any));
}

static ncs_status create(member *any) {
    consumer_init(consumer_of(any), CONSUMER_WORKER);
    return NCS_OK;
}

static uint64_t destroy(member *any, outcome reason) {
    (void)reason;
    consumer_free(consumer_of(any));
    return 0;
}

/* After a restart of a best-effort channel, the first worker to return does this for its group. */
static ncs_status catch_up(const worker *self, bool restarted) {
    const channel *home = group_channel(self->group);
    consumer *shared = &self->group->consumer;
    if (home->held && restarted && !shared->resumption.has_attached) {
        ncs_status status = match_held(&shared->base, home->held);
        if (status) return status;
    }
    shared->resumption.has_attached |= shared->base.ready;
    if (restarted && channel_has_lost_events(home) && !shared->resumption.restored &&
        self->consumer.preferences.listening) {
        shared->resumption.restored = true;
        departure_record_restart(shared, UNKNOWN_COUNT);
    }
    return NCS_OK;
}

/* A run numbers its sessions from a random start, and never has this many. */
#define SESSIONS_A_RUN ((uint64_t)1 << 40)

static bool has_kept_jobs_since(const group *joined, uint64_t session) {
    for (size_t i = 0; i < joined->kept_run_count; i++)
        if (session - joined->kept_runs[i] < SESSIONS_A_RUN) return true;
    return false;
}

static ncs_status attach(member *any, const Ncs__Request *request) {
    worker *self = worker_of_member(any);
    channel *home = any->channel;
    const Ncs__ConsumerState *state = request->attach->consumer;
    bool restarted = runtime_is_earlier_session(home->service, request->attach->session);
    group *joined = NULL;
    ncs_status status = name_check_word("group name", state->group);
    if (!status && *state->durable)
        status = fail(NCS_INVALID, "a worker cannot be durable; its group keeps the place");
    if (!status) status = group_open(home, state->group, &joined);
    if (status) return status;
    worker_join(self, joined, state->ack);
    status = worker_take_interest(self, state->interest);
    if (!status) status = catch_up(self, restarted);
    if (status) return status;
    length_limit_enforce_all(&home->backlog);

    /* What a worker held when its connection broke went to the others, which is no gap. */
    Ncs__Attached attached = NCS__ATTACHED__INIT;
    attached.takes_outcomes = true;
    bool group_was_lost = !joined->consumer.resumption.restored &&
                          mark_predates_going_back(home, request->attach->mark);
    attached.kept = !restarted || (home->backlog.keeps_events && !group_was_lost) ||
                    has_kept_jobs_since(joined, request->attach->session);
    Ncs__Losses told = notices_told(&self->consumer.notices);
    attached.told = &told;
    return member_confirm_attach(any, request, &attached);
}

static ncs_status serve(member *any, const Ncs__Request *request) {
    worker *self = worker_of_member(any);
    consumer *shared = &self->group->consumer;
    ncs_status status = NCS_OK;
    switch (request->body_case) {
    case NCS__REQUEST__BODY_ACK:
        return worker_serve_ack(self, request);
    case NCS__REQUEST__BODY_INTEREST:
        status = worker_take_interest(self, request->interest);
        shared->resumption.has_attached |= shared->base.ready;
        consumer_answer(&self->consumer, request, status);
        break;
    case NCS__REQUEST__BODY_DETACH:
        worker_leave(self, !self->consumer.abandons);
        any->awaited = 0;
        consumer_answer(&self->consumer, request, NCS_OK);
        member_remove(any, DISCARD_CLOSED, NULL);
        break;
    default:
        consumer_serve_other(&self->consumer, request);
    }
    return NCS_OK;
}

static void disconnect(member *any) {
    consumer_disconnect(consumer_of(any));
    worker_leave(worker_of_member(any), false);
}

static void run(member *any) {
    worker *self = worker_of_member(any);
    if (!self->group) return;
    notices_send(&self->consumer.notices, false);
    worker_review_room(self);
    queue_wake(group_queue(self->group));
}

const role worker_role = {
    .kind = KIND_CONSUMER,
    .noun = "worker",
    .size = sizeof(worker),
    .no_grace = true,
    .is_missed = true,
    .create = create,
    .destroy = destroy,
    .attach = attach,
    .serve = serve,
    .disconnect = disconnect,
    .run = run,
    .source_ended = consumer_source_ended,
};
