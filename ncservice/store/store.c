/* Runs storage jobs on a thread of their own, with one queue of jobs to do and one of jobs done. */
#include "ncservice/store/store.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/thread.h"
#include "ncservice/store/watermark.h"

/* While jobs keep coming, they get this long between two slices. */
#define SLICE_PAUSE (20 * MILLISECOND)
#define SLICE_RETRY_DELAY (500 * MILLISECOND)

struct store {
    storage storage;
    store_backend *backend;
    watermark *mark;           /* may be NULL */
    progress *progress;        /* likewise */
    snapshot_maker *snapshots; /* likewise */
    uint64_t used_at_start;
    pthread_t thread;
    bool started;
    int descriptor;     /* readable exactly while `finished` has a job */
    size_t outstanding; /* submitted and not taken back */

    pthread_mutex_t lock; /* guards all below */
    pthread_cond_t has_waiting, has_finished;
    list waiting, finished;
    bool closing;
};

/* A supplier may still write to the memory that it shares, and a row must fit its checksum. */
static ncs_status copy_shared_payloads(storage_job *job) {
    for (size_t i = 0; i < job->change_count; i++) {
        blob **payload = &job->changes[i].row.payload;
        if (!*payload || !(*payload)->shared) continue;
        blob *copy = blob_copy((*payload)->data, (*payload)->size);
        if (!copy) return fail_memory();
        blob_release(*payload);
        *payload = copy;
    }
    return NCS_OK;
}

static ncs_status do_job(store *self, storage_job *job) {
    store_backend *backend = self->backend;
    if (job->snapshot.step && self->snapshots)
        return self->snapshots->serve(self->snapshots, backend, &job->snapshot);
    if (job->snapshot.step) return backend->calls->snapshot(backend, &job->snapshot);
    if (!job->change_count) return backend->calls->read(backend, job);
    if (copy_shared_payloads(job)) return NCS_NO_MEMORY;
    return self->mark ? watermark_write(self->mark, backend, job)
                      : backend->calls->write(backend, job);
}

/* Does one job and hands it back. Returns when the next upkeep is due. */
static int64_t serve(store *self, storage_job *job, int64_t maintain_at) {
    const backend_calls *calls = self->backend->calls;
    bool writes = job->change_count > 0;
    job->rows = NULL;
    job->row_count = 0;
    job->complete = false;
    ncs_status status = do_job(self, job);
    job->outcome = status ? failure_keep(status) : (failure){0};
    if (writes && self->snapshots) self->snapshots->follow(self->snapshots, job);
    job->used = calls->used(self->backend);
    job->history = calls->check_history ? calls->check_history(self->backend) : (failure){0};
    job->freeing = job->history.status || calls->slice_due(self->backend) != NEVER;

    pthread_mutex_lock(&self->lock);
    if (list_is_empty(&self->finished)) eventfd_write(self->descriptor, 1);
    list_append(&self->finished, &job->link);
    pthread_cond_signal(&self->has_finished);
    pthread_mutex_unlock(&self->lock);
    return writes ? calls->after_write(self->backend, maintain_at) : maintain_at;
}

