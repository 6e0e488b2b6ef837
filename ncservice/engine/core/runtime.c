/* Sessions and grace periods, which are counted for the service as a whole. */
#include "ncservice/engine/core/runtime.h"

void runtime_init(runtime *self, const engine_options *options, const engine_host *host) {
    self->options = *options;
    self->host = *host;
    self->memory.size = options->memory;
    self->first_session = self->next_session = get64(options->instance.bytes) / 2 + 1;
    timers_init(&self->timers);
    list_init(&self->connections);
    list_init(&self->transfers.line);
}

bool runtime_is_earlier_session(const runtime *self, uint64_t session) {
    return session && (session < self->first_session || session >= self->next_session);
}

bool runtime_extend_grace(runtime *self, timer *fired) {
    int64_t grace = self->options.grace, since = self->findable_since;
    if (!since || self->now.steady >= clock_after(since, grace)) return false;
    if (since == NEVER)
        runtime_set_timer(self, fired, MAX(grace, 100 * MILLISECOND));
    else
        timer_set(&self->timers, fired, clock_after(since, grace));
    return true;
}
