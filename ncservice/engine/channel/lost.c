/* Keeping and storing the list of consumers that a channel has lost lately. */
#include "ncservice/engine/channel/lost.h"

#include <stdlib.h>
#include <string.h>

#include "schemas/frame.h"

static void forget(lost_consumers *self, lost_consumer *old) {
    list_remove(&old->in_channel);
    self->count--;
    free(old);
}

/* A group whose next worker is still to be told makes way last. */
static void make_room(lost_consumers *self) {
    if (self->count < MAX_LOST_CONSUMERS) return;
    LIST_EACH (each, &self->recent, lost_consumer, in_channel) {
        if (each->awaits_worker) continue;
        forget(self, each);
        return;
    }
    forget(self, LIST_FRONT(&self->recent, lost_consumer, in_channel));
}

lost_consumer *lost_add(lost_consumers *self, const lost_consumer *facts, const char *name,
                        const char *host) {
    size_t name_size = strlen(name) + 1, host_size = strlen(host) + 1;
    lost_consumer *added = malloc(sizeof *added + name_size + host_size);
    if (!added) return NULL;
    *added = *facts;
    memcpy(added->name, name, name_size);
    added->host = memcpy(added->name + name_size, host, host_size);
    make_room(self);
    list_append(&self->recent, &added->in_channel);
    self->count++;
    return added;
}

lost_consumer *lost_find(const lost_consumers *self, const identity *who) {
    lost_consumer *newest = NULL;
    LIST_EACH (each, &self->recent, lost_consumer, in_channel)
        if (identity_equal(&each->identity, who)) newest = each;
    return newest;
}

Ncs__StoredLostConsumer **lost_to_store(const lost_consumers *self, size_t *count) {
    size_t most = self->count + 1;
    Ncs__StoredLostConsumer **all = malloc(most * (sizeof(void *) + sizeof **all));
    *count = 0;
    if (!all) return NULL;
    Ncs__StoredLostConsumer *next = (Ncs__StoredLostConsumer *)(all + most);
    LIST_EACH (each, &self->recent, lost_consumer, in_channel) {
        ncs__stored_lost_consumer__init(next);
        next->identity = WIRE_IDENTITY(each->identity);
        next->name = each->name;
        next->host = each->host;
        next->pid = each->pid;
        next->id = each->number;
        next->group = each->is_group;
        next->time = each->time;
        next->reason = each->reason;
        next->events = each->events;
        next->position = each->position;
        all[(*count)++] = next++;
    }
    return all;
}

void lost_restore(lost_consumers *self, const Ncs__StoredLostConsumer *stored) {
    lost_consumer facts = {.number = stored->id,
                           .pid = stored->pid,
                           .is_group = stored->group,
                           .time = stored->time,
                           .reason = (outcome)stored->reason,
                           .events = stored->events,
                           .position = stored->position};
    if (stored->reason < DISCARD_REASONS &&
        identity_read(&facts.identity, stored->identity.data, stored->identity.len))
        lost_add(self, &facts, stored->name, stored->host);
}

void lost_init(lost_consumers *self) {
    list_init(&self->recent);
}

void lost_free(lost_consumers *self) {
    LIST_EACH (each, &self->recent, lost_consumer, in_channel) forget(self, each);
}
