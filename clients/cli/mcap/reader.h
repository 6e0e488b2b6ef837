/* Reads the messages of one or more MCAP files in the order of their log times, in bounded memory.
 * Messages with the same time keep the order in which they were written.
 *
 * Errors name the file and the offset. NCS_INVALID is for a file that is damaged or cannot be
 * opened, and NCS_TOO_LARGE for one that is past a limit. A file that was cut short is no error. */
#ifndef CLI_MCAP_READER_H
#define CLI_MCAP_READER_H

#include "base/macros.h"
#include "clients/cli/mcap/layout.h"
#include "clients/cli/mcap/message.h"

/* A chunk has room for the largest event and for its neighbours, and two such chunks may overlap.
 */
#define MCAP_USUAL_LIMITS                                                                          \
    ((mcap_limits){                                                                                \
        .record = 320 * MIB, .overlap = 768 * MIB, .definitions = 128 * MIB, .blocks = 4 * MIB})

typedef struct mcap_reader mcap_reader;

/* Borrows the paths. It tells of the recorded losses before it returns, unless `on_loss` is NULL.
 * Close the reader also if this fails. */
ncs_status mcap_reader_open(const char *const *paths, size_t count, mcap_limits limits,
                            mcap_loss_fn *on_loss, void *user, mcap_reader **reader);

/* What is known of each file, the earliest first. NULL after the last. */
const mcap_layout *mcap_reader_file(const mcap_reader *self, size_t index);

/* The topics, of which some may come twice. NULL after the last. Where a file has no summary, this
 * reads as much of it as it takes to find one more. */
const char *mcap_reader_topic(mcap_reader *self, size_t index);

/* Call it once, before the first message. It chooses the log times from `from` up to but not
 * including `until`; chunks outside those are not read. *is_sorted is false if more chunks overlap
 * than fit in memory. They are then read one at a time, in the order of the files. */
ncs_status mcap_reader_start(mcap_reader *self, int64_t from, int64_t until, bool *is_sorted);

/* The next message, or NULL after the last. It is valid until the next call, and the caller may
 * change it. After a failure, only close the reader. */
ncs_status mcap_reader_next(mcap_reader *self, mcap_message **message);

/* After a failure in a chunk, the first log time after that chunk. Otherwise 0. */
int64_t mcap_reader_resume_time(const mcap_reader *self);

/* Sets *reader to NULL, which it may already be. */
void mcap_reader_close(mcap_reader **reader);

#endif
