/* Finds where a file's messages are. It walks the records of the data section, and jumps over the
 * chunks that the index describes. So a file needs no index, and what an index leaves out, such as
 * messages outside chunks, is found all the same. */
#include "clients/cli/mcap/layout.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/macros.h"
#include "clients/cli/mcap/chunk.h"
#include "clients/cli/mcap/format.h"

enum {
    FOOTER_CONTENT_SIZE = 20,
    TAIL_SIZE = MCAP_RECORD_PREFIX_SIZE + FOOTER_CONTENT_SIZE + MCAP_MAGIC_SIZE,
    LOOSE_BLOCK_SIZE = 1024 * 1024,
    LARGEST_NOTE = 16 * 1024, /* metadata that is larger is not a loss */
};

typedef struct scan {
    mcap_layout *file;
    mcap_input *input;
    const mcap_limits *limits;
    mcap_definitions *definitions;
    mcap_loss_fn *on_loss;
    void *user;

    uint64_t end;         /* of the records: where the footer or the cut is */
    buffer index, blocks; /* of mcap_block */
    uint64_t envelope;    /* the offset of the previous record if that is an envelope, or 0 */
    bool has_loose;
} scan;

typedef struct record {
    unsigned opcode;
    uint64_t offset, content, length;
} record;

/* NCS_NOT_FOUND if it runs past the end. Its opcode is 0 if even its length does. */
static ncs_status read_prefix(scan *self, uint64_t offset, record *next) {
    *next = (record){.offset = offset, .content = offset + MCAP_RECORD_PREFIX_SIZE};
    if (next->content > self->end) return NCS_NOT_FOUND;
    fields prefix;
    ncs_status status = mcap_input_view(self->input, offset, MCAP_RECORD_PREFIX_SIZE, &prefix);
    if (status) return status;
    next->opcode = (unsigned)fields_number(&prefix, 1);
    next->length = fields_number(&prefix, 8);
    if (!next->opcode && self->end - offset < MCAP_LEAST_FILL) return NCS_NOT_FOUND;
    if (!next->opcode) return mcap_damaged("record", offset, "its opcode is 0");
    return next->length > self->end - next->content ? NCS_NOT_FOUND : NCS_OK;
}

static ncs_status read_content(scan *self, const record *next, size_t limit, fields *content) {
    *content = (fields){.failed = true};
    if (next->length > limit) return mcap_oversized("record", next->offset, next->length, limit);
    return mcap_input_view(self->input, next->content, next->length, content);
}

static ncs_status add_block(const scan *self, buffer *blocks, mcap_block block) {
    if (blocks->size / sizeof block >= self->limits->blocks)
        return fail(NCS_TOO_LARGE, "the chunk at byte %" PRIu64 " is past the limit of %zu chunks",
                    block.offset, self->limits->blocks);
    buffer_append(blocks, &block, sizeof block);
    return blocks->failed ? fail_memory() : NCS_OK;
}

static ncs_status take_definition(scan *self, const record *next) {
    fields content;
    ncs_status status = read_content(self, next, self->limits->definitions / 2, &content);
    if (status) return status;
    return mcap_definitions_add(self->definitions, self->file->path, next->offset, next->opcode,
                                content);
}

/* The summary */

static ncs_status take_chunk_index(scan *self, const record *next) {
    fields content;
    ncs_status status = read_content(self, next, MIB, &content);
    if (status) return status;
    mcap_block block = {.kind = MCAP_BLOCK_CHUNK};
    block.start = fields_time(&content);
    block.end = fields_time(&content);
    block.offset = fields_number(&content, 8);
    uint64_t chunk_length = fields_number(&content, 8);
    fields_sized(&content); /* the offsets of the message indexes */
    uint64_t indexes_length = fields_number(&content, 8);
    fields_sized(&content); /* the compression */
    fields_number(&content, 8);
    block.size = fields_number(&content, 8);
    block.length = chunk_length + indexes_length;
    if (content.failed || !chunk_length || block.start > block.end ||
        MAX(block.offset, MAX(chunk_length, indexes_length)) > next->offset ||
        block.offset + block.length > next->offset)
        return NCS_INVALID;
    return add_block(self, &self->index, block);
}

static int by_offset(const void *one, const void *other) {
    return COMPARE(((const mcap_block *)one)->offset, ((const mcap_block *)other)->offset);
}

static ncs_status read_summary(scan *self, uint64_t offset, uint32_t declared_crc) {
    if (offset > self->end) return NCS_INVALID;
    uint32_t crc = 0;
    uint64_t covered_end = self->end + TAIL_SIZE - MCAP_MAGIC_SIZE - sizeof crc;
    ncs_status status =
        declared_crc ? mcap_input_crc(self->input, offset, covered_end, &crc) : NCS_OK;
    if (crc != declared_crc) return NCS_INVALID;
    for (record next; !status && offset < self->end; offset = next.content + next.length) {
        status = read_prefix(self, offset, &next);
        if (status) break;
        if (next.opcode == MCAP_CHUNK_INDEX) status = take_chunk_index(self, &next);
        if (next.opcode == MCAP_SCHEMA || next.opcode == MCAP_CHANNEL)
            status = take_definition(self, &next);
        self->file->lists_channels |= next.opcode == MCAP_CHANNEL;
    }
    if (self->index.size)
        qsort(self->index.data, self->index.size / sizeof(mcap_block), sizeof(mcap_block),
              by_offset);
    return status;
}

