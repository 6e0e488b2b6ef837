/* Elects the active instance of a service through etcd: one thread claims the leader key, renews
 * its lease, or stands by. */
#include "ncservice/etcd/election.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/identity.h"
#include "base/macros.h"
#include "base/thread.h"

#define STANDBY_INTERVAL (200 * MILLISECOND)
#define RETRY_INTERVAL (100 * MILLISECOND)

/* What ended a term may end this instance's next one too, so the others get the first chance. */
#define BACK_OFF (2 * STANDBY_INTERVAL)

/* A lease is renewed this often, and a call that takes as long is tried on the next member. However
 * long the lease, neither a stop nor the news of a deleted key should have to wait long. */
enum { RENEWALS_PER_LEASE = 5 };
#define MAX_RENEWAL_INTERVAL (2 * SECOND)

/* How long closing keeps trying to give the lease up: enough for etcd to replace a leader. */
#define CLOSING_TIMEOUT (5 * SECOND)

/* Refusals in a row, from one member after another, by which the set-up is known to be wrong. */
enum { MAX_REFUSALS = 8 };

struct election {
    election_options options;
    pthread_t thread;
    bool started;
    int descriptor;

    /* The thread's own. */
    gateway *etcd;
    json_t *key;
    int64_t lease_id;        /* 0 unless etcd may have a lease of ours */
    int64_t rival;           /* the term of the last one that was logged */
    int64_t backs_off_until; /* NEVER from being elected until that lease is given up */
    bool answered, complained;
    int refusals;

    /* The deadline is on the clock that also runs while the host is suspended. */
    atomic_uint_fast64_t term;
    atomic_int_fast64_t deadline;

    pthread_mutex_t lock; /* guards all below, and changes of the term */
    pthread_cond_t wanted;
    bool has_rival, closing;
    failure fatal;
};

static int64_t lease_clock(void) {
    return clock_read(CLOCK_BOOTTIME);
}

static int64_t renewal_interval(const election *self) {
    return MIN(self->options.lease / RENEWALS_PER_LEASE, MAX_RENEWAL_INTERVAL);
}

static void set_term(election *self, uint64_t term) {
    pthread_mutex_lock(&self->lock);
    atomic_store(&self->term, term);
    pthread_mutex_unlock(&self->lock);
    eventfd_write(self->descriptor, 1);
}

/* Talking to etcd */

static void note_outcome(election *self, ncs_status status) {
    bool answered = !status || status == NCS_NOT_FOUND;
    if (answered && self->complained)
        log_write(self->options.log, NCS_LOG_INFO, "etcd answers again");
    self->answered |= answered;
    self->refusals = status == NCS_DENIED || status == NCS_INVALID ? self->refusals + 1 : 0;
    if (!self->answered && self->refusals == MAX_REFUSALS) {
        pthread_mutex_lock(&self->lock);
        self->fatal = failure_keep(status);
        pthread_mutex_unlock(&self->lock);
        eventfd_write(self->descriptor, 1);
    }
    if (!answered && !self->complained)
        log_write(self->options.log, NCS_LOG_WARNING, "%s; trying again", ncs_last_error());
    self->complained = !answered;
}

static ncs_status ask(election *self, const char *path, json_t *request, json_t **answer) {
    int64_t deadline = clock_steady() + renewal_interval(self);
    ncs_status status = gateway_call(self->etcd, path, request, deadline, answer);
    note_outcome(self, status);
    return status;
}

static json_t *naming_the_lease(const election *self) {
    return json_pack("{sI}", "ID", (json_int_t)self->lease_id);
}

/* Revoking the lease deletes the leader key too. */
static ncs_status revoke_lease(election *self) {
    json_t *answer = NULL;
    ncs_status status =
        self->lease_id ? ask(self, "lease/revoke", naming_the_lease(self), &answer) : NCS_OK;
    json_decref(answer);
    if (status && status != NCS_NOT_FOUND) return status;
    self->lease_id = 0;
    return NCS_OK;
}

/* A `local` read needs no quorum, and may be behind. */
static ncs_status read_leader(election *self, bool local, json_t **answer, const json_t **leader) {
    ncs_status status = ask(self, "kv/range",
                            json_pack("{sO sb}", "key", self->key, "serializable", local), answer);
    *leader = json_array_get(json_object_get(*answer, "kvs"), 0);
    return status;
}

static int64_t revision_of(const json_t *answer) {
    return gateway_read_integer(json_object_get(answer, "header"), "revision");
}

/* Standing by */

static void note_rival(election *self, const json_t *leader) {
    int64_t term = gateway_read_integer(leader, "create_revision");
    if (term == self->rival) return;
    self->rival = term;
    buffer endpoint = {0};
    gateway_read_bytes(leader, "value", &endpoint);
    log_write(self->options.log, NCS_LOG_INFO, "standing by, as the instance at %.*s is active",
              (int)endpoint.size, endpoint.size ? (const char *)endpoint.data : "");
    buffer_free(&endpoint);
    pthread_mutex_lock(&self->lock);
    self->has_rival = true;
    pthread_mutex_unlock(&self->lock);
    eventfd_write(self->descriptor, 1);
}

