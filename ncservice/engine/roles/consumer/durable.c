/* Durable consumers. */
#include "ncservice/engine/roles/consumer/durable.h"

#include "ncservice/engine/requests.h"
#include "ncservice/engine/roles/consumer/consumer.h"
#include "ncservice/engine/roles/consumer/delivery.h"
#include "ncservice/engine/roles/consumer/returning.h"

#define PROBE_TIME SECOND

/* The claimant asks again well within this, so an older probe was for one that gave up. */
#define PROBE_VALIDITY (3 * SECOND)

static ncs_status probe(consumer *holder) {
    const member *base = &holder->member;
    int64_t now = base->channel->engine->now.steady;
    if (!holder->probed || now - holder->probed_at > PROBE_VALIDITY) {
        Ncs__Empty empty = NCS__EMPTY__INIT;
        Ncs__Response notice = NCS__RESPONSE__INIT;
        SET_RESPONSE(notice, challenge, CHALLENGE, &empty);
        connection_respond(base->connection, &notice);
        holder->probed = true;
        holder->probed_at = now;
        holder->frames_at_probe = base->connection->frames;
    } else if (base->connection->frames > holder->frames_at_probe) {
        holder->probed = false;
        return fail(NCS_CONFLICT, "the durable name \"%s\" on channel \"%s\" is in use by %s",
                    base->durable, base->channel->name, member_describe(base).text);
    } else if (now - holder->probed_at >= PROBE_TIME) {
        holder->probed = false;
        return NCS_OK;
    }
    return fail(NCS_BUSY, "%s has the durable name \"%s\", and is being asked whether it is alive",
                member_describe(base).text, base->durable);
}

ncs_status durable_claim(channel *home, const Ncs__Attach *attach, member **holder) {
    const char *name = attach->consumer->durable;
    ncs_status status = name_check_word("durable name", name);
    if (status) return status;
    if (home->engine->options.local)
        return fail(NCS_UNSUPPORTED,
                    "local channel \"%s\" has no disk, and so no durable consumers; use a service",
                    home->name);
    if (!home->keeps_members)
        return fail(
            NCS_UNSUPPORTED,
            "channel \"%s\" keeps no durable consumers; set \"EventReliability: Persistent\" "
            "or \"ConnectionReliability: Persistent\" for it",
            home->name);
    *holder = NULL;
    LIST_EACH (each, &home->roles[ROLE_CONSUMER], member, in_channel)
        if (each->durable && !consumer_of(each)->group && strcmp(each->durable, name) == 0)
            *holder = each;
    if (!*holder) return NCS_OK;
    /* It had the name once, so it was replaced. This holds across restarts too. */
    if (attach->session)
        return fail(NCS_CLOSED,
                    "the durable name \"%s\" on channel \"%s\" has been taken over by %s", name,
                    home->name, member_describe(*holder).text);
    return (*holder)->connection ? probe(consumer_of(*holder)) : NCS_OK;
}

ncs_status durable_hand_over(member *holder, const member_facts *claimant) {
    consumer *reader = consumer_of(holder);
    failure why = failure_keep(fail(
        NCS_CLOSED,
        "the durable name \"%s\" on channel \"%s\" has been taken over by \"%s\" (%s, pid %u)",
        holder->durable, holder->channel->name, claimant->name, claimant->host, claimant->pid));
    if (holder->connection) {
        log_write(holder->channel->engine->host.log, NCS_LOG_WARNING, "%s, as %s did not answer",
                  why.text, member_describe(holder).text);
        member_shut_out(holder, why.text);
    }
    ncs_status status = member_rename(holder, claimant);
    if (status) return status;
    delivery_recall(reader);
    returning_give_up(reader);
    consumer_begin_session(reader);
    reader->inherited = true;
    return NCS_OK;
}
