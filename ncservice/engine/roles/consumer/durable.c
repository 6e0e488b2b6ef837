/* Asking the holder of a durable name whether it is alive, and replacing it if not. */
#include "ncservice/engine/roles/consumer/durable.h"

#include <string.h>

#include "ncservice/engine/channel/mark.h"
#include "ncservice/engine/roles/consumer/returning.h"

#define PROBE_TIME SECOND
/* The successor asks again well within this, so an older probe was for one that gave up. */
#define PROBE_VALIDITY (3 * SECOND)

ncs_status durable_probe(probe *last, const connection *holder) {
    int64_t now = holder->service->now.steady;
    if (!last->sent || now - last->time > PROBE_VALIDITY) {
        connection_challenge(holder);
        *last = (probe){true, now, holder->frames};
        return NCS_BUSY;
    }
    bool has_answered = holder->frames > last->frames;
    if (!has_answered && now - last->time < PROBE_TIME) return NCS_BUSY;
    last->sent = false;
    return has_answered ? NCS_CONFLICT : NCS_OK;
}

static ncs_status probe_holder(const member *holder) {
    ncs_status status = durable_probe(&consumer_of(holder)->probe, holder->connection);
    if (!status) return NCS_OK;
    if (status == NCS_CONFLICT)
        return fail(NCS_CONFLICT, "the durable name \"%s\" on channel \"%s\" is in use by %s",
                    holder->durable, holder->channel->name, member_describe(holder).text);
    return fail(NCS_BUSY, "%s has the durable name \"%s\", and is being asked whether it is alive",
                member_describe(holder).text, holder->durable);
}

member *durable_find(const channel *home, const char *name) {
    LIST_EACH (each, &home->by_kind[KIND_CONSUMER], member, in_channel)
        if (each->durable && consumer_of(each)->kind == CONSUMER_PLAIN &&
            strcmp(each->durable, name) == 0)
            return each;
    return NULL;
}

ncs_status durable_request(channel *home, const Ncs__Attach *attach, member **holder) {
    const char *name = attach->consumer->durable;
    ncs_status status = name_check_word("durable name", name);
    if (status) return status;
    if (!home->backlog.keeps_members)
        return fail(
            NCS_UNSUPPORTED,
            "channel \"%s\" keeps no durable consumers; set \"EventReliability: Persistent\" "
            "or \"ConnectionReliability: Persistent\" for it",
            home->name);

    *holder = durable_find(home, name);
    if (!*holder) return NCS_OK;
    /* It had the name once, so it was replaced. This holds across restarts too, unless the store
     * has gone back to a holder that nobody has heard from since. */
    bool holder_is_earlier = !(*holder)->attempt && mark_predates_going_back(home, attach->mark);
    if (attach->session && !holder_is_earlier)
        return fail(NCS_CLOSED,
                    "the durable name \"%s\" on channel \"%s\" has been taken over by %s", name,
                    home->name, member_describe(*holder).text);
    return (*holder)->connection ? probe_holder(*holder) : NCS_OK;
}

ncs_status durable_hand_over(member *holder, const member_facts *successor) {
    consumer *reader = consumer_of(holder);
    failure why = failure_keep(fail(
        NCS_CLOSED,
        "the durable name \"%s\" on channel \"%s\" has been taken over by \"%s\" (%s, pid %u)",
        holder->durable, holder->channel->name, successor->name, successor->host, successor->pid));
    if (holder->connection) {
        log_write(holder->channel->service->host.log, NCS_LOG_WARNING, "%s, as %s did not answer",
                  why.text, member_describe(holder).text);
        member_shut_out(holder, why.text);
    }
    ncs_status status = member_rename(holder, successor);
    if (status) return status;
    /* The last program may have handled any of what was in flight. */
    flight_mark_redelivered(&reader->flight);
    flight_rewind(&reader->flight, reader->flight.settled);
    returning_give_up(reader);
    retries_end_set_aside(&reader->retries);
    flight_begin_session(&reader->flight);
    flight_resume(&reader->flight);
    preferences_set_listening(&reader->preferences, false);
    reader->base.doubts.inherited = true;
    return NCS_OK;
}
