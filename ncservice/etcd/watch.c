/* Keeps a streaming request open on etcd's gateway, and takes whatever it sends as news. */
#include "ncservice/etcd/watch.h"

#include <curl/curl.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/macros.h"

/* A refusal is news too, so without this pause it would be asked for again at once. */
#define RESTART_INTERVAL (500 * MILLISECOND)

struct watch {
    const gateway *etcd;
    char *request;
    CURLM *multi;
    CURL *stream;       /* NULL while it does not watch */
    const char *member; /* of the stream */
    int64_t restart_at;
    atomic_bool has_news;
};

ncs_status watch_open(const gateway *etcd, json_t *key, watch **opened) {
    watch *self = *opened = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    json_t *request = json_pack("{s{sO}}", "create_request", "key", key);
    self->etcd = etcd;
    self->request = json_dumps(request, JSON_COMPACT);
    self->multi = curl_multi_init();
    json_decref(request);
    if (self->request && self->multi) return NCS_OK;
    watch_close(opened);
    return fail_memory();
}

static void stop(watch *self) {
    if (!self->stream) return;
    curl_multi_remove_handle(self->multi, self->stream);
    curl_easy_cleanup(self->stream);
    self->stream = NULL;
}

void watch_close(watch **self) {
    if (!*self) return;
    stop(*self);
    curl_multi_cleanup((*self)->multi);
    free((*self)->request);
    free(*self);
    *self = NULL;
}

static size_t receive(const char *data, size_t one, size_t size, void *user) {
    (void)data;
    atomic_store(&((watch *)user)->has_news, true);
    return one * size;
}

void watch_follow(watch *self, bool answered) {
    if (!answered || self->member != gateway_member(self->etcd)) stop(self);
    if (!answered || self->stream || clock_steady() < self->restart_at) return;
    self->restart_at = clock_steady() + RESTART_INTERVAL;
    self->member = gateway_member(self->etcd);
    CURL *stream = self->stream = gateway_copy_handle(self->etcd);
    if (!stream) return;
    buffer url = {0};
    buffer_printf(&url, "%s/v3/watch%c", self->member, '\0');
    curl_easy_setopt(stream, CURLOPT_URL, url.failed ? NULL : (const char *)url.data);
    buffer_free(&url);
    curl_easy_setopt(stream, CURLOPT_ERRORBUFFER, NULL);
    curl_easy_setopt(stream, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)-1);
    curl_easy_setopt(stream, CURLOPT_POSTFIELDS, self->request);
    curl_easy_setopt(stream, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(stream, CURLOPT_WRITEDATA, self);
    /* The stream may be silent for months, and a firewall would forget it. */
    curl_easy_setopt(stream, CURLOPT_TCP_KEEPALIVE, 1L);
    if (curl_multi_add_handle(self->multi, stream) != CURLM_OK) stop(self);
}

void watch_wait(watch *self, int64_t deadline) {
    for (;;) {
        int running = 0;
        if (curl_multi_perform(self->multi, &running) != CURLM_OK || !running) stop(self);
        int64_t now = clock_steady();
        if (atomic_exchange(&self->has_news, false) || now >= deadline) return;
        curl_multi_poll(self->multi, NULL, 0, clock_poll_timeout(MIN(deadline, now + SECOND), now),
                        NULL);
    }
}

void watch_interrupt(watch *self) {
    atomic_store(&self->has_news, true);
    curl_multi_wakeup(self->multi);
}
