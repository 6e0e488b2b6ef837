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
#include "ncservice/etcd/expiry.h"
#include "ncservice/etcd/revoker.h"
#include "ncservice/etcd/standbys.h"
#include "ncservice/etcd/watch.h"

/* A standby reads the key this often, in case its watch has broken. */
#define STANDBY_INTERVAL SECOND
#define RETRY_INTERVAL (100 * MILLISECOND)

/* What ended a term may end this instance's next one too, so the others get the first chance. */
#define BACK_OFF (400 * MILLISECOND)

/* A thread that makes no progress for this long holds up the renewals. The term ends only if it
 * stays hung until the lease has run out. */
#define HANG_TIMEOUT (2 * SECOND)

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
    watch *watch; /* on the leader key; the thread sleeps in it */
    standbys *standbys;

    /* The thread's own. */
    gateway *etcd;
    json_t *key, *value; /* the value is the endpoint, a space and the lock */
    revoker revoker;
    expiry rival_lease;
    int64_t lease_id;        /* 0 unless etcd may have a lease of ours */
    int64_t rival;           /* the term of the last one that was logged */
    int64_t backs_off_until; /* NEVER from being elected until that lease is given up */
    bool answered, complained, is_hung;
    int refusals;

    /* The deadline is on the clock that also runs while the host is suspended. */
    atomic_uint_fast64_t term;
    atomic_int_fast64_t deadline;

    pthread_mutex_t lock; /* guards all below, and changes of the term */
    bool has_rival, closing;
    bool is_serving; /* the service has taken up a term, and has not resigned */
    size_t member;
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
    self->member = gateway_member_index(self->etcd);
    pthread_mutex_unlock(&self->lock);
    eventfd_write(self->descriptor, 1);
}

/* Talking to etcd */

