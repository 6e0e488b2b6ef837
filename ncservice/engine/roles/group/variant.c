/* Adding, retiring and removing a group's variants as its workers come and go. */
#include "ncservice/engine/roles/group/variant.h"

#include <inttypes.h>
#include <stdlib.h>

#include "ncservice/engine/backlog/discard.h"
#include "ncservice/engine/channel/match.h"
#include "ncservice/engine/channel/subscribe.h"
#include "ncservice/engine/core/stored_message.h"

/* 0 is no limit, and so the loosest. */
static bool is_as_loose(uint64_t limit, uint64_t other) {
    return !limit || (other && limit >= other);
}

/* Brings the group's queue into line with its variants. */
static void apply(group *owner) {
    subscriber *base = group_subscriber(owner);
    const variant *loosest = NULL;
    uint64_t weight = 0;
    VARIANT_EACH (each, owner) {
        weight += each->selector.subscriptions.weight;
        if (!each->selector.retired && (!loosest || !is_as_loose(loosest->limit, each->limit)))
            loosest = each;
    }
    member_weigh(&base->member, weight);
    subscriber_set_ready(base, loosest != NULL);
    preferences_set_limits(&owner->consumer.preferences, loosest ? loosest->limit : 0,
                           loosest ? loosest->discard : POLICY_ANY, 0);
    consumer_configure(&owner->consumer);
    set_aside_recall_all(&owner->set_aside);
    subscriber_mark_changed(base);
}

/* Life */

static void free_variant(variant *old) {
    timer_cancel(&group_channel(old->group)->service->timers, &old->lapse);
    old->group->variant_bits &= ~old->bit;
    selector_free(&old->selector);
    blob_release(old->stated);
    free(old);
}

void variant_remove(variant *self, const char *cause) {
    group *owner = self->group;
    const channel *home = group_channel(owner);
    log_write(home->service->host.log, NCS_LOG_WARNING,
              "group \"%s\" of channel \"%s\" gives up the subscriptions with the id %" PRIu64
              ", and discards the jobs that only those wanted: %s",
              group_name(owner), home->name, self->selector.number, cause);
    owner->unmatched_until = home->backlog.position;
    free_variant(self);
    if (!owner->variant_bits)
        discard_before(group_queue(owner), home->backlog.committed, DISCARD_KICKED);
    apply(owner);
}

static void on_lapse(timer *fired) {
    variant *self = OWNER_OF(fired, variant, lapse);
    if (!runtime_extend_grace(group_channel(self->group)->service, fired))
        variant_remove(self, "no worker with them returned within the grace period");
}

static ncs_status add(group *owner, variant **added) {
    if (owner->variant_bits == UINT64_MAX)
        return fail(NCS_LIMIT,
                    "the workers of group \"%s\" on channel \"%s\" already subscribe in %d ways; "
                    "give this one the subscriptions, filters and limit of another",
                    group_name(owner), group_channel(owner)->name, MAX_SELECTORS);
    variant *self = malloc(sizeof *self);
    if (!self) return fail_memory();
    *self = (variant){.group = owner,
                      .bit = ~owner->variant_bits & (owner->variant_bits + 1),
                      .lapse.fire = on_lapse};
    owner->variant_bits |= self->bit;
    list_append(&group_subscriber(owner)->selectors, &self->selector.in_subscriber);
    *added = self;
    return NCS_OK;
}

/* Gives what was stated to `*target`, or to a new variant if that is NULL. `earlier` has the
 * filters whose counts go on. */
static ncs_status define(group *owner, const member *from, const Ncs__Interest *stated,
                         const variant *earlier, variant **target) {
    subscriptions wanted = {0}, none = {0};
    blob *packed = subscribe_pack(stated);
    ncs_status status =
        packed ? subscribe_read(from, stated, earlier ? &earlier->selector.subscriptions : &none,
                                &wanted)
               : fail_memory();
    if (!status && !*target) status = add(owner, target);
    if (status) {
        subscriptions_free(&wanted);
        blob_release(packed);
        return status;
    }
    variant *self = *target;
    selector_set(&self->selector, &wanted);
    blob_release(self->stated);
    self->stated = packed;
    self->limit = stated->max_events;
    self->discard = (policy)stated->discard_policy;
    self->selector.retired = self->provisional = false;
    if (!self->selector.number) self->selector.number = ++group_channel(owner)->last_member;
    return NCS_OK;
}

static void retire(variant *self) {
    self->selector.retired = true;
    self->retired_at = group_channel(self->group)->backlog.position;
}

ncs_status variant_add_everything(group *owner, bool retired) {
    Ncs__Subscription all = NCS__SUBSCRIPTION__INIT, *list_of_one = &all;
    all.domain = all.type = WIRE_TEXT("*");
    Ncs__Interest wanted = NCS__INTEREST__INIT;
    wanted.subscriptions = &list_of_one;
    wanted.n_subscriptions = 1;
    variant *added = NULL;
    ncs_status status = define(owner, &group_subscriber(owner)->member, &wanted, NULL, &added);
    if (status) return status;
    added->provisional = true;
    if (retired) retire(added);
    apply(owner);
    return NCS_OK;
}

