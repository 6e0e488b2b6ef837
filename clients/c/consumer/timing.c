/* Warning of handlers that run past MaxProcessTime. */
#include "clients/c/consumer/timing.h"

#include <strings.h>

#include "base/units.h"
#include "clients/c/core/callbacks.h"

static void warn(timing *self, const route *slow, int64_t limit, const char *how) {
    self->slow_handlers++;
    int64_t start = limit - slow->max_process_time - (timing_is_coarse(slow) ? COARSE_LAG : 0);
    int64_t taken = clock_steady() - start;
    client_log(self->base->client, NCS_LOG_WARNING,
               "the handler of %s on channel \"%s\" %s %s, past its MaxProcessTime of %s",
               ncs_type_name(slow->type), self->base->channel, how,
               format_duration(roundup(taken, MILLISECOND)).text,
               format_duration(slow->max_process_time).text);
}

static void warn_once(timing *self, const route *slow, int64_t limit, const char *how) {
    if (self->warned_limit != limit) warn(self, slow, limit, how);
    self->warned_limit = limit;
}

void timing_check_held(timing *self, const route *way, int64_t *limit, bool finished) {
    if (timing_now(way) <= *limit) return;
    warn(self, way, *limit, finished ? "took" : "is still running after");
    *limit = NEVER;
}

void timing_warn_late(timing *self, const route *way, int64_t limit) {
    client_lock(self->base->client);
    warn_once(self, way, limit, "took");
    client_unlock(self->base->client);
}

void timing_check(timing *self) {
    /* The route cannot be freed meanwhile, as that takes the lock. */
    int64_t limit = atomic_load(&self->running_limit);
    const route *running = atomic_load(&self->running);
    if (limit && clock_steady() > limit && atomic_load(&self->running_limit) == limit)
        warn_once(self, running, limit, "is still running after");
}

/* A full name counts before a short one. Like the rest of the configuration, both ignore case. */
int64_t timing_max_process_time(const Ncs__ClientSettings *settings, const char *type) {
    const char *dot = strrchr(type, '.');
    int64_t limit = settings->max_process_time;
    for (size_t i = 0; i < settings->n_types; i++) {
        const Ncs__TypeSettings *each = settings->types[i];
        if (strcasecmp(each->type, type) == 0) return each->max_process_time;
        if (dot && strcasecmp(each->type, dot + 1) == 0) limit = each->max_process_time;
    }
    return limit;
}