static void note_outcome(election *self, ncs_status status) {
    bool answered = !status || status == NCS_NOT_FOUND;
    if (answered && self->complained)
        log_write(self->options.log, NCS_LOG_INFO, "now using etcd at %s",
                  gateway_member(self->etcd));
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

static json_t *naming_lease(int64_t lease_id) {
    return json_pack("{sI}", "ID", (json_int_t)lease_id);
}

/* Revoking a lease deletes its leader key too. */
static ncs_status revoke_lease(election *self, int64_t lease_id) {
    json_t *answer = NULL;
    ncs_status status = ask(self, "lease/revoke", naming_lease(lease_id), &answer);
    json_decref(answer);
    return status == NCS_NOT_FOUND ? NCS_OK : status;
}

static ncs_status give_up_lease(election *self) {
    ncs_status status = self->lease_id ? revoke_lease(self, self->lease_id) : NCS_OK;
    if (!status) self->lease_id = 0;
    return status;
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

static int64_t raft_term_of(const json_t *answer) {
    return gateway_read_integer(json_object_get(answer, "header"), "raft_term");
}

/* Hangs */

static void check_for_hang(election *self) {
    int64_t now = clock_steady();
    bool disk = progress_stalled_for(self->options.disk, now) >= HANG_TIMEOUT;
    bool loop = progress_stalled_for(self->options.loop, now) >= HANG_TIMEOUT;
    if (self->is_hung == (disk || loop)) return;
    self->is_hung = disk || loop;
    if (self->is_hung)
        log_write(self->options.log, NCS_LOG_WARNING,
                  "%s has made no progress for %d s; until it does, this instance neither renews "
                  "its lease nor stands for election",
                  disk ? "a job on the disk of --data" : "the event loop",
                  (int)(HANG_TIMEOUT / SECOND));
    else
        log_write(self->options.log, NCS_LOG_INFO, "this instance makes progress again");
}

/* Standing by */

static void note_rival(election *self, const json_t *leader) {
    int64_t term = gateway_read_integer(leader, "create_revision");
    if (term == self->rival) return;
    self->rival = term;
    buffer value = {0};
    gateway_read_bytes(leader, "value", &value);
    buffer_append(&value, "", 1);
    const char *text = value.failed ? "" : (const char *)value.data;
    log_write(self->options.log, NCS_LOG_INFO, "standing by, as the instance at %.*s is active",
              (int)strcspn(text, " "), text);
    buffer_free(&value);
    pthread_mutex_lock(&self->lock);
    self->has_rival = true;
    pthread_mutex_unlock(&self->lock);
    eventfd_write(self->descriptor, 1);
}

static bool is_predecessor(const election *self, const json_t *leader) {
    buffer value = {0};
    gateway_read_bytes(leader, "value", &value);
    buffer_append(&value, "", 1);
    const char *lock = value.failed ? NULL : strrchr((const char *)value.data, ' ');
    bool same = lock && *self->options.lock && strcmp(lock + 1, self->options.lock) == 0;
    buffer_free(&value);
    return same;
}

static ncs_status read_rival_lease(election *self, int64_t lease_id, int64_t *pause) {
    lease_reading reading = {.lease_id = lease_id, .asked = lease_clock()};
    json_t *answer = NULL;
    ncs_status status = ask(self, "lease/timetolive", naming_lease(lease_id), &answer);
    reading.answered = lease_clock();
    reading.raft_term = raft_term_of(answer);
    reading.seconds_left = gateway_read_integer(answer, "TTL");
    reading.seconds_granted = gateway_read_integer(answer, "grantedTTL");
    json_decref(answer);
    *pause = expiry_note(&self->rival_lease, &reading);
    return status;
}

/* Another's lease is revoked only on proof that its holder can no longer use it. */
static ncs_status follow_rival(election *self, const json_t *leader, int64_t raft_term,
                               int64_t *pause) {
    int64_t lease_id = gateway_read_integer(leader, "lease");
    bool has_ended = lease_id && is_predecessor(self, leader);
    if (!has_ended && !expiry_is_proven(&self->rival_lease, lease_id, raft_term)) {
        note_rival(self, leader);
        return lease_id ? read_rival_lease(self, lease_id, pause) : NCS_OK;
    }
    *pause = 0;
    ncs_status status = revoke_lease(self, lease_id);
    if (!status)
        log_write(self->options.log, NCS_LOG_INFO, "revoked the lease of %s",
                  has_ended ? "the instance that ran on this --data before"
                            : "the active instance, as it has expired");
    return status;
}

/* We choose the lease's id, so that one whose grant or claim went unanswered can be revoked. */
static ncs_status claim(election *self) {
    identity random;
    ncs_status status = identity_new(&random);
    if (status) return status;
    memcpy(&self->lease_id, random.bytes, sizeof self->lease_id);
    self->lease_id = (self->lease_id & INT64_MAX) | 1;
    revoker_update(&self->revoker, self->lease_id);
    atomic_store(&self->deadline, lease_clock() + self->options.lease);
    json_t *answer = NULL;
    status = ask(self, "lease/grant",
                 json_pack("{sI sI}", "ID", (json_int_t)self->lease_id, "TTL",
                           (json_int_t)(self->options.lease / SECOND)),
                 &answer);
    json_decref(answer);
    if (status) return status;
    status =
        ask(self, "kv/txn",
            json_pack("{s[{sO ss si}] s[{s{sO sO sI}}]}", "compare", "key", self->key, "target",
                      "CREATE", "create_revision", 0, "success", "request_put", "key", self->key,
                      "value", self->value, "lease", (json_int_t)self->lease_id),
            &answer);
    if (json_is_true(json_object_get(answer, "succeeded"))) {
        self->backs_off_until = NEVER;
        set_term(self, (uint64_t)revision_of(answer));
    }
    json_decref(answer);
    return status;
}

static bool may_stand(election *self) {
    pthread_mutex_lock(&self->lock);
    bool may = !self->is_serving && !self->closing && !self->is_hung;
    pthread_mutex_unlock(&self->lock);
    return may;
}

/* Sets the pause before the next look at the key. */
static ncs_status stand(election *self, int64_t *pause) {
    json_t *answer = NULL;
    const json_t *leader = NULL;
    ncs_status status = give_up_lease(self);
    if (!status && self->backs_off_until == NEVER)
        self->backs_off_until = clock_steady() + BACK_OFF;
    if (!status) status = read_leader(self, false, &answer, &leader);
    *pause = STANDBY_INTERVAL;
    if (leader) {
        status = follow_rival(self, leader, raft_term_of(answer), pause);
    } else if (!status && may_stand(self)) {
        *pause = MAX(0, self->backs_off_until - clock_steady());
        if (!*pause) status = claim(self);
    }
    json_decref(answer);
    return status;
}

/* Being active */

static ncs_status renew(election *self, uint64_t term) {
    int64_t asked = lease_clock();
    json_t *answer = NULL;
    ncs_status status = ask(self, "lease/keepalive", naming_lease(self->lease_id), &answer);
    bool lives = gateway_read_integer(json_object_get(answer, "result"), "TTL") > 0;
    json_decref(answer);
    if (status) return status;
    /* A lease that has run out stays lost, as a standby may be about to revoke it. */
    lives = lives && election_time_left(self, term);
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

static instance_role present_role(election *self) {
    if (atomic_load(&self->term)) return INSTANCE_ACTIVE;
    return !self->complained && may_stand(self) ? INSTANCE_STANDBY : INSTANCE_UNFIT;
}

/* Returns when the next turn is due, unless the key changes first. */
static int64_t take_turn(election *self) {
    int64_t began = clock_steady(), pause = 0;
    uint64_t term = atomic_load(&self->term);
    if (term && !election_time_left(self, term)) set_term(self, term = 0);
    revoker_update(&self->revoker, self->lease_id);
    check_for_hang(self);
    if (term && self->is_hung) return began + RETRY_INTERVAL;
    ncs_status status = term ? renew(self, term) : stand(self, &pause);
    watch_follow(self->watch, !self->complained);
    standbys_set_role(self->standbys, present_role(self));
    if (status) return began + RETRY_INTERVAL;
    return atomic_load(&self->term) ? began + renewal_interval(self) : clock_steady() + pause;
}

static bool is_closing(election *self) {
    pthread_mutex_lock(&self->lock);
    bool closing = self->closing;
    pthread_mutex_unlock(&self->lock);
    return closing;
}

static void *run(void *user) {
    election *self = user;
    while (!is_closing(self)) watch_wait(self->watch, take_turn(self));
    /* Past the deadline the lease lapses by itself, so it is worth one try at most. */
    int64_t last_try = MIN(atomic_load(&self->deadline), lease_clock() + CLOSING_TIMEOUT);
    while (give_up_lease(self) && lease_clock() < last_try)
        poll(NULL, 0, RETRY_INTERVAL / MILLISECOND);
    return NULL;
}

/* For the service */

/* NULL when out of memory. */
static json_t *join(const char *first, const char *between, const char *second) {
    buffer text = {0};
    buffer_printf(&text, "%s%s%s", first, between, second);
    json_t *bytes = text.failed ? NULL : gateway_bytes(text.data, text.size);
    buffer_free(&text);
    return bytes;
}

ncs_status election_open(const election_options *options, election **opened) {
    election *self = *opened = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    self->options = *options;
    pthread_mutex_init(&self->lock, NULL);
    self->revoker = (revoker){.etcd = options->etcd, .log = options->log};
    self->key = join(options->etcd->root, "", ETCD_LEADER_KEY);
    self->value = join(options->endpoint, *options->lock ? " " : "", options->lock);
    self->descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    ncs_status status = self->descriptor < 0
                            ? fail(NCS_SYSTEM, "cannot create an eventfd: %s", strerror(errno))
                            : NCS_OK;
    if (!status)
        status =
            self->key && self->value ? gateway_open(options->etcd, &self->etcd) : fail_memory();
    if (!status) status = watch_open(self->etcd, self->key, &self->watch);
    if (!status)
        status = standbys_open(options->etcd, options->endpoint, options->lock, &self->standbys);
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
    pthread_mutex_unlock(&old->lock);
    if (old->started) {
        watch_interrupt(old->watch);
        pthread_join(old->thread, NULL);
    }
    revoker_stop(&old->revoker);
    standbys_close(&old->standbys);
    watch_close(&old->watch);
    gateway_close(&old->etcd);
    json_decref(old->key);
    json_decref(old->value);
    if (old->descriptor >= 0) close(old->descriptor);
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
    *now = (election_state){atomic_load(&self->term), self->has_rival, self->member};
    self->is_serving |= now->term != 0;
    ncs_status status = self->fatal.status ? failure_restore(&self->fatal) : NCS_OK;
    pthread_mutex_unlock(&self->lock);
    return status;
}

int64_t election_time_left(const election *self, uint64_t term) {
    /* In this order, as the next term's deadline is set only after this term is over. */
    int64_t left = atomic_load(&self->deadline) - lease_clock();
    return atomic_load(&self->term) == term ? MAX(left, 0) : 0;
}

json_t *election_standbys(const election *self) {
    return standbys_report(self->standbys);
}

void election_resign(election *self, uint64_t term) {
    pthread_mutex_lock(&self->lock);
    if (atomic_load(&self->term) == term) atomic_store(&self->term, 0);
    self->is_serving = false;
    pthread_mutex_unlock(&self->lock);
    watch_interrupt(self->watch);
}
