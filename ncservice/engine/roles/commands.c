/* Lining requests up, giving each to one responder, and telling the supplier its outcome. */
#include "ncservice/engine/roles/commands.h"

#include <stdlib.h>

#include "ncservice/engine/core/transfer.h"
#include "schemas/record.h"

enum { MAX_WAITING = 4096 };

/* Field numbers in wire.proto. */
enum { ENVELOPE_COMMAND = 170 };

/* A responder has this long after the deadline to say that it did not begin a request. */
#define REPORT_TIME (50 * MILLISECOND)

typedef struct command {
    list in_line; /* of its channel, or of its responder */
    list in_requester;
    channel *channel;
    requester *requester; /* NULL once that has been told, or has gone */
    responder *responder; /* NULL while it waits */
    source *source;
    blob *frame;         /* while it waits */
    event_record record; /* likewise */
    uint64_t sequence;
    uint64_t number; /* in its responder's session */
    int64_t deadline;
    timer expiry;
} command;

/* Outcomes */

/* This is the one place where a request gets its outcome. */
static void tell(command *self, Ncs__Reply reply) {
    requester *to = self->requester;
    if (!to) return;
    self->requester = NULL;
    list_remove(&self->in_requester);
    to->count--;
    self->channel->commands.outcomes[reply.kind]++;
    reply.supplier.len = 0;
    reply.sequence = self->sequence;
    reply.responder = self->responder ? self->responder->member.name : WIRE_TEXT("");
    Ncs__Response notice = NCS__RESPONSE__INIT;
    SET_RESPONSE(notice, reply, REPLY, &reply);
    member_respond(to->member, &notice);
}

/* The reason is the last error. */
static void tell_failure(command *self, Ncs__Reply__Kind kind) {
    Ncs__Reply reply = NCS__REPLY__INIT;
    reply.kind = kind;
    reply.reason = WIRE_TEXT(ncs_last_error());
    tell(self, reply);
}

static void leave_line(command *self) {
    list_remove(&self->in_line);
    self->channel->commands.waiting_count--;
    memory_refund(&self->channel->backlog.memory, self->frame->size);
    blob_release(self->frame);
    self->frame = NULL;
}

static void free_command(command *self) {
    if (self->responder)
        self->responder->holding--;
    else
        leave_line(self);
    list_remove(&self->in_line);
    timer_cancel(&self->channel->service->timers, &self->expiry);
    source_release(self->source);
    free(self);
}

/* For one that waits. The reason is the last error. */
static void refuse(command *self) {
    tell_failure(self, NCS__REPLY__KIND__NOT_BEGUN);
    free_command(self);
}

/* A responder keeps its place for a request until it answers, however late. */
static void on_expiry(timer *fired) {
    command *self = OWNER_OF(fired, command, expiry);
    if (self->responder) {
        error_set("%s did not answer in time", member_describe(&self->responder->member).text);
        tell_failure(self, NCS__REPLY__KIND__MAYBE_BEGUN);
    } else {
        error_set("its timeout passed before a responder was free");
        refuse(self);
    }
}

/* Choosing a responder */

static void warn_once(void *user, subscription_filter *failed, const bound_filter *bound,
                      const filter_fault *fault) {
    failed->errors++;
    if (failed->warned) return;
    char cause[ERROR_SIZE];
    filter_explain(bound, fault, cause, sizeof cause);
    subscription_filter_warn(failed, user, cause);
}

static bool is_connected(const responder *self) {
    const connection *client = self->member.connection;
    return self->ready && !self->closing && client && client->peer;
}

static bool wants(responder *self, const command *next) {
    const type_match *types = selector_matches(&self->selector, next->source);
    return types && type_match_wants(&types[next->record.offer], &next->record,
                                     next->channel->service->now.utc, warn_once, &self->member);
}

static bool has_room(const responder *self) {
    return !self->suspended && self->holding < self->capacity;
}

static void give(command *self, responder *to) {
    member *base = &to->member;
    bool announced = announce_source(&to->announced, base, self->source);
    blob *head = announced ? blob_new(DELIVERY_HEADER_SIZE) : NULL;
    delivery_header header = {.handle = base->handle,
                              .source = self->source->id,
                              .floor = self->sequence - 1,
                              .deadline = self->deadline,
                              .accepted = self->channel->service->now.utc};
    if (head) delivery_write_header(head->data, &header);
    transfer_send(base->connection, head, self->frame);
    blob_release(head);

    leave_line(self);
    self->responder = to;
    self->number = to->sent++;
    list_append(&to->held, &self->in_line);
    if (!to->holding++) to->moved = self->channel->service->now.steady;
    timer_set(&self->channel->service->timers, &self->expiry,
              clock_after(self->deadline, REPORT_TIME));
    /* Responders that are equally free take turns. */
    list_remove(&base->in_channel);
    list_append(&self->channel->by_kind[KIND_RESPONDER], &base->in_channel);
}

static bool is_overdue(const command *self) {
    return self->channel->service->now.steady >= self->deadline;
}

