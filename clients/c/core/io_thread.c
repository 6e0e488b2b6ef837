/* The client's background thread.
 *
 * Each hand-over between threads adds tens of microseconds to a lone event. So the consumer that
 * had the last one reads the sockets in the I/O thread's place while it is idle, and wakes with its
 * next event in hand. The sockets have an epoll set of their own, which the I/O thread watches the
 * rest of the time. */
#include "clients/c/core/io_thread.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "clients/c/core/attachment.h"

void io_signal(const ncs_client *self) {
    int saved = errno;
    eventfd_write(self->wake_fd, 1);
    errno = saved;
}

void io_wake(ncs_client *self) {
    if (self->io_asleep_until) io_signal(self);
    self->io_asleep_until = 0;
}

void client_set_timer(ncs_client *self, timer *one, int64_t at) {
    timer_set(&self->timers, one, at);
    if (at < self->io_asleep_until) io_wake(self);
}

static ncs_status watch(int set, int fd) {
    struct epoll_event event = {.events = EPOLLIN, .data.fd = fd};
    if (epoll_ctl(set, EPOLL_CTL_ADD, fd, &event) == 0) return NCS_OK;
    return fail(NCS_SYSTEM, "cannot watch a socket: %s", strerror(errno));
}

ncs_status io_watch(const ncs_client *self, int fd) {
    return watch(self->sockets_fd, fd);
}

void io_unwatch(const ncs_client *self, int fd) {
    epoll_ctl(self->sockets_fd, EPOLL_CTL_DEL, fd, NULL);
}

static void note_ready_sockets(ncs_client *self) {
    struct epoll_event events[16];
    int count = epoll_wait(self->sockets_fd, events, COUNT_OF(events), 0);
    for (int i = 0; i < count; i++) connections_note_ready(self, events[i].data.fd);
}

static void sleep_until(ncs_client *self, int64_t deadline) {
    struct epoll_event events[2];
    self->io_asleep_until = deadline;
    pthread_mutex_unlock(&self->sync.lock);
    int count = epoll_wait(self->epoll_fd, events, COUNT_OF(events),
                           clock_poll_timeout(deadline, clock_steady()));
    eventfd_t wakes = 0;
    for (int i = 0; i < count; i++)
        if (events[i].data.fd == self->wake_fd) eventfd_read(self->wake_fd, &wakes);
    pthread_mutex_lock(&self->sync.lock);
    self->io_asleep_until = 0;
    if (count > (wakes > 0)) note_ready_sockets(self);
}

/* Standing in for it */

static void let_io_thread_read(const ncs_client *self, bool reads) {
    struct epoll_event event = {.events = reads ? EPOLLIN : 0, .data.fd = self->sockets_fd};
    epoll_ctl(self->epoll_fd, EPOLL_CTL_MOD, self->sockets_fd, &event);
}

void io_recall(ncs_client *self, const attachment *reader) {
    if (self->stand_in != reader || self->stand_in_recalled) return;
    self->stand_in_recalled = true;
    if (self->stand_in_asleep) eventfd_write(self->recall_fd, 1);
}

bool io_stand_in(ncs_client *self, const attachment *reader) {
    if (self->stand_in || self->last_served != reader->handle) return false;
    self->stand_in = reader;
    self->stand_in_recalled = false;
    let_io_thread_read(self, false);
    while (!self->stand_in_recalled && self->last_served == reader->handle) {
        struct pollfd fds[] = {{self->sockets_fd, POLLIN, 0}, {self->recall_fd, POLLIN, 0}};
        self->stand_in_asleep = true;
        pthread_mutex_unlock(&self->sync.lock);
        poll(fds, COUNT_OF(fds), -1);
        pthread_mutex_lock(&self->sync.lock);
        self->stand_in_asleep = false;
        eventfd_t recalls = 0;
        if (self->stand_in_recalled) eventfd_read(self->recall_fd, &recalls);
        note_ready_sockets(self);
        connections_run(self);
        if (connections_have_work(self) || timers_next(&self->timers) < self->io_asleep_until)
            io_wake(self);
    }
    let_io_thread_read(self, true);
    self->stand_in = NULL;
    return true;
}

/* Life */

static void wake_all_waiters(ncs_client *self) {
    client_broadcast(self);
    TABLE_EACH (each, &self->attachments, attachment, in_table)
        if (each->kind->wake_waiters) each->kind->wake_waiters(each);
}

static void *run(void *client) {
    ncs_client *self = client;
    unsigned interrupts = 0;
    pthread_mutex_lock(&self->sync.lock);
    while (!self->stopped) {
        unsigned seen = interrupts;
        interrupts = atomic_load(&self->interrupts);
        if (interrupts != seen) wake_all_waiters(self);
        connections_run(self);
        timers_run(&self->timers, clock_steady());
        sleep_until(self, connections_have_work(self) ? 0 : timers_next(&self->timers));
    }
    connections_close(self);
    client_thread_end(self);
    return NULL;
}

ncs_status io_start(ncs_client *self) {
    self->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (self->epoll_fd >= 0) self->sockets_fd = epoll_create1(EPOLL_CLOEXEC);
    if (self->sockets_fd >= 0) self->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (self->wake_fd >= 0) self->recall_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (self->recall_fd < 0) return fail(NCS_SYSTEM, "cannot open a client: %s", strerror(errno));
    ncs_status status = watch(self->epoll_fd, self->wake_fd);
    if (!status) status = watch(self->epoll_fd, self->sockets_fd);
    return status ? status : client_thread_start(self, &self->io_thread, run, self);
}

void io_stop(ncs_client *self) {
    self->stopped = true;
    client_broadcast(self);
    if (!self->io_thread.started) return;
    io_signal(self);
    pthread_mutex_unlock(&self->sync.lock);
    pthread_join(self->io_thread.thread, NULL);
    pthread_mutex_lock(&self->sync.lock);
}

void io_free(ncs_client *self) {
    const int fds[] = {self->recall_fd, self->wake_fd, self->sockets_fd, self->epoll_fd};
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        if (fds[i] >= 0) close(fds[i]);
}
