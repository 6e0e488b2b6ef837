/* A TCP relay on a thread of its own. */
#include "tests/system/relay.h"

#include "base/clock.h"
#include "base/macros.h"
#include "tests/system/task.h"
#include "tests/system/tcp.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MAX_SOCKETS = 256, POLL_MS = 2 };

/* A link with a limited rate takes no more bytes while it has this much to carry. */
#define LINK_BUFFER (20 * MILLISECOND)

typedef struct packet {
    struct packet *next;
    int64_t due;
    size_t size;
    char bytes[];
} packet;

/* What has been read from one socket, and is on its way to the other. */
typedef struct direction {
    packet *first, *last;
    int64_t busy_until;
    bool ended;
    bool unanswered; /* It was held. A server may drop a request if its connection closes. */
} direction;

struct relay {
    const char *_Atomic service_endpoint;
    int listener;
    pthread_t thread; /* unless it runs as a task */
    /* In pairs: a client's at an even place, and the service's after it. */
    struct pollfd sockets[MAX_SOCKETS + 1];
    size_t numbers[MAX_SOCKETS / 2]; /* of each pair, in order of admission */
    direction directions[MAX_SOCKETS];
    atomic_int delay_ms, rate;
    atomic_size_t admitted, deaf_below, forgotten_below, closed_below;
    atomic_size_t socket_count;
    atomic_size_t dropped_bytes, held_bytes;
    uint8_t dropped[RELAY_KEPT_BYTES];
    atomic_int mode;
    atomic_int mode_after_cut;
    atomic_bool cutting;
    atomic_bool stopping;
};

static void drop_first(direction *way) {
    packet *done = way->first;
    way->first = done->next;
    free(done);
}

static void close_socket(relay *r, size_t place) {
    if (r->sockets[place].fd >= 0) close(r->sockets[place].fd);
    r->sockets[place].fd = -1;
    while (r->directions[place].first) drop_first(&r->directions[place]);
    r->directions[place] = (direction){0};
}

static bool is_forgotten(const relay *r, size_t place) {
    return r->numbers[place / 2] < r->forgotten_below;
}

static void close_pair(relay *r, size_t client) {
    close_socket(r, client);
    close_socket(r, client + 1);
    r->socket_count -= 2;
    size_t last = r->socket_count;
    r->numbers[client / 2] = r->numbers[last / 2];
    for (size_t i = 0; i < 2; i++) {
        r->sockets[client + i] = r->sockets[last + i];
        r->directions[client + i] = r->directions[last + i];
        r->directions[last + i] = (direction){0};
    }
}

static void close_all(relay *r) {
    while (r->socket_count > 0) close_pair(r, 0);
}

static void admit(relay *r) {
    int client = accept4(r->listener, NULL, NULL, SOCK_CLOEXEC);
    if (client < 0) return;
    bool welcome = r->mode != RELAY_REFUSE && r->socket_count < MAX_SOCKETS;
    int service = welcome ? tcp_connect(r->service_endpoint) : -1;
    if (service < 0) {
        close(client);
        return;
    }
    r->sockets[r->socket_count] = (struct pollfd){.fd = client, .events = POLLIN};
    r->sockets[r->socket_count + 1] = (struct pollfd){.fd = service, .events = POLLIN};
    r->numbers[r->socket_count / 2] = r->admitted++;
    r->socket_count += 2;
}

/* A reader that is frozen holds up the relay, but not a cut. */
static bool pass_on(relay *r, int to, const char *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t sent = send(to, bytes + done, size - done, MSG_NOSIGNAL | MSG_DONTWAIT);
        if (sent < 0 && (errno != EAGAIN || r->cutting || r->stopping)) return false;
        if (sent < 0)
            poll(&(struct pollfd){.fd = to, .events = POLLOUT}, 1, POLL_MS);
        else
            done += (size_t)sent;
    }
    return true;
}

static bool delay(relay *r, direction *way, const char *bytes, size_t size) {
    packet *added = malloc(sizeof *added + size);
    if (!added) return false;
    int rate = r->rate;
    way->busy_until =
        MAX(way->busy_until, clock_steady()) + (rate ? (int64_t)size * SECOND / rate : 0);
    *added = (packet){.due = way->busy_until + r->delay_ms * MILLISECOND, .size = size};
    memcpy(added->bytes, bytes, size);
    *(way->first ? &way->last->next : &way->first) = added;
    way->last = added;
    return true;
}

static bool is_held(const relay *r, size_t from) {
    return from % 2 == 0 && r->mode == RELAY_HOLD_TO_SERVICE;
}

/* Passes on what is due, and decides whether to read more. False once the pair is to be closed. */
static bool advance(relay *r, size_t from) {
    direction *way = &r->directions[from];
    int64_t now = clock_steady();
    if (r->numbers[from / 2] < r->closed_below) return false;
    for (; way->first && way->first->due <= now && !is_held(r, from); drop_first(way))
        if (!is_forgotten(r, from) &&
            !pass_on(r, r->sockets[from ^ 1].fd, way->first->bytes, way->first->size))
            return false;
    r->sockets[from].events = way->ended || way->busy_until > now + LINK_BUFFER ? 0 : POLLIN;
    return !way->ended || way->first || way->unanswered;
}

