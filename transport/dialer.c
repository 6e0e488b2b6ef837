/* Trying a daemon's addresses, in the manner of RFC 8305: each gets a short head start on the next,
 * and the one that worked last time goes first.
 *
 * A private address may lead to different hosts on different networks. So an attempt is sent only
 * the hello, and the other frames wait until a welcome has shown who is there. */
#include "transport/dialer.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/host.h"
#include "base/macros.h"
#include "transport/lookup.h"

#define HEAD_START (100 * MILLISECOND)

/* While one address is silent, those that have failed are tried again this often. */
#define RETRY_INTERVAL (500 * MILLISECOND)

/* A refusal may come from another daemon, so the silent addresses get this much longer. */
#define WAIT_AFTER_REFUSAL SECOND

/* Where a daemon last answered. */
typedef struct route {
    list in_dialer;
    endpoint_text endpoint, address;
    identity instance;
    char daemon[]; /* a service's name, or naming's endpoint */
} route;

typedef struct dialer {
    transport base;
    list routes, lookups;
} dialer;

/* One address to try, or until it resolves, one name. */
typedef struct attempt {
    list in_pipe;
    endpoint_text endpoint, address; /* as it was given, and in numbers */
    bool is_due;                     /* it waits for its turn */
    lookup *lookup;
    transport_pipe *pipe;
    failure outcome;
    bool wrong_server_key;
    blob *answer; /* to the hello */
} attempt;

typedef struct dialed_pipe {
    transport_pipe base;
    dialer *dialer;
    route *route;
    transport_pipe *chosen; /* NULL until the daemon has answered; the rest is for that time */

    endpoint_text service;
    key_text server_key;
    key_pair own;
    identity instance;
    bool knows_instance;
    list attempts;
    buffer frames; /* of blob pointers */
    int timer_fd;
    int64_t next_at; /* for the next attempt; 0 is at once, but with no retry of a failed one */
    int64_t give_up_at;
    char causes[ERROR_SIZE];
} dialed_pipe;

/* Descriptors */

static ncs_status watch(int set, int fd) {
    if (fd < 0 || epoll_ctl(set, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN}) == 0)
        return NCS_OK;
    return fail(NCS_SYSTEM, "cannot watch a socket: %s", strerror(errno));
}

static void unwatch(const dialed_pipe *self, int fd) {
    if (fd >= 0) epoll_ctl(self->base.input_fd, EPOLL_CTL_DEL, fd, NULL);
}

/* This also makes the descriptor unreadable until then. */
static void wake_in(const dialed_pipe *self, int64_t delay) {
    delay = MAX(delay, 1);
    struct itimerspec setting = {.it_value = {delay / SECOND, delay % SECOND}};
    timerfd_settime(self->timer_fd, 0, &setting, NULL);
}

/* Attempts */

static void stop_attempt(const dialed_pipe *self, attempt *one) {
    if (one->lookup) unwatch(self, lookup_descriptor(one->lookup));
    lookup_release(&one->lookup);
    if (one->pipe) unwatch(self, one->pipe->input_fd);
    if (one->pipe) unwatch(self, one->pipe->loss_fd);
    pipe_close(&one->pipe);
}

static void free_attempt(const dialed_pipe *self, attempt *old) {
    stop_attempt(self, old);
    blob_release(old->answer);
    list_remove(&old->in_pipe);
    free(old);
}

static void fail_attempt(dialed_pipe *self, attempt *one, ncs_status status) {
    one->outcome = failure_keep(status);
    one->wrong_server_key = one->pipe && one->pipe->wrong_server_key;
    stop_attempt(self, one);
    if (status != NCS_UNREACHABLE)
        self->give_up_at = MIN(self->give_up_at, clock_steady() + WAIT_AFTER_REFUSAL);
}

static void set_address(dialed_pipe *self, attempt *one, const char *address) {
    one->address = endpoint_from(address);
    one->is_due = true;
    if (strcmp(address, self->route->address.text) != 0) return;
    list_remove(&one->in_pipe);
    list_insert_before(self->attempts.next, &one->in_pipe);
}

/* `address` is NULL for a name, which is then looked up. */
static ncs_status add_attempt(dialed_pipe *self, const char *endpoint, const char *address) {
    attempt *added = calloc(1, sizeof *added);
    if (!added) return fail_memory();
    added->endpoint = endpoint_from(endpoint);
    list_append(&self->attempts, &added->in_pipe);
    if (address) {
        set_address(self, added, address);
        return NCS_OK;
    }
    ncs_status status = lookup_start(&self->dialer->lookups, endpoint, &added->lookup);
    return status ? status : watch(self->base.input_fd, lookup_descriptor(added->lookup));
}

