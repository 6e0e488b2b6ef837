/* Keeping a pipe's destination and frames, and connecting again behind its descriptor. */
#include "transport/same_host/fallback.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/identity.h"
#include "base/macros.h"

/* It leaves the next transport most of a call's default timeout. */
enum { HANDSHAKE_SECONDS = 2 };

struct fallback {
    transport_pipe *outer, *inner;
    int timer_fd;
    buffer frames; /* of blob pointers */

    endpoint_list endpoints;
    endpoint_text service;
    key_text server_key;
    key_pair own;
    identity instance;
};

static bool watch(const fallback *self, int fd) {
    struct epoll_event wanted = {.events = EPOLLIN};
    return fd < 0 || epoll_ctl(self->outer->input_fd, EPOLL_CTL_ADD, fd, &wanted) == 0;
}

static bool is_readable(int fd) {
    return poll(&(struct pollfd){fd, POLLIN, 0}, 1, 0) > 0;
}

static blob **frames_of(const fallback *self, size_t *count) {
    *count = self->frames.size / sizeof(blob *);
    return (blob **)(void *)self->frames.data;
}

/* Waiting */

ncs_status fallback_new(transport_pipe *outer, const destination *to, fallback **made) {
    fallback *self = *made = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    self->outer = outer;
    endpoint_list_add(&self->endpoints, to->endpoint);
    for (size_t i = 0; i < to->other_count; i++) endpoint_list_add(&self->endpoints, to->others[i]);
    self->service = endpoint_from(to->service);
    self->server_key = key_from(to->server_key);
    self->own = *to->own;
    identity_read(&self->instance, to->instance.data, to->instance.len);
    self->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    if (self->timer_fd < 0 || !watch(self, self->timer_fd))
        return fail(NCS_SYSTEM, "cannot open a socket: %s", strerror(errno));
    timerfd_settime(self->timer_fd, 0, &(struct itimerspec){.it_value = {HANDSHAKE_SECONDS}}, NULL);
    return NCS_OK;
}

static void stop_waiting(fallback *self) {
    size_t count = 0;
    blob **frames = frames_of(self, &count);
    for (size_t i = 0; i < count; i++) blob_release(frames[i]);
    buffer_free(&self->frames);
    explicit_bzero(&self->own, sizeof self->own);
    if (self->timer_fd < 0) return;
    epoll_ctl(self->outer->input_fd, EPOLL_CTL_DEL, self->timer_fd, NULL);
    close(self->timer_fd);
    self->timer_fd = -1;
}

void fallback_free(fallback **self) {
    if (!*self) return;
    stop_waiting(*self);
    pipe_close(&(*self)->inner);
    free(*self);
    *self = NULL;
}

const key_pair *fallback_own_key(const fallback *self) {
    return &self->own;
}

bool fallback_is_due(const fallback *self) {
    return is_readable(self->timer_fd);
}

ncs_status fallback_send(fallback *self, blob *frame) {
    if (self->inner) return pipe_send(self->inner, frame);
    buffer_append(&self->frames, (const void *)&frame, sizeof(blob *));
    if (self->frames.failed) return fail_memory();
    blob_retain(frame);
    return NCS_OK;
}

/* A hello is made anew, as it says whether the pipe's messages travel in pieces. */
static ncs_status send_first(const fallback *self, blob *frame) {
    Ncs__Request *request = frame_to_request(frame);
    ncs_status status = request && request->body_case == NCS__REQUEST__BODY_HELLO
                            ? pipe_send_hello(self->outer, request->hello->service, request->id)
                            : pipe_send(self->outer, frame);
    if (request) ncs__request__free_unpacked(request, NULL);
    return status;
}

ncs_status fallback_release_frames(fallback *self) {
    size_t count = 0;
    blob **frames = frames_of(self, &count);
    ncs_status status = count ? send_first(self, frames[0]) : NCS_OK;
    for (size_t i = 1; i < count && !status; i++) status = pipe_send(self->outer, frames[i]);
    stop_waiting(self);
    return status;
}

/* Going on through the next transport */

ncs_status fallback_start(fallback *self, transport *chain) {
    char *endpoints[MAX_ENDPOINTS];
    for (size_t i = 0; i < MAX_ENDPOINTS; i++) endpoints[i] = self->endpoints.items[i].text;
    destination to = {.endpoint = endpoints[0],
                      .others = endpoints + 1,
                      .other_count = self->endpoints.count - 1,
                      .service = self->service.text,
                      .server_key = self->server_key.text,
                      .own = &self->own,
                      .instance = {sizeof self->instance, self->instance.bytes}};
    ncs_status status = transport_connect(chain, &to, &self->inner);
    if (status) return status;
    if (!watch(self, self->inner->input_fd) || !watch(self, self->inner->loss_fd))
        return fail(NCS_SYSTEM, "cannot watch a socket: %s", strerror(errno));
    return fallback_release_frames(self);
}

ncs_status fallback_receive(fallback *self, blob **head, blob **tail) {
    /* What arrived before the end is read before the end is acted on. */
    bool may_be_lost = is_readable(self->inner->loss_fd);
    ncs_status status = pipe_receive(self->inner, head, tail);
    if (!status && !*head && may_be_lost) status = pipe_check_loss(self->inner);
    self->outer->delay = self->inner->delay;
    self->outer->address = self->inner->address;
    return status;
}

bool fallback_hides_input(fallback *self) {
    return self->inner && pipe_hides_input(self->inner);
}