/* Gives a waiting request to the freest responder that wants it, or refuses it if none does. */
static void place(command *self) {
    responder *best = NULL;
    bool is_wanted = false, any_is_connected = false;
    LIST_EACH (each, &self->channel->by_kind[KIND_RESPONDER], responder, member.in_channel) {
        if (!is_connected(each)) continue;
        any_is_connected = true;
        if ((best && each->holding >= best->holding) || !wants(each, self)) continue;
        is_wanted = true;
        if (has_room(each)) best = each;
    }
    if (!any_is_connected) {
        error_set("no responder is connected");
        refuse(self);
    } else if (!is_wanted) {
        error_set("no responder takes this %s",
                  ncs_type_name(offer_type(&self->source->offers[self->record.offer])));
        refuse(self);
    } else if (is_overdue(self)) {
        error_set("its timeout passed before the service could pass it on");
        refuse(self);
    } else if (best) {
        give(self, best);
    }
}

void commands_reconsider(channel *home) {
    LIST_EACH (each, &home->commands.waiting, command, in_line) place(each);
}

/* Suppliers */

static bool find_mark(const event_record *event, field_record *field) {
    for (const uint8_t *at = event->envelope; record_read(&at, event->body, field);)
        if (field->number == ENVELOPE_COMMAND && field->kind == RECORD_BYTES) return true;
    return false;
}

bool commands_is_request(const blob *frame, const batch_map *map) {
    if (!map->has_envelopes || map->header.count != 1) return false;
    event_record record = batch_record(frame, map, 0);
    return find_mark(&record, &(field_record){0});
}

/* The deadline of a request that was made on the supplier's present connection. An event that is
 * resent has an earlier attempt, and so is never run. */
static bool read_deadline(const event_record *event, uint64_t attempt, int64_t *deadline) {
    field_record field;
    Ncs__Command *mark =
        find_mark(event, &field) ? ncs__command__unpack(NULL, field.bits, field.data) : NULL;
    if (!mark) return false;
    bool is_live = mark->attempt == attempt;
    *deadline = mark->deadline;
    ncs__command__free_unpacked(mark, NULL);
    return is_live;
}

ncs_status commands_receive(requester *from, source *events, blob *frame, const batch_map *map) {
    event_record record = batch_record(frame, map, 0);
    int64_t deadline = 0;
    if (!read_deadline(&record, from->member->attempt, &deadline)) return NCS_OK;

    channel *home = from->member->channel;
    command *self = malloc(sizeof *self);
    if (!self) return fail_memory();
    *self = (command){.channel = home,
                      .requester = from,
                      .source = source_retain(events),
                      .frame = blob_retain(frame),
                      .record = record,
                      .sequence = map->header.base + record.index,
                      .deadline = deadline,
                      .expiry.fire = on_expiry};
    list_append(&from->open, &self->in_requester);
    list_append(&home->commands.waiting, &self->in_line);
    memory_charge(&home->backlog.memory, frame->size);
    timer_set(&home->service->timers, &self->expiry, deadline);
    from->count++;
    if (++home->commands.waiting_count > MAX_WAITING || from->count > MAX_OPEN_REQUESTS) {
        error_set("too many requests are waiting; the limit is %d, and %d for one supplier",
                  MAX_WAITING, MAX_OPEN_REQUESTS);
        refuse(self);
    } else {
        place(self);
    }
    return NCS_OK;
}

void commands_withdraw(requester *from) {
    failure before = failure_keep(NCS_OK);
    LIST_EACH (each, &from->open, command, in_requester) {
        error_set("its supplier left the channel");
        if (each->responder)
            tell_failure(each, NCS__REPLY__KIND__MAYBE_BEGUN);
        else
            refuse(each);
    }
    failure_restore(&before);
}

/* Responders */

static command *find_held(const responder *self, const Ncs__Reply *reply) {
    identity who;
    if (!identity_read(&who, reply->supplier.data, reply->supplier.len)) return NULL;
    LIST_EACH (each, &self->held, command, in_line)
        if (each->sequence == reply->sequence && identity_equal(&each->source->identity, &who))
            return each;
    return NULL;
}

/* An answer that matches nothing is for a request of an earlier session. */
void commands_answer(responder *from, const Ncs__Reply *reply) {
    command *done = find_held(from, reply);
    if (!done) return;
    from->answered +=
        reply->kind == NCS__REPLY__KIND__REPLIED || reply->kind == NCS__REPLY__KIND__FAILED;
    if (reply->kind != NCS__REPLY__KIND__NOT_BEGUN)
        from->moved = done->channel->service->now.steady;
    tell(done, *reply);
    free_command(done);
    LIST_EACH (each, &from->member.channel->commands.waiting, command, in_line) {
        if (!has_room(from)) break;
        if (!is_overdue(each) && wants(from, each)) give(each, from);
    }
}

void commands_take_back(responder *from, uint64_t first, Ncs__Reply__Kind kind, const char *cause) {
    failure before = failure_keep(NCS_OK);
    LIST_EACH (each, &from->held, command, in_line) {
        if (each->number < first) continue;
        error_set("%s %s", member_describe(&from->member).text, cause);
        tell_failure(each, kind);
        free_command(each);
    }
    commands_reconsider(from->member.channel);
    failure_restore(&before);
}
