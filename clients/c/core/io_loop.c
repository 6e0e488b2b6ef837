/* The descriptors and timers that a client's I/O thread sleeps on, and waking it from other
 * threads. */
#include "clients/c/core/io_loop.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/macros.h"

static ncs_status add_to_set(int set, int fd) {
    struct epoll_event event = {.events = EPOLLIN, .data.fd = fd};
    if (epoll_ctl(set, EPOLL_CTL_ADD, fd, &event) == 0) return NCS_OK;
    return fail(NCS_SYSTEM, "cannot watch a socket: %s", strerror(errno));
}

void io_loop_init(io_loop *self) {
    *self = (io_loop){.wake_fd = -1, .pipes_fd = -1, .epoll_fd = -1};
    timers_init(&self->timers);
}

ncs_status io_loop_open(io_loop *self) {
    self->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (self->epoll_fd >= 0) self->pipes_fd = epoll_create1(EPOLL_CLOEXEC);
    if (self->pipes_fd >= 0) self->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (self->wake_fd < 0) return fail(NCS_SYSTEM, "cannot open a client: %s", strerror(errno));
    ncs_status status = add_to_set(self->epoll_fd, self->wake_fd);
    return status ? status : add_to_set(self->epoll_fd, self->pipes_fd);
}

void io_loop_close(io_loop *self) {
    const int fds[] = {self->wake_fd, self->pipes_fd, self->epoll_fd};
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        if (fds[i] >= 0) close(fds[i]);
}

/* Waking */

ncs_status io_loop_watch(const io_loop *self, int fd) {
    return add_to_set(self->pipes_fd, fd);
}

void io_loop_unwatch(const io_loop *self, int fd) {
    epoll_ctl(self->pipes_fd, EPOLL_CTL_DEL, fd, NULL);
}

void io_loop_signal(const io_loop *self) {
    int saved = errno;
    eventfd_write(self->wake_fd, 1);
    errno = saved;
}

void io_loop_wake(io_loop *self) {
    if (self->asleep_until) io_loop_signal(self);
    self->asleep_until = 0;
}

void io_loop_set_timer(io_loop *self, timer *one, int64_t at) {
    timer_set(&self->timers, one, at);
    if (at < self->asleep_until) io_loop_wake(self);
}

/* Sleeping */

bool io_loop_sleep(io_loop *self, pthread_mutex_t *lock, int64_t deadline) {
    struct epoll_event events[2];
    self->asleep_until = deadline;
    pthread_mutex_unlock(lock);
    int count = epoll_wait(self->epoll_fd, events, COUNT_OF(events),
                           clock_poll_timeout(deadline, clock_steady()));
    eventfd_t wakes = 0;
    for (int i = 0; i < count; i++)
        if (events[i].data.fd == self->wake_fd) eventfd_read(self->wake_fd, &wakes);
    pthread_mutex_lock(lock);
    self->asleep_until = 0;
    return count > (wakes > 0);
}

void io_loop_wake_for_pipes(const io_loop *self, bool wakes) {
    struct epoll_event event = {.events = wakes ? EPOLLIN : 0, .data.fd = self->pipes_fd};
    epoll_ctl(self->epoll_fd, EPOLL_CTL_MOD, self->pipes_fd, &event);
}

size_t io_loop_ready(const io_loop *self, int fds[IO_LOOP_MAX_READY]) {
    struct epoll_event events[IO_LOOP_MAX_READY];
    int count = epoll_wait(self->pipes_fd, events, COUNT_OF(events), 0);
    for (int i = 0; i < count; i++) fds[i] = events[i].data.fd;
    return (size_t)MAX(count, 0);
}
