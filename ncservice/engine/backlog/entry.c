/* An entry. */
#include "ncservice/engine/backlog/entry.h"

#include <stdlib.h>

#include "ncservice/engine/backlog/source.h"
#include "ncservice/engine/channel/back_pressure.h"

/* Its offsets are charged whether or not they are made, with a guess at the allocator's share. */
static size_t frame_footprint(const entry *self) {
    return sizeof(blob) + self->frame_size + (self->count + 1) * sizeof(uint32_t) + 32;
}

size_t entry_footprint(const entry *self) {
    return sizeof *self + frame_footprint(self);
}

entry *entry_new(source *from, blob *frame, const batch_map *map, uint64_t position) {
    channel *home = from->channel;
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
                    .accepted = home->engine->now,
                    .priority = (int32_t)home->settings->priority,
                    .timeout = home->settings->timeout};
    list_init(&self->claims);
    budget_charge(home, entry_footprint(self));
    return self;
}

void entry_evict(entry *self) {
    budget_refund(self->source->channel, frame_footprint(self));
    self->source->channel->evicted++;
    blob_release(self->frame);
    free(self->offsets);
    self->frame = NULL;
    self->offsets = NULL;
}

void entry_restore(entry *self, blob *frame) {
    budget_charge(self->source->channel, frame_footprint(self));
    self->source->channel->evicted--;
    self->frame = blob_retain(frame);
}

void entry_release(entry *self) {
    if (--self->references > 0) return;
    channel *home = self->source->channel;
    shelf_forget(self);
    if (self->frame) entry_evict(self);
    home->evicted--;
    budget_refund(home, sizeof *self);
    source_release(self->source);
    free(self->tallies);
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
