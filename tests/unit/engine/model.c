/* The reference model of a channel. */
#include "tests/unit/engine/model.h"

static const model_consumer *end_of(const model *self) {
    return self->consumers + MODEL_CONSUMERS;
}

/* Choosing */

/* The least goes first. */
static int64_t rank(const model *self, model_policy rule, bool discarding, int number) {
    const struct model_event *event = &self->events[number];
    if (rule == BY_YOUTH) return -number;
    if (rule == BY_PRIORITY) return discarding ? event->priority : -event->priority;
    return rule == BY_DEADLINE ? event->deadline : number;
}

/* Either may be 0 for none. */
static int first_of(const model *self, model_policy rule, bool discarding, int one, int other) {
    if (!one || !other) return one + other;
    int64_t a = rank(self, rule, discarding, one), b = rank(self, rule, discarding, other);
    if (a == b) return MIN(one, other);
    return a < b ? one : other;
}

bool model_sends_before(const model *self, int one, int other) {
    return first_of(self, self->settings.order, false, one, other) == one;
}

static int tighter(int one, int other) {
    return !one || (other && other < one) ? other : one;
}

static bool take_waiting(model_consumer *reader, int number) {
    for (int i = 0; i < reader->waiting_count; i++) {
        if (reader->waiting[i] != number) continue;
        reader->waiting[i] = reader->waiting[--reader->waiting_count];
        return true;
    }
    return false;
}

static void discard(model_consumer *reader, int number, model_fate reason) {
    if (!take_waiting(reader, number)) return;
    reader->fates[reason]++;
    reader->unsent[reason]++;
}

/* Limits */

static int limit_of(const model *self, const model_consumer *reader) {
    return tighter(self->settings.per_consumer, reader->wants.limit);
}

static void limit_consumer(const model *self, model_consumer *reader) {
    for (int i = reader->waiting_count; i-- > 0;)
        if (self->events[reader->waiting[i]].deadline <= self->now)
            discard(reader, reader->waiting[i], EXPIRED);
    int limit = limit_of(self, reader);
    model_policy rule = reader->wants.discard ? reader->wants.discard : self->settings.discard;
    int spared = rule != BY_YOUTH;
    while (limit && reader->waiting_count > spared &&
           reader->waiting_count + reader->flight_count > limit) {
        int victim = 0;
        for (int i = 0; i < reader->waiting_count; i++)
            victim = first_of(self, rule, true, victim, reader->waiting[i]);
        discard(reader, victim, OVER_LIMIT);
    }
}

/* Counts the events that some consumer has yet to handle, and finds the first to discard. */
static int queue_length(model *self, int *victim) {
    bool waits[MODEL_EVENTS] = {false}, flies[MODEL_EVENTS] = {false};
    for (model_consumer *each = self->consumers; each < end_of(self); each++) {
        for (int i = 0; i < each->waiting_count; i++) waits[each->waiting[i]] = true;
        for (int i = 0; i < each->flight_count; i++) flies[each->flight[i].number] = true;
    }
    int candidates = 0, length = *victim = 0;
    for (int number = 1; number <= self->accepted; number++) {
        length += waits[number] || flies[number];
        if (!waits[number] || flies[number]) continue;
        *victim = first_of(self, self->settings.discard, true, *victim, number);
        candidates++;
    }
    if (candidates == 1 && self->settings.discard != BY_YOUTH) *victim = 0;
    return length;
}

static void apply_limits(model *self) {
    for (model_consumer *each = self->consumers; each < end_of(self); each++)
        limit_consumer(self, each);
    int limit = self->settings.reject ? 0 : self->settings.queue_length, victim = 0;
    while (limit && queue_length(self, &victim) > limit && victim)
        for (model_consumer *each = self->consumers; each < end_of(self); each++)
            discard(each, victim, OVER_LIMIT);
}

/* Sending */

static int most_in_flight(const model *self, const model_consumer *reader) {
    const model_settings *values = &self->settings;
    bool ordered = values->order == BY_PRIORITY || values->order == BY_DEADLINE;
    int most = reader->wants.prefetch;
    if (!most) most = ordered ? 16 : MODEL_EVENTS;
    int limit = tighter(limit_of(self, reader), values->reject ? 0 : values->queue_length);
    return limit ? MIN(most, MAX(limit / 2, 1)) : most;
}

static void send_to(const model *self, model_consumer *reader) {
    if (reader->away || reader->wants.suspended) return;
    while (reader->flight_count < most_in_flight(self, reader)) {
        int next = 0;
        for (int i = 0; i < reader->waiting_count; i++)
            if (self->events[reader->waiting[i]].start <= self->now)
                next = first_of(self, self->settings.order, false, next, reader->waiting[i]);
        if (!take_waiting(reader, next)) return;
        reader->flight[reader->flight_count++] = (model_item){.number = next};
        reader->sent[reader->sent_count++] = next;
    }
}

/* Accepting */

