/* The high-water mark of a store in a file: the time of its last write, kept both in one of its
 * rows and in a small file beside it. The file is written second, so after a crash it is never
 * ahead of the row. If it is ahead, the store has lost writes, to a restore or to a damaged log.
 *
 * Each run gives the file a new name, so an older folder that is copied over this one leaves it. */
#ifndef STORE_WATERMARK_H
#define STORE_WATERMARK_H

#include "ncservice/store/backend.h"

/* The names of such files begin with this. */
#define WATERMARK_PREFIX "reached-"
bool watermark_is_file(const char *name);

typedef struct watermark watermark;

ncs_status watermark_open(const char *folder, watermark **opened);
void watermark_close(watermark **self);

/* Returns whether that row is the mark's own, and if so takes it in. */
bool watermark_take_row(watermark *self, const storage_row *row);

/* After the rows: NULL, or a sentence on how the files show that the store has gone back in time.
 * They show it until the next write, so that write must record what follows from it. */
const char *watermark_evidence(watermark *self);

/* Has the backend make the job's changes, and raises the mark with them. */
ncs_status watermark_write(watermark *self, store_backend *backend, const storage_job *job);

#endif
