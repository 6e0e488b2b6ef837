/* Job queues, which run a program's own jobs in a handler pool. A queue's lock comes before the
 * pool's. */
#include <stdlib.h>

#include "clients/c/consumer/pool.h"
#include "clients/c/core/client.h"

enum { DEFAULT_CAPACITY = 1024, MAX_CAPACITY = 1 << 24 };

typedef struct task {
    void (*run)(void *user);
    void *user;
} task;

struct ncs_job_queue {
    pool_member member;
    pthread_mutex_t lock;
    pthread_cond_t emptied;
    size_t first, waiting, unfinished, capacity;
    bool closing;
    bool abandoned; /* so its last job leaves the pool */
    task ring[];
};

static void release(pool_member *done) {
    ncs_job_queue *self = OWNER_OF(done, ncs_job_queue, member);
    /* Whoever closed the member may not have let go of the lock yet. */
    pthread_mutex_lock(&self->lock);
    pthread_mutex_unlock(&self->lock);
    pthread_cond_destroy(&self->emptied);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

static bool work(pool_member *mine) {
    ncs_job_queue *self = OWNER_OF(mine, ncs_job_queue, member);
    pthread_mutex_lock(&self->lock);
    if (self->waiting) {
        task next = self->ring[self->first];
        self->first = (self->first + 1) % self->capacity;
        if (--self->waiting) pool_member_wake(mine);
        pthread_mutex_unlock(&self->lock);
        next.run(next.user);
        pthread_mutex_lock(&self->lock);
        if (--self->unfinished == 0) pthread_cond_signal(&self->emptied);
        if (!self->unfinished && self->abandoned) pool_member_close(mine);
    }
    pthread_mutex_unlock(&self->lock);
    return false;
}

ncs_status ncs_job_queue_open(ncs_pool *pool, const ncs_job_queue_options *options,
                              ncs_job_queue **queue) {
    REQUIRE(queue);
    *queue = NULL;
    REQUIRE(pool);
    ncs_job_queue_options chosen = {0};
    ncs_status status = options_read(&chosen, sizeof chosen, options);
    if (status) return status;
    if (chosen.capacity > MAX_CAPACITY)
        return fail(NCS_INVALID, "a job queue holds at most %d jobs", MAX_CAPACITY);
    size_t capacity = chosen.capacity ? chosen.capacity : DEFAULT_CAPACITY;
    ncs_job_queue *self = calloc(1, sizeof *self + capacity * sizeof(task));
    if (!self) return fail_memory();
    self->capacity = capacity;
    self->member = (pool_member){.work = work, .release = release};
    pthread_mutex_init(&self->lock, NULL);
    steady_cond_init(&self->emptied);
    pool_member_open(&self->member, pool, chosen.cap);
    *queue = self;
    return NCS_OK;
}

ncs_status ncs_job_submit(ncs_job_queue *queue, void (*job)(void *user), void *user) {
    REQUIRE(queue);
    REQUIRE(job);
    ncs_status status = NCS_OK;
    pthread_mutex_lock(&queue->lock);
    if (queue->closing) {
        status = fail(NCS_CLOSED, "the job queue was closed");
    } else if (queue->waiting == queue->capacity) {
        status = fail(NCS_FULL, "the job queue is full: %zu jobs wait", queue->capacity);
    } else {
        queue->ring[(queue->first + queue->waiting++) % queue->capacity] = (task){job, user};
        queue->unfinished++;
        pool_member_wake(&queue->member);
    }
    pthread_mutex_unlock(&queue->lock);
    return status;
}

ncs_status ncs_job_queue_close(ncs_job_queue **queue) {
    if (!queue || !*queue) return NCS_OK;
    ncs_job_queue *self = *queue;
    *queue = NULL;
    bool from_inside = pool_owns_this_thread(self->member.pool);
    int timeout_ms = pool_timeout_ms(self->member.pool);
    int64_t deadline = deadline_after(timeout_ms);
    pthread_mutex_lock(&self->lock);
    self->closing = true;
    while (self->unfinished && !from_inside && wait_until(&self->emptied, &self->lock, deadline)) {
    }
    size_t left = self->unfinished;
    self->abandoned = left;
    bool idle = !left && pool_member_close(&self->member);
    pool_member_disown(&self->member);
    pthread_mutex_unlock(&self->lock);
    if (idle) release(&self->member);
    if (!left || from_inside) return NCS_OK;
    return fail(NCS_TIMEOUT, "%zu jobs had not finished after %d ms", left, timeout_ms);
}
