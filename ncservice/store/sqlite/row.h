/* Fetches one row of the SQLite file, and tells how much of the file it takes. */
#ifndef STORE_SQLITE_ROW_H
#define STORE_SQLITE_ROW_H

#include "ncservice/store/sqlite/cursor.h"

/* The kind of the store's own rows, which the engine never sees: an account in the table `state`,
 * and a block in `batches`. It is part of the stored format. */
#define ROW_OWN_KIND ((storage_kind)17)

/* A bit for each thing that SQLite cannot read of a row, because its pages are damaged. */
enum { ROW_LOST_VALUE = 1, ROW_LOST_PAYLOAD = 2, ROW_LOST_SIZE = 4 };

/* These two give an SQLite result code, and damage is no failure. They do not try what `lost`
 * already names, and add to it what they find. */

/* Verifies the checksums. The caller releases the row's blobs after a success. */
int row_fetch(const row_table *on, const cursor_entry *entry, unsigned *lost, storage_row *row);
/* The same without its payload. */
int row_fetch_value(const row_table *on, const cursor_entry *entry, unsigned *lost,
                    storage_row *row);

/* The size of the value and the payload together, or 0. It reads neither. */
int row_fetch_size(const row_table *on, const cursor_entry *entry, unsigned *lost, uint64_t *size);

static inline size_t row_size(const storage_row *row) {
    return (row->value ? row->value->size : 0) + (row->payload ? row->payload->size : 0);
}

/* The bytes of the file that a row of that size takes among others like it. */
uint64_t row_weight(const database *in, uint64_t size);

#endif