static ncs_status read_footer(scan *self) {
    mcap_layout *file = self->file;
    if (file->size < MCAP_MAGIC_SIZE + TAIL_SIZE) return NCS_OK;
    fields tail;
    ncs_status status = mcap_input_view(self->input, file->size - TAIL_SIZE, TAIL_SIZE, &tail);
    if (status) return status;
    unsigned opcode = 0;
    fields footer = fields_record(&tail, &opcode);
    if (opcode != MCAP_FOOTER || !fields_equal(tail, MCAP_MAGIC)) return NCS_OK;
    file->is_cut = false;
    self->end = file->size - TAIL_SIZE;
    uint64_t summary = fields_number(&footer, 8);
    fields_number(&footer, 8);
    if (summary && read_summary(self, summary, (uint32_t)fields_number(&footer, 4))) {
        file->has_bad_index = true;
        file->lists_channels = false;
        buffer_free(&self->index);
    }
    return NCS_OK;
}

/* The data section */

static ncs_status take_chunk(scan *self, const record *next, bool is_cut) {
    mcap_chunk chunk;
    ncs_status status = mcap_chunk_read_header(self->input, next->offset, self->end, &chunk);
    if (status == NCS_NOT_FOUND && self->file->is_cut) return NCS_OK;
    if (status) return status == NCS_NOT_FOUND ? NCS_INVALID : status;
    /* A damaged length must not pass for a cut, which would hide the rest of the file. */
    if (is_cut && chunk.stored_offset - next->content + chunk.stored_size != next->length)
        return mcap_damaged("chunk", next->offset, "its length runs past the end of the file");
    return add_block(self, &self->blocks,
                     (mcap_block){next->offset, MCAP_RECORD_PREFIX_SIZE + next->length, chunk.size,
                                  chunk.start, chunk.end, MCAP_BLOCK_CHUNK});
}

static ncs_status take_message(scan *self, const record *next) {
    uint64_t offset = self->envelope ? self->envelope : next->offset;
    uint64_t end = next->content + next->length;
    if (next->length < MCAP_MESSAGE_PREFIX_SIZE)
        return mcap_damaged("message", next->offset, "it is shorter than its fields");
    if (end - offset > self->limits->record)
        return mcap_oversized("message", offset, end - offset, self->limits->record);
    fields prefix;
    ncs_status status =
        mcap_input_view(self->input, next->content, MCAP_MESSAGE_PREFIX_SIZE, &prefix);
    if (status) return status;
    fields_take(&prefix, 6);
    int64_t time = fields_time(&prefix);
    self->has_loose = true;

    void *blocks_end = self->blocks.size ? self->blocks.data + self->blocks.size : NULL;
    mcap_block *last = blocks_end ? (mcap_block *)blocks_end - 1 : NULL;
    if (!last || last->kind != MCAP_BLOCK_LOOSE || end - last->offset > LOOSE_BLOCK_SIZE)
        return add_block(
            self, &self->blocks,
            (mcap_block){offset, end - offset, end - offset, time, time, MCAP_BLOCK_LOOSE});
    last->length = last->size = end - last->offset;
    last->start = MIN(last->start, time);
    last->end = MAX(last->end, time);
    return NCS_OK;
}

static ncs_status take_metadata(scan *self, const record *next) {
    if (!self->on_loss || next->length > LARGEST_NOTE) return NCS_OK;
    fields content;
    ncs_status status = read_content(self, next, LARGEST_NOTE, &content);
    if (status || !fields_equal(fields_sized(&content), MCAP_LOSS)) return status;
    fields values = fields_sized(&content);
    char strings[LARGEST_NOTE], *room = strings;
    mcap_loss loss;
    loss.channel = fields_copy(fields_find(values, "channel"), &room);
    loss.count = fields_copy(fields_find(values, "count"), &room);
    loss.message = fields_copy(fields_find(values, "message"), &room);
    loss.time = strtoll(fields_copy(fields_find(values, "time"), &room), NULL, 10);
    self->on_loss(&loss, self->user);
    return NCS_OK;
}

/* Messages outside chunks have no other CRC. For chunks it would mean reading the file twice. */
static ncs_status take_data_end(scan *self, const record *next) {
    fields content;
    ncs_status status = read_content(self, next, KIB, &content);
    uint32_t declared = (uint32_t)fields_number(&content, 4), crc = 0;
    if (status || !declared || !self->has_loose) return status;
    status = mcap_input_crc(self->input, 0, next->offset, &crc);
    if (status || crc == declared) return status;
    self->blocks.size = 0; /* any of them may be the damaged one */
    return fail(NCS_INVALID, "the data before byte %" PRIu64 " is damaged: its CRC does not match",
                next->offset);
}

