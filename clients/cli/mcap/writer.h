/* Writes one MCAP file, with zstd chunks, checksums, indexes and a summary. It holds about one
 * chunk in memory, however long the file grows. It knows nothing of events.
 *
 * Once a write has failed, every later call that returns a status gives that failure. */
#ifndef CLI_MCAP_WRITER_H
#define CLI_MCAP_WRITER_H

#include "base/buffer.h"

typedef struct mcap_writer mcap_writer;

typedef struct mcap_outgoing {
    uint16_t channel;
    uint32_t sequence;
    uint64_t log_time, publish_time;
    const void *data;
    size_t size;
} mcap_outgoing;

/* Creates the file. NCS_CONFLICT if something has that name. */
ncs_status mcap_writer_open(const char *path, mcap_writer **writer);

/* Writes the summary, syncs the file, frees the writer and sets *writer to NULL, which it may
 * already be. After a failure the file is left as it is, and can be read up to its cut. */
ncs_status mcap_writer_close(mcap_writer **writer);

/* Whether the file has used up the ids of its schemas or of its channels. Neither may then be
 * added. */
bool mcap_writer_is_full(const mcap_writer *self);

/* Each returns the new id. `metadata` is keys and values in turn, and ends with NULL. */
uint16_t mcap_writer_add_schema(mcap_writer *self, const char *name, const char *encoding,
                                const void *data, size_t size);
uint16_t mcap_writer_add_channel(mcap_writer *self, uint16_t schema, const char *topic,
                                 const char *encoding, const char *const *metadata);

/* The records of the open chunk. Append a private record here just before adding its message. */
buffer *mcap_writer_chunk(mcap_writer *self);

/* Adds it to the open chunk, and writes that if it is then large enough. */
ncs_status mcap_writer_add_message(mcap_writer *self, const mcap_outgoing *message);

/* Writes a metadata record at once. */
ncs_status mcap_writer_add_metadata(mcap_writer *self, const char *name,
                                    const char *const *metadata);

/* Writes the open chunk, so that it survives the end of the process. */
ncs_status mcap_writer_flush(mcap_writer *self);

/* The same, and then syncs the file and its folder's entry, so that it survives a power cut. */
ncs_status mcap_writer_sync(mcap_writer *self);

/* The bytes in the file, and about the most that the open chunk will add. */
uint64_t mcap_writer_size(const mcap_writer *self);
uint64_t mcap_writer_unwritten(const mcap_writer *self);

#endif
