/* Merges the blocks of MCAP files by time. A block is loaded when its first time is due, and its
 * messages are sorted. A heap of the loaded blocks then gives the earliest message of all. */
#include "clients/cli/mcap/reader.h"

#include <stdlib.h>

#include "base/heap.h"
#include "clients/cli/mcap/chunk.h"
#include "clients/cli/mcap/format.h"

typedef struct source {
    mcap_layout layout;
    size_t searched; /* how many of its blocks have been searched for definitions */
} source;

/* A block in the order of reading. Files, and the blocks of each, lie in arrays, so their addresses
 * settle the order at equal times. */
typedef struct step {
    source *file;
    const mcap_block *block;
} step;

/* A message of a loaded block. */
typedef struct entry {
    int64_t time;
    mcap_channel *channel;
    uint32_t offset; /* of its record, or of the envelope before that */
} entry;

typedef struct loaded {
    heap_node in_heap;
    step from;
    uint8_t *records;
    size_t size;
    bool is_cut;
    buffer entries;
    const entry *next, *end;
} loaded;

struct mcap_reader {
    mcap_limits limits;
    mcap_input input;
    mcap_definitions definitions;
    source *files;
    size_t file_count;

    int64_t from, until, resume_time;
    bool is_sorted;
    step *steps;
    size_t step_count, steps_taken;
    heap loaded;
    size_t loaded_size;
    loaded *spent; /* it holds the last message, and goes at the next call */
    mcap_message message;
};

static ncs_status in_file(const source *file, ncs_status status) {
    return status ? fail(status, "%s: %s", file->layout.path, ncs_last_error()) : NCS_OK;
}

/* Loading a block */

static ncs_status read_records(mcap_reader *self, loaded *into) {
    const mcap_layout *file = &into->from.file->layout;
    const mcap_block *block = into->from.block;
    if (block->kind == MCAP_BLOCK_DAMAGE) return failure_restore(file->damage);
    ncs_status status = mcap_input_open(&self->input, file->path);
    if (status) return status;
    if (block->kind == MCAP_BLOCK_LOOSE) {
        into->size = block->size;
        into->records = malloc(into->size);
        if (!into->records) return fail_memory();
        return mcap_input_read(&self->input, block->offset, into->size, into->records);
    }
    mcap_chunk chunk;
    status = mcap_chunk_read_header(&self->input, block->offset, file->size, &chunk);
    if (status) return status == NCS_NOT_FOUND ? NCS_INVALID : status;
    if (chunk.stored_offset - block->offset > block->length ||
        chunk.stored_size > block->length - (chunk.stored_offset - block->offset))
        return mcap_damaged("chunk", block->offset, "it disagrees with the index");
    into->is_cut = chunk.stored_offset + chunk.stored_size > file->size;
    return mcap_chunk_read(&self->input, &chunk, file->size, self->limits.record, &into->records,
                           &into->size);
}

/* Reads the records and adds their definitions. Afterwards the block has only whole records. */
static ncs_status read_block(mcap_reader *self, loaded *into) {
    ncs_status status = read_records(self, into);
    uint64_t offset = into->from.block->offset;
    for (fields rest = {.at = into->records, .size = into->size}; !status && rest.size;) {
        size_t left = rest.size;
        unsigned opcode = 0;
        fields content = fields_record(&rest, &opcode);
        if (rest.failed && into->is_cut)
            into->size -= left;
        else if (rest.failed || !opcode ||
                 (opcode == MCAP_MESSAGE && content.size < MCAP_MESSAGE_PREFIX_SIZE))
            status = mcap_damaged("chunk", offset, "a record in it is malformed");
        else if (opcode == MCAP_SCHEMA || opcode == MCAP_CHANNEL)
            status = mcap_definitions_add(&self->definitions, into->from.file->layout.path, offset,
                                          opcode, content);
    }
    return status;
}

/* False if no block is left. Damage is passed over, and is reported if that block is played. */
static bool search_next_block(mcap_reader *self, source *file) {
    if (file->searched == file->layout.count) return false;
    loaded passing = {.from = {file, &file->layout.blocks[file->searched++]}};
    if (passing.from.block->kind == MCAP_BLOCK_CHUNK) read_block(self, &passing);
    free(passing.records);
    return true;
}

/* A file without a summary may define the channel in a block that has not been loaded. */
static ncs_status find_channel(mcap_reader *self, step from, unsigned id, mcap_channel **channel) {
    ncs_status status = NCS_OK;
    do status = mcap_definitions_find(&self->definitions, from.file->layout.path, id, channel);
    while (status == NCS_NOT_FOUND && search_next_block(self, from.file));
    if (status != NCS_NOT_FOUND) return status;
    return mcap_damaged("record", from.block->offset,
                        "a message refers to a channel or a schema that the file does not define");
}

