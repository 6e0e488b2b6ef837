/* Making, waking and giving up the children of matched channels. */
#include "clients/c/pattern/matches.h"

#include "clients/c/pattern/child.h"

static void attach_if_there(attachment *base) {
    const child *self = child_of(base);
    const attachment *link = child_base(self->link);
    if (base->closed || !self->is_there || link->phase != PHASE_ATTACHED) return;
    Ncs__Location location = *link->location;
    location.instance.len = 0; /* whichever the link has reached */
    attachment_attach_at(base, &location);
}

static ncs_status add(child *link, const Ncs__Match *match, const identity *id, child **added) {
    child *self = child_new(link->parent, CHILD_MATCHED, match->durable);
    if (!self) return fail_memory();
    attachment *base = child_base(self);
    base->locate = attach_if_there;
    ncs_status status = attachment_begin(base, match->channel, child_base(link)->name);
    if (status) return status;
    if (!table_add(&link->matched, &self->in_link, self, base->channel, strlen(base->channel))) {
        attachment_release(base);
        return fail_memory();
    }
    self->link = link;
    base->identity = *id;
    base->service = memcpy(self->service, link->service, sizeof self->service);
    /* An earlier child may have had this identity, and its attempts must count as earlier. */
    base->attempt = (uint64_t)clock_steady();
    child_adopt(self);
    *added = self;
    return NCS_OK;
}

/* Sets `*is_new` if the channel had no child. */
static ncs_status take(child *link, const Ncs__Match *match, bool *is_new) {
    identity id;
    if (!identity_read(&id, match->identity.data, match->identity.len) ||
        name_check_channel(match->channel))
        return fail(NCS_PROTOCOL, "it sent a malformed match");
    child *self = table_find_text(&link->matched, match->channel);
    if (self && (!identity_equal(&child_base(self)->identity, &id) ||
                 !self->consumer.options.durable != !match->durable)) {
        error_set("channel \"%s\" was destroyed or has changed, and is taken afresh",
                  match->channel);
        child_end(self);
        self = NULL;
    }
    *is_new = !self;
    ncs_status status = self ? NCS_OK : add(link, match, &id, &self);
    if (status) return status;
    self->is_there = true;
    if (child_base(self)->phase == PHASE_BACKING_OFF) attach_if_there(child_base(self));
    return NCS_OK;
}

/* A best-effort channel is gone after a restart until its supplier returns. Its child stays, as it
 * knows which events that supplier may send again. The gap is told now, in case none returns. */
static ncs_status note_missing(child *self) {
    ncs_consumer *own = &self->consumer;
    if (own->options.durable) {
        error_set("channel \"%s\" was destroyed, or is no longer open to this consumer",
                  own->base.channel);
        child_end(self);
        return NCS_OK;
    }
    if (own->has_no_place && own->base.opened) return NCS_OK;
    /* Only the service can tell that the suppliers which it knows are lost, so it asks for the
     * channel back. */
    if (own->base.session && !roster_is_empty(&own->roster)) {
        self->is_there = true;
        attach_if_there(&own->base);
        return NCS_OK;
    }
    ncs_status status = inbox_add(&own->inbox, INBOX_AFTER_GAP);
    if (status) return status;
    own->losses.unreported[NCS_LOSS_GAP]++;
    own->has_no_place = own->base.opened = true;
    own->base.session = 0;
    runner_wake(&own->runner);
    return NCS_OK;
}

static void warn_not_durable(child *link, const char *channel, size_t count) {
    const attachment *base = child_base(link);
    client_log(base->client, NCS_LOG_WARNING,
               "durable consumer \"%s\" gets channel \"%s\"%s only while it runs: for more, the "
               "channel must be persistent, and the key must have the right Subscribe",
               link->consumer.options.durable, channel, count > 1 ? " and others" : "");
}

ncs_status matches_take(child *link, const Ncs__Matches *sent) {
    ncs_status status = NCS_OK;
    const char *not_durable = NULL;
    size_t count = 0;
    if (sent->complete)
        TABLE_EACH (each, &link->matched, child, in_link) each->is_there = false;
    for (size_t i = 0; i < sent->n_channels && !status; i++) {
        bool is_new = false;
        status = take(link, sent->channels[i], &is_new);
        if (is_new && !sent->channels[i]->durable && !count++)
            not_durable = sent->channels[i]->channel;
    }
    if (count && link->consumer.options.durable) warn_not_durable(link, not_durable, count);
    if (status || !sent->complete) return status;
    TABLE_EACH (each, &link->matched, child, in_link)
        if (!status && !each->is_there && child_base(each)->phase == PHASE_BACKING_OFF)
            status = note_missing(each);
    return status;
}