static bool forward(relay *r, size_t from) {
    if (from % 2 == 1 && r->mode == RELAY_HOLD_TO_CLIENTS) return true;
    char bytes[16384];
    direction *way = &r->directions[from];
    int rate = r->rate;
    size_t most = rate ? MIN(sizeof bytes, (size_t)rate / 100 + 1) : sizeof bytes;
    ssize_t size = recv(r->sockets[from].fd, bytes, most, 0);
    if (is_forgotten(r, from)) {
        if (size <= 0) close_socket(r, from);
        return true;
    }
    way->ended = size <= 0;
    if (way->ended) return way->first || way->unanswered;
    r->directions[from ^ 1].unanswered = false;
    if (is_held(r, from)) {
        way->unanswered = true;
        r->held_bytes += (size_t)size;
        return delay(r, way, bytes, (size_t)size);
    }
    bool deaf = from % 2 == 1 && r->numbers[from / 2] < r->deaf_below;
    if (deaf || r->mode == (from % 2 == 0 ? RELAY_DROP_TO_SERVICE : RELAY_DROP_TO_CLIENTS)) {
        size_t kept = MIN(r->dropped_bytes, sizeof r->dropped);
        memcpy(r->dropped + kept, bytes, MIN((size_t)size, sizeof r->dropped - kept));
        r->dropped_bytes += (size_t)size;
        return true;
    }
    if (rate || r->delay_ms || way->first) return delay(r, way, bytes, (size_t)size);
    return pass_on(r, r->sockets[from ^ 1].fd, bytes, (size_t)size);
}

static void relay_once(relay *r) {
    size_t count = r->socket_count;
    for (size_t i = 0; i < count; i++) {
        if (advance(r, i)) continue;
        close_pair(r, i - i % 2);
        return;
    }
    r->sockets[count] = (struct pollfd){.fd = r->listener, .events = POLLIN};
    if (poll(r->sockets, count + 1, POLL_MS) <= 0) return;
    for (size_t i = 0; i < count; i++) {
        if (r->sockets[i].revents && !forward(r, i)) {
            close_pair(r, i - i % 2);
            return;
        }
    }
    if (r->sockets[count].revents) admit(r);
}

static ncs_status run_relay(void *object) {
    relay *r = object;
    while (!r->stopping) {
        if (r->cutting) {
            close_all(r);
            r->mode = r->mode_after_cut;
            r->cutting = false;
        }
        relay_once(r);
    }
    close_all(r);
    close(r->listener);
    return NCS_OK;
}

static bool stop_relay(void *object) {
    relay *r = object;
    r->stopping = true;
    return true;
}

static relay *relay_new(site *s, const char *front, const char *service) {
    relay *r = site_alloc(s, sizeof *r);
    r->service_endpoint = service;
    r->listener = tcp_listen(front);
    require(r->listener >= 0);
    return r;
}

static void *run_thread(void *r) {
    run_relay(r);
    return NULL;
}

static bool end_thread(void *object) {
    relay *r = object;
    return stop_relay(r) && pthread_join(r->thread, NULL) == 0;
}

relay *relay_start_for_daemons(site *s, const char *front, const char *server) {
    relay *r = relay_new(s, front, server);
    require(pthread_create(&r->thread, NULL, run_thread, r) == 0);
    site_defer(s, STAGE_PROCESSES, end_thread, r);
    return r;
}

relay *relay_start(site *s, const char *front, const char *service) {
    site_use_tcp(s);
    relay *r = relay_new(s, front, service);
    site_defer(s, STAGE_UNBLOCK, stop_relay, r);
    task_start(s, run_relay, r);
    return r;
}

relay *relay_start_with_service(site *s, const char *grace) {
    const char *front = site_reserve_endpoint(s);
    site_start_service(s, ARGS("--advertise", front, "--grace", grace));
    return relay_start(s, front, s->service_endpoint);
}

void relay_restart_service(relay *r, site *s) {
    site_restart_service(s);
    r->service_endpoint = s->service_endpoint;
}

void relay_deafen(relay *r) {
    r->deaf_below = r->admitted;
}

void relay_shape(relay *r, int delay_ms, int bytes_per_second) {
    r->delay_ms = delay_ms;
    r->rate = bytes_per_second;
}

void relay_forget(relay *r) {
    r->forgotten_below = r->admitted;
}

void relay_close_forgotten(relay *r) {
    r->closed_below = r->forgotten_below;
}

void relay_set(relay *r, relay_mode mode) {
    r->mode = (int)mode;
}

void relay_cut(relay *r, relay_mode mode) {
    r->mode_after_cut = (int)mode;
    r->cutting = true;
    WAIT_UNTIL(!r->cutting);
}

size_t relay_connections(relay *r) {
    return r->socket_count / 2;
}

size_t relay_admitted(relay *r) {
    return r->admitted;
}

size_t relay_held_bytes(relay *r) {
    return r->held_bytes;
}

size_t relay_dropped_bytes(relay *r) {
    return r->dropped_bytes;
}

const uint8_t *relay_dropped(relay *r) {
    return r->dropped;
}