static bool is_owed(model_consumer *reader, const sim_event *event) {
    const model_wants *wants = &reader->wants;
    int slot = wants->subscribed[event->type] ? (int)event->type : CATCH_ALL;
    if (!reader->present || wants->unready || !wants->subscribed[slot]) return false;
    reader->filter_errors += wants->least_level[slot] && !event->level;
    return event->level >= wants->least_level[slot];
}

static int64_t header_or(int64_t header, int64_t fallback) {
    if (header == EXPLICIT_ZERO) return 0;
    return header ? header : fallback;
}

static void accept_next(model *self) {
    struct model_event *event = &self->events[++self->accepted];
    const sim_event *given = &event->as_published;
    int64_t timeout = header_or(given->timeout, self->settings.timeout);
    event->priority = header_or(given->priority, self->settings.priority);
    event->start = event->published + given->start;
    event->deadline = timeout ? self->now + timeout : INT64_MAX;
    /* A stop time that has passed expires the event at once. */
    if (given->stop) event->deadline = MIN(event->deadline, event->published + given->stop);
    for (model_consumer *each = self->consumers; each < end_of(self); each++) {
        if (!is_owed(each, given)) continue;
        each->owed++;
        each->waiting[each->waiting_count++] = self->accepted;
    }
}

static bool accept_prefix(model *self) {
    int count = self->published - self->accepted, victim = 0;
    if (count && self->settings.reject && self->settings.queue_length) {
        int room = self->settings.queue_length - queue_length(self, &victim);
        count = MIN(count, room);
    }
    for (int i = 0; i < count; i++) accept_next(self);
    return count > 0;
}

static void come_to_rest(model *self) {
    apply_limits(self);
    for (model_consumer *each = self->consumers; each < end_of(self); each++) send_to(self, each);
    while (accept_prefix(self)) apply_limits(self);
    for (model_consumer *each = self->consumers; each < end_of(self); each++) send_to(self, each);
}

/* The channel */

void model_publish(model *self, const sim_event *events, int count) {
    assert_int_equal(self->accepted, self->published);
    assert_true(self->published + count < MODEL_EVENTS);
    for (int i = 0; i < count; i++)
        self->events[++self->published] =
            (struct model_event){.as_published = events[i], .published = self->now};
    come_to_rest(self);
}

static void remove_consumer(model_consumer *reader) {
    reader->present = reader->away = false;
    reader->waiting_count = reader->flight_count = 0;
}

void model_wait(model *self, int64_t milliseconds) {
    for (; milliseconds > 0; milliseconds -= MODEL_TICK) {
        self->now += MODEL_TICK;
        for (model_consumer *each = self->consumers; each < end_of(self); each++)
            if (each->away && each->lapse <= self->now) remove_consumer(each);
        come_to_rest(self);
    }
}

void model_reload(model *self, model_settings values) {
    self->settings = values;
    come_to_rest(self);
}

int model_purge(model *self) {
    int count = 0;
    for (model_consumer *each = self->consumers; each < end_of(self); each++) {
        for (; each->waiting_count; count++) discard(each, each->waiting[0], PURGED);
        for (int i = 0; i < each->flight_count; i++) {
            count += !each->flight[i].purged;
            each->flight[i].purged = true;
        }
    }
    come_to_rest(self);
    return count;
}

/* Consumers */

void model_join(model *self, model_consumer *reader, model_wants wants) {
    *reader = (model_consumer){.present = true};
    model_change(self, reader, wants);
}

void model_leave(model *self, model_consumer *reader) {
    remove_consumer(reader);
    come_to_rest(self);
}

void model_change(model *self, model_consumer *reader, model_wants wants) {
    reader->wants = wants;
    come_to_rest(self);
}

void model_settle(const model *self, model_consumer *reader, int count) {
    for (; count; count--) {
        model_item *next = &reader->flight[reader->settled++];
        if (self->events[next->number].deadline <= self->now) next->fate = EXPIRED;
        if (next->purged) next->fate = PURGED;
    }
}

static void land_settled(model_consumer *reader) {
    for (int i = 0; i < reader->settled; i++) reader->fates[reader->flight[i].fate]++;
    reader->flight_count -= reader->settled;
    for (int i = 0; i < reader->flight_count; i++)
        reader->flight[i] = reader->flight[i + reader->settled];
    reader->settled = 0;
}

void model_acknowledge(model *self, model_consumer *reader) {
    land_settled(reader);
    come_to_rest(self);
}

void model_drop(const model *self, model_consumer *reader) {
    reader->away = true;
    reader->lapse = self->now + MODEL_GRACE;
}

void model_return(model *self, model_consumer *reader, int lost) {
    land_settled(reader);
    apply_limits(self);
    for (; lost; lost--) {
        model_item back = reader->flight[--reader->flight_count];
        reader->sent_count--;
        reader->waiting[reader->waiting_count++] = back.number;
        if (back.purged) discard(reader, back.number, PURGED);
    }
    reader->away = false;
    come_to_rest(self);
}
