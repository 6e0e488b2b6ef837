/* Attaching a responder, and serving what it sends. */
#include "ncservice/engine/roles/responder.h"

#include "ncservice/engine/channel/subscribe.h"

enum { MAX_CAPACITY = 1024 };

static responder *responder_of(const member *base) {
    return OWNER_OF(base, responder, member);
}

static ncs_status take_interest(responder *self, const Ncs__Interest *sent) {
    if (!sent || sent->from) return fail(NCS_INVALID, "a responder gets only new requests");
    subscriptions wanted;
    ncs_status status = subscribe_read(&self->member, sent, &self->selector.subscriptions, &wanted);
    if (status) return status;
    selector_set(&self->selector, &wanted);
    member_weigh(&self->member, wanted.weight);
    self->ready = sent->ready;
    self->suspended = sent->suspended;
    self->capacity = MIN(MAX(sent->prefetch, 1U), (uint32_t)MAX_CAPACITY);
    return NCS_OK;
}

static ncs_status create(member *base) {
    list_init(&responder_of(base)->held);
    return NCS_OK;
}

static uint64_t destroy(member *base, outcome reason) {
    (void)reason;
    selector_free(&responder_of(base)->selector);
    return 0;
}

static ncs_status attach(member *base, const Ncs__Request *request) {
    responder *self = responder_of(base);
    const Ncs__ConsumerState *state = request->attach->consumer;
    if (*state->durable || *state->group || state->watch)
        return fail(NCS_INVALID, "a responder cannot be durable, in a group or a watcher");
    ncs_status status = take_interest(self, state->interest);
    if (status) return status;
    base->session = runtime_new_session(base->channel->service);
    self->sent = 0;
    Ncs__Attached attached = NCS__ATTACHED__INIT;
    status = member_confirm_attach(base, request, &attached);
    if (status) return status;
    self->closing = false;
    commands_reconsider(base->channel);
    return NCS_OK;
}

static ncs_status serve(member *base, const Ncs__Request *request) {
    responder *self = responder_of(base);
    const connection *client = base->connection;
    ncs_status status = NCS_OK;
    switch (request->body_case) {
    case NCS__REQUEST__BODY_REPLY:
        if ((unsigned)request->reply->kind > NCS__REPLY__KIND__NOT_BEGUN)
            return fail(NCS_PROTOCOL, "a reply is of no known kind");
        commands_answer(self, request->reply);
        break;
    case NCS__REQUEST__BODY_INTEREST:
        status = take_interest(self, request->interest);
        if (!status) commands_reconsider(base->channel);
        break;
    case NCS__REQUEST__BODY_UNBEGUN:
        self->closing = true;
        commands_take_back(self, request->unbegun->taken, NCS__REPLY__KIND__NOT_BEGUN,
                           "closed first");
        break;
    case NCS__REQUEST__BODY_DETACH:
        member_remove(base, DISCARD_CLOSED, NULL);
        break;
    case NCS__REQUEST__BODY_ACK:   /* its replies say all */
    case NCS__REQUEST__BODY_DRAIN: /* all that it has been given is ahead of the answer */
        break;
    default:
        status = fail(NCS_UNSUPPORTED, "the service knows no such request of a responder");
    }
    connection_answer(client, request, status);
    return NCS_OK;
}

static void disconnect(member *base) {
    responder *self = responder_of(base);
    self->closing = true;
    announce_reset(&self->announced);
    commands_take_back(self, 0, NCS__REPLY__KIND__MAYBE_BEGUN,
                       "left or was lost before it answered");
}

static void source_ended(member *base, uint32_t source_id, bool finished) {
    (void)finished; /* no request comes twice, so its client need never remember a supplier */
    selector_forget_source(&responder_of(base)->selector, source_id);
    announce_source_end(&responder_of(base)->announced, base, source_id, true);
}

const role responder_role = {
    .kind = KIND_RESPONDER,
    .noun = "responder",
    .size = sizeof(responder),
    .no_grace = true,
    .is_missed = true,
    .create = create,
    .destroy = destroy,
    .attach = attach,
    .serve = serve,
    .disconnect = disconnect,
    .source_ended = source_ended,
};