static ncs_status take_record(scan *self, const record *next) {
    switch (next->opcode) {
    case MCAP_SCHEMA:
    case MCAP_CHANNEL:
        return take_definition(self, next);
    case MCAP_MESSAGE:
        return take_message(self, next);
    case MCAP_CHUNK:
        return take_chunk(self, next, false);
    case MCAP_METADATA:
        return take_metadata(self, next);
    case MCAP_DATA_END:
        return take_data_end(self, next);
    default:
        return NCS_OK;
    }
}

/* For a record that runs past the end. */
static ncs_status take_last(scan *self, const record *next) {
    /* Some writers fill in a chunk's length only once it is complete. */
    bool is_open = next->opcode == MCAP_CHUNK && next->length == UINT64_MAX;
    if (is_open && self->file->is_cut) return NCS_OK;
    if (next->length > self->limits->record && next->opcode != MCAP_ATTACHMENT)
        return mcap_oversized("record", next->offset, next->length, self->limits->record);
    if (!self->file->is_cut)
        return mcap_damaged("record", next->offset, "its length runs past the end of the file");
    return next->opcode == MCAP_CHUNK ? take_chunk(self, next, true) : NCS_OK;
}

/* Leaves *offset at the record that fails. */
static ncs_status read_data(scan *self, uint64_t *offset) {
    const mcap_block *index = (const void *)self->index.data;
    size_t count = self->index.size / sizeof *index, at = 0;
    while (*offset < self->end && !self->file->lacks_no_data) {
        record next = {0};
        ncs_status status = NCS_OK;
        if (at < count && index[at].offset == *offset) {
            status = add_block(self, &self->blocks, index[at]);
            next.content = *offset + index[at++].length;
        } else {
            status = read_prefix(self, *offset, &next);
            if (status == NCS_NOT_FOUND) return take_last(self, &next);
            bool is_last = next.opcode == MCAP_DATA_END || next.opcode == MCAP_FOOTER;
            if (!status && at < count && (is_last || next.content + next.length > index[at].offset))
                status = mcap_damaged("record", *offset, "it disagrees with the index");
            if (!status) status = take_record(self, &next);
            self->file->lacks_no_data = is_last && !status;
        }
        if (status) return status;
        self->envelope = next.opcode == MCAP_ENVELOPE ? *offset : 0;
        *offset = next.content + next.length;
    }
    return NCS_OK;
}

/* A file that ends within the magic bytes was cut there. */
static ncs_status check_magic(scan *self) {
    fields start;
    size_t size = MIN(self->file->size, (size_t)MCAP_MAGIC_SIZE);
    ncs_status status = mcap_input_view(self->input, 0, size, &start);
    if (status || !memcmp(start.at, MCAP_MAGIC, size)) return status;
    bool is_packed =
        size >= 4 && (!memcmp(start.at, "\x1f\x8b", 2) || !memcmp(start.at, "\x28\xb5\x2f\xfd", 4));
    return fail(NCS_INVALID, "it is not an MCAP file%s",
                is_packed ? ", but one of gzip or zstd; decompress it first" : "");
}

/* A chunk without messages gives 0 for both of its times. */
static void measure_span(mcap_layout *file, const mcap_block *blocks, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (blocks[i].kind == MCAP_BLOCK_CHUNK && !blocks[i].end) continue;
        file->start = MIN(file->start, blocks[i].start);
        file->end = MAX(file->end, blocks[i].end);
    }
}

/* Makes the failure wait until the messages before it have been read. */
static ncs_status defer_damage(scan *self, ncs_status status, uint64_t offset) {
    mcap_layout *file = self->file;
    file->is_cut = false;
    file->damage = malloc(sizeof *file->damage);
    if (!file->damage) return fail_memory();
    *file->damage = failure_keep(status);
    mcap_block rest = {offset, .start = file->end, .end = NEVER, .kind = MCAP_BLOCK_DAMAGE};
    buffer_append(&self->blocks, &rest, sizeof rest);
    return self->blocks.failed ? fail_memory() : NCS_OK;
}

ncs_status mcap_layout_read(mcap_layout *self, mcap_input *input, const mcap_limits *limits,
                            mcap_definitions *definitions, mcap_loss_fn *on_loss, void *user) {
    *self = (mcap_layout){.path = self->path, .is_cut = true, .start = NEVER};
    scan walk = {self, input, limits, definitions, on_loss, .user = user};
    ncs_status status = mcap_input_open(input, self->path);
    if (!status) status = mcap_input_written_size(input, &self->size);
    walk.end = self->size;
    if (!status) status = check_magic(&walk);
    if (!status) status = read_footer(&walk);
    uint64_t offset = MCAP_MAGIC_SIZE;
    if (!status) status = read_data(&walk, &offset);
    measure_span(self, (const void *)walk.blocks.data, walk.blocks.size / sizeof(mcap_block));
    if (status && walk.blocks.size) status = defer_damage(&walk, status, offset);
    self->blocks = (void *)walk.blocks.data;
    self->count = walk.blocks.size / sizeof(mcap_block);
    buffer_free(&walk.index);
    return status;
}

void mcap_layout_free(mcap_layout *self) {
    free(self->blocks);
    free(self->damage);
}
