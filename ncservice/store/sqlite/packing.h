/* Moves small batch rows that have stayed for a while into blocks. */
#ifndef STORE_SQLITE_PACKING_H
#define STORE_SQLITE_PACKING_H

#include "ncservice/store/sqlite/block.h"
#include "ncservice/store/sqlite/edit.h"

/* Call it for each batch row that is inserted. */
void packing_note(database *in, const storage_row *row);

/* The steady time from which packing_step has work, or NEVER. */
int64_t packing_due(const database *in);

/* Packs some of one channel's rows, in one short transaction. */
ncs_status packing_step(database *in);

/* Stores the block, if it has rows. Gives an SQLite result code. */
int packing_insert(edit *change, const block *rows);

#endif
