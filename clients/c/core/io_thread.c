/* Runs a client's I/O thread, and lets an idle consumer's thread read the connections instead. */
#include "clients/c/core/io_thread.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* The thread */

static void *run(void *argument) {
    io_thread *self = argument;
    client_sync *sync = self->sync;
    timers *due = &self->loop->timers;
    unsigned interrupts = 0;
    pthread_mutex_lock(&sync->lock);
    while (!sync->stopped) {
        unsigned seen = interrupts;
        interrupts = atomic_load(&sync->interrupts);
        if (interrupts != seen) {
            sync_broadcast(sync);
            self->on_interrupt(self);
        }
        connections_run(self->connections);
        timers_run(due, clock_steady());
        int64_t deadline = connections_have_work(self->connections) ? 0 : timers_next(due);
        if (io_loop_sleep(self->loop, &sync->lock, deadline)) connections_poll(self->connections);
    }
    connections_close(self->connections);
    sync_end_thread(sync);
    return NULL;
}

void io_thread_init(io_thread *self, client_sync *sync, io_loop *loop, connection_set *connections,
                    void (*on_interrupt)(io_thread *self)) {
    *self = (io_thread){.sync = sync,
                        .loop = loop,
                        .connections = connections,
                        .on_interrupt = on_interrupt,
                        .direct.stop_fd = -1};
}

ncs_status io_thread_start(io_thread *self) {
    self->direct.stop_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (self->direct.stop_fd < 0)
        return fail(NCS_SYSTEM, "cannot open a client: %s", strerror(errno));
    return sync_start_thread(self->sync, &self->thread, run, self);
}

void io_thread_stop(io_thread *self) {
    self->sync->stopped = true;
    sync_broadcast(self->sync);
    if (!self->thread.started) return;
    io_loop_signal(self->loop);
    pthread_mutex_unlock(&self->sync->lock);
    pthread_join(self->thread.thread, NULL);
    pthread_mutex_lock(&self->sync->lock);
}

void io_thread_free(io_thread *self) {
    if (self->direct.stop_fd >= 0) close(self->direct.stop_fd);
}

/* Reading directly */

static void sleep_as_reader(io_thread *self) {
    struct pollfd fds[] = {{self->loop->pipes_fd, POLLIN, 0}, {self->direct.stop_fd, POLLIN, 0}};
    self->direct.asleep = true;
    pthread_mutex_unlock(&self->sync->lock);
    poll(fds, COUNT_OF(fds), -1);
    pthread_mutex_lock(&self->sync->lock);
    self->direct.asleep = false;
    if (self->direct.told_to_stop) eventfd_read(self->direct.stop_fd, &(eventfd_t){0});
}

bool io_thread_read_directly(io_thread *self, uint32_t consumer) {
    if (self->direct.reader || self->last_consumer != consumer) return false;
    io_loop *loop = self->loop;
    self->direct.reader = consumer;
    self->direct.told_to_stop = false;
    io_loop_wake_for_pipes(loop, false);
    while (!self->direct.told_to_stop && self->last_consumer == consumer) {
        sleep_as_reader(self);
        connections_poll(self->connections);
        connections_run(self->connections);
        /* What is left, and any timer that was set meanwhile, is the I/O thread's. */
        if (connections_have_work(self->connections) ||
            timers_next(&loop->timers) < loop->asleep_until)
            io_loop_wake(loop);
    }
    io_loop_wake_for_pipes(loop, true);
    self->direct.reader = 0;
    return true;
}

void io_thread_stop_reader(io_thread *self, uint32_t consumer) {
    if (self->direct.reader != consumer || self->direct.told_to_stop) return;
    self->direct.told_to_stop = true;
    if (self->direct.asleep) eventfd_write(self->direct.stop_fd, 1);
}
