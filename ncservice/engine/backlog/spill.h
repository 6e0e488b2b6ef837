/* Keeping within the memory budget by moving the oldest batches to disk. */
#ifndef ENGINE_SPILL_H
#define ENGINE_SPILL_H

#include "ncservice/engine/state.h"

/* Puts an entry in line to leave memory: one that was just accepted, or just read back. */
void spill_line_up(entry *batch);

/* The entry's write is over, whether or not it is now stored. */
void spill_note_written(entry *batch);

/* Frees what is stored, and has more written, if memory is short. */
void spill_run(engine *owner);

/* Whether the storages have used up --disk. */
bool spill_disk_is_spent(const engine *owner);

#endif