static void *work(void *user) {
    store *self = user;
    store_backend *backend = self->backend;
    /* No slice comes before the first job, as until then the backend is the opening thread's. */
    int64_t maintain_at = NEVER, slice_at = NEVER, last_slice = 0, retry_at = 0;
    pthread_mutex_lock(&self->lock);
    while (!self->closing) {
        bool idle = list_is_empty(&self->waiting);
        if (idle && wait_until(&self->has_waiting, &self->lock, MIN(maintain_at, slice_at)))
            continue;
        idle = list_is_empty(&self->waiting);
        bool slices = clock_steady() >= (idle ? slice_at : MAX(slice_at, last_slice + SLICE_PAUSE));
        storage_job *job = slices ? NULL : LIST_POP(&self->waiting, storage_job, link);
        pthread_mutex_unlock(&self->lock);
        progress_begin(self->progress);
        if (slices) {
            /* A failure loses nothing, and a fault that lasts also fails a job, which reports it.
             */
            if (backend->calls->run_slice(backend)) retry_at = clock_steady() + SLICE_RETRY_DELAY;
            maintain_at = backend->calls->after_write(backend, maintain_at);
            last_slice = clock_steady();
        } else {
            maintain_at = job ? serve(self, job, maintain_at) : backend->calls->maintain(backend);
        }
        slice_at = backend->calls->slice_due(backend);
        slice_at = MAX(slice_at, retry_at);
        progress_end(self->progress);
        pthread_mutex_lock(&self->lock);
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

static void submit(storage *interface, storage_job *job) {
    store *self = OWNER_OF(interface, store, storage);
    self->outstanding++;
    pthread_mutex_lock(&self->lock);
    list_insert_before(&self->waiting, &job->link);
    pthread_mutex_unlock(&self->lock);
    pthread_cond_signal(&self->has_waiting);
}

static uint64_t used_by(storage *interface, uint64_t channel) {
    return accounts_used_by(OWNER_OF(interface, store, storage)->backend->accounts, channel);
}

ncs_status store_start(store_backend *backend, store **opened) {
    store *self = *opened = malloc(sizeof *self);
    if (!self) {
        backend->calls->close(backend);
        return fail_memory();
    }
    *self = (store){.storage = {.submit = submit,
                                .used_by = used_by,
                                .write_bytes = backend->write_bytes,
                                .write_batches = backend->write_batches,
                                .starts_freeing = backend->calls->slice_due(backend) != NEVER},
                    .backend = backend,
                    .used_at_start = backend->calls->used(backend),
                    .lock = PTHREAD_MUTEX_INITIALIZER,
                    .has_finished = PTHREAD_COND_INITIALIZER};
    steady_cond_init(&self->has_waiting);
    list_init(&self->waiting);
    list_init(&self->finished);
    self->descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    ncs_status status =
        self->descriptor < 0
            ? fail(NCS_SYSTEM, "cannot create the store's eventfd: %s", strerror(errno))
            : thread_start(&self->thread, work, self);
    self->started = !status;
    if (status) store_close(opened);
    return status;
}

void store_abort(store *self) {
    if (self->backend->calls->abort) self->backend->calls->abort(self->backend);
}

void store_close(store **self) {
    store *closed = *self;
    if (!closed) return;
    *self = NULL;
    if (closed->started) {
        store_abort(closed); /* its upkeep may be waiting for an answer */
        pthread_mutex_lock(&closed->lock);
        closed->closing = true;
        pthread_cond_signal(&closed->has_waiting);
        pthread_mutex_unlock(&closed->lock);
        pthread_join(closed->thread, NULL);
    }
    if (closed->snapshots) closed->snapshots->close(closed->snapshots);
    closed->backend->calls->close(closed->backend);
    watermark_close(&closed->mark);
    if (closed->descriptor >= 0) close(closed->descriptor);
    pthread_cond_destroy(&closed->has_waiting);
    pthread_cond_destroy(&closed->has_finished);
    pthread_mutex_destroy(&closed->lock);
    free(closed);
}

void store_show_progress(store *self, progress *marks) {
    pthread_mutex_lock(&self->lock);
    self->progress = marks;
    pthread_mutex_unlock(&self->lock);
}

ncs_status store_keep_watermark(store *self, const char *folder) {
    return watermark_open(folder, &self->mark);
}

void store_set_snapshot_maker(store *self, snapshot_maker *maker) {
    self->snapshots = maker;
}

typedef struct visiting {
    const accounts *accounts;
    watermark *mark;
    store_visitor *visit;
    void *user;
} visiting;

static ncs_status visit_row(void *user, const storage_row *row) {
    const visiting *self = user;
    if (accounts_is_hidden(self->accounts, &row->key)) return NCS_OK;
    return self->mark && watermark_take_row(self->mark, row) ? NCS_OK
                                                             : self->visit(self->user, row);
}

ncs_status store_visit(store *self, store_visitor *visit, void *user) {
    return self->backend->calls->visit(
        self->backend, visit_row, &(visiting){self->backend->accounts, self->mark, visit, user});
}

const char *store_went_back(store *self) {
    return self->mark ? watermark_evidence(self->mark) : NULL;
}

uint64_t store_used(const store *self) {
    return self->used_at_start;
}

storage *store_storage(store *self) {
    return &self->storage;
}

int store_descriptor(const store *self) {
    return self->descriptor;
}

bool store_is_busy(const store *self) {
    return self->outstanding > 0;
}

storage_job *store_take(store *self, bool wait) {
    if (self->outstanding == 0) return NULL;
    pthread_mutex_lock(&self->lock);
    while (wait && list_is_empty(&self->finished))
        pthread_cond_wait(&self->has_finished, &self->lock);
    storage_job *job = LIST_POP(&self->finished, storage_job, link);
    eventfd_t count = 0;
    if (job && list_is_empty(&self->finished)) eventfd_read(self->descriptor, &count);
    pthread_mutex_unlock(&self->lock);
    if (job) self->outstanding--;
    return job;
}
