/* Writes an MCAP file from start to end, and never goes back in it. */
#include "clients/cli/mcap/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "base/folder.h"
#include "base/macros.h"
#include "clients/cli/mcap/encoding.h"

#define CHUNK_SIZE MIB
#define COMPRESSION "zstd"

/* A buffer that a large message has grown past this is freed after its use. */
#define KEPT_CAPACITY (4 * CHUNK_SIZE)

/* Index records beyond this many bytes wait for the summary in a temporary file. */
#define INDEX_MEMORY (64 * KIB)

enum { COMPRESSION_LEVEL = 1, INDEX_ENTRY_SIZE = 16, FOOTER_SIZE = 20 };

typedef struct time_span {
    uint64_t start, end;
} time_span;

static const time_span no_times = {UINT64_MAX, 0};

/* The summary's records of one opcode. */
typedef struct summary_group {
    FILE *earlier; /* or NULL */
    buffer records;
} summary_group;

typedef struct channel_state {
    uint64_t message_count;
    /* While a chunk is being written: how many of its messages are this channel's, and where in
     * `output` the next entry of its message index goes. */
    size_t in_chunk, cursor;
} channel_state;

/* A message of the open chunk. */
typedef struct index_entry {
    uint64_t log_time;
    uint32_t offset;
    uint16_t channel;
} index_entry;

struct mcap_writer {
    char path[PATH_MAX];
    int file;
    failure failed;
    uint64_t size, synced_size;
    uint32_t crc; /* of the data section so far, and later of the summary */
    ZSTD_CCtx *compressor;
    buffer output; /* what the next write will hold */

    buffer chunk;
    buffer entries;        /* of index_entry */
    buffer chunk_channels; /* of uint16_t: those with messages in the chunk that is being written */

    summary_group schemas, channels, chunk_indexes, metadata_indexes;
    buffer channel_states; /* of channel_state, by id from 1 */
    uint16_t schema_count, channel_count;
    uint32_t chunk_count, metadata_count;
    uint64_t message_count;
    time_span times;
};

/* Output */

static void note_failure(mcap_writer *self, ncs_status status) {
    if (status && !self->failed.status) self->failed = failure_keep(status);
}

static void note_system_failure(mcap_writer *self, const char *action) {
    note_failure(self, fail(NCS_SYSTEM, "cannot %s %s: %s", action, self->path, strerror(errno)));
}

static ncs_status outcome(const mcap_writer *self) {
    return self->failed.status ? failure_restore(&self->failed) : NCS_OK;
}

static void check_memory(mcap_writer *self, const buffer *used) {
    if (used->failed) note_failure(self, fail_memory());
}

static void empty(buffer *used) {
    if (used->capacity > KEPT_CAPACITY) buffer_free(used);
    used->size = 0;
}

static void write_bytes(mcap_writer *self, const uint8_t *bytes, size_t size) {
    if (size) self->crc = (uint32_t)crc32_z(self->crc, bytes, size);
    while (size && !self->failed.status) {
        ssize_t written = write(self->file, bytes, size);
        if (written < 0 && errno != EINTR) note_system_failure(self, "write to");
        if (written < 0) continue;
        bytes += written;
        size -= (size_t)written;
        self->size += (size_t)written;
    }
}

static void write_buffer(mcap_writer *self, buffer *bytes) {
    check_memory(self, bytes);
    write_bytes(self, bytes->data, bytes->size);
    empty(bytes);
}

