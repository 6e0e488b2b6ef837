/* Finding a channel, and what follows from its settings. */
#include "ncservice/engine/channel/channel.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/name.h"

/* etcd takes 1.5 MiB in a request. */
void directory_init(directory *self, runtime *service) {
    self->service = service;
    backlogs_init(&self->backlogs, service);
    tombstones_init(&self->tombstones, &self->backlogs.durable);
    history_init(&self->history, &self->backlogs.durable);
    backup_init(&self->backup, service);
    list_init(&self->suppliers_due);
    list_init(&self->suppliers_waiting);
}

void directory_free(directory *self) {
    tombstones_free(&self->tombstones);
    backlogs_free(&self->backlogs);
}

ncs_status channel_find(const directory *all, const char *name, channel **found) {
    ncs_status status = name_check_channel(name);
    if (status) return status;
    name_key key = name_fold(name);
    *found = table_find_text(&all->channels, key.text);
    if (!*found)
        return fail(NCS_NOT_FOUND, "there is no channel \"%s\"%s", name,
                    all->service->options.local ? " in this process" : "; \"ncs ls\" lists them");
    if (strcmp((*found)->name, name) == 0) return NCS_OK;
    return fail(NCS_CONFLICT,
                "\"%s\" differs only in letter case from channel \"%s\"; use that name", name,
                (*found)->name);
}

ncs_status channel_find_position(const channel *self, uint64_t seen, uint64_t *position) {
    if (positions_from_public(&self->backlog.positions, seen, self->backlog.committed, position))
        return NCS_OK;
    return fail(NCS_NOT_FOUND,
                "channel \"%s\" knows no event at position %" PRIu64 "; that is from another "
                "channel, or from before this one was destroyed or restored from a backup",
                self->name, seen);
}

static policy order_of(const settings *values) {
    return values->order_policy == POLICY_ANY ? POLICY_FIFO : values->order_policy;
}

ncs_status channel_check_settings(const channel *self, const cdb *tree) {
    ncs_status status = cdb_prepare(tree, self->name);
    if (status) return status;
    const settings *now = channel_settings(self), *next = cdb_settings(tree, self->name);
    const char *key = NULL;
    if (now->connection_reliability != next->connection_reliability) key = "ConnectionReliability";
    if (now->event_reliability != next->event_reliability) key = "EventReliability";
    if (order_of(now) != order_of(next)) key = "OrderPolicy";
    if (!key) return NCS_OK;
    return fail(NCS_CONFLICT,
                "%s of channel \"%s\" cannot change while it lives; destroy it or restart the "
                "service",
                key, self->name);
}

/* Suppliers enforce it. The service still takes a larger event that was published before a restart
 * lowered the limit. */
static uint64_t max_event_size(const channel *self) {
    if (channel_is_in_etcd(self)) return BASIC_EVENT_SIZE;
    return MIN(MAX(self->service->memory.size / 4, BASIC_EVENT_SIZE), NCS_MAX_EVENT_SIZE);
}

Ncs__ClientSettings *channel_client_settings(const channel *self) {
    const settings *values = channel_settings(self);
    size_t count = values->event_count;
    Ncs__ClientSettings *out =
        malloc(sizeof *out + count * (sizeof(Ncs__TypeSettings) + sizeof(void *)));
    if (!out) return NULL;
    Ncs__TypeSettings *types = (Ncs__TypeSettings *)(out + 1);
    ncs__client_settings__init(out);
    out->max_process_time = values->max_process_time;
    out->integration_logs = values->integration_logs;
    out->start_time_supported = values->start_time_supported;
    out->stop_time_supported = values->stop_time_supported;
    out->reorders = order_of(values) != POLICY_FIFO || self->backlog.may_delay;
    out->maximum_batch_size = (uint64_t)values->maximum_batch_size;
    out->max_event_size = max_event_size(self);
    out->takes_requests = true;
    out->types = (Ncs__TypeSettings **)(types + count);
    out->n_types = count;
    for (size_t i = 0; i < count; i++) {
        ncs__type_settings__init(&types[i]);
        types[i].type = values->events[i].type;
        types[i].max_process_time = values->events[i].max_process_time;
        out->types[i] = &types[i];
    }
    return out;
}
