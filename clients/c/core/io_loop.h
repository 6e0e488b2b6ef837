/* What wakes a client's I/O thread: its timers, the descriptors of its connections, and other
 * threads. The thread itself, which acts on them, is in io_thread.h. */
#ifndef CLIENT_CORE_IO_LOOP_H
#define CLIENT_CORE_IO_LOOP_H

#include <pthread.h>

#include "base/status.h"
#include "base/timer.h"

/* Invariant: while the thread sleeps, no timer is due before `asleep_until`. So only the thread
 * that runs the loop may use timer_set on `timers` directly. */
typedef struct io_loop {
    timers timers;
    int64_t asleep_until; /* 0 while the thread is awake, or is being woken */
    int wake_fd;
    int pipes_fd; /* an epoll set of the watched descriptors, so that another thread can poll it */
    int epoll_fd; /* an epoll set of the two above */
} io_loop;

enum { IO_LOOP_MAX_READY = 16 };

/* After io_loop_init it can be closed, whether or not it was opened. */
void io_loop_init(io_loop *self);
ncs_status io_loop_open(io_loop *self);
void io_loop_close(io_loop *self);

/* Starts and stops waking for a descriptor. */
ncs_status io_loop_watch(const io_loop *self, int fd);
void io_loop_unwatch(const io_loop *self, int fd);

void io_loop_set_timer(io_loop *self, timer *one, int64_t at);

/* Makes the thread take another turn. It costs nothing if the thread is awake. */
void io_loop_wake(io_loop *self);

/* The same without the lock, and safe in a signal handler. */
void io_loop_signal(const io_loop *self);

/* Sleeps without `lock` until it is woken or the deadline comes. Returns whether a watched
 * descriptor may be ready. */
bool io_loop_sleep(io_loop *self, pthread_mutex_t *lock, int64_t deadline);

/* Says whether the watched descriptors end a sleep. They do not while another thread polls them. */
void io_loop_wake_for_pipes(const io_loop *self, bool wakes);

/* Lists the watched descriptors that are ready now, and returns how many. */
size_t io_loop_ready(const io_loop *self, int fds[IO_LOOP_MAX_READY]);

#endif
