/* What a store keeps about each channel besides its rows: the bytes that they take, and the spans
 * of batches and last events that were erased but have yet to be deleted. Reads skip those spans.
 *
 * A backend changes accounts along with the rows, stores the changed ones in the same transaction,
 * and then commits or rolls back here too. All calls but accounts_used_by are for its thread. */
#ifndef STORE_ACCOUNTS_H
#define STORE_ACCOUNTS_H

#include <pthread.h>

#include "base/buffer.h"
#include "ncservice/store/key.h"

typedef struct account {
    uint64_t channel;
    uint64_t bytes, committed_bytes;
    buffer erased, committed_erased; /* key_span, in order and apart; the second only if changed */
    list in_changed, in_erasing;

    /* For sqlite/packing.h. These are only hints, so they are not rolled back. */
    uint64_t unpacked_bytes, unpacked_from, unpacked_until, pack_until;
    int64_t pack_at;
    list in_packing;
} account;

typedef struct accounts {
    pthread_mutex_t lock; /* for changes to `all` and to committed_bytes */
    buffer all;           /* pointers, in order of channel */
    list changed;
    list erasing; /* those with erased spans, as of the last commit */
    list packing;
    bool failed; /* memory ran out, so the transaction must be rolled back */
} accounts;

void accounts_init(accounts *self);
void accounts_free(accounts *self);

/* As of the last commit. From any thread. */
uint64_t accounts_used_by(accounts *self, uint64_t channel);

/* NULL if the channel has no rows. */
account *accounts_find(const accounts *self, uint64_t channel);

/* Puts the account among the changed ones, making it if need be. NULL when out of memory. */
account *accounts_change(accounts *self, uint64_t channel);
void accounts_change_all(accounts *self);

void accounts_count(accounts *self, uint64_t channel, uint64_t added, uint64_t freed);

/* Empties every account, as a change. */
void accounts_clear(accounts *self);

/* Adds a span of batches, or of last events, to the erased ones. */
void accounts_hide(accounts *self, key_span span);

/* Takes a span out of the erased ones, because its rows have been deleted or written again. */
void accounts_unhide(accounts *self, key_span span);

bool accounts_is_hidden(const accounts *self, const storage_key *key);

/* Takes from the front of `rest` its first part that is not erased. False if there is none. */
bool accounts_next_visible(const accounts *self, key_span *rest, key_span *visible);

/* The first erased span of the channel whose turn it is. False if there is none. */
bool accounts_next_erased(const accounts *self, key_span *span);

void accounts_commit(accounts *self);
void accounts_roll_back(accounts *self);

/* An empty account is not stored. */
static inline bool account_is_empty(const account *self) {
    return !self->bytes && !self->erased.size;
}

/* The stored form, which docs/internals/stored-format.md describes. Unpacking is a change, and
 * gives false if the size is wrong. */
void account_pack(const account *self, buffer *record);
bool accounts_unpack(accounts *self, uint64_t channel, const uint8_t *record, size_t size);

#endif
