/* The relay. It takes one request on each connection, and one connection at a time. */
#include "tests/unit/store/etcd_relay.h"

#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/thread.h"
#include "tests/system/tcp.h"

struct etcd_relay {
    char url[32];
    int listener;
    gateway *onward;
    pthread_t thread;

    pthread_mutex_t lock; /* guards all below, and is held for the whole of a request */
    size_t passing;
    fate next;
    buffer kept;
    relay_counts counts;
};

static int listen_on_loopback(char url[32]) {
    struct sockaddr_in address = {0};
    int listener = tcp_listen("127.0.0.1:0");
    assert_int_equal(
        getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}), 0);
    snprintf(url, 32, "http://127.0.0.1:%d", ntohs(address.sin_port));
    return listener;
}

static bool receive_request(FILE *in, char path[64], buffer *body) {
    char line[256];
    size_t size = 0;
    if (!fgets(line, sizeof line, in) || sscanf(line, "POST /v3/%63s", path) != 1) return false;
    while (fgets(line, sizeof line, in) && *line != '\r')
        if (strncasecmp(line, "Content-Length:", 15) == 0) size = strtoul(line + 15, NULL, 10);
    uint8_t *room = buffer_extend(body, size);
    return room && fread(room, 1, size, in) == size;
}

static void send_answer(int connection, int code, const char *text) {
    buffer out = {0};
    buffer_printf(&out, "HTTP/1.1 %d X\r\nConnection: close\r\nContent-Length: %zu\r\n\r\n%s", code,
                  strlen(text), text);
    send(connection, out.data, out.size, MSG_NOSIGNAL);
    buffer_free(&out);
}

static fate judge(etcd_relay *self, bool writes, const buffer *body) {
    if (self->counts.struck) return self->next == FATE_CUT ? FATE_CUT : FATE_PASS;
    if (!writes || self->counts.writes_made < self->passing) return FATE_PASS;
    self->counts.struck = true;
    self->kept.size = 0;
    buffer_append(&self->kept, body->data, body->size);
    return self->next;
}

static void serve(etcd_relay *self, int connection, const char *path, const buffer *body) {
    /* A request that the store has given up must not outlive the plan that it was sent under. */
    if (recv(connection, &(char){0}, 1, MSG_DONTWAIT) == 0) return;
    bool writes = memmem(body->data, body->size, "request_put", 11);
    self->counts.writes += writes;
    self->counts.reads += !writes && strcmp(path, "kv/txn") == 0;
    self->counts.request_bytes += body->size;
    fate chosen = judge(self, writes, body);
    if (chosen == FATE_REFUSE)
        send_answer(connection, 429,
                    "{\"code\":8,\"message\":\"etcdserver: mvcc: database space exceeded\"}");
    json_t *answer = NULL;
    if (chosen == FATE_PASS || chosen == FATE_LOSE_ANSWER)
        gateway_post(self->onward, path, body->data, body->size, NEVER, &answer);
    self->counts.writes_made += writes && json_is_true(json_object_get(answer, "succeeded"));
    char *text = chosen == FATE_PASS ? json_dumps(answer, JSON_COMPACT) : NULL;
    json_decref(answer);
    if (!text) return;
    self->counts.answer_bytes += strlen(text);
    self->counts.largest_answer = MAX(self->counts.largest_answer, strlen(text));
    send_answer(connection, 200, text);
    free(text);
}

static void *run(void *user) {
    etcd_relay *self = user;
    for (int connection; (connection = accept4(self->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
        FILE *in = fdopen(connection, "r");
        if (!in) abort();
        char path[64];
        buffer body = {0};
        if (receive_request(in, path, &body)) {
            pthread_mutex_lock(&self->lock);
            serve(self, connection, path, &body);
            pthread_mutex_unlock(&self->lock);
        }
        buffer_free(&body);
        fclose(in);
    }
    return NULL;
}

int etcd_relay_setup(void **state) {
    etcd_fixture_setup(state);
    etcd_fixture *fixture = *state;
    etcd_relay *self = fixture->relay = calloc(1, sizeof *self);
    if (!self) return -1;
    pthread_mutex_init(&self->lock, NULL);
    self->listener = listen_on_loopback(self->url);
    if (gateway_open(&fixture->options, &self->onward) || thread_start(&self->thread, run, self))
        return -1;
    fixture->options.urls = self->url;
    return etcd_fixture_open(fixture) ? -1 : 0;
}

int etcd_relay_teardown(void **state) {
    etcd_fixture *fixture = *state;
    etcd_relay *self = fixture->relay;
    store_close(&fixture->store);
    shutdown(self->listener, SHUT_RDWR);
    pthread_join(self->thread, NULL);
    close(self->listener);
    gateway_close(&self->onward);
    buffer_free(&self->kept);
    pthread_mutex_destroy(&self->lock);
    free(self);
    return etcd_fixture_teardown(state);
}

void etcd_relay_plan(etcd_fixture *self, size_t passing, fate next) {
    etcd_relay *relay = self->relay;
    pthread_mutex_lock(&relay->lock);
    relay->passing = passing;
    relay->next = next;
    relay->counts = (relay_counts){0};
    pthread_mutex_unlock(&relay->lock);
}

relay_counts etcd_relay_counts(etcd_fixture *self) {
    pthread_mutex_lock(&self->relay->lock);
    relay_counts counts = self->relay->counts;
    pthread_mutex_unlock(&self->relay->lock);
    return counts;
}

bool etcd_relay_deliver(etcd_fixture *self) {
    etcd_relay *relay = self->relay;
    pthread_mutex_lock(&relay->lock);
    json_t *request = json_loadb((const char *)relay->kept.data, relay->kept.size, 0, NULL);
    pthread_mutex_unlock(&relay->lock);
    json_t *answer = etcd_fixture_call(self, "kv/txn", request);
    bool made = json_is_true(json_object_get(answer, "succeeded"));
    json_decref(answer);
    return made;
}