void variants_free(group *owner) {
    VARIANT_EACH (each, owner) free_variant(each);
}

/* Workers */

static bool covers(const variant *wide, const variant *narrow) {
    bool retired = narrow->selector.retired;
    return subscriptions_cover(&wide->selector.subscriptions, &narrow->selector.subscriptions,
                               !retired) &&
           (retired || is_as_loose(wide->limit, narrow->limit));
}

static bool is_superseded(const variant *self) {
    VARIANT_EACH (each, self->group)
        if (each->selector.workers && covers(each, self)) return true;
    return false;
}

static void review_lapse(variant *self, bool group_has_workers) {
    runtime *service = group_channel(self->group)->service;
    /* With no workers at all, it is the group that lapses. */
    if (self->selector.workers || !group_has_workers || group_keeps_place(self->group))
        timer_cancel(&service->timers, &self->lapse);
    else if (!timer_is_set(&self->lapse))
        runtime_set_timer(service, &self->lapse, service->options.grace);
}

void variants_review(group *owner) {
    bool has_workers = false, changed = false;
    VARIANT_EACH (each, owner) has_workers |= each->selector.workers > 0;
    VARIANT_EACH (each, owner) {
        if (!each->selector.workers && is_superseded(each)) {
            free_variant(each);
            changed = true;
            continue;
        }
        review_lapse(each, has_workers);
    }
    if (changed) apply(owner);
}

void variants_drop_spent(group *owner) {
    VARIANT_EACH (each, owner) {
        if (!each->selector.retired ||
            queue_settled_position(group_queue(owner)) < each->retired_at)
            continue;
        free_variant(each);
        apply(owner);
    }
}

static variant *find_alike(const group *owner, const subscriptions *wanted,
                           const Ncs__Interest *stated) {
    VARIANT_EACH (each, owner)
        if (each->limit == stated->max_events && each->discard == (policy)stated->discard_policy &&
            subscriptions_cover(&each->selector.subscriptions, wanted, true) &&
            subscriptions_cover(wanted, &each->selector.subscriptions, true))
            return each;
    return NULL;
}

ncs_status variant_join(group *owner, const subscriber *joining, const Ncs__Interest *stated,
                        variant **own) {
    variant *earlier = *own, *self = find_alike(owner, &joining->own.subscriptions, stated);
    ncs_status status = define(owner, &joining->member, stated, self ? self : earlier, &self);
    if (status) return status;
    *own = self;
    self->selector.workers++;
    if (earlier && --earlier->selector.workers == 0) retire(earlier);
    VARIANT_EACH (each, owner)
        if (each->provisional && !each->selector.retired) retire(each);
    variants_drop_spent(owner);
    variants_review(owner);
    apply(owner);
    return NCS_OK;
}

void variant_leave(variant *self) {
    self->selector.workers--;
    variants_review(self->group);
}

/* A job that no filter wants any more is still owed, and goes to whoever has a handler for it. */
bool variants_find_takers(group *owner, entry *batch, uint32_t index, uint64_t *takers) {
    uint64_t wanting = 0, able = 0, retired = 0;
    event_record raw;
    if (!entry_record(batch, index, &raw)) return false;
    VARIANT_EACH (each, owner) {
        const type_match *types = selector_matches(&each->selector, batch->source);
        if (!types) return false;
        const type_match *type = &types[raw.offer];
        if (!type->subscription) continue;
        *(each->selector.retired ? &retired : &able) |= each->bit;
        if (!each->selector.retired &&
            type_match_wants(type, &raw, batch->accepted.utc, NULL, NULL))
            wanting |= each->bit;
    }
    *takers = wanting ? wanting : able ? able : retired;
    return true;
}

/* Storing */

Ncs__StoredVariant **variants_to_store(const group *owner, size_t *count) {
    Ncs__StoredVariant **all = malloc(MAX_SELECTORS * (sizeof(void *) + sizeof **all));
    *count = 0;
    if (!all) return NULL;
    Ncs__StoredVariant *next = (Ncs__StoredVariant *)(all + MAX_SELECTORS);
    VARIANT_EACH (each, owner) {
        ncs__stored_variant__init(next);
        next->id = each->selector.number;
        next->interest = WIRE_BYTES(each->stated->data, each->stated->size);
        next->provisional = each->provisional;
        next->retired = each->selector.retired;
        next->retired_at = each->retired_at;
        all[(*count)++] = next++;
    }
    return all;
}

ncs_status variant_restore(group *owner, const Ncs__StoredVariant *stored) {
    ncs_status status = NCS_OK;
    Ncs__Interest *stated = stored_message_unpack(&ncs__interest__descriptor, stored->interest.data,
                                                  stored->interest.len, &status);
    if (status) return status;
    variant *self = NULL;
    status = define(owner, &group_subscriber(owner)->member, stated, NULL, &self);
    ncs__interest__free_unpacked(stated, NULL);
    if (status) return status;
    if (stored->id) self->selector.number = stored->id;
    self->provisional = stored->provisional;
    self->selector.retired = stored->retired;
    self->retired_at = stored->retired_at;
    owner->unmatched_until = group_channel(owner)->backlog.position;
    apply(owner);
    return NCS_OK;
}
