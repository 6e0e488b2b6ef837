/* The deadlines and the arguments of a client's public calls. */
#include "clients/c/core/client.h"

#include "base/units.h"

/* Deadlines */

call_deadline client_deadline(ncs_client *self, int timeout_ms) {
    return call_deadline_from(clock_steady(), timeout_ms, atomic_load(&self->sync.interrupts));
}

call_deadline client_closing_deadline(ncs_client *self, int timeout_ms) {
    if (!self->closing.begun) return client_deadline(self, timeout_ms);
    return call_deadline_from(self->closing.since, timeout_ms, self->closing.interrupts);
}

/* This may run in a signal handler, so the I/O thread does the waking. */
void ncs_client_interrupt(ncs_client *client) {
    if (!client) return;
    atomic_fetch_add(&client->sync.interrupts, 1);
    io_loop_signal(&client->loop);
}

/* Options */

static ncs_status size_of_struct(const void *theirs, size_t *size) {
    memcpy(size, theirs, sizeof *size);
    if (*size >= sizeof *size && *size <= 4 * KIB) return NCS_OK;
    return fail(NCS_INVALID, "the struct's size is not set; begin it with {.size = sizeof ...}");
}

ncs_status options_read(void *ours, size_t size, const void *theirs) {
    size_t given = 0;
    ncs_status status = theirs ? size_of_struct(theirs, &given) : NCS_OK;
    if (status || !theirs) return status;
    for (size_t i = size; i < given; i++)
        if (((const uint8_t *)theirs)[i])
            return fail(NCS_UNSUPPORTED, "an option is set that libncs " NCS_VERSION " lacks");
    memcpy(ours, theirs, MIN(size, given));
    return NCS_OK;
}

ncs_status options_write(void *theirs, const void *ours, size_t size) {
    size_t given = 0;
    ncs_status status = size_of_struct(theirs, &given);
    if (status) return status;
    memset(theirs, 0, given);
    memcpy(theirs, ours, MIN(size, given));
    memcpy(theirs, &given, sizeof given);
    return NCS_OK;
}
