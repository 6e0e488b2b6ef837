/* The poller, with which one thread waits for many consumers and suppliers. It has no lock: other
 * threads only set its flags and signal its descriptor. */
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/buffer.h"
#include "clients/c/consumer/consumer.h"
#include "clients/c/supplier/supplier.h"

typedef struct poller_entry {
    poll_hook poll_hook;
    ncs_poller *poller;
    attachment *subject; /* with references to it and its client; NULL once it is closed */
    atomic_bool woken;   /* it may have become ready */
    bool watched, ready;
    char channel[];
} poller_entry;

struct ncs_poller {
    int fd;
    atomic_bool signalled, woken;
    buffer entries; /* of pointers */
    unsigned calls; /* under way; a handler or a loss callback may close it */
    bool closed;
};

static size_t count_of(const ncs_poller *self) {
    return self->entries.size / sizeof(poller_entry *);
}

static poller_entry *entry_at(const ncs_poller *self, size_t position) {
    return ((poller_entry **)(void *)self->entries.data)[position];
}

static void signal_descriptor(ncs_poller *self) {
    int saved = errno;
    if (!atomic_exchange(&self->signalled, true)) eventfd_write(self->fd, 1);
    errno = saved;
}

static void mark_woken(poll_hook *watching) {
    poller_entry *one = OWNER_OF(watching, poller_entry, poll_hook);
    atomic_store(&one->woken, true);
    signal_descriptor(one->poller);
}

void ncs_poller_wake(ncs_poller *poller) {
    if (!poller) return;
    atomic_store(&poller->woken, true);
    signal_descriptor(poller);
}

int ncs_poller_fd(const ncs_poller *poller) {
    return poller ? poller->fd : -1;
}

/* Entries */

static ncs_status add(ncs_poller *self, attachment *subject, size_t *position) {
    size_t size = strlen(subject->channel) + 1;
    poller_entry *one = calloc(1, sizeof *one + size);
    if (one) buffer_append(&self->entries, &one, sizeof(void *));
    if (!one || self->entries.failed) {
        self->entries.failed = false;
        free(one);
        return fail_memory();
    }
    *one = (poller_entry){
        .poll_hook.wake = mark_woken, .poller = self, .subject = subject, .watched = true};
    memcpy(one->channel, subject->channel, size);
    attachment_enter(subject);
    if (subject->poll_hook) {
        attachment_leave(subject);
        self->entries.size -= sizeof(void *);
        free(one);
        return fail(NCS_INVALID, "it is already in a poller");
    }
    subject->poll_hook = &one->poll_hook;
    client_unlock(subject->client);
    mark_woken(&one->poll_hook);
    if (position) *position = count_of(self) - 1;
    return NCS_OK;
}

ncs_status ncs_poller_add_consumer(ncs_poller *poller, ncs_consumer *consumer, size_t *position) {
    REQUIRE(poller);
    REQUIRE(consumer);
    if (!consumer->options.polled)
        return fail(NCS_INVALID, "only a consumer opened with `polled` can be in a poller");
    return add(poller, &consumer->base, position);
}

ncs_status ncs_poller_add_supplier(ncs_poller *poller, ncs_supplier *supplier, size_t *position) {
    REQUIRE(poller);
    REQUIRE(supplier);
    return add(poller, &supplier->base, position);
}

static void drop_subject(poller_entry *one) {
    attachment *subject = one->subject;
    if (!subject) return;
    client_lock(subject->client);
    one->subject = NULL;
    subject->poll_hook = NULL;
    attachment_leave(subject);
}

static ncs_status check_position(const ncs_poller *self, size_t position) {
    if (position < count_of(self)) return NCS_OK;
    return fail(NCS_NOT_FOUND, "the poller has no position %zu: it has %zu entries", position,
                count_of(self));
}

ncs_status ncs_poller_watch(ncs_poller *poller, size_t position, bool watched) {
    REQUIRE(poller);
    ncs_status status = check_position(poller, position);
    if (status) return status;
    poller_entry *one = entry_at(poller, position);
    one->watched = watched;
    one->ready &= watched;
    if (watched) mark_woken(&one->poll_hook);
    return NCS_OK;
}

ncs_status ncs_poller_is_ready(const ncs_poller *poller, size_t position, bool *ready) {
    REQUIRE(poller);
    REQUIRE(ready);
    ncs_status status = check_position(poller, position);
    *ready = !status && entry_at(poller, position)->ready;
    return status;
}

