/* The history of a run with disks and crashes. */
#include "tests/unit/engine/history.h"

#include <inttypes.h>

#include "schemas/stored.pb-c.h"

#define EACH_EVENT(number, self)                                                                   \
    for (uint32_t number = 1; (number) <= (self)->published; (number)++)
#define EACH_PLACE(each, self)                                                                     \
    for (place * (each) = (self)->places; (each) < (self)->places + HISTORY_PLACES; (each)++)

static bool is_accepted(const history *self, uint32_t number) {
    const past_event *past = &self->events[number];
    return past->sequence <= self->suppliers[past->supplier]->accepted;
}

static bool wants(const place *own, const sim_event *event) {
    return (own->type == SIM_TYPES || own->type == (int)event->type) &&
           (!own->filtered || event->level > 1);
}

void history_publish(history *self, int supplier, const sim_event *events, size_t count) {
    for (size_t i = 0; i < count; i++) {
        uint32_t number = ++self->published;
        assert_true(number < HISTORY_EVENTS);
        self->events[number] =
            (past_event){.event = events[i],
                         .supplier = supplier,
                         .sequence = self->suppliers[supplier]->published + i + 1};
        EACH_PLACE(each, self) {
            each->fates[number].debt = wants(each, &events[i]) ? OWED : NOT_OWED;
            each->fates[number].excused = events[i].timeout;
            each->fates[number].replayed = each->returning;
        }
    }
}

/* Which supplier's event was taken last is not known, so only a sole candidate is surely owed. */
static void owe_last(const history *self, place *joiner, sim_type type) {
    bool found[HISTORY_SUPPLIERS] = {false};
    uint32_t candidates = 0, last = 0;
    for (uint32_t number = self->published; number; number--) {
        const past_event *past = &self->events[number];
        if (past->event.type != type || found[past->supplier]) continue;
        found[past->supplier] = is_accepted(self, number);
        if (wants(joiner, &past->event)) joiner->fates[number].debt = PERHAPS_OWED;
        /* Repeats that a crash finds unstored are made again, for the wishes that hold then. */
        joiner->fates[number].replayed = self->persistent && self->failures;
        candidates++;
        last = number;
    }
    const past_event *sole = &self->events[last];
    if (candidates == 1 && is_accepted(self, last) && wants(joiner, &sole->event) &&
        !sole->forgotten && !sole->event.timeout)
        joiner->fates[last].debt = OWED;
}

void history_join(history *self, place *joiner, bool retains_all) {
    uint32_t from = joiner->program->wants.from;
    EACH_EVENT(number, self) {
        const sim_event *event = &self->events[number].event;
        fate *own = &joiner->fates[number];
        *own = (fate){.replayed = from == SIM_FROM_START, .excused = event->timeout};
        if (!wants(joiner, event)) continue;
        if (own->replayed || !is_accepted(self, number)) own->debt = PERHAPS_OWED;
        if (own->replayed && retains_all && !event->timeout) own->debt = OWED;
    }
    for (sim_type type = 0; type < SIM_TYPES && from == SIM_FROM_LAST; type++)
        owe_last(self, joiner, type);
}

void history_change_wishes(history *self, place *changed) {
    EACH_EVENT(number, self) {
        fate *own = &changed->fates[number];
        debt now = wants(changed, &self->events[number].event) ? OWED : NOT_OWED;
        if (now != own->debt && (own->replayed || !is_accepted(self, number)))
            own->debt = PERHAPS_OWED;
    }
}

void history_purge(history *self) {
    EACH_EVENT(number, self) {
        self->events[number].forgotten = true;
        EACH_PLACE(each, self) {
            fate *own = &each->fates[number];
            own->excused = true;
            /* What is unread of a replay is not pending, so it goes uncounted. */
            if (own->replayed && own->debt) own->debt = PERHAPS_OWED;
        }
    }
}

void history_crash(history *self) {
    EACH_PLACE(each, self) {
        each->counts_lost = each->returning = !self->persistent;
        EACH_EVENT(number, self) {
            fate *own = &each->fates[number];
            if (self->persistent) {
                own->held = own->acknowledged = false;
                continue;
            }
            self->events[number].forgotten = true;
            own->excused |= is_accepted(self, number);
            /* Events are held for its return as a replay is, and matched as they are read. */
            own->replayed = true;
        }
    }
}

void history_restart(history *self) {
    EACH_PLACE(each, self) {
        history_store_acknowledgements(each);
        EACH_EVENT(number, self)
        each->fates[number].held = each->fates[number].acknowledged = false;
    }
}

void history_store_acknowledgements(place *own) {
    for (size_t i = 0; i < HISTORY_EVENTS; i++) own->fates[i].final |= own->fates[i].acknowledged;
}

void history_end_program(place *own, bool in_good_order) {
    for (fate *each = own->fates; each < own->fates + HISTORY_EVENTS; each++) {
        each->suspect |= in_good_order ? each->settled : each->seen;
        each->held &= each->acknowledged;
        each->seen = false;
    }
    own->session = 0;
    memset(own->newest_of_key, 0, sizeof own->newest_of_key);
}

