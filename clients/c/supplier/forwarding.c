/* Moving a real-time supplier's events from its ring to its outbox, and the thread that does so. */
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include "clients/c/core/callbacks.h"
#include "clients/c/supplier/forwarding.h"

/* The thread's priority is low, but not so low that a busy machine leaves it asleep while it holds
 * the client's lock. */
enum { ADDED_NICENESS = 5 };

/* With this many callbacks outstanding, those about the ring wait, and later come as one range. */
enum { MAX_CALLBACKS = 64 };

static void note_drops_up_to(ncs_realtime *self, uint64_t last) {
    uint64_t known = self->supplier.outbox.published;
    if (last <= known) return;
    self->dropped += last - known;
    outbox_skip(&self->supplier.outbox, last,
                "dropped from the full ring to make way for a newer event");
    fates_note_overflow(&self->supplier.fates);
}

void forwarding_note_drops(ncs_realtime *self) {
    note_drops_up_to(self, atomic_load(&self->ring.head));
}

static bool write_event(ncs_realtime *self, const staged_event *staged) {
    ncs_supplier *supplier = &self->supplier;
    bool alone = sending_is_idle(&supplier->sending) && !ring_length(&self->ring);
    event_record event = {.offer = staged->offer->id,
                          .time = staged->time,
                          .count = staged->count,
                          .envelope_size = staged->envelope_size,
                          .body_size = staged->body_size};
    uint8_t *at = outbox_append(&supplier->outbox, &event, alone);
    if (!at) return false;
    memcpy(at, staged->bytes, event.envelope_size + event.body_size);
    attachment *base = &supplier->base;
    if (base->settings->integration_logs)
        client_log(base->client, NCS_LOG_INFO, PUBLISHED_LOG_FORMAT, base->name,
                   ncs_type_name(staged->offer->type), event.count, base->channel);
    /* The schema may no longer conflict, so it is offered again. The event shares that fate. */
    if (staged->offer->state == OFFER_REFUSED) {
        offers_set_state(&supplier->offers, staged->offer, OFFER_UNANSWERED);
        sending_offer(&supplier->sending, staged->offer);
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
        outbox_skip(&self->supplier.outbox, number, base->trouble.text);
    else if (!write_event(self, staged))
        outbox_skip(&self->supplier.outbox, number, "out of memory");
    ring_release(&self->ring, staged);
    return true;
}

/* Events that cannot be sent stay in the ring, where the overflow policy still applies to them. */
static bool may_forward(const ncs_supplier *supplier) {
    if (supplier->base.phase != PHASE_ATTACHED) return false;
    size_t bytes = supplier->outbox.bytes;
    return !bytes || (bytes < supplier->sending.buffer_size && !*supplier->sending.held_back);
}

void forwarding_run(ncs_realtime *self) {
    ncs_supplier *supplier = &self->supplier;
    uint64_t before = supplier->outbox.published, last = atomic_load(&self->ring.tail);
    while (supplier->outbox.published < last && may_forward(supplier) && forward_one(self)) {
    }
    if (supplier->outbox.published > before) sending_report_all_queued(&supplier->sending);
    if (supplier->base.callbacks.queued < MAX_CALLBACKS) {
        forwarding_note_drops(self);
        sending_report_queued(&supplier->sending, supplier->outbox.published + 1, last);
    }
    if (supplier->outbox.published > before) sending_run(&supplier->sending);
}

void forwarding_end(ncs_realtime *self) {
    atomic_store(&self->sealed, true);
    ring_seal(&self->ring);
    while (forward_one(self)) {
    }
    forwarding_note_drops(self);
    sending_report_all_queued(&self->supplier.sending);
}

/* The thread */

/* It inherits the policy of a thread that may well be real-time. Going down needs no privilege, and
 * where it is forbidden all the same, events are still sent. */
static void lower_priority(void) {
    pthread_setschedparam(pthread_self(), SCHED_OTHER, &(struct sched_param){0});
    id_t thread = (id_t)gettid();
    setpriority(PRIO_PROCESS, thread, MAX(getpriority(PRIO_PROCESS, thread), 0) + ADDED_NICENESS);
}

/* The thread polls the ring at an interval, as waking it would cost a publisher a system call. */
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
    ncs_status status = callbacks_start(&base->client->callbacks);
    if (!status) status = client_thread_start(base->client, &self->sender, run, self);
    if (!status) base->references++;
    return status;
}