/* We choose the lease's id, so that one whose grant or claim went unanswered can be revoked. */
static ncs_status claim(election *self) {
    identity random;
    ncs_status status = identity_new(&random);
    if (status) return status;
    memcpy(&self->lease_id, random.bytes, sizeof self->lease_id);
    self->lease_id = (self->lease_id & INT64_MAX) | 1;
    atomic_store(&self->deadline, lease_clock() + self->options.lease);
    json_t *answer = NULL;
    status = ask(self, "lease/grant",
                 json_pack("{sI sI}", "ID", (json_int_t)self->lease_id, "TTL",
                           (json_int_t)(self->options.lease / SECOND)),
                 &answer);
    json_decref(answer);
    if (status) return status;
    const char *endpoint = self->options.endpoint;
    status = ask(self, "kv/txn",
                 json_pack("{s[{sO ss si}] s[{s{sO so sI}}]}", "compare", "key", self->key,
                           "target", "CREATE", "create_revision", 0, "success", "request_put",
                           "key", self->key, "value", gateway_bytes(endpoint, strlen(endpoint)),
                           "lease", (json_int_t)self->lease_id),
                 &answer);
    if (json_is_true(json_object_get(answer, "succeeded"))) {
        self->backs_off_until = NEVER;
        set_term(self, (uint64_t)revision_of(answer));
    }
    json_decref(answer);
    return status;
}

static ncs_status stand(election *self) {
    json_t *answer = NULL;
    const json_t *leader = NULL;
    ncs_status status = revoke_lease(self);
    if (!status && self->backs_off_until == NEVER)
        self->backs_off_until = clock_steady() + BACK_OFF;
    if (!status) status = read_leader(self, false, &answer, &leader);
    if (leader) note_rival(self, leader);
    if (!status && !leader && clock_steady() >= self->backs_off_until) status = claim(self);
    json_decref(answer);
    return status;
}

/* Being active */

static ncs_status renew(election *self, uint64_t term) {
    int64_t asked = lease_clock();
    json_t *answer = NULL;
    ncs_status status = ask(self, "lease/keepalive", naming_the_lease(self), &answer);
    bool lives = gateway_read_integer(json_object_get(answer, "result"), "TTL") > 0;
    json_decref(answer);
    if (status) return status;
    if (lives) atomic_store(&self->deadline, asked + self->options.lease);
    /* An operator may have deleted the key, which leaves the lease alive. */
    const json_t *leader = NULL;
    if (lives && !read_leader(self, true, &answer, &leader)) {
        lives = revision_of(answer) < (int64_t)term ||
                gateway_read_integer(leader, "create_revision") == (int64_t)term;
        json_decref(answer);
    }
    if (!lives) set_term(self, 0);
    return NCS_OK;
}

static void *run(void *user) {
    election *self = user;
    for (bool closing = false; !closing;) {
        int64_t began = clock_steady();
        uint64_t term = atomic_load(&self->term);
        if (term && !election_time_left(self, term)) set_term(self, term = 0);
        ncs_status status = term ? renew(self, term) : stand(self);
        int64_t next = began + (status ? RETRY_INTERVAL
                                : term ? renewal_interval(self)
                                       : STANDBY_INTERVAL);
        pthread_mutex_lock(&self->lock);
        while (!self->closing && atomic_load(&self->term) == term &&
               wait_until(&self->wanted, &self->lock, next)) {
        }
        closing = self->closing;
        pthread_mutex_unlock(&self->lock);
    }
    /* Past the deadline the lease lapses by itself, so it is worth one try at most. */
    int64_t last_try = MIN(atomic_load(&self->deadline), lease_clock() + CLOSING_TIMEOUT);
    while (revoke_lease(self) && lease_clock() < last_try)
        poll(NULL, 0, RETRY_INTERVAL / MILLISECOND);
    return NULL;
}

/* For the service */

ncs_status election_open(const election_options *options, election **opened) {
    election *self = *opened = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    self->options = *options;
    pthread_mutex_init(&self->lock, NULL);
    steady_cond_init(&self->wanted);
    buffer key = {0};
    buffer_printf(&key, "%s" ETCD_LEADER_KEY, options->etcd->root);
    self->key = key.failed ? NULL : gateway_bytes(key.data, key.size);
    buffer_free(&key);
    self->descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    ncs_status status = self->descriptor < 0
                            ? fail(NCS_SYSTEM, "cannot create an eventfd: %s", strerror(errno))
                            : NCS_OK;
    if (!status) status = self->key ? gateway_open(options->etcd, &self->etcd) : fail_memory();
    if (!status) status = thread_start(&self->thread, run, self);
    self->started = !status;
    if (status) election_close(opened);
    return status;
}

void election_close(election **self) {
    election *old = *self;
    if (!old) return;
    pthread_mutex_lock(&old->lock);
    old->closing = true;
    pthread_cond_signal(&old->wanted);
    pthread_mutex_unlock(&old->lock);
    if (old->started) pthread_join(old->thread, NULL);
    gateway_close(&old->etcd);
    json_decref(old->key);
    if (old->descriptor >= 0) close(old->descriptor);
    pthread_cond_destroy(&old->wanted);
    pthread_mutex_destroy(&old->lock);
    free(old);
    *self = NULL;
}

int election_descriptor(const election *self) {
    return self->descriptor;
}

ncs_status election_read_state(election *self, election_state *now) {
    eventfd_t changes = 0;
    eventfd_read(self->descriptor, &changes);
    pthread_mutex_lock(&self->lock);
    *now = (election_state){atomic_load(&self->term), self->has_rival};
    ncs_status status = self->fatal.status ? failure_restore(&self->fatal) : NCS_OK;
    pthread_mutex_unlock(&self->lock);
    return status;
}

int64_t election_time_left(const election *self, uint64_t term) {
    /* In this order, as the next term's deadline is set only after this term is over. */
    int64_t left = atomic_load(&self->deadline) - lease_clock();
    return atomic_load(&self->term) == term ? MAX(left, 0) : 0;
}

void election_resign(election *self, uint64_t term) {
    pthread_mutex_lock(&self->lock);
    if (atomic_load(&self->term) == term) atomic_store(&self->term, 0);
    pthread_cond_signal(&self->wanted);
    pthread_mutex_unlock(&self->lock);
}
