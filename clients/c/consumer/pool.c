/* The handler pool. */
#include "clients/c/consumer/pool.h"

#include <stdlib.h>
#include <unistd.h>

#include "clients/c/core/client.h"

enum { MAX_THREADS = 1024, DEFAULT_TIMEOUT_MS = 5000 };

struct ncs_pool {
    pthread_mutex_t lock;
    pthread_cond_t work_came, thread_ended;
    list line;
    atomic_size_t line_length;
    size_t open_lanes; /* that their users have yet to close */
    int timeout_ms;
    bool closing;
    bool abandoned; /* so its last thread frees it */
    uint32_t thread_count, alive;
    pthread_t threads[];
};

/* Lanes */

static void line_up(lane *one) {
    ncs_pool *self = one->pool;
    if (!one->wanted || one->closed || one->running >= one->cap || list_is_linked(&one->in_line))
        return;
    list_append(&self->line, &one->in_line);
    atomic_fetch_add(&self->line_length, 1);
    pthread_cond_signal(&self->work_came);
}

static void leave_line(lane *one) {
    if (list_is_linked(&one->in_line)) atomic_fetch_sub(&one->pool->line_length, 1);
    list_remove(&one->in_line);
}

void lane_open(lane *self, ncs_pool *pool, uint32_t cap) {
    pthread_mutex_lock(&pool->lock);
    self->pool = pool;
    self->cap = MAX(cap, 1);
    pool->open_lanes++;
    pthread_mutex_unlock(&pool->lock);
}

void lane_wake(lane *self) {
    pthread_mutex_lock(&self->pool->lock);
    self->wanted = true;
    line_up(self);
    pthread_mutex_unlock(&self->pool->lock);
}

void lane_disown(lane *self) {
    pthread_mutex_lock(&self->pool->lock);
    self->pool->open_lanes--;
    pthread_mutex_unlock(&self->pool->lock);
}

bool lane_close(lane *self) {
    pthread_mutex_lock(&self->pool->lock);
    self->closed = true;
    leave_line(self);
    bool idle = !self->running;
    pthread_mutex_unlock(&self->pool->lock);
    return idle;
}

const atomic_size_t *pool_rivals(const ncs_pool *self) {
    return &self->line_length;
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

static void take_turn(ncs_pool *self, lane *next) {
    leave_line(next);
    next->wanted = false;
    next->running++;
    pthread_mutex_unlock(&self->lock);
    bool more = next->step(next);
    pthread_mutex_lock(&self->lock);
    next->running--;
    next->wanted |= more;
    line_up(next);
    if (!next->closed || next->running) return;
    pthread_mutex_unlock(&self->lock);
    next->retire(next);
    pthread_mutex_lock(&self->lock);
}

static void *run(void *pool) {
    ncs_pool *self = pool;
    pthread_mutex_lock(&self->lock);
    while (!self->closing || !list_is_empty(&self->line)) {
        lane *next = LIST_FRONT(&self->line, lane, in_line);
        if (next)
            take_turn(self, next);
        else
            pthread_cond_wait(&self->work_came, &self->lock);
    }
    bool last = --self->alive == 0 && self->abandoned;
    pthread_cond_signal(&self->thread_ended);
    pthread_mutex_unlock(&self->lock);
    if (last) free_pool(self);
    return NULL;
}

/* Gives up the lock, and the pool. */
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
    list_init(&self->line);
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
    size_t open = self->open_lanes;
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