ncs_status ncs_poller_is_ready_on(const ncs_poller *poller, const char *channel, size_t index,
                                  bool *ready) {
    REQUIRE(poller);
    REQUIRE(channel);
    REQUIRE(ready);
    size_t found = 0;
    *ready = false;
    for (size_t i = 0; i < count_of(poller); i++)
        if (strcmp(entry_at(poller, i)->channel, channel) == 0 && found++ == index)
            return ncs_poller_is_ready(poller, i, ready);
    return fail(NCS_NOT_FOUND, "the poller has no entry %zu on channel \"%s\": it has %zu there",
                index, channel, found);
}

/* Waiting */

static bool is_ready(attachment *subject) {
    if (!subject->kind->consumes) return supplier_is_ready(supplier_of(subject));
    return runner_has_event(&consumer_of(subject)->runner) || subject->phase == PHASE_ENDED;
}

static bool check_entry(poller_entry *one) {
    bool woken = atomic_exchange(&one->woken, false);
    attachment *subject = one->subject;
    if (!subject || !(woken || one->ready)) return one->ready = false;
    attachment_enter(subject);
    one->ready = one->watched && !subject->closed && is_ready(subject) && !subject->closed;
    bool closed = subject->closed;
    attachment_leave(subject);
    if (closed) drop_subject(one);
    return one->ready;
}

static ncs_status await_entries(ncs_poller *self, int timeout_ms, size_t *count) {
    int64_t deadline = deadline_after(timeout_ms);
    for (*count = 0;;) {
        eventfd_t signals = 0;
        eventfd_read(self->fd, &signals);
        atomic_store(&self->signalled, false);
        for (size_t i = 0; i < count_of(self) && !self->closed; i++)
            *count += check_entry(entry_at(self, i));
        /* The descriptor stays readable for as long as anything is ready. */
        if (*count) signal_descriptor(self);
        if (self->closed) return fail(NCS_CLOSED, "the poller was closed");
        if (atomic_exchange(&self->woken, false))
            return fail(NCS_INTERRUPTED, "the poller was woken");
        if (*count) return NCS_OK;
        int64_t now = clock_steady();
        if (now >= deadline)
            return fail(NCS_TIMEOUT, "nothing became ready within %d ms", MAX(timeout_ms, 0));
        poll(&(struct pollfd){.fd = self->fd, .events = POLLIN}, 1,
             clock_poll_timeout(deadline, now));
    }
}

static ncs_status dispatch_one(poller_entry *one, size_t *count) {
    attachment *subject = one->subject;
    if (!one->ready || !subject || !subject->kind->consumes) return NCS_OK;
    attachment_enter(subject);
    bool no_handler = false;
    size_t handled = runner_call_once(&consumer_of(subject)->runner, &no_handler);
    *count += handled;
    ncs_status status = NCS_OK;
    if (no_handler)
        status =
            fail(NCS_INVALID, "an event on channel \"%s\" has no handler; take it with ncs_receive",
                 one->channel);
    else if (!handled && subject->phase == PHASE_ENDED && !subject->closed)
        status = attachment_explain(subject);
    if (status) one->watched = one->ready = false;
    attachment_leave(subject);
    return status;
}

/* Opening and closing */

static void end_call(ncs_poller *self) {
    if (--self->calls || !self->closed) return;
    for (size_t i = 0; i < count_of(self); i++) {
        poller_entry *one = entry_at(self, i);
        drop_subject(one);
        free(one);
    }
    close(self->fd);
    buffer_free(&self->entries);
    free(self);
}

ncs_status ncs_poller_wait(ncs_poller *poller, int timeout_ms, size_t *count) {
    REQUIRE(poller);
    size_t ready = 0;
    poller->calls++;
    ncs_status status = await_entries(poller, timeout_ms, &ready);
    end_call(poller);
    if (count) *count = ready;
    return status;
}

ncs_status ncs_poller_dispatch(ncs_poller *poller, int timeout_ms, size_t *count) {
    REQUIRE(poller);
    size_t ready = 0, handled = 0;
    poller->calls++;
    ncs_status status = await_entries(poller, timeout_ms, &ready);
    for (size_t i = 0; !status && !poller->closed && i < count_of(poller); i++)
        status = dispatch_one(entry_at(poller, i), &handled);
    end_call(poller);
    if (count) *count = handled;
    return status;
}

ncs_status ncs_poller_open(ncs_poller **poller) {
    REQUIRE(poller);
    *poller = NULL;
    ncs_poller *self = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    self->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (self->fd < 0) {
        free(self);
        return fail(NCS_SYSTEM, "cannot open a poller: %s", strerror(errno));
    }
    *poller = self;
    return NCS_OK;
}

void ncs_poller_close(ncs_poller **poller) {
    if (!poller || !*poller) return;
    ncs_poller *self = *poller;
    *poller = NULL;
    self->closed = true;
    self->calls++;
    end_call(self);
}
