/* The reference model of what a channel owes. */
#include "tests/unit/engine/accounts.h"

#include <inttypes.h>
#include <string.h>

#define EACH_OPEN(each, self)                                                                      \
    for (account * (each) = (self)->all; (each) < (self)->all + ACCOUNTS; (each)++)                \
        if ((each)->open)

/* Owing */

static void owe(accounts *self, account *own, uint32_t number) {
    if (!own->of_type[self->types[number]].wanted && !own->of_type[ANY_TYPE].wanted) return;
    own->owed++;
    own->newest = number;
    self->owed++;
}

void accounts_publish(accounts *self, sim_type type) {
    self->types[++self->published] = type;
    EACH_OPEN(each, self) if (!each->parked) owe(self, each, self->published);
}

void account_owe_since(accounts *self, account *own, uint32_t number) {
    while (number < self->published) owe(self, own, ++number);
}

/* Coming and going */

static int connected(const account *own) {
    int count = 0;
    for (int type = 0; type <= ANY_TYPE; type++) count += own->of_type[type].connected;
    return count;
}

static void set_lapse(const accounts *self, int64_t *lapse, bool due) {
    if (!due) *lapse = 0;
    if (due && !*lapse) *lapse = self->now + ACCOUNT_GRACE;
}

static void review(const accounts *self, account *own) {
    bool stays = own->is_group ? self->keeps_members : own->durable || own->parked;
    set_lapse(self, &own->lapse, !stays && !connected(own));
    for (subscribers *each = own->of_type; each <= own->of_type + ANY_TYPE; each++) {
        if (!each->connected && own->of_type[ANY_TYPE].connected) each->wanted = false;
        set_lapse(self, &each->lapse, each->wanted && !stays && !each->connected && connected(own));
    }
}

void account_connect(accounts *self, account *own, int type) {
    own->open = own->of_type[type].wanted = true;
    own->of_type[type].connected++;
    if (own->parked) account_owe_since(self, own, own->parked_after);
    own->replaying |= own->parked;
    own->has_replayed |= own->parked;
    own->parked = false;
    review(self, own);
}

void account_disconnect(accounts *self, account *own, int type) {
    own->of_type[type].connected--;
    review(self, own);
}

void account_close(accounts *self, account *own, const char *reason) {
    if (reason) {
        assert_true(self->lost_count < COUNT_OF(self->lost));
        memcpy(self->lost[self->lost_count].name, own->name, sizeof own->name);
        self->lost[self->lost_count++].reason = reason;
    }
    self->handled += own->seen.handled_count;
    self->owed_is_unknown |= own->replaying;
    account closed = {.is_group = own->is_group};
    memcpy(closed.name, own->name, sizeof own->name);
    *own = closed;
}

void account_lapse(accounts *self, account *own, const char *reason) {
    if (!self->retains) {
        account_close(self, own, reason);
        return;
    }
    own->parked = true;
    own->parked_after = self->published;
    own->lapse = 0;
}

void accounts_wait(accounts *self, int64_t milliseconds) {
    self->now += milliseconds;
    EACH_OPEN(each, self) {
        for (subscribers *some = each->of_type; some <= each->of_type + ANY_TYPE; some++)
            if (some->lapse && some->lapse <= self->now) {
                *some = (subscribers){0};
                self->may_discard = true;
            }
        if (each->lapse && each->lapse <= self->now) account_lapse(self, each, "lapsed");
    }
}

void accounts_reset(accounts *self) {
    EACH_OPEN(each, self) account_close(self, each, NULL);
    self->owed = self->handled = self->lost_count = 0;
    self->owed_is_unknown = false;
}

/* Checking */

