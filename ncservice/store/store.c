/* The store's thread, and the queues to and from it. */
#include "ncservice/store/store.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "ncservice/store/reading.h"
#include "ncservice/store/space.h"
#include "ncservice/store/writing.h"

/* How long free pages must have lain unwanted before they are given back. */
#define QUIET_TIME (500 * MILLISECOND)

struct store {
    storage storage;
    database file; /* the thread's alone, from the first job on */
    uint64_t used_at_start;
    pthread_t thread;
    bool started;
    int descriptor;     /* readable exactly while `finished` has a job */
    size_t outstanding; /* submitted and not taken back */

    pthread_mutex_t lock; /* guards all below */
    pthread_cond_t has_waiting, has_finished;
    list waiting, finished;
    bool closing;
    int64_t shrink_at; /* when to give space back if no job waits */
};

static void do_job(database *file, storage_job *job) {
    job->rows = NULL;
    job->row_count = 0;
    job->complete = false;
    ncs_status status = job->change_count ? writing_apply(file, job) : reading_batches(file, job);
    job->outcome = status ? failure_keep(status) : (failure){0};
    if (job->change_count) database_measure(file);
    job->used = space_used(file);
}

/* This and the next are called with the lock held, and drop it while they work. */
static void serve(store *self, storage_job *job) {
    bool writes = job->change_count > 0;
    pthread_mutex_unlock(&self->lock);
    uint64_t free_before = self->file.free_pages;
    do_job(&self->file, job);

    pthread_mutex_lock(&self->lock);
    if (list_is_empty(&self->finished)) eventfd_write(self->descriptor, 1);
    list_append(&self->finished, &job->link);
    pthread_cond_signal(&self->has_finished);
    if (!writes) return;
    pthread_mutex_unlock(&self->lock);
    /* A trickle of small writes must not put it off for ever. */
    uint64_t pages = self->file.free_pages;
    uint64_t turnover = (MAX(pages, free_before) - MIN(pages, free_before)) * self->file.page_size;
    space_tend(&self->file);

    pthread_mutex_lock(&self->lock);
    if (!space_has_slack(&self->file))
        self->shrink_at = NEVER;
    else if (self->shrink_at == NEVER || turnover >= 64 * KIB)
        self->shrink_at = clock_steady() + QUIET_TIME;
}

static void shrink(store *self) {
    pthread_mutex_unlock(&self->lock);
    bool more = space_give_back(&self->file);
    pthread_mutex_lock(&self->lock);
    if (!more) self->shrink_at = NEVER;
}

static void *work(void *user) {
    store *self = user;
    pthread_mutex_lock(&self->lock);
    while (!self->closing) {
        storage_job *job = LIST_POP(&self->waiting, storage_job, link);
        if (job) {
            serve(self, job);
        } else if (self->shrink_at == NEVER) {
            pthread_cond_wait(&self->has_waiting, &self->lock);
        } else if (clock_steady() < self->shrink_at) {
            struct timespec until = {self->shrink_at / SECOND, self->shrink_at % SECOND};
            pthread_cond_clockwait(&self->has_waiting, &self->lock, CLOCK_MONOTONIC, &until);
        } else {
            shrink(self);
        }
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

static ncs_status start_thread(store *self) {
    self->descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (self->descriptor < 0)
        return fail(NCS_SYSTEM, "cannot create the store's eventfd: %s", strerror(errno));
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&self->thread, NULL, work, self);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error) return fail(NCS_SYSTEM, "cannot start the store's thread: %s", strerror(error));
    self->started = true;
    return NCS_OK;
}

ncs_status store_open(const char *path, store_mode mode, store **opened) {
    *opened = NULL;
    store *self = malloc(sizeof *self);
    if (!self) return fail_memory();
    *self = (store){.storage.submit = submit,
                    .descriptor = -1,
                    .lock = PTHREAD_MUTEX_INITIALIZER,
                    .has_waiting = PTHREAD_COND_INITIALIZER,
                    .has_finished = PTHREAD_COND_INITIALIZER,
                    .shrink_at = NEVER};
    list_init(&self->waiting);
    list_init(&self->finished);
    ncs_status status = database_open(&self->file, path, mode);
    if (!status) status = start_thread(self);
    if (status) {
        store_close(&self);
        return status;
    }
    self->used_at_start = space_used(&self->file);
    *opened = self;
    return NCS_OK;
}

void store_close(store **self) {
    store *closed = *self;
    if (!closed) return;
    *self = NULL;
    if (closed->started) {
        pthread_mutex_lock(&closed->lock);
        closed->closing = true;
        pthread_cond_signal(&closed->has_waiting);
        pthread_mutex_unlock(&closed->lock);
        pthread_join(closed->thread, NULL);
    }
    database_close(&closed->file);
    if (closed->descriptor >= 0) close(closed->descriptor);
    pthread_cond_destroy(&closed->has_waiting);
    pthread_cond_destroy(&closed->has_finished);
    pthread_mutex_destroy(&closed->lock);
    free(closed);
}

ncs_status store_visit(store *self, ncs_status (*visit)(void *user, const storage_row *row),
                       void *user) {
    return reading_state(&self->file, visit, user);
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
