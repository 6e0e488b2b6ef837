/* A handler pool: threads that many consumers, of any clients, share with the program's own jobs.
 * Each consumer and job queue has a cap on the threads that it holds at once, so a flood or a stuck
 * handler in one cannot starve the rest. A consumer joins through ncs_consumer_options. */
#ifndef NCS_POOL_H
#define NCS_POOL_H

#include <ncs/status.h>

typedef struct ncs_pool ncs_pool;
typedef struct ncs_job_queue ncs_job_queue;

typedef struct ncs_pool_options {
    size_t size;
    uint32_t threads; /* up to 1024; one for each processor */
    int timeout_ms;   /* for closing it and its job queues; 5000 */
} ncs_pool_options;

NCS_API ncs_status ncs_pool_open(const ncs_pool_options *options, ncs_pool **pool);

/* Ends the threads and sets *pool to NULL, which it may already be. While one of its consumers or
 * job queues is open it gives NCS_INVALID and does nothing. NCS_TIMEOUT if a handler or job
 * outlasts the timeout; the pool is closed all the same. */
NCS_API ncs_status ncs_pool_close(ncs_pool **pool);

/* The largest cap that leaves a thread for one of `users` while all the others are stuck:
 * max(1, ceil(threads / (users - 1)) - 1), or all the threads for a single user. */
NCS_API uint32_t ncs_pool_fair_cap(uint32_t threads, uint32_t users);

typedef struct ncs_job_queue_options {
    size_t size;
    uint32_t cap;    /* the most jobs that run at once; 1, which keeps their order */
    size_t capacity; /* the most that wait; 1024 */
} ncs_job_queue_options;

NCS_API ncs_status ncs_job_queue_open(ncs_pool *pool, const ncs_job_queue_options *options,
                                      ncs_job_queue **queue);

/* Never waits: NCS_FULL if the queue is. A job that is taken is run exactly once. */
NCS_API ncs_status ncs_job_submit(ncs_job_queue *queue, void (*job)(void *user), void *user);

/* Sets *queue to NULL, which it may already be, and unless called from one of the pool's threads
 * waits for its jobs. After NCS_TIMEOUT the rest are still run. */
NCS_API ncs_status ncs_job_queue_close(ncs_job_queue **queue);

#endif
