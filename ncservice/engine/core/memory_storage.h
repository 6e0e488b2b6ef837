/* A storage that keeps its rows in memory, for local channels. It takes no snapshots, and has no
 * thread: its jobs wait until the host has them done. One thread uses it at a time.
 *
 * It sets no limit of its own. The engine holds suppliers back by `used`, which includes what each
 * row costs beside its bytes. */
#ifndef ENGINE_MEMORY_STORAGE_H
#define ENGINE_MEMORY_STORAGE_H

#include "ncservice/engine/core/storage.h"

/* NULL when out of memory. */
storage *memory_storage_new(void);

/* No job may be waiting. NULL is allowed. */
void memory_storage_free(storage *base);

/* Does the oldest job and returns it; NULL if there is none. A job fails only for lack of memory.
 */
storage_job *memory_storage_work(storage *base);

#endif
