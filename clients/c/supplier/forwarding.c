/* Moving a real-time supplier's events from its ring to its outbox, and the thread that does so. */
#include <inttypes.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include "clients/c/core/callbacks.h"
#include "clients/c/supplier/forwarding.h"

/* Low, but not so low that a busy machine leaves it asleep with the client's lock. */
enum { ADDED_NICENESS = 5 };

/* With this many callbacks outstanding, news of the ring waits, and is later told as one range. */
enum { MAX_NOTICES = 64 };

/* Refuses the events after the outbox's last, up to `last`, and steps over their numbers. */
static void refuse_up_to(ncs_realtime *self, uint64_t last, const char *reason) {
    outbox *events = &self->supplier.outbox;
    uint64_t first = events->published + 1;
    outbox_seal(events);
    events->published = last;
    events->on_fate(events->user, NCS_FATE_REFUSED, first, last - first + 1, reason);
}

static void note_drops_up_to(ncs_realtime *self, uint64_t last) {
    uint64_t known = self->supplier.outbox.published;
    if (last <= known) return;
    self->dropped += last - known;
    refuse_up_to(self, last, "dropped from the full ring to make way for a newer event");
    self->supplier.overflowed = true;
}

void forwarding_note_drops(ncs_realtime *self) {
    note_drops_up_to(self, atomic_load(&self->ring.head));
}

static bool write_event(ncs_realtime *self, const staged_event *staged) {
    ncs_supplier *supplier = &self->supplier;
    size_t size = batch_record_size(staged->envelope_size, staged->body_size);
    bool alone = sending_is_idle(supplier) && !ring_length(&self->ring);
    uint8_t *at = outbox_reserve(&supplier->outbox, size, alone);
    if (!at) return false;
    event_record event = {.offer = staged->offer->id,
                          .index = outbox_index(&supplier->outbox),
                          .time = staged->time,
                          .count = staged->count,
                          .envelope_size = staged->envelope_size,
                          .body_size = staged->body_size};
    memcpy(batch_write_record(at, &event), staged->bytes, event.envelope_size + event.body_size);
    outbox_commit(&supplier->outbox, size);
    attachment *base = &supplier->base;
    if (base->settings->integration_logs)
        client_log(base->client, NCS_LOG_INFO,
                   "supplier \"%s\" published %s number %" PRIu64 " on channel \"%s\"", base->name,
                   ncs_type_name(staged->offer->type), event.count, base->channel);
    /* The clash may be over. The event shares the fate of the new offer. */
    if (staged->offer->verdict == VERDICT_REFUSED) {
        offers_judge(&supplier->offers, staged->offer, VERDICT_OPEN);
        sending_offer(supplier, staged->offer);
    }
    return true;
}

/* False if the ring is empty. */
static bool forward_one(ncs_realtime *self) {
    const attachment *base = &self->supplier.base;
    uint64_t number = 0;
    staged_event *staged = ring_pop(&self->ring, &number);
    if (!staged) return false;
    note_drops_up_to(self, number - 1);
    if (base->phase == PHASE_ENDED)
        refuse_up_to(self, number, base->trouble.text);
    else if (!write_event(self, staged))
        refuse_up_to(self, number, "out of memory");
    ring_release(&self->ring, staged);
    return true;
}

/* Events that cannot be sent stay in the ring, where the overflow policy still applies to them. */
static bool may_forward(const ncs_supplier *supplier) {
    if (supplier->base.phase != PHASE_ATTACHED) return false;
    size_t bytes = supplier->outbox.bytes;
    return !bytes || (bytes < supplier->buffer_size && !*supplier->waiting);
}

void forwarding_run(ncs_realtime *self) {
    ncs_supplier *supplier = &self->supplier;
    uint64_t before = supplier->outbox.published, last = atomic_load(&self->ring.tail);
    while (supplier->outbox.published < last && may_forward(supplier) && forward_one(self)) {
    }
    if (supplier->outbox.published > before) queued_tell_outbox(supplier);
    if (supplier->base.callbacks.queued < MAX_NOTICES) {
        forwarding_note_drops(self);
        queued_tell(supplier, supplier->outbox.published + 1, last);
    }
    if (supplier->outbox.published > before) sending_run(supplier);
}

void forwarding_end(ncs_realtime *self) {
    atomic_store(&self->sealed, true);
    ring_seal(&self->ring);
    while (forward_one(self)) {
    }
    forwarding_note_drops(self);
    queued_tell_outbox(&self->supplier);
}

/* The thread */

/* It inherits the policy of a thread that may well be real-time. Going down needs no privilege, and
 * where it is forbidden all the same, events are still sent. */
static void lower_priority(void) {
    pthread_setschedparam(pthread_self(), SCHED_OTHER, &(struct sched_param){0});
    id_t thread = (id_t)gettid();
    setpriority(PRIO_PROCESS, thread, MAX(getpriority(PRIO_PROCESS, thread), 0) + ADDED_NICENESS);
}

/* It looks at the ring by the clock, as waking it would cost a publisher a system call. */
static void *run(void *realtime) {
    ncs_realtime *self = realtime;
    ncs_client *client = self->supplier.base.client;
    lower_priority();
    client_lock(client);
    while (!atomic_load(&self->sealed)) {
        int64_t due = clock_steady() + self->send_interval;
        pthread_cond_timedwait(&client->sync.changed, &client->sync.lock,
                               &(struct timespec){due / SECOND, due % SECOND});
        forwarding_run(self);
    }
    self->sender.ended = true;
    attachment_release(&self->supplier.base);
    client_thread_end(client);
    return NULL;
}

ncs_status forwarding_start(ncs_realtime *self) {
    attachment *base = &self->supplier.base;
    /* A log line of the sending thread would start the callback thread with its low priority. */
    ncs_status status = callbacks_start(base->client);
    if (!status) status = client_thread_start(base->client, &self->sender, run, self);
    if (!status) base->references++;
    return status;
}
