/* Setting a responder's replies, and sending them. */
#include "clients/c/consumer/answers.h"

#include <stdlib.h>

#include "base/text.h"
#include "base/units.h"
#include "schemas/nesting.h"
#include "schemas/type.h"

/* Setting a reply */

/* The requester must not take a reply that was refused for an empty one. */
static ncs_status make_error(verdict *said, ncs_status status) {
    verdict_clear(said);
    *said = (verdict){NCS_OUTCOME_REJECT, .reason = strdup(ncs_last_error())};
    return status;
}

static ncs_status make_room(verdict *said, size_t size) {
    if (size > BASIC_EVENT_SIZE)
        return make_error(said, fail(NCS_TOO_LARGE, "a reply of %zu bytes is past the limit of %s",
                                     size, format_size(BASIC_EVENT_SIZE).text));
    reply_draft *draft = malloc(sizeof *draft + size);
    if (!draft) return make_error(said, fail_memory());
    *draft = (reply_draft){.size = size};
    verdict_clear(said);
    said->reply = draft;
    return NCS_OK;
}

ncs_status answers_draft(verdict *said, const ncs_type *type, const void *body, size_t size) {
    if (!type || (size && !body))
        return make_error(said, fail(NCS_INVALID, "the reply's type or body is NULL"));
    ncs_status status = make_room(said, size);
    if (status) return status;
    said->reply->type = ncs_type_retain(type);
    if (size) memcpy(said->reply->body, body, size);
    return NCS_OK;
}

static ncs_status check_answerable(const ncs_event *request) {
    if (request && request->begin_by) return NCS_OK;
    return fail(NCS_INVALID, "only a consumer that was opened with `respond` can reply");
}

ncs_status ncs_event_reply_bytes(const ncs_event *request, const ncs_type *type, const void *body,
                                 size_t size) {
    ncs_status status = check_answerable(request);
    return status ? status : answers_draft(&((ncs_event *)request)->verdict, type, body, size);
}

ncs_status ncs_event_reply(const ncs_event *request, const ProtobufCMessage *message) {
    ncs_status status = check_answerable(request);
    if (status) return status;
    verdict *said = &((ncs_event *)request)->verdict;
    status = message && message->descriptor
                 ? nesting_check(message)
                 : fail(NCS_INVALID, "the reply is NULL, or was not started from its __INIT macro");
    if (status) return make_error(said, status);
    status = make_room(said, protobuf_c_message_get_packed_size(message));
    if (status) return status;
    said->reply->descriptor = message->descriptor;
    protobuf_c_message_pack(message, said->reply->body);
    return NCS_OK;
}

/* Sending */

static void send_reply(const answers *self, const event_key *key, Ncs__Reply *reply) {
    if (self->base->phase != PHASE_ATTACHED) return;
    reply->supplier = WIRE_IDENTITY(key->source);
    reply->sequence = key->sequence;
    Ncs__Request request = NCS__REQUEST__INIT;
    request.handle = self->base->handle;
    SET_REQUEST(request, reply, REPLY, reply);
    connection_tell(self->base->connection, &request);
}

static void send_failure(const answers *self, const event_key *key, Ncs__Reply__Kind kind,
                         const char *reason) {
    char text[MAX_REASON + 1];
    text_escape(text, sizeof text, reason ? reason : "the responder gave no reason");
    Ncs__Reply reply = NCS__REPLY__INIT;
    reply.kind = kind;
    reply.reason = text;
    send_reply(self, key, &reply);
}

void answers_refuse(const answers *self, const event_key *key, const char *reason) {
    send_failure(self, key, NCS__REPLY__KIND__NOT_BEGUN, reason);
}

/* NULL on failure, with the cause in the last error. */
static const ncs_type *type_of(answers *self, const reply_draft *draft) {
    if (draft->type) return draft->type;
    if (draft->descriptor == self->descriptor && self->type) return self->type;
    ncs_type_release(&self->type);
    self->descriptor = draft->descriptor;
    return ncs_type_from_descriptor(draft->descriptor, &self->type) ? NULL : self->type;
}

void answers_send(answers *self, const event_key *key, const verdict *said) {
    const ncs_type *type = said->reply ? type_of(self, said->reply) : NULL;
    if (said->too_late) {
        answers_refuse(self, key, ANSWER_TOO_LATE);
    } else if (said->outcome == NCS_OUTCOME_PUT_BACK) {
        send_failure(self, key, NCS__REPLY__KIND__MAYBE_BEGUN, said->reason);
    } else if (said->outcome || (said->reply && !type)) {
        send_failure(self, key, NCS__REPLY__KIND__FAILED,
                     said->outcome ? said->reason : ncs_last_error());
    } else {
        Ncs__Reply reply = NCS__REPLY__INIT;
        Ncs__Type described;
        reply.kind = NCS__REPLY__KIND__REPLIED;
        if (type) {
            type_to_wire(type, &described);
            reply.type = &described;
            reply.body = WIRE_BYTES(said->reply->body, said->reply->size);
        }
        send_reply(self, key, &reply);
    }
}

void answers_close(const answers *self, uint64_t taken) {
    if (self->base->phase != PHASE_ATTACHED) return;
    Ncs__Unbegun body = NCS__UNBEGUN__INIT;
    body.taken = taken;
    Ncs__Request request = NCS__REQUEST__INIT;
    request.handle = self->base->handle;
    SET_REQUEST(request, unbegun, UNBEGUN, &body);
    connection_tell(self->base->connection, &request);
}

void answers_free(answers *self) {
    ncs_type_release(&self->type);
}
