/* Batches: their headers, checking them, and copying a part of one. */
#include "schemas/batch.h"

void batch_write_header(uint8_t *at, const batch_header *header) {
    at[0] = FRAME_BATCH;
    at[1] = header->delayed_ack;
    put16(at + 2, (uint16_t)header->count);
    put32(at + 4, header->handle);
    put64(at + 8, header->base);
    put64(at + 16, header->settled);
}

bool batch_read_header(const blob *frame, batch_header *header) {
    if (frame->size < BATCH_HEADER_SIZE || !frame_is(frame, FRAME_BATCH)) return false;
    const uint8_t *at = frame->data;
    *header =
        (batch_header){get16(at + 2), get32(at + 4), get64(at + 8), get64(at + 16), at[1] & 1};
    return header->count > 0 && header->count <= BATCH_MAX_EVENTS && header->base > 0 &&
           header->base < INT64_MAX;
}

void delivery_write_header(uint8_t *at, const delivery_header *header) {
    memset(at, 0, DELIVERY_HEADER_SIZE);
    at[0] = FRAME_DELIVERY;
    at[1] = (uint8_t)header->flags;
    put32(at + 4, header->handle);
    put32(at + 8, header->source);
    put32(at + 12, header->failures);
    put64(at + 16, header->floor);
    put64(at + 24, (uint64_t)header->deadline);
    put64(at + 32, header->end);
    put64(at + 40, header->position);
    put64(at + 48, (uint64_t)header->accepted);
}

bool delivery_read_header(const blob *frame, delivery_header *header) {
    if (frame->size < DELIVERY_HEADER_SIZE - 3 * sizeof(uint64_t) ||
        !frame_is(frame, FRAME_DELIVERY))
        return false;
    const uint8_t *at = frame->data;
    bool is_whole = frame->size >= DELIVERY_HEADER_SIZE;
    *header = (delivery_header){.flags = at[1],
                                .handle = get32(at + 4),
                                .source = get32(at + 8),
                                .failures = get32(at + 12),
                                .floor = get64(at + 16),
                                .deadline = (int64_t)get64(at + 24),
                                .end = is_whole ? get64(at + 32) : 0,
                                .position = is_whole ? get64(at + 40) : 0,
                                .accepted = is_whole ? (int64_t)get64(at + 48) : 0};
    return true;
}

ncs_status batch_scan(const blob *frame, batch_map *map) {
    if (frame->size > BATCH_MAX_SIZE || !batch_read_header(frame, &map->header))
        return fail(NCS_PROTOCOL, "a batch has a malformed header");
    const uint8_t *at = frame->data + BATCH_HEADER_SIZE, *end = frame->data + frame->size;
    uint32_t count = map->header.count, least_index = 0, offers_differ = 0;
    size_t envelopes = 0;
    for (uint32_t i = 0; i < count; i++) {
        event_record event;
        map->offsets[i] = (uint32_t)(at - frame->data);
        at = batch_read_record(at, end, &event);
        if (!at || event.index < least_index ||
            event.envelope_size + event.body_size > NCS_MAX_EVENT_SIZE)
            return fail(NCS_PROTOCOL, "event %u of a batch is malformed", i + 1);
        least_index = event.index + 1;
        map->offers[i] = (uint16_t)event.offer;
        map->indexes[i] = (uint16_t)event.index;
        offers_differ |= event.offer ^ map->offers[0];
        envelopes |= event.envelope_size;
    }
    if (at != end) return fail(NCS_PROTOCOL, "a batch has bytes after its last event");
    map->offsets[count] = (uint32_t)frame->size;
    map->one_offer = !offers_differ;
    map->has_envelopes = envelopes != 0;
    return NCS_OK;
}

bool batch_is_one_event(const blob *frame, size_t body_size) {
    batch_header header;
    event_record event = {0};
    const uint8_t *end = frame->data + frame->size;
    return frame->size >= BATCH_HEADER_SIZE + RECORD_HEADER_SIZE + body_size &&
           batch_read_header(frame, &header) && header.count == 1 &&
           batch_read_record(frame->data + BATCH_HEADER_SIZE, end, &event) == end &&
           event.body_size == body_size;
}

blob *batch_select(const blob *frame, const batch_map *map, const bool *keep) {
    size_t size = BATCH_HEADER_SIZE;
    for (uint32_t i = 0; i < map->header.count; i++)
        if (keep[i]) size += map->offsets[i + 1] - map->offsets[i];
    blob *subset = blob_new(size);
    if (!subset) return NULL;
    batch_header header = map->header;
    header.count = 0;
    uint8_t *at = subset->data + BATCH_HEADER_SIZE;
    for (uint32_t i = 0; i < map->header.count; i++) {
        if (!keep[i]) continue;
        at = mempcpy(at, frame->data + map->offsets[i], map->offsets[i + 1] - map->offsets[i]);
        header.count++;
    }
    batch_write_header(subset->data, &header);
    return subset;
}
