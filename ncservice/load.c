/* A load wins the election as an instance does, so its writes are fenced by a term and nothing is
 * served meanwhile. Its first write puts the row HISTORY_LOADING, with which no instance starts,
 * and its last erases that row. A load that finds the row starts afresh. */
#include "ncservice/load.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/units.h"
#include "ncservice/engine/core/history.h"
#include "ncservice/etcd/election.h"
#include "ncservice/etcd/etcd_store.h"
#include "ncservice/load_source.h"

#define ETCD_DEFAULT_QUOTA (2048.0 * MIB)
#define METRIC_TIMEOUT (2 * SECOND)
#define CHECK_INTERVAL (50 * MILLISECOND)
#define PROGRESS_INTERVAL (5 * SECOND)

enum { MAX_MEMBERS = 16 };

typedef struct load {
    process *host;
    const service_options *options;
    load_source source;
    election *election;
    progress unwatched; /* no standby could serve in place of a load that hangs */
    uint64_t term;
    store *target;
    uint64_t bytes_done;

    /* What etcd had before. */
    batch_walk earlier;
    bool was_loading, is_in_use;
} load;

/* Sleeps for a moment, or until the descriptor is readable. */
static ncs_status pause_on(load *self, int descriptor) {
    struct pollfd fds[2] = {[1] = {.fd = descriptor, .events = POLLIN}};
    process_wait(self->host, fds, COUNT_OF(fds), clock_steady() + CHECK_INTERVAL);
    if (self->host->stopping) return fail(NCS_INTERRUPTED, "it was interrupted");
    if (self->term && !election_time_left(self->election, self->term))
        return fail(NCS_CLOSED, "its lease in etcd is over, or could not be renewed in time");
    return NCS_OK;
}

/* Checks */

static ncs_status check_source(const load *self) {
    const load_source *source = &self->source;
    uint64_t budget = self->options->engine.etcd_budget;
    if (source->damaged)
        log_write(&self->host->log, NCS_LOG_ERROR,
                  "%s has %zu damaged rows, whose contents are lost", source->folder.path,
                  source->damaged);
    if (source->bytes <= budget) return NCS_OK;
    return fail(NCS_FULL,
                "%s needs up to %s in etcd, and --etcd-budget is %s; raise that here and for every "
                "instance, or let the consumers catch up first",
                source->folder.path, format_size(source->bytes).text, format_size(budget).text);
}

/* An instance or a load that has just died holds the leader key until its lease lapses. */
static ncs_status win_election(load *self) {
    const service_options *options = self->options;
    election_options candidacy = {.etcd = &options->etcd,
                                  .endpoint = "ncservice --etcd-load",
                                  .lease = options->lease,
                                  .log = &self->host->log,
                                  .lock = "",
                                  .loop = &self->unwatched,
                                  .disk = &self->unwatched};
    ncs_status status = election_open(&candidacy, &self->election);
    int64_t deadline = clock_steady() + 2 * options->lease + SECOND;
    for (election_state now = {0}; !status;) {
        status = election_read_state(self->election, &now);
        self->term = now.term;
        if (status || now.term) break;
        if (clock_steady() < deadline)
            status = pause_on(self, election_descriptor(self->election));
        else if (now.has_rival)
            status = fail(NCS_CONFLICT, "an instance of service \"%s\" is active; stop them all",
                          options->engine.name);
        else
            status = fail(NCS_UNREACHABLE, "etcd at %s does not answer", options->etcd.urls);
    }
    return status;
}

static ncs_status note_earlier(void *user, const storage_row *row) {
    load *self = user;
    self->was_loading |= history_is_row(&row->key, HISTORY_LOADING);
    self->is_in_use |= engine_is_persistent_channel(row) || row->key.kind == STORAGE_PATTERN;
    return batch_walk_note(&self->earlier, row);
}

static ncs_status check_unused(load *self) {
    ncs_status status = store_visit(self->target, note_earlier, self);
    if (status || self->was_loading || !self->is_in_use) return status;
    return fail(NCS_CONFLICT,
                "etcd already has persistent channels or durable consumers under \"%s\"; choose "
                "another --etcd-prefix, or to replace them delete all keys under that one",
                self->options->etcd.root);
}

/* A member that does not answer is passed over. A figure that none gives stays as it is. */
static ncs_status read_metric(gateway *etcd, const char *name, double *value) {
    ncs_status status = NCS_UNREACHABLE;
    for (int tries = 0; tries < MAX_MEMBERS && status == NCS_UNREACHABLE; tries++) {
        if (tries) gateway_pass_over(etcd);
        status = gateway_read_metric(etcd, name, clock_steady() + METRIC_TIMEOUT, value);
    }
    return status;
}

static ncs_status check_quota(const load *self) {
    gateway *etcd = NULL;
    double told_quota = ETCD_DEFAULT_QUOTA, in_use = 0;
    ncs_status status = gateway_open(&self->options->etcd, &etcd);
    if (!status) status = read_metric(etcd, "etcd_server_quota_backend_bytes", &told_quota);
    if (!status) status = read_metric(etcd, "etcd_mvcc_db_total_size_in_use_in_bytes", &in_use);
    gateway_close(&etcd);
    if (status || told_quota < 1) return status; /* a quota below 1 means none */
    uint64_t quota = (uint64_t)told_quota, used = (uint64_t)in_use;
    used -= MIN(used, store_used(self->target));
    if (used + self->source.bytes <= quota) return NCS_OK;
    return fail(NCS_FULL,
                "%s needs up to %s in etcd, which holds %s already and has a quota of %s; raise "
                "etcd's --quota-backend-bytes",
                self->source.folder.path, format_size(self->source.bytes).text,
                format_size(used).text, format_size(quota).text);
}

