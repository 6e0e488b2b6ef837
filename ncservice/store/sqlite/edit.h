/* An edit is one transaction on the SQLite file. It inserts and deletes rows, works around damage,
 * and keeps the channels' accounts. All calls but the first give an SQLite result code. */
#ifndef STORE_SQLITE_EDIT_H
#define STORE_SQLITE_EDIT_H

#include "ncservice/store/sqlite/row.h"

typedef struct edit {
    database *to;
    buffer damaged; /* the rows that earlier attempts failed on */
    bool lost_index[TABLE_COUNT];
    bool learned; /* this attempt found damage that the next will avoid */
} edit;

/* Calls `work` in a transaction, and commits unless it fails. It may be called again after a
 * rollback, and must then start afresh. */
ncs_status edit_run(database *to, int (*work)(edit *self, void *user), void *user);

/* As cursor_next, with a failure in the cursor's code. */
const cursor_entry *edit_next(edit *self, key_cursor *keys);

/* As row_fetch and row_fetch_size. */
int edit_fetch(edit *self, const row_table *on, const cursor_entry *entry, storage_row *row);
int edit_fetch_size(edit *self, const row_table *on, const cursor_entry *entry, uint64_t *size);

/* `size` is set as by edit_fetch_size, and may be NULL. */
int edit_delete(edit *self, const row_table *on, const cursor_entry *entry, uint64_t *size);
int edit_delete_span(edit *self, const row_table *on, key_span span);

/* No row may have that key. */
int edit_insert(edit *self, const row_table *on, const storage_row *row);

#endif
