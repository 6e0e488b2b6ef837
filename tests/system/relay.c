/* A TCP relay on a thread of its own. */
#include "tests/system/relay.h"

#include "base/macros.h"
#include "tests/system/task.h"
#include "tests/system/tcp.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MAX_SOCKETS = 64, POLL_MS = 2 };

struct relay {
    const char *_Atomic service_endpoint;
    int listener;
    /* In pairs: a client's at an even place, and the service's after it. */
    struct pollfd sockets[MAX_SOCKETS + 1];
    size_t numbers[MAX_SOCKETS / 2]; /* of each pair, in order of admission */
    atomic_size_t admitted, deaf_below;
    atomic_size_t socket_count;
    atomic_size_t dropped_bytes;
    uint8_t dropped[RELAY_KEPT_BYTES];
    atomic_int mode;
    atomic_int mode_after_cut;
    atomic_bool cutting;
    atomic_bool stopping;
};

static void close_pair(relay *r, size_t client) {
    close(r->sockets[client].fd);
    close(r->sockets[client + 1].fd);
    r->socket_count -= 2;
    size_t last = r->socket_count;
    r->numbers[client / 2] = r->numbers[last / 2];
    r->sockets[client] = r->sockets[last];
    r->sockets[client + 1] = r->sockets[last + 1];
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

static bool forward(relay *r, size_t from) {
    if (from % 2 == 1 && r->mode == RELAY_HOLD_TO_CLIENTS) return true;
    char bytes[16384];
    ssize_t size = recv(r->sockets[from].fd, bytes, sizeof bytes, 0);
    if (size <= 0) return false;
    bool deaf = from % 2 == 1 && r->numbers[from / 2] < r->deaf_below;
    if (deaf || r->mode == (from % 2 == 0 ? RELAY_DROP_TO_SERVICE : RELAY_DROP_TO_CLIENTS)) {
        size_t kept = MIN(r->dropped_bytes, sizeof r->dropped);
        memcpy(r->dropped + kept, bytes, MIN((size_t)size, sizeof r->dropped - kept));
        r->dropped_bytes += (size_t)size;
        return true;
    }
    return pass_on(r, r->sockets[from ^ 1].fd, bytes, (size_t)size);
}

static void relay_once(relay *r) {
    size_t count = r->socket_count;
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

relay *relay_start(site *s, const char *front, const char *service) {
    relay *r = site_alloc(s, sizeof *r);
    r->service_endpoint = service;
    r->listener = tcp_listen(front);
    require(r->listener >= 0);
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

size_t relay_dropped_bytes(relay *r) {
    return r->dropped_bytes;
}

const uint8_t *relay_dropped(relay *r) {
    return r->dropped;
}
