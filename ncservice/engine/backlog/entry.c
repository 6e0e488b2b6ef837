/* Counts the references to a batch and its memory, evicts and restores its bytes, and copies events
 * out of it. */
#include "ncservice/engine/backlog/entry.h"

#include <stdlib.h>
#include <string.h>

/* A source, with what queues and consumers keep for it. Where each batch has a supplier of its own,
 * that is most of the memory. */
enum { SOURCE_FOOTPRINT = 1024 };

/* Its offsets are charged whether or not they are made, with a guess at the allocator's share. */
static size_t frame_footprint(const entry *self) {
    return sizeof(blob) + self->frame_size + (self->count + 1) * sizeof(uint32_t) + 32;
}

size_t entry_footprint(const entry *self) {
    return sizeof *self + frame_footprint(self);
}

entry *entry_new(source *from, blob *frame, const batch_map *map, uint64_t position) {
    backlog *home = from->backlog;
    entry *self = malloc(sizeof *self);
    if (!self) return NULL;
    *self = (entry){.references = 1,
                    .source = source_retain(from),
                    .frame = blob_retain(frame),
                    .frame_size = (uint32_t)frame->size,
                    .position = position,
                    .sequence = map->header.base + map->indexes[0],
                    .last_sequence = map->header.base + map->indexes[map->header.count - 1],
                    .count = map->header.count,
                    .accepted = home->service->now,
                    .defaults = {(int32_t)home->settings->priority, home->settings->timeout}};
    list_init(&self->claims);
    memory_charge(&home->memory, entry_footprint(self) + (from->entries++ ? 0 : SOURCE_FOOTPRINT));
    return self;
}

bool entry_add_to_log(entry *self) {
    return table_add(&self->source->backlog->log.entries, &self->in_log, self, &self->position,
                     sizeof self->position);
}

void entry_line_up_to_spill(entry *self) {
    backlogs *shared = self->source->backlog->shared;
    list_remove(&self->in_line);
    list_append(self->stored ? &shared->stored : &shared->unstored, &self->in_line);
}

void entry_evict(entry *self) {
    backlog *home = self->source->backlog;
    memory_refund(&home->memory, frame_footprint(self));
    home->evicted++;
    blob_release(self->frame);
    free(self->offsets);
    self->frame = NULL;
    self->offsets = NULL;
}

void entry_restore(entry *self, blob *frame) {
    backlog *home = self->source->backlog;
    memory_charge(&home->memory, frame_footprint(self));
    home->evicted--;
    self->frame = blob_retain(frame);
}

static bool row_is_needed(const backlog *home, const entry *self) {
    if (entry_end(self) > backlog_retained_from(home)) return true;
    return (self->folded || home->log.replays) && batch_log_will_read(&home->log, self->position);
}

void entry_release(entry *self) {
    if (--self->references > 0) return;
    backlog *home = self->source->backlog;
    list_remove(&self->in_line);
    table_remove(&home->log.entries, &self->in_log);
    if ((self->stored || self->write_failed) && !home->closing && !row_is_needed(home, self)) {
        changes_erase(&home->log.erasures, backlog_key(home, STORAGE_BATCH, self->position),
                      entry_end(self));
        backlog_mark_batches(home, false);
    }
    if (self->frame) entry_evict(self);
    home->evicted--;
    memory_refund(&home->memory, sizeof *self + (--self->source->entries ? 0 : SOURCE_FOOTPRINT));
    source_release(self->source);
    free(self->tallies);
    free(self->on_disk);
    free(self);
}

static bool find_offsets(entry *self) {
    if (self->offsets) return true;
    self->offsets = calloc(self->count + 1, sizeof *self->offsets);
    if (!self->offsets) return false;
    const uint8_t *start = self->frame->data, *end = start + self->frame->size;
    const uint8_t *at = start + BATCH_HEADER_SIZE;
    for (uint32_t i = 0; i <= self->count && at; i++) {
        event_record event;
        self->offsets[i] = (uint32_t)(at - start);
        at = batch_read_record(at, end, &event);
    }
    return true;
}

bool entry_record(entry *self, uint32_t index, event_record *event) {
    const uint8_t *start = self->frame->data;
    return find_offsets(self) &&
           batch_read_record(start + self->offsets[index], start + self->frame->size, event);
}

blob *entry_extract(entry *self, const span *spans, size_t count) {
    batch_header header;
    batch_read_header(self->frame, &header);
    header.count = 0;
    for (size_t i = 0; i < count; i++) header.count += spans[i].count;
    if (header.count == self->count) return blob_retain(self->frame);
    if (!find_offsets(self)) return NULL;

    const uint32_t *offsets = self->offsets;
    size_t size = BATCH_HEADER_SIZE;
    for (size_t i = 0; i < count; i++)
        size += offsets[spans[i].first + spans[i].count] - offsets[spans[i].first];
    blob *part = blob_new(size);
    if (!part) return NULL;
    batch_write_header(part->data, &header);
    uint8_t *at = part->data + BATCH_HEADER_SIZE;
    for (size_t i = 0; i < count; i++) {
        uint32_t begin = offsets[spans[i].first], end = offsets[spans[i].first + spans[i].count];
        at = mempcpy(at, self->frame->data + begin, end - begin);
    }
    return part;
}

entry *entry_copy_event(entry *self, uint32_t index) {
    blob *frame = entry_extract(self, &(span){index, 1}, 1);
    batch_map map;
    entry *copy = frame && !batch_scan(frame, &map)
                      ? entry_new(self->source, frame, &map, self->position + index)
                      : NULL;
    blob_release(frame);
    if (!copy) return NULL;
    copy->accepted = self->accepted;
    copy->defaults = self->defaults;
    copy->repeat = self->repeat;
    copy->original = self->original ? self->original + index : 0;
    copy->resent = self->resent;
    return copy;
}