/* Writing */

static ncs_status run(load *self, storage_job *job) {
    storage *jobs = store_storage(self->target);
    jobs->submit(jobs, job);
    while (!store_take(self->target, false)) {
        failure cause = failure_keep(pause_on(self, store_descriptor(self->target)));
        if (!cause.status) continue;
        store_abort(self->target);
        store_take(self->target, true);
        return job->outcome.status ? failure_restore(&cause) : NCS_OK;
    }
    return job->outcome.status ? failure_restore(&job->outcome) : NCS_OK;
}

/* Makes the erasure, and in the same write puts `text`, if there is any, in the row `id`. */
static ncs_status erase_and_mark(load *self, storage_change erasure, history_id id,
                                 const char *text) {
    storage_change changes[] = {
        erasure, {.row = {.key = history_key(id), .value = blob_copy(text, strlen(text))}}};
    ncs_status status =
        changes[1].row.value
            ? run(self, &(storage_job){.changes = changes, .change_count = *text ? 2 : 1})
            : fail_memory();
    blob_release(changes[1].row.value);
    return status;
}

/* What goes is an unfinished load, or the traces of instances that had no persistent channel. */
static ncs_status clear_target(load *self) {
    ncs_status status = erase_and_mark(self, (storage_change){.row.key.kind = STORAGE_ANY},
                                       HISTORY_LOADING, self->source.folder.path);
    for (; !status && !batch_walk_is_over(&self->earlier); self->earlier.done++) {
        storage_change erasure = {
            .row.key = {batch_walk_channel(&self->earlier), STORAGE_ANY, 0, 0}};
        if (erasure.row.key.channel)
            status = run(self, &(storage_job){.changes = &erasure, .change_count = 1});
    }
    /* An empty read tells whether the erased events still take up room. */
    for (bool freeing = true; !status && freeing;) {
        storage_job read = {0};
        status = run(self, &read);
        freeing = read.freeing && !read.history.status;
        if (!status && freeing) status = pause_on(self, -1);
    }
    return status;
}

static ncs_status write_page(load *self, row_page *page) {
    storage_job write = row_page_write(page);
    ncs_status status = page->count ? run(self, &write) : NCS_OK;
    return !status && write.history.status == NCS_FULL ? failure_restore(&write.history) : status;
}

/* The other rows come before the batches, so that a later load finds every channel to erase. */
static ncs_status copy_rows(load *self) {
    load_source *source = &self->source;
    const storage *best = store_storage(self->target);
    ncs_status status = NCS_OK;
    int64_t logged = clock_steady();
    for (size_t next = 0; !status && !batch_walk_is_over(&source->batches);) {
        row_page page = {0};
        while (!status && next < source->state.count && page.count < best->write_batches &&
               page.bytes < best->write_bytes)
            status = row_page_add(&page, row_page_at(&source->state, next++));
        if (!status && !page.count)
            status = load_source_read(source, best->write_batches, best->write_bytes, &page);
        if (!status) status = write_page(self, &page);
        self->bytes_done += row_page_weight(&page);
        row_page_clear(&page);
        if (status || clock_steady() < logged + PROGRESS_INTERVAL) continue;
        logged = clock_steady();
        log_write(&self->host->log, NCS_LOG_INFO, "loaded %s of %s",
                  format_size(self->bytes_done).text, format_size(source->bytes).text);
    }
    return status;
}

static ncs_status write_target(load *self) {
    log_write(&self->host->log, NCS_LOG_INFO, "loading %s from %s",
              format_size(self->source.bytes).text, self->source.folder.path);
    storage_change finish = {.row.key = history_key(HISTORY_LOADING), .until = HISTORY_LOADING + 1};
    ncs_status status = clear_target(self);
    if (!status) status = copy_rows(self);
    if (!status) status = erase_and_mark(self, finish, HISTORY_WENT_BACK, self->source.evidence);
    if (!status) return NCS_OK;
    return fail(status, "the load is unfinished, so run it again: %s", ncs_last_error());
}

ncs_status load_into_etcd(process *host, const service_options *options, const char *root) {
    load self = {.host = host, .options = options};
    ncs_status status = load_source_open(&self.source, root, options->engine.name);
    if (!status) status = check_source(&self);
    if (!status) status = win_election(&self);
    if (!status) status = store_open_etcd(&options->etcd, self.term, &self.target);
    if (!status) status = check_unused(&self);
    if (!status) status = check_quota(&self);
    if (!status) status = write_target(&self);
    if (!status)
        printf("loaded %zu persistent channel%s from %s into etcd under %s\n", self.source.channels,
               self.source.channels == 1 ? "" : "s", self.source.folder.path, options->etcd.root);
    failure outcome = failure_keep(status);
    store_close(&self.target);
    election_close(&self.election);
    load_source_close(&self.source);
    buffer_free(&self.earlier.channels);
    return failure_restore(&outcome);
}