/* A file with no name, beside the recording if its file system has such files. */
static FILE *open_temporary(const mcap_writer *self) {
    char path[PATH_MAX];
    memcpy(path, self->path, sizeof path);
    int file = open(dirname(path), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    FILE *stream = file < 0 ? tmpfile() : fdopen(file, "w+");
    if (!stream && file >= 0) close(file);
    return stream;
}

static void limit_memory(mcap_writer *self, summary_group *group) {
    buffer *records = &group->records;
    check_memory(self, records);
    if (records->size < INDEX_MEMORY) return;
    if (!group->earlier) group->earlier = open_temporary(self);
    if (!group->earlier || !fwrite(records->data, records->size, 1, group->earlier))
        note_system_failure(self, "keep the index of");
    empty(records);
}

static void put_map(buffer *out, const char *const *texts) {
    size_t begun = mcap_begin_array(out);
    for (; *texts; texts++) mcap_put_string(out, *texts);
    mcap_end_array(out, begun);
}

/* Chunks */

static channel_state *state_of(const mcap_writer *self, uint16_t channel) {
    return (channel_state *)(void *)self->channel_states.data + (channel - 1);
}

static void put_span(buffer *out, time_span span) {
    mcap_put_number(out, MIN(span.start, span.end), 8);
    mcap_put_number(out, span.end, 8);
}

/* Counts the chunk's messages, lists its channels, and returns the span of its times. */
static time_span count_messages(mcap_writer *self) {
    const index_entry *entries = (const void *)self->entries.data;
    size_t count = self->entries.size / sizeof *entries;
    time_span span = no_times;
    for (size_t i = 0; i < count; i++) {
        span.start = MIN(span.start, entries[i].log_time);
        span.end = MAX(span.end, entries[i].log_time);
        if (!state_of(self, entries[i].channel)->in_chunk++)
            buffer_append(&self->chunk_channels, &entries[i].channel, sizeof(uint16_t));
    }
    check_memory(self, &self->chunk_channels);
    self->message_count += count;
    self->times = (time_span){MIN(self->times.start, span.start), MAX(self->times.end, span.end)};
    return span;
}

/* Returns the size of its records once they are compressed. */
static size_t put_chunk(mcap_writer *self, time_span span) {
    buffer *out = &self->output;
    const buffer *records = &self->chunk;
    size_t begun = mcap_begin_record(out, MCAP_CHUNK), room = ZSTD_compressBound(records->size);
    put_span(out, span);
    mcap_put_number(out, records->size, 8);
    mcap_put_number(out, crc32_z(0, records->data, records->size), 4);
    mcap_put_string(out, COMPRESSION);
    uint8_t *at = buffer_extend(out, 8 + room);
    if (!at) return 0;
    size_t size = ZSTD_compressCCtx(self->compressor, at + 8, room, records->data, records->size,
                                    COMPRESSION_LEVEL);
    if (ZSTD_isError(size)) {
        note_failure(self, fail(NCS_SYSTEM, "cannot compress a chunk of %s: %s", self->path,
                                ZSTD_getErrorName(size)));
        return 0;
    }
    mcap_store(at, size, 8);
    out->size -= room - size;
    mcap_end_record(out, begun);
    return size;
}

/* Puts a message index for each channel after the chunk, and their offsets in `chunk_index`. */
static void put_message_indexes(mcap_writer *self, buffer *chunk_index) {
    buffer *out = &self->output;
    const uint16_t *channels = (const void *)self->chunk_channels.data;
    size_t offsets = mcap_begin_array(chunk_index);
    for (size_t i = 0; i < self->chunk_channels.size / sizeof *channels; i++) {
        channel_state *state = state_of(self, channels[i]);
        mcap_put_number(chunk_index, channels[i], 2);
        mcap_put_number(chunk_index, self->size + out->size, 8);
        size_t begun = mcap_begin_record(out, MCAP_MESSAGE_INDEX);
        mcap_put_number(out, channels[i], 2);
        state->cursor = mcap_begin_array(out);
        buffer_extend(out, state->in_chunk * INDEX_ENTRY_SIZE);
        mcap_end_array(out, state->cursor);
        mcap_end_record(out, begun);
        state->message_count += state->in_chunk;
        state->in_chunk = 0;
    }
    mcap_end_array(chunk_index, offsets);

    const index_entry *entries = (const void *)self->entries.data;
    check_memory(self, out);
    for (size_t i = 0; i < self->entries.size / sizeof *entries && !self->failed.status; i++) {
        channel_state *state = state_of(self, entries[i].channel);
        uint8_t *at = mcap_store(out->data + state->cursor, entries[i].log_time, 8);
        mcap_store(at, entries[i].offset, 8);
        state->cursor += INDEX_ENTRY_SIZE;
    }
}

ncs_status mcap_writer_flush(mcap_writer *self) {
    check_memory(self, &self->chunk);
    check_memory(self, &self->entries);
    check_memory(self, &self->channel_states);
    if (self->failed.status || !self->chunk.size) return outcome(self);
    time_span span = count_messages(self);
    size_t compressed_size = put_chunk(self, span), chunk_length = self->output.size;

    buffer *index = &self->chunk_indexes.records;
    size_t begun = mcap_begin_record(index, MCAP_CHUNK_INDEX);
    put_span(index, span);
    mcap_put_number(index, self->size, 8);
    mcap_put_number(index, chunk_length, 8);
    put_message_indexes(self, index);
    mcap_put_number(index, self->output.size - chunk_length, 8);
    mcap_put_string(index, COMPRESSION);
    mcap_put_number(index, compressed_size, 8);
    mcap_put_number(index, self->chunk.size, 8);
    mcap_end_record(index, begun);

    write_buffer(self, &self->output);
    limit_memory(self, &self->chunk_indexes);
    self->chunk_count++;
    empty(&self->chunk);
    empty(&self->entries);
    empty(&self->chunk_channels);
    return outcome(self);
}

ncs_status mcap_writer_sync(mcap_writer *self) {
    if (mcap_writer_flush(self) || self->synced_size == self->size) return outcome(self);
    if (fdatasync(self->file) != 0) note_system_failure(self, "sync");
    if (!self->synced_size) note_failure(self, folder_sync_parent(self->path));
    self->synced_size = self->size;
    return outcome(self);
}

/* Records */

/* Ends a record of the summary, and repeats it in the open chunk. */
static void end_definition(mcap_writer *self, summary_group *group, size_t begun) {
    buffer *records = &group->records;
    mcap_end_record(records, begun);
    size_t start = begun - MCAP_RECORD_PREFIX_SIZE;
    if (!records->failed) buffer_append(&self->chunk, records->data + start, records->size - start);
    limit_memory(self, group);
}

bool mcap_writer_is_full(const mcap_writer *self) {
    return self->schema_count == UINT16_MAX || self->channel_count == UINT16_MAX;
}

uint16_t mcap_writer_add_schema(mcap_writer *self, const char *name, const char *encoding,
                                const void *data, size_t size) {
    buffer *out = &self->schemas.records;
    size_t begun = mcap_begin_record(out, MCAP_SCHEMA);
    mcap_put_number(out, ++self->schema_count, 2);
    mcap_put_string(out, name);
    mcap_put_string(out, encoding);
    mcap_put_bytes(out, data, size);
    end_definition(self, &self->schemas, begun);
    return self->schema_count;
}

uint16_t mcap_writer_add_channel(mcap_writer *self, uint16_t schema, const char *topic,
                                 const char *encoding, const char *const *metadata) {
    buffer_append(&self->channel_states, &(channel_state){0}, sizeof(channel_state));
    buffer *out = &self->channels.records;
    size_t begun = mcap_begin_record(out, MCAP_CHANNEL);
    mcap_put_number(out, ++self->channel_count, 2);
    mcap_put_number(out, schema, 2);
    mcap_put_string(out, topic);
    mcap_put_string(out, encoding);
    put_map(out, metadata);
    end_definition(self, &self->channels, begun);
    return self->channel_count;
}

buffer *mcap_writer_chunk(mcap_writer *self) {
    return &self->chunk;
}

ncs_status mcap_writer_add_message(mcap_writer *self, const mcap_outgoing *message) {
    size_t offset = self->chunk.size, length = MCAP_MESSAGE_PREFIX_SIZE + message->size;
    index_entry *entry = (void *)buffer_extend(&self->entries, sizeof *entry);
    uint8_t *at = buffer_extend(&self->chunk, MCAP_RECORD_PREFIX_SIZE + length);
    if (!entry || !at) return mcap_writer_flush(self); /* which notes the lack of memory */
    *entry = (index_entry){message->log_time, (uint32_t)offset, message->channel};
    at = mcap_store(at, MCAP_MESSAGE, 1);
    at = mcap_store(at, length, 8);
    at = mcap_store(at, message->channel, 2);
    at = mcap_store(at, message->sequence, 4);
    at = mcap_store(at, message->log_time, 8);
    at = mcap_store(at, message->publish_time, 8);
    if (message->size) memcpy(at, message->data, message->size);
    return self->chunk.size >= CHUNK_SIZE ? mcap_writer_flush(self) : outcome(self);
}

ncs_status mcap_writer_add_metadata(mcap_writer *self, const char *name,
                                    const char *const *metadata) {
    buffer *out = &self->output, *index = &self->metadata_indexes.records;
    size_t begun = mcap_begin_record(out, MCAP_METADATA);
    mcap_put_string(out, name);
    put_map(out, metadata);
    mcap_end_record(out, begun);

    begun = mcap_begin_record(index, MCAP_METADATA_INDEX);
    mcap_put_number(index, self->size, 8);
    mcap_put_number(index, out->size, 8);
    mcap_put_string(index, name);
    mcap_end_record(index, begun);
    write_buffer(self, out);
    limit_memory(self, &self->metadata_indexes);
    self->metadata_count++;
    return outcome(self);
}

uint64_t mcap_writer_size(const mcap_writer *self) {
    return self->size;
}

uint64_t mcap_writer_unwritten(const mcap_writer *self) {
    return self->chunk.size + self->entries.size / sizeof(index_entry) * INDEX_ENTRY_SIZE;
}

/* The summary */

static void put_statistics(const mcap_writer *self, buffer *out) {
    size_t begun = mcap_begin_record(out, MCAP_STATISTICS);
    mcap_put_number(out, self->message_count, 8);
    mcap_put_number(out, self->schema_count, 2);
    mcap_put_number(out, self->channel_count, 4);
    mcap_put_number(out, 0, 4); /* attachments */
    mcap_put_number(out, self->metadata_count, 4);
    mcap_put_number(out, self->chunk_count, 4);
    put_span(out, self->times);
    size_t counts = mcap_begin_array(out);
    for (uint32_t id = 1; id <= self->channel_count; id++) {
        mcap_put_number(out, id, 2);
        mcap_put_number(out, state_of(self, (uint16_t)id)->message_count, 8);
    }
    mcap_end_array(out, counts);
    mcap_end_record(out, begun);
}

/* Writes the group, and puts its summary offset in `output`. */
static void write_group(mcap_writer *self, mcap_opcode opcode, summary_group *group) {
    uint64_t start = self->size;
    if (group->earlier) {
        uint8_t block[16 * KIB];
        if (fseek(group->earlier, 0, SEEK_SET) != 0) note_system_failure(self, "keep the index of");
        while (!self->failed.status && !feof(group->earlier)) {
            write_bytes(self, block, fread(block, 1, sizeof block, group->earlier));
            if (ferror(group->earlier)) note_system_failure(self, "read back the index of");
        }
    }
    write_buffer(self, &group->records);
    if (self->size == start) return;
    size_t begun = mcap_begin_record(&self->output, MCAP_SUMMARY_OFFSET);
    mcap_put_number(&self->output, opcode, 1);
    mcap_put_number(&self->output, start, 8);
    mcap_put_number(&self->output, self->size - start, 8);
    mcap_end_record(&self->output, begun);
}

static void write_ending(mcap_writer *self) {
    buffer *out = &self->output;
    size_t begun = mcap_begin_record(out, MCAP_DATA_END);
    mcap_put_number(out, self->crc, 4);
    mcap_end_record(out, begun);
    write_buffer(self, out);

    uint64_t summary_start = self->size;
    self->crc = 0;
    summary_group statistics = {0};
    put_statistics(self, &statistics.records);
    write_group(self, MCAP_SCHEMA, &self->schemas);
    write_group(self, MCAP_CHANNEL, &self->channels);
    write_group(self, MCAP_STATISTICS, &statistics);
    write_group(self, MCAP_CHUNK_INDEX, &self->chunk_indexes);
    write_group(self, MCAP_METADATA_INDEX, &self->metadata_indexes);
    buffer_free(&statistics.records);

    /* The summary's checksum covers the footer up to that field. */
    mcap_put_number(out, MCAP_FOOTER, 1);
    mcap_put_number(out, FOOTER_SIZE, 8);
    mcap_put_number(out, summary_start, 8);
    mcap_put_number(out, self->size, 8);
    write_buffer(self, out);
    mcap_put_number(out, self->crc, 4);
    buffer_append(out, MCAP_MAGIC, MCAP_MAGIC_SIZE);
    write_buffer(self, out);
}

/* Opening and closing */

static void free_writer(mcap_writer *self) {
    summary_group *groups[] = {&self->schemas, &self->channels, &self->chunk_indexes,
                               &self->metadata_indexes};
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        if (groups[i]->earlier) fclose(groups[i]->earlier);
        buffer_free(&groups[i]->records);
    }
    buffer *buffers[] = {&self->output, &self->chunk, &self->entries, &self->chunk_channels,
                         &self->channel_states};
    for (size_t i = 0; i < COUNT_OF(buffers); i++) buffer_free(buffers[i]);
    ZSTD_freeCCtx(self->compressor);
    if (self->file >= 0) close(self->file);
    free(self);
}

