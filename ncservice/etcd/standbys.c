/* Listing this instance in etcd while it stands by, and reading that list while it is active. */
#include "ncservice/etcd/standbys.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/thread.h"

#define FOLDER "standbys/"

/* The lease is not --etcd-lease, which may be far longer than a dead standby should stay listed. A
 * reading of the list is good for as long. */
#define LEASE (6 * SECOND)
#define INTERVAL SECOND
#define CALL_TIMEOUT (1500 * MILLISECOND)

struct standbys {
    pthread_t thread;
    bool started;
    int wake; /* an eventfd */
    atomic_bool closing;
    _Atomic instance_role role;

    /* The thread's own. */
    gateway *etcd;
    json_t *first, *end; /* the range of all standbys' keys */
    json_t *key, *value;
    int64_t lease_id; /* 0 until one is granted, and once it is known to have lapsed */
    bool is_listed;

    pthread_mutex_t lock; /* guards all below */
    json_t *endpoints;    /* NULL while they are unknown */
    int64_t read_at;
};

/* Gives the answer, or NULL for a failure. The election logs those, as it asks the same etcd. */
static json_t *ask(standbys *self, const char *path, json_t *request) {
    json_t *answer = NULL;
    gateway_call(self->etcd, path, request, clock_steady() + CALL_TIMEOUT, &answer);
    return answer;
}

/* Standing by */

static void renew_lease(standbys *self) {
    json_t *answer =
        ask(self, "lease/keepalive", json_pack("{sI}", "ID", (json_int_t)self->lease_id));
    if (answer && gateway_read_integer(json_object_get(answer, "result"), "TTL") <= 0)
        self->lease_id = 0;
    json_decref(answer);
}

static void stay_listed(standbys *self) {
    if (self->lease_id) renew_lease(self);
    if (!self->lease_id) {
        json_t *answer =
            ask(self, "lease/grant", json_pack("{sI}", "TTL", (json_int_t)(LEASE / SECOND)));
        self->lease_id = gateway_read_integer(answer, "ID");
        self->is_listed = false;
        json_decref(answer);
    }
    if (!self->lease_id || self->is_listed) return;
    json_t *answer = ask(self, "kv/put",
                         json_pack("{sO sO sI}", "key", self->key, "value", self->value, "lease",
                                   (json_int_t)self->lease_id));
    self->is_listed = answer != NULL;
    json_decref(answer);
}

/* Being active */

static json_t *endpoint_in(const json_t *entry) {
    buffer value = {0};
    gateway_read_bytes(entry, "value", &value);
    buffer_append(&value, "", 1);
    char text[ERROR_SIZE];
    if (!value.failed) text_escape(text, sizeof text, (const char *)value.data);
    json_t *endpoint = value.failed ? NULL : json_string(text);
    buffer_free(&value);
    return endpoint;
}

/* This instance's own key outlasts its election by a few seconds, and is left out. */
static json_t *endpoints_in(const standbys *self, const json_t *answer) {
    json_t *endpoints = json_array(), *entry = NULL;
    size_t i = 0;
    json_array_foreach (json_object_get(answer, "kvs"), i, entry) {
        if (json_equal(json_object_get(entry, "key"), self->key) ||
            json_array_append_new(endpoints, endpoint_in(entry)) == 0)
            continue;
        json_decref(endpoints);
        return NULL;
    }
    return endpoints;
}

static void read_list(standbys *self) {
    int64_t asked = clock_steady();
    json_t *answer =
        ask(self, "kv/range", json_pack("{sO sO}", "key", self->first, "range_end", self->end));
    if (!answer) return;
    json_t *endpoints = endpoints_in(self, answer);
    json_decref(answer);
    pthread_mutex_lock(&self->lock);
    json_decref(self->endpoints);
    self->endpoints = endpoints;
    self->read_at = asked;
    pthread_mutex_unlock(&self->lock);
}

static void *run(void *user) {
    standbys *self = user;
    while (!atomic_load(&self->closing)) {
        int64_t due = clock_steady() + INTERVAL;
        instance_role role = atomic_load(&self->role);
        if (role == INSTANCE_STANDBY) stay_listed(self);
        if (role == INSTANCE_ACTIVE) read_list(self);
        struct pollfd woken = {.fd = self->wake, .events = POLLIN};
        if (poll(&woken, 1, clock_poll_timeout(due, clock_steady())) > 0)
            eventfd_read(self->wake, &(eventfd_t){0});
    }
    return NULL;
}

/* For the election */

static bool name_keys(standbys *self, const char *root, const char *endpoint, const char *lock) {
    buffer name = {0};
    buffer_printf(&name, "%s" FOLDER "%c", root, '\0');
    if (!name.failed) {
        self->end = gateway_prefix_end((const char *)name.data);
        self->first = gateway_bytes(name.data, --name.size);
    }
    buffer_printf(&name, "%s%s%s", endpoint, *lock ? " " : "", lock);
    if (!name.failed) self->key = gateway_bytes(name.data, name.size);
    buffer_free(&name);
    self->value = gateway_bytes(endpoint, strlen(endpoint));
    return self->first && self->end && self->key && self->value;
}

ncs_status standbys_open(const etcd_options *etcd, const char *endpoint, const char *lock,
                         standbys **opened) {
    standbys *self = *opened = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    pthread_mutex_init(&self->lock, NULL);
    self->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    ncs_status status =
        self->wake < 0 ? fail(NCS_SYSTEM, "cannot create an eventfd: %s", strerror(errno)) : NCS_OK;
    if (!status && !name_keys(self, etcd->root, endpoint, lock)) status = fail_memory();
    if (!status) status = gateway_open(etcd, &self->etcd);
    if (!status) status = thread_start(&self->thread, run, self);
    self->started = !status;
    if (status) standbys_close(opened);
    return status;
}

void standbys_close(standbys **self) {
    standbys *old = *self;
    if (!old) return;
    if (old->started) {
        atomic_store(&old->closing, true);
        gateway_abort(old->etcd);
        eventfd_write(old->wake, 1);
        pthread_join(old->thread, NULL);
    }
    gateway_close(&old->etcd);
    json_decref(old->first);
    json_decref(old->end);
    json_decref(old->key);
    json_decref(old->value);
    json_decref(old->endpoints);
    if (old->wake >= 0) close(old->wake);
    pthread_mutex_destroy(&old->lock);
    free(old);
    *self = NULL;
}

void standbys_set_role(standbys *self, instance_role role) {
    if (atomic_exchange(&self->role, role) != role) eventfd_write(self->wake, 1);
}

json_t *standbys_report(standbys *self) {
    pthread_mutex_lock(&self->lock);
    bool is_known = self->endpoints && clock_steady() - self->read_at < LEASE;
    json_t *report = is_known ? json_deep_copy(self->endpoints) : json_null();
    pthread_mutex_unlock(&self->lock);
    return report;
}