/* Once a name has resolved, its attempt takes the first address, and new ones the others. */
static void follow_lookup(dialed_pipe *self, attempt *name) {
    if (!name->lookup || !lookup_is_done(name->lookup)) return;
    const endpoint_list *found = NULL;
    ncs_status status = lookup_take(name->lookup, &found);
    if (!status) set_address(self, name, found->items[0].text);
    for (size_t i = 1; !status && i < found->count; i++)
        status = add_attempt(self, name->endpoint.text, found->items[i].text);
    self->next_at = 0;
    if (status)
        fail_attempt(self, name, status);
    else
        stop_attempt(self, name);
}

static blob **frames_of(const dialed_pipe *self, size_t *count) {
    *count = self->frames.size / sizeof(blob *);
    return (blob **)(void *)self->frames.data;
}

static void drop_answer(attempt *one) {
    blob_release(one->answer);
    one->answer = NULL;
}

static ncs_status start_attempt(dialed_pipe *self, attempt *one) {
    one->is_due = false;
    drop_answer(one);
    destination to = {.endpoint = one->address.text,
                      .service = self->service.text,
                      .server_key = self->server_key.text,
                      .own = &self->own};
    ncs_status status = transport_connect(self->dialer->base.fallback, &to, &one->pipe);
    if (!status) status = watch(self->base.input_fd, one->pipe->input_fd);
    if (!status) status = watch(self->base.input_fd, one->pipe->loss_fd);
    return status ? status : pipe_send(one->pipe, *frames_of(self, &(size_t){0}));
}

/* If naming has not said which run of the service to expect, a new run is believed only at the
 * endpoint where the last one was. */
static bool is_expected(const dialed_pipe *self, const attempt *one, const identity *instance) {
    if (!*self->service.text) return true;
    if (self->knows_instance) return identity_equal(instance, &self->instance);
    return identity_equal(instance, &self->route->instance) ||
           strcmp(one->endpoint.text, self->route->endpoint.text) == 0;
}

static ncs_status check_answer(dialed_pipe *self, attempt *one) {
    Ncs__Response *response = frame_to_response(one->answer);
    ncs_status status = response ? response_status(response) : NCS_OK;
    identity instance = {{0}};
    if (response && response->body_case == NCS__RESPONSE__BODY_WELCOME)
        identity_read(&instance, response->welcome->instance.data, response->welcome->instance.len);
    else if (!status)
        status = fail(NCS_PROTOCOL, "it sent a malformed message");
    if (response) ncs__response__free_unpacked(response, NULL);
    if (status) return status;
    if (!is_expected(self, one, &instance)) {
        drop_answer(one);
        return fail(NCS_UNREACHABLE, "another service of that name answers there");
    }
    self->route->endpoint = one->endpoint;
    self->route->address = one->address;
    self->route->instance = instance;
    return NCS_OK;
}

/* Success with an `answer` means that this is the daemon. */
static ncs_status follow_attempt(dialed_pipe *self, attempt *one) {
    /* What arrived before the end is read before the end is acted on. */
    bool may_be_lost = poll(&(struct pollfd){one->pipe->loss_fd, POLLIN, 0}, 1, 0) > 0;
    for (;;) {
        blob *head = NULL, *tail = NULL;
        ncs_status status = pipe_receive(one->pipe, &head, &tail);
        if (status) return status;
        if (!head) return may_be_lost ? pipe_check_loss(one->pipe) : NCS_OK;
        blob_release(tail);
        if (!frame_is(head, FRAME_PROBE)) {
            one->answer = head;
            return check_answer(self, one);
        }
        blob_release(head);
    }
}

/* Choosing */

static void stop_dialing(dialed_pipe *self) {
    LIST_EACH (each, &self->attempts, attempt, in_pipe) free_attempt(self, each);
    size_t count = 0;
    blob **frames = frames_of(self, &count);
    for (size_t i = 0; i < count; i++) blob_release(frames[i]);
    buffer_free(&self->frames);
    unwatch(self, self->timer_fd);
    if (self->timer_fd >= 0) close(self->timer_fd);
    self->timer_fd = -1;
    self->base.delay = NULL;
}

