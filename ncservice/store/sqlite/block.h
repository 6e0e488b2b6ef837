/* A block holds small batch rows of one channel, all of part 0, as one compressed row. That row's
 * id is the last of theirs, and its part the first. Blocks never overlap, and no key is both in a
 * block and a row of its own. All of this is part of the stored format. */
#ifndef STORE_SQLITE_BLOCK_H
#define STORE_SQLITE_BLOCK_H

#include "ncservice/store/sqlite/row.h"

/* A block's rows, unpacked. Start from {0}. */
typedef struct block {
    buffer rows; /* storage_row, in key order; it holds a reference to each blob */
} block;

/* NULL past the last. */
storage_row *block_row(const block *self, size_t index);

/* Takes the row's blobs over, even if it fails for want of memory. */
bool block_append(block *self, const storage_row *row);

/* Returns whether it had rows in the span. */
bool block_erase(block *self, const key_span *span);

void block_free(block *self);

/* These two give an SQLite result code. What a damaged stored row has lost becomes damaged rows. */
int block_unpack(block *self, const storage_row *stored);
/* It must have rows. The caller releases the stored row's blobs either way. */
int block_pack(const block *self, storage_row *stored);

/* Lists, one at a time, the channel's blocks that end at the key or later. */
void block_seek(key_cursor *keys, const database *in, const storage_key *from);

/* From the first to the last of the rows that the block with this key holds. */
key_span block_span(const storage_key *stored);

#endif
