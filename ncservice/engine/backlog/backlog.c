/* Sets up and frees a channel's backlog, marks what the next write must store, and runs its expiry
 * and clean-up timers. */
#include "ncservice/engine/backlog/backlog.h"

/* A sweep takes time in proportion to the entries in memory, so it is not made for each change. */
#define SWEEP_DELAY (100 * MILLISECOND)

void backlogs_init(backlogs *self, runtime *service) {
    self->service = service;
    store_writer_init(&self->durable, service, service->host.durable);
    store_writer_init(&self->scratch, service, NULL);
    list_init(&self->queues_due);
    list_init(&self->unstored);
    list_init(&self->stored);
    list_init(&self->evicted);
    list_init(&self->over_share);
}

void backlogs_free(backlogs *self) {
    store_writer_free(&self->durable);
    store_writer_free(&self->scratch);
}

uint64_t backlogs_disk_used(const backlogs *self) {
    return self->scratch.used + (self->service->options.etcd_budget ? 0 : self->durable.used);
}

/* Storing */

void backlog_mark_batches(backlog *self, bool urgent) {
    if (self->closing) return;
    store_writer_mark(backlog_writer(self), self->keeps_events ? &self->durable : &self->scratch,
                      urgent);
}

void backlog_mark_progress(backlog *self) {
    if (self->keeps_members && !self->closing)
        store_writer_mark(&self->shared->durable, &self->durable, false);
}

void backlog_mark_record(backlog *self) {
    self->record_changed = true;
    backlog_mark_progress(self);
}

void backlog_erase_record(backlog *self, storage_kind kind, uint64_t id) {
    if (!self->closing)
        store_writer_erase(&self->shared->durable, backlog_key(self, kind, id), id + 1);
}

static void on_sweep_due(timer *fired) {
    backlog *self = OWNER_OF(fired, backlog, sweep);
    self->log.wants_sweep = true;
    backlog_mark_batches(self, true);
}

void backlog_sweep_soon(backlog *self) {
    if (self->closing || timer_is_set(&self->sweep) || !backlog_writer(self)->storage) return;
    runtime_set_timer(self->service, &self->sweep, SWEEP_DELAY);
}

/* Retention */

static void store_retention(backlog *self) {
    if (self->retention.changed) backlog_mark_record(self);
    self->retention.changed = false;
}

void backlog_expire(backlog *self) {
    int64_t left = NEVER;
    bool expired = retention_expire(&self->retention, self->service->now, self->position, &left);
    runtime_set_timer(self->service, &self->expiry, left);
    store_retention(self);
    if (expired) backlog_sweep_soon(self);
}

static void on_expiry(timer *fired) {
    backlog_expire(OWNER_OF(fired, backlog, expiry));
}

void backlog_configure_retention(backlog *self) {
    retention_shorten_period(&self->retention, self->service->now);
    backlog_expire(self);
}

bool backlog_retain_next(backlog *self, size_t size) {
    bool retained = true;
    if (retention_needs_period(&self->retention, self->service->now)) {
        retained = retention_begin_period(&self->retention, self->service->now, self->position);
        backlog_expire(self);
    }
    if (retained && retention_add_batch(&self->retention, self->service->now, size))
        backlog_expire(self);
    store_retention(self);
    return retained;
}

/* Life */

void backlog_set_settings(backlog *self, const settings *values) {
    self->settings = values;
    self->may_delay |= values->start_time_supported;
    retention_set_limits(&self->retention, values->retention, (uint64_t)values->retention_bytes);
}

void backlog_init(backlog *self, backlogs *shared, uint64_t id, const settings *values,
                  const backlog_listener *listener) {
    *self = (backlog){.service = shared->service,
                      .shared = shared,
                      .listener = listener,
                      .id = id,
                      .positions = POSITIONS_INIT,
                      .keeps_members = values->connection_reliability == RELIABILITY_PERSISTENT,
                      .keeps_events = values->event_reliability == RELIABILITY_PERSISTENT,
                      .memory.budget = &shared->service->memory,
                      .expiry.fire = on_expiry,
                      .sweep.fire = on_sweep_due,
                      .durable.calls = &listener->durable,
                      .scratch.calls = &listener->scratch};
    backlog_set_settings(self, values);
    list_init(&self->queues);
    list_init(&self->passed_over);
    list_init(&self->changed_versions);
    tallies_init(&self->tallies, &self->memory);
    batch_log_init(&self->log);
}

void backlog_free(backlog *self) {
    list_remove(&self->in_over_share);
    timer_cancel(&self->service->timers, &self->sweep);
    timer_cancel(&self->service->timers, &self->expiry);
    store_writer_forget(&self->durable);
    store_writer_forget(&self->scratch);
    buffer_free(&self->log.erasures);
    positions_free(&self->positions);
    buffer_free(&self->retention.periods);
}
