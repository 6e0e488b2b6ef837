/* Trying a second connection to a silent daemon. It is read only at each tick. */
#include "clients/c/core/half_open.h"

#include "base/macros.h"

#define TICK (200 * MILLISECOND)

enum {
    /* A daemon that has just woken may answer the second connection first. */
    TICKS_TO_CATCH_UP = 5,
    /* The second connection may have been made while the network was down. */
    TICKS_TO_ANSWER = 25,
};

static void read_second(half_open_check *self) {
    blob *head = NULL, *tail = NULL;
    ncs_status status = pipe_receive(self->second, &head, &tail);
    if (!status && !head && self->second->loss_fd >= 0) status = pipe_check_loss(self->second);
    if (head) self->answered_at = self->ticks;
    if (head || status) pipe_close(&self->second);
    blob_release(head);
    blob_release(tail);
}

static void on_tick(timer *fired) {
    half_open_check *self = OWNER_OF(fired, half_open_check, tick);
    timer_set(&self->loop->timers, fired, clock_steady() + TICK);
    self->ticks++;
    if (self->second) read_second(self);
    if (self->ticks == 1) {
        self->events->on_overdue(self);
    } else if (self->answered_at) {
        if (self->ticks - self->answered_at >= TICKS_TO_CATCH_UP) self->events->on_half_open(self);
    } else if (self->ticks >= self->connect_at) {
        self->connect_at = self->ticks + TICKS_TO_ANSWER;
        pipe_close(&self->second);
        self->events->connect(self, &self->second);
    }
}

void half_open_begin(half_open_check *self, int64_t silence) {
    if (half_open_is_checking(self)) return;
    self->ticks = self->answered_at = 0;
    self->connect_at = (int)(silence / TICK);
    self->tick.fire = on_tick;
    io_loop_set_timer(self->loop, &self->tick, clock_steady() + TICK);
}

void half_open_end(half_open_check *self) {
    timer_cancel(&self->loop->timers, &self->tick);
    pipe_close(&self->second);
}
