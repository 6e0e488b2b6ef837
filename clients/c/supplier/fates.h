/* Publish acknowledgements: the fate of each of a supplier's events, the counts, and the callbacks
 * that tell the program.
 *
 * Each event is counted once, as accepted, refused or unknown. on_queued hears of an event at most
 * once, and before its fate. */
#ifndef CLIENT_FATES_H
#define CLIENT_FATES_H

#include "clients/c/core/attachment.h"
#include "clients/c/core/callbacks.h"

typedef struct fates {
    /* Set by the supplier when it opens. The two functions call on_fate and on_queued, on the
     * callback thread; each is NULL if the program has no such callback. */
    attachment *base;
    void (*run_fate)(const callback *fate);
    void (*run_queued)(const callback *queued);

    uint64_t counts[NCS_FATE_UNKNOWN + 1];
    uint64_t last_queued;       /* the newest event that on_queued was told of */
    uint64_t reported;          /* how many dropped events a flush or a finish has failed for */
    char last_drop[ERROR_SIZE]; /* why the last one was dropped */
    bool overflowed;            /* and whether that was for lack of room */
} fates;

/* An outbox_fate_fn, whose `user` is the fates. */
void fates_record(void *user, ncs_fate fate, uint64_t first, uint64_t count, const char *reason);

/* The last events recorded were dropped from a full ring. */
static inline void fates_note_overflow(fates *self) {
    self->overflowed = true;
}

/* Tells on_queued of the events in this range that it has not heard of. */
void fates_report_queued(fates *self, uint64_t first, uint64_t last, const char *reason);

static inline uint64_t fates_dropped(const fates *self) {
    return self->counts[NCS_FATE_REFUSED] + self->counts[NCS_FATE_UNKNOWN];
}

/* The status that fits the last drop. */
ncs_status fates_drop_status(const fates *self);

/* Fails with `status`, saying how many of `published` events were dropped and why. */
ncs_status fates_report_drops(fates *self, ncs_status status, uint64_t published);

#endif