static ncs_status choose(dialed_pipe *self, attempt *one, blob **welcome) {
    self->chosen = one->pipe;
    one->pipe = NULL;
    self->base.address = self->route->address.text;
    unwatch(self, self->chosen->loss_fd);
    ncs_status status = watch(self->base.loss_fd, self->chosen->loss_fd);
    size_t count = 0;
    blob **frames = frames_of(self, &count);
    for (size_t i = 1; i < count && !status; i++) status = pipe_send(self->chosen, frames[i]);
    if (!status) *welcome = blob_retain(one->answer);
    stop_dialing(self);
    return status;
}

static const char *cause_of(const attempt *one) {
    if (one->lookup) return "the name server has not answered";
    return one->outcome.status ? one->outcome.text : "it does not answer";
}

/* Says what has become of each attempt, or just once if they have all fared alike. */
static void describe(dialed_pipe *self) {
    const attempt *first = LIST_FRONT(&self->attempts, attempt, in_pipe);
    bool alike = true;
    size_t at = 0;
    LIST_EACH (each, &self->attempts, attempt, in_pipe) {
        alike &= strcmp(cause_of(each), cause_of(first)) == 0 &&
                 strcmp(each->endpoint.text, first->endpoint.text) == 0;
        if (at >= sizeof self->causes) continue;
        at += (size_t)snprintf(self->causes + at, sizeof self->causes - at, "%s%s (%s)",
                               at ? ", " : "", cause_of(each),
                               *each->address.text ? each->address.text : each->endpoint.text);
    }
    if (first && alike) snprintf(self->causes, sizeof self->causes, "%s", cause_of(first));
    self->base.delay = self->causes;
}

static int weight_of(const attempt *one) {
    bool is_refusal = one->outcome.status && one->outcome.status != NCS_UNREACHABLE;
    return 2 * is_refusal + (one->answer != NULL);
}

/* A refusal tells more than an absence does. If a daemon has sent its refusal as a notice, the
 * caller gets that, as it would from any other pipe, and the failure with its next call. */
static ncs_status give_up(dialed_pipe *self, blob **notice) {
    attempt *telling = NULL;
    LIST_EACH (each, &self->attempts, attempt, in_pipe)
        if (weight_of(each) > (telling ? weight_of(telling) : 0)) telling = each;
    if (!telling) return fail(NCS_UNREACHABLE, "%s", self->causes);
    self->base.wrong_server_key = telling->wrong_server_key;
    if (!telling->answer) return failure_restore(&telling->outcome);
    *notice = telling->answer;
    telling->answer = NULL;
    self->next_at = NEVER;
    return NCS_OK;
}

static attempt *next_due(const dialed_pipe *self) {
    LIST_EACH (each, &self->attempts, attempt, in_pipe)
        if (each->is_due) return each;
    return NULL;
}

static void start_next(dialed_pipe *self, int64_t now) {
    if (!next_due(self) && self->next_at)
        LIST_EACH (each, &self->attempts, attempt, in_pipe)
            each->is_due = *each->address.text && !each->pipe;
    attempt *next = next_due(self);
    ncs_status status = next ? start_attempt(self, next) : NCS_OK;
    if (status) fail_attempt(self, next, status);
    self->next_at = now + (!next_due(self) ? RETRY_INTERVAL : status ? 0 : HEAD_START);
}

static ncs_status dial(dialed_pipe *self, blob **answer) {
    int64_t now = clock_steady();
    LIST_EACH (each, &self->attempts, attempt, in_pipe) follow_lookup(self, each);
    if (now >= self->next_at) start_next(self, now);
    bool any_left = false;
    LIST_EACH (each, &self->attempts, attempt, in_pipe) {
        ncs_status status = each->pipe ? follow_attempt(self, each) : NCS_OK;
        if (!status && each->pipe && each->answer) return choose(self, each, answer);
        if (status) fail_attempt(self, each, status);
        if (status && next_due(self)) self->next_at = now;
        any_left |= each->pipe || each->lookup || each->is_due;
    }
    describe(self);
    if (!any_left || now >= self->give_up_at) return give_up(self, answer);
    wake_in(self, MIN(self->next_at, self->give_up_at) - now);
    return NCS_OK;
}

/* The pipe */

static ncs_status send_frame(transport_pipe *base, blob *frame) {
    dialed_pipe *self = (dialed_pipe *)base;
    if (self->chosen) return pipe_send(self->chosen, frame);
    if (!self->frames.size) wake_in(self, 0);
    buffer_append(&self->frames, (const void *)&frame, sizeof(blob *));
    if (self->frames.failed) return fail_memory();
    blob_retain(frame);
    return NCS_OK;
}