static int by_time(const void *first, const void *second) {
    const entry *one = first, *other = second;
    return one->time != other->time ? COMPARE(one->time, other->time)
                                    : COMPARE(one->offset, other->offset);
}

static ncs_status list_messages(mcap_reader *self, loaded *block) {
    bool in_order = true;
    entry last = {0};
    unsigned opcode = 0, last_id = 0;
    for (fields rest = {.at = block->records, .size = block->size}; rest.size;) {
        uint32_t offset = (uint32_t)(block->size - rest.size);
        fields content = fields_record(&rest, &opcode), ahead = rest;
        if (opcode == MCAP_ENVELOPE) content = fields_record(&ahead, &opcode);
        if (opcode != MCAP_MESSAGE) continue;
        rest = ahead;
        unsigned id = (unsigned)fields_number(&content, 2);
        fields_number(&content, 4);
        entry next = {fields_time(&content), id == last_id ? last.channel : NULL, offset};
        if (next.time < self->from || next.time >= self->until) continue;
        ncs_status status =
            next.channel ? NCS_OK : find_channel(self, block->from, id, &next.channel);
        if (status) return status;
        buffer_append(&block->entries, &next, sizeof next);
        in_order &= next.time >= last.time;
        last = next;
        last_id = id;
    }
    if (block->entries.failed) return fail_memory();
    size_t count = block->entries.size / sizeof last;
    if (!count) return NCS_OK;
    if (!in_order) qsort(block->entries.data, count, sizeof last, by_time);
    block->next = (const void *)block->entries.data;
    block->end = block->next + count;
    return NCS_OK;
}

static void unload(mcap_reader *self, loaded *block) {
    if (!block) return;
    heap_remove(&self->loaded, &block->in_heap);
    self->loaded_size -= block->size;
    free(block->records);
    buffer_free(&block->entries);
    free(block);
}

static ncs_status load(mcap_reader *self, step from) {
    loaded *block = calloc(1, sizeof *block);
    if (!block) return fail_memory();
    block->from = from;
    ncs_status status = read_block(self, block);
    self->loaded_size += block->size;
    if (!status) status = list_messages(self, block);
    if (!status && block->next)
        heap_add(&self->loaded, &block->in_heap);
    else
        unload(self, block);
    if (status && from.block->kind == MCAP_BLOCK_CHUNK) self->resume_time = from.block->end + 1;
    return in_file(from.file, status);
}

/* The order of blocks */

static int compare_steps(int64_t time, const step *one, int64_t other_time, const step *other) {
    if (time != other_time) return COMPARE(time, other_time);
    return one->file != other->file ? COMPARE(one->file, other->file)
                                    : COMPARE(one->block, other->block);
}

static int by_start(const void *first, const void *second) {
    const step *one = first, *other = second;
    return compare_steps(one->block->start, one, other->block->start, other);
}

static int by_end(const void *first, const void *second) {
    const step *one = first, *other = second;
    return compare_steps(one->block->end, one, other->block->end, other);
}

static int by_place(const void *one, const void *other) {
    return compare_steps(0, one, 0, other);
}

static bool comes_before(const heap_node *first, const heap_node *second) {
    const loaded *one = OWNER_OF(first, loaded, in_heap),
                 *other = OWNER_OF(second, loaded, in_heap);
    return compare_steps(one->next->time, &one->from, other->next->time, &other->from) < 0;
}

/* A block that is past the limit is refused instead of loaded. */
static size_t memory_for(const mcap_reader *self, const step *next) {
    return next->block->size <= self->limits.record ? next->block->size : 0;
}

/* Follows the loading and unloading that a merge would do. */
static bool overlap_fits(const mcap_reader *self, const step *ending) {
    size_t size = 0;
    for (const step *next = self->steps; next < self->steps + self->step_count; next++) {
        while (compare_steps(ending->block->end, ending, next->block->start, next) < 0)
            size -= memory_for(self, ending++);
        size += memory_for(self, next);
        if (size > self->limits.overlap) return false;
    }
    return true;
}

ncs_status mcap_reader_start(mcap_reader *self, int64_t from, int64_t until, bool *is_sorted) {
    self->from = from;
    self->until = until;
    size_t most = 1;
    for (size_t i = 0; i < self->file_count; i++) most += self->files[i].layout.count;
    self->steps = malloc(most * sizeof(step));
    step *ending = self->steps ? malloc(most * sizeof(step)) : NULL;
    if (!ending) return fail_memory();
    for (source *file = self->files; file < self->files + self->file_count; file++) {
        for (size_t i = 0; i < file->layout.count; i++) {
            const mcap_block *block = &file->layout.blocks[i];
            if (block->end >= from && block->start < until)
                self->steps[self->step_count++] = (step){file, block};
        }
    }
    memcpy(ending, self->steps, self->step_count * sizeof(step));
    qsort(ending, self->step_count, sizeof(step), by_end);
    qsort(self->steps, self->step_count, sizeof(step), by_start);
    *is_sorted = self->is_sorted = overlap_fits(self, ending);
    if (!self->is_sorted) qsort(self->steps, self->step_count, sizeof(step), by_place);
    free(ending);
    return NCS_OK;
}

