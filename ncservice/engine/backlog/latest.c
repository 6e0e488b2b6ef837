/* The table of keys of a queue of newest values. */
#include "ncservice/engine/backlog/latest.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

/* A pending event takes up to about 1 KiB besides its bytes, so a full queue takes a quarter of the
 * budget. */
enum { BUDGET_PER_EVENT = 4096, LEAST_CAPACITY = 1024 };

/* Some 30 years, which keeps the interval of any rate within range. */
#define LONGEST_INTERVAL 1e18

void latest_init(latest_keys *self, backlog *home) {
    *self = (latest_keys){.backlog = home};
    list_init(&self->changed);
    list_init(&self->recent);
}

void latest_free(latest_keys *self) {
    for (latest_key *each; (each = LIST_POP(&self->recent, latest_key, in_recent));)
        latest_release_key(self, each);
    latest_configure(self, false, 0);
}

void latest_configure(latest_keys *self, bool enabled, double max_rate) {
    if (enabled && !self->enabled) self->backlog->latest_queues++;
    if (!enabled && self->enabled) self->backlog->latest_queues--;
    self->enabled = enabled;
    self->max_rate = max_rate;
    self->interval = max_rate > 0 ? (int64_t)MIN((double)SECOND / max_rate, LONGEST_INTERVAL) : 0;
}

uint64_t latest_capacity(const latest_keys *self) {
    return MAX(LEAST_CAPACITY, self->backlog->memory.budget->size / BUDGET_PER_EVENT);
}

/* Keys */

latest_key *latest_open_key(latest_keys *self, const char *text) {
    latest_key *key = table_find_text(&self->by_text, text);
    if (!key) {
        size_t length = strlen(text);
        key = calloc(1, sizeof *key + length + 1);
        if (!key) return NULL;
        memcpy(key->text, text, length + 1);
        if (!table_add(&self->by_text, &key->in_table, key, key->text, length)) {
            free(key);
            return NULL;
        }
        list_init(&key->unsent);
        key->turn = UINT64_MAX;
        memory_charge(&self->backlog->memory, sizeof *key + length);
    }
    key->references++;
    return key;
}

void latest_release_key(latest_keys *self, latest_key *key) {
    if (--key->references) return;
    memory_refund(&self->backlog->memory, sizeof *key + strlen(key->text));
    table_remove(&self->by_text, &key->in_table);
    list_remove(&key->in_changed);
    free(key);
}

/* Events */

latest_event *latest_event_new(latest_keys *self, latest_key *key, struct claim *owner,
                               uint64_t position) {
    latest_event *event = malloc(sizeof *event);
    if (!event) return NULL;
    *event = (latest_event){.claim = owner, .key = key, .position = position, .turn = position};
    key->references++;
    memory_charge(&self->backlog->memory, sizeof *event);
    return event;
}

void latest_event_free(latest_keys *self, latest_event *event) {
    list_remove(&event->in_key);
    latest_release_key(self, event->key);
    memory_refund(&self->backlog->memory, sizeof *event);
    free(event);
}

void latest_note_unsent(latest_keys *self, latest_event *event, bool started) {
    latest_key *key = event->key;
    if (started) key->newest = MAX(key->newest, event->position);
    list_append(&self->changed, &key->in_changed);
    if (list_is_linked(&event->in_key)) return;
    list *place = &key->unsent;
    while (place->previous != &key->unsent &&
           OWNER_OF(place->previous, latest_event, in_key)->position > event->position)
        place = place->previous;
    list_insert_before(place, &event->in_key);
}

/* The rate */

int64_t latest_held_until(const latest_keys *self, const latest_key *key) {
    return list_is_linked(&key->in_recent) ? clock_after(key->last_sent, self->interval) : 0;
}

/* With too many keys the oldest go early, and their next events are not held back. */
static void forget_old_sendings(latest_keys *self, int64_t now) {
    for (latest_key *oldest; (oldest = LIST_FRONT(&self->recent, latest_key, in_recent));) {
        if (latest_held_until(self, oldest) > now &&
            table_count(&self->by_text) <= latest_capacity(self))
            break;
        list_remove(&oldest->in_recent);
        latest_release_key(self, oldest);
    }
}

void latest_note_sent(latest_keys *self, latest_event *event) {
    latest_key *key = event->key;
    list_remove(&event->in_key);
    if (!self->interval) return;
    key->last_sent = self->backlog->service->now.steady;
    key->references += !list_is_linked(&key->in_recent);
    list_remove(&key->in_recent);
    list_append(&self->recent, &key->in_recent);
    forget_old_sendings(self, key->last_sent);
}
