/* Batches, the header that delivers one, and the envelopes in them as a consumer reads them. */
#include "clients/c/core/envelope.h"
#include "schemas/batch.h"
#include "tests/fuzz/fuzz.h"

static void check_delivery(const blob *frame) {
    delivery_header header, again;
    if (!delivery_read_header(frame, &header)) return;
    uint8_t bytes[DELIVERY_HEADER_SIZE];
    delivery_write_header(bytes, &header);
    require(delivery_read_header(&(blob){.size = sizeof bytes, .data = bytes}, &again));
    require(header.flags == again.flags && header.handle == again.handle &&
            header.source == again.source && header.floor == again.floor &&
            header.deadline == again.deadline);
}

static bool same_event(const event_record *one, const event_record *other) {
    require(one->envelope && other->envelope);
    return one->offer == other->offer && one->index == other->index && one->time == other->time &&
           one->count == other->count && one->envelope_size == other->envelope_size &&
           one->body_size == other->body_size &&
           memcmp(one->envelope, other->envelope, one->envelope_size + one->body_size) == 0;
}

static void check_rewritten(const event_record *event) {
    blob *bytes = blob_new(batch_record_size(event->envelope_size, event->body_size));
    require(bytes);
    memcpy(batch_write_record(bytes->data, event), event->envelope,
           event->envelope_size + event->body_size);
    const uint8_t *end = bytes->data + bytes->size;
    event_record again;
    require(batch_read_record(bytes->data, end, &again) == end && same_event(event, &again));
    blob_release(bytes);
}

/* One that a supplier could publish in turn must arrive with all its values. */
static void check_envelope(const event_record *event) {
    envelope read, again;
    if (refused(envelope_read(event->envelope, event->envelope_size, &read))) return;
    ncs_publish_options options = {.name = read.name,
                                   .header = read.header,
                                   .header_count = read.header_count,
                                   .data = read.data,
                                   .data_count = read.data_count};
    static envelope_draft draft;
    size_t size = 0;
    if (!refused(envelope_draft_from(&options, &draft, &size)) && size) {
        blob *bytes = blob_new(size);
        require(bytes && ncs__envelope__pack(&draft.message, bytes->data) == size);
        require(!envelope_read(bytes->data, size, &again) && !strcmp(read.name, again.name));
        require(read.header_count == again.header_count && read.data_count == again.data_count);
        envelope_free(&again);
        blob_release(bytes);
    }
    envelope_free(&read);
}

/* The first event, and those with an odd time, must make a batch of just those. */
static void check_subset(const blob *frame, const batch_map *map) {
    bool keep[BATCH_MAX_EVENTS];
    for (uint32_t i = 0; i < map->header.count; i++)
        keep[i] = !i || batch_record(frame, map, i).time & 1;
    blob *subset = batch_select(frame, map, keep);
    batch_map part;
    require(subset && !batch_scan(subset, &part));
    require(part.header.base == map->header.base && part.header.settled == map->header.settled);
    uint32_t next = 0;
    for (uint32_t i = 0; i < map->header.count; i++) {
        if (!keep[i]) continue;
        require(next < part.header.count);
        event_record whole = batch_record(frame, map, i),
                     copy = batch_record(subset, &part, next++);
        require(same_event(&whole, &copy));
    }
    require(next == part.header.count);
    blob_release(subset);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const blob frame = {.size = size, .data = (uint8_t *)data};
    check_delivery(&frame);
    batch_map map;
    if (refused(batch_scan(&frame, &map))) return 0;
    bool one_offer = true, has_envelopes = false;
    for (uint32_t i = 0; i < map.header.count; i++) {
        event_record event = batch_record(&frame, &map, i);
        require(event.body + event.body_size == data + map.offsets[i + 1]);
        require(event.offer == map.offers[i] && event.index == map.indexes[i]);
        require(!i || event.index > map.indexes[i - 1]);
        one_offer = one_offer && event.offer == map.offers[0];
        has_envelopes = has_envelopes || event.envelope_size;
        check_rewritten(&event);
        check_envelope(&event);
    }
    require(map.one_offer == one_offer && map.has_envelopes == has_envelopes);
    check_subset(&frame, &map);
    return 0;
}