static ncs_status receive(transport_pipe *base, blob **head, blob **tail) {
    dialed_pipe *self = (dialed_pipe *)base;
    if (self->chosen) return pipe_receive(self->chosen, head, tail);
    *head = *tail = NULL;
    return self->frames.size ? dial(self, head) : NCS_OK;
}

static bool hides_input(transport_pipe *base) {
    dialed_pipe *self = (dialed_pipe *)base;
    return self->chosen && pipe_hides_input(self->chosen);
}

static ncs_status check_loss(transport_pipe *base) {
    dialed_pipe *self = (dialed_pipe *)base;
    return self->chosen ? pipe_check_loss(self->chosen) : NCS_OK;
}

static void close_pipe(transport_pipe *base) {
    dialed_pipe *self = (dialed_pipe *)base;
    stop_dialing(self);
    pipe_close(&self->chosen);
    if (base->input_fd >= 0) close(base->input_fd);
    if (base->loss_fd >= 0) close(base->loss_fd);
    free(self);
}

static const pipe_ops dialed_ops = {.send = send_frame,
                                    .receive = receive,
                                    .hides_input = hides_input,
                                    .check_loss = check_loss,
                                    .close = close_pipe};

/* The transport */

static route *find_route(dialer *self, const char *daemon) {
    LIST_EACH (each, &self->routes, route, in_dialer)
        if (strcmp(each->daemon, daemon) == 0) return each;
    route *added = calloc(1, sizeof *added + strlen(daemon) + 1);
    if (!added) return NULL;
    memcpy(added->daemon, daemon, strlen(daemon) + 1);
    list_append(&self->routes, &added->in_dialer);
    return added;
}

/* A pipe's descriptors may not change, so both are epoll sets. */
static ncs_status prepare(dialed_pipe *self, const destination *to) {
    self->base.input_fd = epoll_create1(EPOLL_CLOEXEC);
    self->base.loss_fd = epoll_create1(EPOLL_CLOEXEC);
    self->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    if (self->base.input_fd < 0 || self->base.loss_fd < 0 || self->timer_fd < 0)
        return fail(NCS_SYSTEM, "cannot open a socket: %s", strerror(errno));
    self->route = find_route(self->dialer, *to->service ? to->service : to->endpoint);
    ncs_status status = self->route ? watch(self->base.input_fd, self->timer_fd) : fail_memory();
    for (size_t i = 0; !status && i <= MIN(to->other_count, MAX_ENDPOINTS - 1); i++) {
        const char *each = i ? to->others[i - 1] : to->endpoint;
        /* A later release may advertise kinds of endpoint that this one does not know. */
        status = endpoint_check(each, false);
        if (!status)
            status = add_attempt(self, each, endpoint_has_name(each) ? NULL : each);
        else if (i)
            status = NCS_OK;
    }
    if (!status) describe(self);
    return status;
}

static ncs_status open_pipe(transport *base, const destination *to, transport_pipe **opened) {
    /* One address needs no choice, unless it may lead to a service on another network. */
    if (!to->other_count && !endpoint_has_name(to->endpoint) &&
        (!*to->service || endpoint_is_loopback(to->endpoint)))
        return NCS_UNSUPPORTED;
    dialed_pipe *self = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    self->base.ops = &dialed_ops;
    self->dialer = (dialer *)base;
    self->service = endpoint_from(to->service);
    self->server_key = key_from(to->server_key);
    self->own = *to->own;
    self->knows_instance = identity_read(&self->instance, to->instance.data, to->instance.len);
    self->give_up_at = NEVER;
    list_init(&self->attempts);
    ncs_status status = prepare(self, to);
    if (status)
        close_pipe(&self->base);
    else
        *opened = &self->base;
    return status;
}

static ncs_status decline(transport *base, const listen_options *options, listener **opened) {
    (void)base, (void)options, (void)opened;
    return NCS_UNSUPPORTED;
}

static void close_dialer(transport *base) {
    dialer *self = (dialer *)base;
    lookups_clear(&self->lookups);
    LIST_EACH (each, &self->routes, route, in_dialer) free(each);
    free(self);
}

ncs_status dialer_open(transport **chain) {
    dialer *self = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    self->base = (transport){open_pipe, decline, close_dialer, *chain};
    list_init(&self->routes);
    list_init(&self->lookups);
    *chain = &self->base;
    return NCS_OK;
}
