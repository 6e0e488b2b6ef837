/* The handler pool: its threads, and the order in which they serve its members. */
#include "clients/c/consumer/pool.h"

#include <stdlib.h>
#include <unistd.h>

#include "clients/c/core/client.h"

enum { MAX_THREADS = 1024, DEFAULT_TIMEOUT_MS = 5000 };

struct ncs_pool {
    pthread_mutex_t lock;
    pthread_cond_t work_came, thread_ended;
    list waiting; /* the members that have work and are below their cap */
    atomic_size_t waiting_count;
    size_t open_members; /* that their users have yet to close */
    int timeout_ms;
    bool closing;
    bool abandoned; /* so its last thread frees it */
    uint32_t thread_count, alive;
    pthread_t threads[];
};

/* Members */

static void start_waiting(pool_member *one) {
    ncs_pool *self = one->pool;
    if (!one->wanted || one->closed || one->running >= one->cap || list_is_linked(&one->in_waiting))
        return;
    list_append(&self->waiting, &one->in_waiting);
    atomic_fetch_add(&self->waiting_count, 1);
    pthread_cond_signal(&self->work_came);
}

static void stop_waiting(pool_member *one) {
    if (list_is_linked(&one->in_waiting)) atomic_fetch_sub(&one->pool->waiting_count, 1);
    list_remove(&one->in_waiting);
}

void pool_member_open(pool_member *self, ncs_pool *pool, uint32_t cap) {
    pthread_mutex_lock(&pool->lock);
    self->pool = pool;
    self->cap = MAX(cap, 1);
    pool->open_members++;
    pthread_mutex_unlock(&pool->lock);
}

void pool_member_wake(pool_member *self) {
    pthread_mutex_lock(&self->pool->lock);
    self->wanted = true;
    start_waiting(self);
    pthread_mutex_unlock(&self->pool->lock);
}

void pool_member_disown(pool_member *self) {
    pthread_mutex_lock(&self->pool->lock);
    self->pool->open_members--;
    pthread_mutex_unlock(&self->pool->lock);
}

bool pool_member_close(pool_member *self) {
    pthread_mutex_lock(&self->pool->lock);
    self->closed = true;
    stop_waiting(self);
    bool idle = !self->running;
    pthread_mutex_unlock(&self->pool->lock);
    return idle;
}

const atomic_size_t *pool_waiting_count(const ncs_pool *self) {
    return &self->waiting_count;
}

bool pool_owns_this_thread(const ncs_pool *self) {
    for (uint32_t i = 0; i < self->thread_count; i++)
        if (pthread_equal(self->threads[i], pthread_self())) return true;
    return false;
}

int pool_timeout_ms(const ncs_pool *self) {
    return self->timeout_ms;
}

/* Threads */

static void free_pool(ncs_pool *self) {
    pthread_cond_destroy(&self->work_came);
    pthread_cond_destroy(&self->thread_ended);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

static void serve(ncs_pool *self, pool_member *next) {
    stop_waiting(next);
    next->wanted = false;
    next->running++;
    pthread_mutex_unlock(&self->lock);
    bool more = next->work(next);
    pthread_mutex_lock(&self->lock);
    next->running--;
    next->wanted |= more;
    start_waiting(next);
    if (!next->closed || next->running) return;
    pthread_mutex_unlock(&self->lock);
    next->release(next);
    pthread_mutex_lock(&self->lock);
}

static void *run(void *pool) {
    ncs_pool *self = pool;
    pthread_mutex_lock(&self->lock);
    while (!self->closing || !list_is_empty(&self->waiting)) {
        pool_member *next = LIST_FRONT(&self->waiting, pool_member, in_waiting);
        if (next)
            serve(self, next);
        else
            pthread_cond_wait(&self->work_came, &self->lock);
    }
    bool last = --self->alive == 0 && self->abandoned;
    pthread_cond_signal(&self->thread_ended);
    pthread_mutex_unlock(&self->lock);
    if (last) free_pool(self);
    return NULL;
}

/* Releases the lock. The pool is freed, here or by its last thread. */
static ncs_status end_threads(ncs_pool *self) {
    bool from_inside = pool_owns_this_thread(self);
    int timeout_ms = self->timeout_ms;
    int64_t deadline = deadline_after(timeout_ms);
    self->closing = true;
    pthread_cond_broadcast(&self->work_came);
    while (self->alive && !from_inside && wait_until(&self->thread_ended, &self->lock, deadline)) {
    }
    bool abandoned = self->abandoned = self->alive;
    for (uint32_t i = 0; abandoned && i < self->thread_count; i++) pthread_detach(self->threads[i]);
    pthread_mutex_unlock(&self->lock);
    if (abandoned)
        return from_inside
                   ? NCS_OK
                   : fail(NCS_TIMEOUT, "a handler or job of the pool did not return within %d ms",
                          timeout_ms);
    for (uint32_t i = 0; i < self->thread_count; i++) pthread_join(self->threads[i], NULL);
    free_pool(self);
    return NCS_OK;
}

ncs_status ncs_pool_open(const ncs_pool_options *options, ncs_pool **pool) {
    REQUIRE(pool);
    *pool = NULL;
    ncs_pool_options chosen = {0};
    ncs_status status = options_read(&chosen, sizeof chosen, options);
    if (status) return status;
    if (chosen.threads > MAX_THREADS)
        return fail(NCS_INVALID, "a pool has at most %d threads", MAX_THREADS);
    long processors = sysconf(_SC_NPROCESSORS_ONLN);
    uint32_t count =
        chosen.threads ? chosen.threads : (uint32_t)MAX(1, MIN(processors, MAX_THREADS));
    ncs_pool *self = calloc(1, sizeof *self + count * sizeof(pthread_t));
    if (!self) return fail_memory();
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->work_came, NULL);
    steady_cond_init(&self->thread_ended);
    list_init(&self->waiting);
    self->timeout_ms = chosen.timeout_ms ? chosen.timeout_ms : DEFAULT_TIMEOUT_MS;
    pthread_mutex_lock(&self->lock);
    while (!status && self->thread_count < count) {
        status = thread_start(&self->threads[self->thread_count], run, self);
        if (!status) self->alive = ++self->thread_count;
    }
    if (status) {
        failure cause = failure_keep(status);
        end_threads(self);
        return failure_restore(&cause);
    }
    pthread_mutex_unlock(&self->lock);
    *pool = self;
    return NCS_OK;
}

ncs_status ncs_pool_close(ncs_pool **pool) {
    if (!pool || !*pool) return NCS_OK;
    ncs_pool *self = *pool;
    pthread_mutex_lock(&self->lock);
    size_t open = self->open_members;
    if (open) {
        pthread_mutex_unlock(&self->lock);
        return fail(NCS_INVALID,
                    "the pool still has %zu consumers or job queues; close those first", open);
    }
    *pool = NULL;
    return end_threads(self);
}

uint32_t ncs_pool_fair_cap(uint32_t threads, uint32_t users) {
    if (users <= 1 || !threads) return MAX(threads, 1);
    return MAX(1, (threads - 1) / (users - 1));
}