#define require(condition, own)                                                                    \
    do {                                                                                           \
        if (!(condition)) fail_msg("for %s, not %s", (own)->name, #condition);                     \
    } while (0)

const json_t *account_find(const account *own, const json_t *report) {
    return info_member(report, own->is_group ? "groups" : "consumers", own->name);
}

static uint64_t discards_of(const json_t *report, const char *reason) {
    return (uint64_t)json_integer_value(
        json_object_get(json_object_get(report, "discards"), reason));
}

static void check_told(const account *own, const json_t *entry, bool all_told) {
    static const char *const reasons[] = {"limit", "expired", "purged", "lapsed"};
    for (told_kind kind = 0; kind < COUNT_OF(reasons); kind++) {
        uint64_t counted = discards_of(entry, reasons[kind]), told = own->seen.told[kind];
        if (all_told && told != counted)
            fail_msg("%s was told of %" PRIu64 " events %s, but %" PRIu64 " are counted", own->name,
                     told, reasons[kind], counted);
    }
}

static void check_account(const accounts *self, account *own, const json_t *entry, bool all_told) {
    uint64_t delivered = info_count(entry, own->is_group ? "events" : "delivered");
    uint64_t pending = info_count(entry, "pending"), discarded = info_count(entry, "discarded");
    uint64_t handled = own->seen.handled_count, dead = info_count(entry, "dead");
    uint64_t counted = delivered + pending + dead + discarded;
    if (own->replaying ? counted > own->owed : counted != own->owed)
        fail_msg("%s was owed %" PRIu64 " events, but has %" PRIu64 " delivered, %" PRIu64
                 " pending, %" PRIu64 " dead and %" PRIu64 " discarded",
                 own->name, own->owed, delivered, pending, dead, discarded);
    own->replaying &= counted < own->owed;
    require(own->is_group || own->durable || !dead, own);
    require(!(own->is_group || own->durable) || !discards_of(entry, "failed"), own);
    require(info_count(entry, "retrying") <= pending, own);
    require(delivered <= handled, own);
    require(handled + dead + discarded <= own->owed, own);
    require(pending || own->replaying || delivered == handled, own);
    require(self->may_discard || discarded == discards_of(entry, "failed"), own);
    if (self->keeps_newest && !own->is_group && own->newest && !pending && !own->replaying)
        require(own->seen.handled[own->newest] || own->seen.most_tries[own->newest], own);
    check_told(own, entry,
               all_told && connected(own) && !pending && discarded == own->discarded_before);
    own->discarded_before = discarded;
}

void account_check_dead(const account *own, uint32_t listed[PROGRAM_EVENTS]) {
    const experience *seen = &own->seen;
    memset(listed, 0, PROGRAM_EVENTS * sizeof *listed);
    uint64_t count = rig_dead(NCS__ADMIN__ACTION__DEAD_LIST, own->name, "", listed);
    assert_int_equal(count, info_count(account_find(own, rig_info()), "dead"));
    for (uint32_t number = 0; number < PROGRAM_EVENTS; number++) {
        if (seen->rejected[number] && !listed[number])
            fail_msg("event %u of %s is not kept", number, own->name);
        if (!listed[number]) continue;
        require(!seen->handled[number], own);
        assert_in_range(listed[number], seen->least_tries[number],
                        own->is_group ? UINT32_MAX : seen->most_tries[number]);
    }
}

static void check_lost(const accounts *self, const json_t *report) {
    static const char *const reasons[] = {"lapsed", "timeout", "kicked"};
    const json_t *listed = json_object_get(report, "lost_consumers");
    assert_int_equal(json_array_size(listed), self->lost_count);
    for (size_t i = 0; i < self->lost_count; i++) {
        size_t found = 0, expected = 0;
        for (size_t j = 0; j < self->lost_count; j++) {
            const json_t *each = json_array_get(listed, j);
            found +=
                !strcmp(json_string_value(json_object_get(each, "name")), self->lost[i].name) &&
                !strcmp(json_string_value(json_object_get(each, "reason")), self->lost[i].reason);
            expected += !strcmp(self->lost[j].name, self->lost[i].name) &&
                        !strcmp(self->lost[j].reason, self->lost[i].reason);
        }
        if (found != expected)
            fail_msg("%s is not listed as %s", self->lost[i].name, self->lost[i].reason);
    }
    for (size_t i = 0; i < COUNT_OF(reasons); i++) {
        uint64_t events = 0;
        for (size_t j = 0; j < self->lost_count; j++) {
            const json_t *each = json_array_get(listed, j);
            if (!strcmp(json_string_value(json_object_get(each, "reason")), reasons[i]))
                events += info_count(each, "events");
        }
        /* A group that stays can have jobs lapse too. */
        assert_in_range(events, i ? discards_of(report, reasons[i]) : 0,
                        discards_of(report, reasons[i]));
    }
}

void accounts_check(accounts *self, const json_t *report, bool all_told) {
    uint64_t pending = 0, handled = self->handled;
    bool exact = !self->owed_is_unknown;
    for (account *each = self->all; each < self->all + ACCOUNTS; each++) {
        const json_t *entry = account_find(each, report);
        require(each->parked || each->open == (entry != NULL), each);
        if (entry) check_account(self, each, entry, all_told);
        if (entry) pending += info_count(entry, "pending");
        handled += each->seen.handled_count;
        exact &= !each->replaying;
    }
    uint64_t delivered = info_count(report, "delivered");
    uint64_t counted = delivered + pending + info_count(report, "dead") +
                       info_count(report, "discarded") + discards_of(report, "closed");
    if (exact ? counted != self->owed : counted > self->owed)
        fail_msg("the channel owed %" PRIu64 " events, but accounts for %" PRIu64, self->owed,
                 counted);
    assert_in_range(delivered, pending || !exact ? 0 : handled, handled);
    check_lost(self, report);
}