/* Messages */

static loaded *earliest(const mcap_reader *self) {
    return self->loaded.top ? OWNER_OF(self->loaded.top, loaded, in_heap) : NULL;
}

/* The limit is checked again here, as a chunk may hold other times than it declares. */
static bool is_due(const mcap_reader *self, const step *next) {
    const loaded *top = earliest(self);
    return !top || (self->is_sorted &&
                    compare_steps(next->block->start, next, top->next->time, &top->from) < 0 &&
                    self->loaded_size + memory_for(self, next) <= self->limits.overlap);
}

static ncs_status read_message(const loaded *block, const entry *chosen, mcap_message *message) {
    fields rest = {.at = block->records + chosen->offset, .size = block->size - chosen->offset};
    unsigned opcode = 0;
    fields first = fields_record(&rest, &opcode);
    bool has_envelope = opcode == MCAP_ENVELOPE;
    fields content = has_envelope ? fields_record(&rest, &opcode) : first;
    fields_take(&content, MCAP_MESSAGE_PREFIX_SIZE);
    message->channel = chosen->channel;
    message->time = chosen->time;
    message->body = content.at;
    message->size = content.size;
    ncs_status status = mcap_message_describe(message, has_envelope ? &first : NULL);
    if (status != NCS_INVALID) return status;
    return mcap_damaged("record", block->from.block->offset,
                        "an event's name, header or data is malformed");
}

ncs_status mcap_reader_next(mcap_reader *self, mcap_message **message) {
    *message = NULL;
    unload(self, self->spent);
    self->spent = NULL;
    while (self->steps_taken < self->step_count && is_due(self, &self->steps[self->steps_taken])) {
        ncs_status status = load(self, self->steps[self->steps_taken++]);
        if (status) return status;
    }
    loaded *block = earliest(self);
    if (!block) return NCS_OK;
    heap_remove(&self->loaded, &block->in_heap);
    ncs_status status = read_message(block, block->next++, &self->message);
    if (block->next < block->end)
        heap_add(&self->loaded, &block->in_heap);
    else
        self->spent = block;
    if (!status) *message = &self->message;
    return in_file(block->from.file, status);
}

int64_t mcap_reader_resume_time(const mcap_reader *self) {
    return self->resume_time;
}

/* Files */

/* Rotation may part events that have the same time, and a shell lists night-10 before night-9. */
static int by_span(const void *first, const void *second) {
    const mcap_layout *one = first, *other = second;
    if (one->start != other->start) return COMPARE(one->start, other->start);
    if (one->end != other->end) return COMPARE(one->end, other->end);
    return strverscmp(one->path, other->path);
}

ncs_status mcap_reader_open(const char *const *paths, size_t count, mcap_limits limits,
                            mcap_loss_fn *on_loss, void *user, mcap_reader **reader) {
    mcap_reader *self = *reader = calloc(1, sizeof *self);
    if (!self || !(self->files = calloc(count, sizeof *self->files))) return fail_memory();
    self->limits = limits;
    self->definitions.limit = limits.definitions;
    self->loaded.before = comes_before;
    while (self->file_count < count) {
        source *file = &self->files[self->file_count];
        file->layout.path = paths[self->file_count++];
        ncs_status status = mcap_layout_read(&file->layout, &self->input, &self->limits,
                                             &self->definitions, on_loss, user);
        if (status) return in_file(file, status);
    }
    qsort(self->files, count, sizeof *self->files, by_span);
    return NCS_OK;
}

const mcap_layout *mcap_reader_file(const mcap_reader *self, size_t index) {
    return index < self->file_count ? &self->files[index].layout : NULL;
}

const char *mcap_reader_topic(mcap_reader *self, size_t index) {
    const buffer *topics = &self->definitions.topics;
    for (source *file = self->files; index >= topics->size / sizeof(char *);) {
        if (file == self->files + self->file_count) return NULL;
        if (file->layout.lists_channels || !search_next_block(self, file)) file++;
    }
    return ((const char *const *)(const void *)topics->data)[index];
}

void mcap_reader_close(mcap_reader **reader) {
    mcap_reader *self = *reader;
    if (!self) return;
    unload(self, self->spent);
    while (self->loaded.top) unload(self, earliest(self));
    for (size_t i = 0; i < self->file_count; i++) mcap_layout_free(&self->files[i].layout);
    mcap_definitions_free(&self->definitions);
    mcap_input_close(&self->input);
    buffer_free(&self->message.strings);
    free(self->steps);
    free(self->files);
    free(self);
    *reader = NULL;
}