void history_note_safe(history *self, const storage_row *row) {
    static batch_map map;
    if (row->key.kind == STORAGE_CHANNEL && !row->key.id && row->key.part) {
        Ncs__StoredChannelProgress *progress =
            ncs__stored_channel_progress__unpack(NULL, row->value->size, row->value->data);
        self->safely_accepted = progress->accepted;
        ncs__stored_channel_progress__free_unpacked(progress, NULL);
    }
    if (row->key.kind != STORAGE_BATCH || !row->payload) return;
    assert_int_equal(batch_scan(row->payload, &map), NCS_OK);
    for (uint32_t i = 0; i < map.header.count; i++) {
        event_record event = batch_record(row->payload, &map, i);
        if (event.body_size >= sizeof(uint32_t)) self->events[get32(event.body)].safe = true;
    }
}

static const char *fault_in(const history *self, const place *own, const sim_arrival *arrival) {
    const past_event *past = &self->events[arrival->number];
    const fate *so_far = &own->fates[arrival->number];
    if (!so_far->debt) return "is not owed";
    if (self->persistent && !past->safe) return "is not stored";
    if (so_far->final) return "has a stored acknowledgement";
    if (so_far->held) return "is a repeat with no cause";
    if (so_far->suspect && !(arrival->header.flags & DELIVERY_REDELIVERED))
        return "is not marked as redelivered";
    /* Whatever the order, no value follows a newer one, unless it is skipped as a repeat. */
    if (own->program->wants.latest)
        return arrival->number < own->newest_of_key[past->supplier][past->event.type] &&
                       !so_far->seen
                   ? "is stale"
                   : NULL;
    if (self->in_order && arrival->number < own->newest[past->supplier]) return "is out of order";
    return NULL;
}

static void check_place(const history *self, place *own) {
    const sim_consumer *program = own->program;
    if (own->session != program->sessions) {
        own->session = program->sessions;
        own->returning = false;
        own->arrivals_read = own->settled_read = 0;
        memset(own->newest, 0, sizeof own->newest);
        if (!program->kept) memset(own->newest_of_key, 0, sizeof own->newest_of_key);
    }
    while (own->arrivals_read < program->received) {
        const sim_arrival *next = arrival_at(program, own->arrivals_read++);
        const char *fault = fault_in(self, own, next);
        if (fault) fail_msg("event %u for %s %s", next->number, program->peer.name, fault);
        own->fates[next->number].held = own->fates[next->number].seen = true;
        own->newest[self->events[next->number].supplier] = next->number;
        const past_event *past = &self->events[next->number];
        uint32_t *newest = &own->newest_of_key[past->supplier][past->event.type];
        *newest = MAX(*newest, next->number);
    }
    while (own->settled_read < program->ack.settled) {
        fate *done = &own->fates[arrival_at(program, own->settled_read++)->number];
        done->settled = done->acknowledged = true;
    }
    assert_int_equal(program->losses.damaged, 0);
}

void history_check(history *self) {
    uint64_t accepted = 0;
    for (int i = 0; i < HISTORY_SUPPLIERS; i++) accepted += self->suppliers[i]->accepted;
    if (self->persistent) assert_in_range(accepted, 0, self->safely_accepted);
    EACH_PLACE(each, self) {
        if (each->program) check_place(self, each);
    }
}

/* Whether an event that may have replaced this one has arrived, or need not. Which of two suppliers
 * was taken first is not known. */
static bool is_superseded(const history *self, const place *own, uint32_t missing) {
    const past_event *old = &self->events[missing];
    EACH_EVENT(number, self) {
        const past_event *other = &self->events[number];
        const fate *end = &own->fates[number];
        if (other->event.type == old->event.type && end->debt && (end->settled || end->excused) &&
            (number > missing || other->supplier != old->supplier))
            return own->program->wants.latest;
    }
    return false;
}

void history_check_drained(const history *self, const place *own, const json_t *entry) {
    const char *name = own->program->peer.name;
    uint64_t least = 0, most = 0, missing = 0;
    EACH_EVENT(number, self) {
        const fate *end = &own->fates[number];
        least += end->debt == OWED;
        most += end->debt != NOT_OWED;
        if (end->debt != OWED || end->settled) continue;
        if (!end->excused && !self->limited && !is_superseded(self, own, number))
            fail_msg("event %u is lost to %s", number, name);
        missing++;
    }
    assert_int_equal(info_count(entry, "pending"), 0);
    assert_int_equal(info_count(json_object_get(entry, "discards"), "damaged"), 0);
    if (own->counts_lost) return;
    if (!own->program->wants.latest) assert_int_equal(info_count(entry, "superseded"), 0);
    uint64_t discarded = info_count(entry, "discarded") + info_count(entry, "superseded");
    uint64_t counted = info_count(entry, "delivered") + discarded;
    if (missing > discarded || counted < least || counted > most)
        fail_msg("%s was owed %" PRIu64 " to %" PRIu64 " events and missed %" PRIu64
                 ", but %" PRIu64 " are counted, %" PRIu64 " of them as discarded or superseded",
                 name, least, most, missing, counted, discarded);
}
