/* The variants of a group's subscriptions. */
#include "ncservice/engine/roles/group/variant.h"

#include <inttypes.h>
#include <stdlib.h>

#include "ncservice/engine/backlog/discard.h"
#include "ncservice/engine/backlog/source.h"
#include "ncservice/engine/roles/consumer/consumer.h"
#include "ncservice/engine/roles/group/jobs.h"

static channel *channel_of(const group *team) {
    return team->holder->member.channel;
}

/* 0 is no limit, and so the loosest. */
static bool is_as_loose(uint64_t limit, uint64_t other) {
    return !limit || (other && limit >= other);
}

/* Brings the group's queue into line with its variants. */
static void apply(group *team) {
    consumer *holder = team->holder;
    const variant *loosest = NULL;
    uint64_t weight = 0;
    LIST_EACH (each, &team->variants, variant, in_group) {
        weight += each->interest.weight;
        if (!each->retired && (!loosest || !is_as_loose(loosest->limit, each->limit)))
            loosest = each;
    }
    member_weigh(&holder->member, weight);
    queue_set_interest(&holder->queue, &(interest){0}, loosest != NULL);
    holder->own_limit = loosest ? loosest->limit : 0;
    holder->own_discard = loosest ? loosest->discard : POLICY_ANY;
    consumer_retune(holder);
    jobs_recall_all(team);
    journal_mark_consumer(holder, true);
}

/* Life */

static void free_variant(variant *old) {
    group *team = old->group;
    timer_cancel(&channel_of(team)->engine->timers, &old->lapse);
    list_remove(&old->in_group);
    team->variant_bits &= ~old->bit;
    routings_clear(&old->routings);
    interest_free(&old->interest);
    blob_release(old->stated);
    free(old);
}

void variant_remove(variant *self, const char *cause) {
    group *team = self->group;
    channel *home = channel_of(team);
    log_write(home->engine->host.log, NCS_LOG_WARNING,
              "group \"%s\" of channel \"%s\" gives up the subscriptions with the id %" PRIu64
              ", and discards the jobs that only those wanted: %s",
              team->holder->member.name, home->name, self->number, cause);
    team->unmatched_until = home->position;
    free_variant(self);
    if (list_is_empty(&team->variants))
        discard_before(&team->holder->queue, home->committed, DISCARD_KICKED);
    apply(team);
}

static void on_lapse(timer *fired) {
    variant *self = OWNER_OF(fired, variant, lapse);
    if (!grace_goes_on(channel_of(self->group)->engine, fired))
        variant_remove(self, "no worker with them returned within the grace period");
}

static ncs_status add(group *team, variant **added) {
    channel *home = channel_of(team);
    if (team->variant_bits == UINT64_MAX)
        return fail(NCS_LIMIT,
                    "the workers of group \"%s\" on channel \"%s\" already subscribe in %d ways; "
                    "give this one the subscriptions, filters and limit of another",
                    team->holder->member.name, home->name, MAX_VARIANTS);
    variant *self = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    *self = (variant){.group = team,
                      .bit = ~team->variant_bits & (team->variant_bits + 1),
                      .lapse.fire = on_lapse};
    team->variant_bits |= self->bit;
    list_append(&team->variants, &self->in_group);
    *added = self;
    return NCS_OK;
}

static blob *pack(const Ncs__Interest *stated) {
    blob *packed = blob_new(ncs__interest__get_packed_size(stated));
    if (packed) ncs__interest__pack(stated, packed->data);
    return packed;
}

/* Gives an interest to `*target`, or to a new variant if that is NULL. `earlier` has the filters
 * whose counts go on. */
static ncs_status state(group *team, const member *from, const Ncs__Interest *stated,
                        const variant *earlier, variant **target) {
    interest wants = {0}, none = {0};
    blob *packed = pack(stated);
    ncs_status status =
        packed ? interest_read(from, stated, earlier ? &earlier->interest : &none, &wants)
               : fail_memory();
    if (!status && !*target) status = add(team, target);
    if (status) {
        interest_free(&wants);
        blob_release(packed);
        return status;
    }
    variant *self = *target;
    routings_clear(&self->routings);
    interest_free(&self->interest);
    blob_release(self->stated);
    self->interest = wants;
    self->stated = packed;
    self->limit = stated->max_events;
    self->discard = (policy)stated->discard_policy;
    self->retired = self->provisional = false;
    if (!self->number) self->number = ++channel_of(team)->last_member;
    return NCS_OK;
}

static void retire(variant *self) {
    self->retired = true;
    self->retired_at = channel_of(self->group)->position;
}

ncs_status variant_add_everything(group *team, bool retired) {
    Ncs__Subscription all = NCS__SUBSCRIPTION__INIT, *list_of_one = &all;
    all.domain = all.type = WIRE_TEXT("*");
    Ncs__Interest wants = NCS__INTEREST__INIT;
    wants.subscriptions = &list_of_one;
    wants.n_subscriptions = 1;
    variant *added = NULL;
    ncs_status status = state(team, &team->holder->member, &wants, NULL, &added);
    if (status) return status;
    added->provisional = true;
    if (retired) retire(added);
    apply(team);
    return NCS_OK;
}

void variants_free(group *team) {
    LIST_EACH (each, &team->variants, variant, in_group) free_variant(each);
}