ncs_status mcap_writer_open(const char *path, mcap_writer **writer) {
    mcap_writer *self = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    snprintf(self->path, sizeof self->path, "%s", path);
    self->times = no_times;
    self->file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (self->file < 0 && errno == EEXIST)
        note_failure(self, fail(NCS_CONFLICT, "%s exists already", path));
    else if (self->file < 0)
        note_system_failure(self, "create");
    self->compressor = ZSTD_createCCtx();
    if (!self->compressor) note_failure(self, fail_memory());

    buffer_append(&self->output, MCAP_MAGIC, MCAP_MAGIC_SIZE);
    size_t begun = mcap_begin_record(&self->output, MCAP_HEADER);
    mcap_put_string(&self->output, "");
    mcap_put_string(&self->output, MCAP_LIBRARY NCS_VERSION);
    mcap_end_record(&self->output, begun);
    write_buffer(self, &self->output);

    ncs_status status = outcome(self);
    if (status && self->file >= 0) unlink(path);
    *writer = status ? NULL : self;
    if (status) free_writer(self);
    return status;
}

ncs_status mcap_writer_close(mcap_writer **writer) {
    mcap_writer *self = *writer;
    if (!self) return NCS_OK;
    *writer = NULL;
    if (!mcap_writer_flush(self)) write_ending(self);
    ncs_status status = mcap_writer_sync(self);
    free_writer(self);
    return status;
}
