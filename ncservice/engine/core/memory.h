/* The memory budget for events: what channels hold, and the credit that suppliers have been given.
 *
 * Backlogs may fill three quarters of it. The rest is for channels that hold little, so that a slow
 * consumer stops only the suppliers of its own channel. */
#ifndef ENGINE_MEMORY_H
#define ENGINE_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct memory_budget {
    uint64_t size;      /* --memory */
    uint64_t used;      /* the sum of the accounts */
    uint64_t reserved;  /* credit beyond the suppliers' allowances */
    uint64_t refused;   /* the most credit that a waiting supplier lacks */
    uint64_t kept;      /* the part of `used` that KeepLast holds */
    uint64_t pinned;    /* the part of `used` that is in flight, and so cannot move to disk */
    bool room_was_made; /* here or under another limit, so waiting suppliers should try again */
} memory_budget;

/* One channel's share of the budget. */
typedef struct memory_account {
    memory_budget *budget;
    uint64_t bytes;
    uint64_t kept; /* the part of that which KeepLast holds */
} memory_account;

static inline void memory_charge(memory_account *self, size_t bytes) {
    self->bytes += bytes;
    self->budget->used += bytes;
}

static inline void memory_refund(memory_account *self, size_t bytes) {
    self->bytes -= bytes;
    self->budget->used -= bytes;
    self->budget->room_was_made = true;
}

/* Whether a supplier of the channel may be given `bytes` more credit. */
bool memory_has_room(const memory_account *self, uint64_t bytes);
/* Whether the channel can take a batch that it gave credit for. Credit covers a batch's bytes, but
 * the claims on it can take more than those. */
bool memory_takes_batch(const memory_account *self);

/* How much of `wanted` a busy supplier may have ahead of its need. */
uint64_t memory_spare(const memory_budget *self, uint64_t wanted);
/* What `used` must fall to before the credit that was refused can be given. UINT64_MAX if no
 * supplier waits, or if freeing memory would not help it. */
uint64_t memory_ceiling(const memory_budget *self);
/* Whether consumers should acknowledge without delay, to free memory. */
bool memory_is_tight(const memory_budget *self);

#endif