void variants_forget(group *team, const source *gone) {
    LIST_EACH (each, &team->variants, variant, in_group) routings_forget(&each->routings, gone);
}

/* Workers */

static bool covers(const variant *wide, const variant *narrow) {
    return interest_covers(&wide->interest, &narrow->interest, !narrow->retired) &&
           (narrow->retired || is_as_loose(wide->limit, narrow->limit));
}

static bool is_superseded(const variant *self) {
    LIST_EACH (each, &self->group->variants, variant, in_group)
        if (each->workers && covers(each, self)) return true;
    return false;
}

static void review_lapse(variant *self, bool staffed) {
    engine *owner = channel_of(self->group)->engine;
    /* With no workers at all, it is the group that lapses. */
    if (self->workers || !staffed || group_keeps_place(self->group))
        timer_cancel(&owner->timers, &self->lapse);
    else if (!timer_is_set(&self->lapse))
        timer_set(&owner->timers, &self->lapse,
                  clock_after(owner->now.steady, owner->options.grace));
}

void variants_review(group *team) {
    bool staffed = false, changed = false;
    LIST_EACH (each, &team->variants, variant, in_group) staffed |= each->workers > 0;
    LIST_EACH (each, &team->variants, variant, in_group) {
        if (!each->workers && is_superseded(each)) {
            free_variant(each);
            changed = true;
            continue;
        }
        review_lapse(each, staffed);
    }
    if (changed) apply(team);
}

void variants_drop_spent(group *team) {
    LIST_EACH (each, &team->variants, variant, in_group) {
        if (!each->retired || queue_settled_position(&team->holder->queue) < each->retired_at)
            continue;
        free_variant(each);
        apply(team);
    }
}

static variant *find_alike(const consumer *worker, const Ncs__Interest *stated) {
    const interest *wants = &worker->queue.interest;
    LIST_EACH (each, &worker->team->variants, variant, in_group)
        if (each->limit == stated->max_events && each->discard == (policy)stated->discard_policy &&
            interest_covers(&each->interest, wants, true) &&
            interest_covers(wants, &each->interest, true))
            return each;
    return NULL;
}

ncs_status variant_join(consumer *worker, const Ncs__Interest *stated) {
    group *team = worker->team;
    variant *earlier = worker->variant, *self = find_alike(worker, stated);
    ncs_status status = state(team, &worker->member, stated, self ? self : earlier, &self);
    if (status) return status;
    worker->variant = self;
    self->workers++;
    if (earlier && --earlier->workers == 0) retire(earlier);
    LIST_EACH (each, &team->variants, variant, in_group)
        if (each->provisional && !each->retired) retire(each);
    variants_drop_spent(team);
    variants_review(team);
    apply(team);
    return NCS_OK;
}

void variant_leave(consumer *worker) {
    if (!worker->variant) return;
    worker->variant->workers--;
    worker->variant = NULL;
    variants_review(worker->team);
}

/* Routing */

/* A job that no filter wants any more is still owed, and goes to whoever has a handler for it. */
bool variants_find_takers(group *team, entry *batch, uint32_t index, uint64_t *takers) {
    uint64_t wanting = 0, able = 0, retired = 0;
    event_record raw;
    if (!entry_record(batch, index, &raw)) return false;
    LIST_EACH (each, &team->variants, variant, in_group) {
        const routing *ways = routings_open(&each->routings, &each->interest, batch->source);
        if (!ways) return false;
        const route *way = &ways->routes[raw.offer];
        if (!way->subscription) continue;
        *(each->retired ? &retired : &able) |= each->bit;
        if (!each->retired && route_passes(way, &raw, batch->accepted.utc, NULL, NULL))
            wanting |= each->bit;
    }
    *takers = wanting ? wanting : able ? able : retired;
    return true;
}

/* Storing */

Ncs__StoredVariant **variants_to_store(const group *team, size_t *count) {
    Ncs__StoredVariant **all = malloc(MAX_VARIANTS * (sizeof(void *) + sizeof **all));
    *count = 0;
    if (!all) return NULL;
    Ncs__StoredVariant *next = (Ncs__StoredVariant *)(all + MAX_VARIANTS);
    LIST_EACH (each, &team->variants, variant, in_group) {
        ncs__stored_variant__init(next);
        next->id = each->number;
        next->interest = WIRE_BYTES(each->stated->data, each->stated->size);
        next->provisional = each->provisional;
        next->retired = each->retired;
        next->retired_at = each->retired_at;
        all[(*count)++] = next++;
    }
    return all;
}

ncs_status variant_restore(group *team, const Ncs__StoredVariant *stored) {
    Ncs__Interest *stated =
        ncs__interest__unpack(NULL, stored->interest.len, stored->interest.data);
    if (!stated) return fail_memory();
    variant *self = NULL;
    ncs_status status = state(team, &team->holder->member, stated, NULL, &self);
    ncs__interest__free_unpacked(stated, NULL);
    if (status) return status;
    if (stored->id) self->number = stored->id;
    self->provisional = stored->provisional;
    self->retired = stored->retired;
    self->retired_at = stored->retired_at;
    team->unmatched_until = channel_of(team)->position;
    apply(team);
    return NCS_OK;
}
