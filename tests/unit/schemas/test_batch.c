/* The layout of batches and of delivery headers, checking a batch, and copying a part of one. */
#include "base/macros.h"
#include "schemas/batch.h"
#include "tests/unit/unit.h"

static batch_map map;

static const event_record three[] = {
    {.offer = 4, .index = 0, .time = -5, .count = 1, .body_size = 3},
    {.offer = 4095, .index = 2, .time = INT64_MAX, .count = 2, .envelope_size = 2, .body_size = 1},
    {.offer = 4, .index = 65535, .count = UINT64_MAX},
};

/* Envelopes are filled with E, and bodies with b. */
static blob *make_batch(const event_record *events, uint32_t count) {
    size_t size = BATCH_HEADER_SIZE;
    for (uint32_t i = 0; i < count; i++)
        size += batch_record_size(events[i].envelope_size, events[i].body_size);
    blob *frame = blob_new(size);
    batch_write_header(frame->data, &(batch_header){count, 7, 0x0201, 0x0100, false});
    uint8_t *at = frame->data + BATCH_HEADER_SIZE;
    for (const event_record *each = events; each < events + count; each++) {
        at = batch_write_record(at, each);
        memset(at, 'E', each->envelope_size);
        memset(at + each->envelope_size, 'b', each->body_size);
        at += each->envelope_size + each->body_size;
    }
    return frame;
}

static ncs_status scan_and_release(blob *frame) {
    ncs_status status = batch_scan(frame, &map);
    blob_release(frame);
    return status;
}

static void expect_record(const blob *frame, uint32_t i, const event_record *wanted) {
    event_record got = batch_record(frame, &map, i);
    assert_int_equal(got.offer, wanted->offer);
    assert_int_equal(map.offers[i], wanted->offer);
    assert_int_equal(got.index, wanted->index);
    assert_int_equal(map.indexes[i], wanted->index);
    assert_int_equal(got.time, wanted->time);
    assert_int_equal(got.count, wanted->count);
    assert_int_equal(got.envelope_size, wanted->envelope_size);
    assert_int_equal(got.body_size, wanted->body_size);
    assert_memory_equal(got.envelope, "EE", got.envelope_size);
    assert_memory_equal(got.body, "bbb", got.body_size);
    assert_ptr_equal(got.body + got.body_size, frame->data + map.offsets[i + 1]);
}

static void a_batch_has_the_documented_layout(void **state) {
    (void)state;
    static const char wanted[] = "\3\0\1\0\7\0\0\0"                 /* kind, count, handle */
                                 "\1\2\0\0\0\0\0\0"                 /* base */
                                 "\0\1\0\0\0\0\0\0"                 /* settled */
                                 "\7\0\0\x80\xff\x0f\2\0"           /* size, offer, index */
                                 "\xff\xff\xff\xff\xff\xff\xff\x7f" /* time */
                                 "\2\0\0\0\0\0\0\0"                 /* count */
                                 "\2\0\0\0EEb";
    blob *frame = make_batch(&three[1], 1);
    assert_int_equal(frame->size, sizeof wanted - 1);
    assert_memory_equal(frame->data, wanted, frame->size);
    blob_release(frame);
}

static void a_delivery_header_has_the_documented_layout(void **state) {
    (void)state;
    static const char wanted[] = "\4\5\0\0\7\0\0\0"                 /* kind, flags, handle */
                                 "\1\2\0\0\6\0\0\0"                 /* source, failures */
                                 "\3\0\0\0\1\0\0\0"                 /* floor */
                                 "\xff\xff\xff\xff\xff\xff\xff\x7f" /* deadline */
                                 "\5\0\0\0\2\0\0\0"                 /* end */
                                 "\7\0\0\0\3\0\0\0"                 /* position */
                                 "\1\0\0\0\4\0\0\0";                /* accepted */
    delivery_header header = {DELIVERY_ACK_SOON | DELIVERY_CONTINUES,
                              7,
                              0x0201,
                              0x100000003,
                              INT64_MAX,
                              0x200000005,
                              0x300000007,
                              6,
                              0x400000001};
    blob *frame = blob_new(DELIVERY_HEADER_SIZE);
    delivery_write_header(frame->data, &header);
    assert_memory_equal(frame->data, wanted, DELIVERY_HEADER_SIZE);

    delivery_header back;
    assert_true(delivery_read_header(frame, &back));
    assert_true(back.flags == header.flags && back.handle == header.handle &&
                back.source == header.source && back.floor == header.floor &&
                back.deadline == header.deadline && back.end == header.end &&
                back.position == header.position && back.failures == header.failures &&
                back.accepted == header.accepted);
    frame->size -= sizeof header.end + sizeof header.position + sizeof header.accepted;
    assert_true(delivery_read_header(frame, &back) && back.end == 0 && back.position == 0 &&
                back.accepted == 0);
    frame->size--;
    assert_false(delivery_read_header(frame, &back));
    frame->size++;
    frame->data[0] = FRAME_BATCH;
    assert_false(delivery_read_header(frame, &back));
    blob_release(frame);
}

static void a_scan_finds_what_was_written(void **state) {
    (void)state;
    blob *frame = make_batch(three, 3);
    assert_int_equal(batch_scan(frame, &map), NCS_OK);
    assert_int_equal(map.header.count, 3);
    for (uint32_t i = 0; i < 3; i++) expect_record(frame, i, &three[i]);
    blob_release(frame);
}

static void every_subset_is_a_batch_with_the_same_sequence_numbers(void **state) {
    (void)state;
    static batch_map whole;
    blob *frame = make_batch(three, 3);
    assert_int_equal(batch_scan(frame, &whole), NCS_OK);
    for (unsigned bits = 1; bits < 8; bits++) {
        bool keep[] = {bits & 1, bits & 2, bits & 4};
        blob *subset = batch_select(frame, &whole, keep);
        assert_int_equal(batch_scan(subset, &map), NCS_OK);
        assert_int_equal(map.header.base, 0x0201);
        assert_int_equal(map.header.settled, 0x0100);
        assert_int_equal(map.has_envelopes, keep[1]);
        assert_int_equal(map.one_offer, !keep[1] || bits == 2);
        uint32_t place = 0;
        for (uint32_t i = 0; i < 3; i++)
            if (keep[i]) expect_record(subset, place++, &three[i]);
        assert_int_equal(map.header.count, place);
        blob_release(subset);
    }
    blob_release(frame);
}

static void a_batch_that_is_cut_short_anywhere_is_refused(void **state) {
    (void)state;
    blob *frame = make_batch(three, 3);
    for (size_t size = 0; size < frame->size; size++)
        assert_int_equal(scan_and_release(blob_copy(frame->data, size)), NCS_PROTOCOL);
    blob_release(frame);
}

static void each_malformed_field_is_refused(void **state) {
    (void)state;
    enum { FIRST = BATCH_HEADER_SIZE, SECOND = FIRST + RECORD_HEADER_SIZE + 3 };
    static const struct {
        size_t offset;
        uint16_t value;
        const char *error;
    } damages[] = {
        {0, FRAME_DELIVERY, "header"},
        {2, 0, "header"},                            /* no records */
        {2, 2, "after its last event"},              /* fewer than there are */
        {2, 4, "event 4"},                           /* more */
        {8, 0, "header"},                            /* a base of 0 */
        {14, 0x8000, "header"},                      /* or one that could wrap */
        {FIRST + 2, 0x7fff, "event 1"},              /* a size past the end */
        {FIRST + 2, 0x8000, "event 1"},              /* no room for an envelope's size */
        {SECOND + 6, 0, "event 2"},                  /* an index that does not rise */
        {SECOND + RECORD_HEADER_SIZE, 4, "event 2"}, /* an envelope past its record */
    };
    for (size_t i = 0; i < COUNT_OF(damages); i++) {
        blob *frame = make_batch(three, 3);
        put16(frame->data + damages[i].offset, damages[i].value);
        assert_int_equal(scan_and_release(frame), NCS_PROTOCOL);
        assert_non_null(strstr(ncs_last_error(), damages[i].error));
    }
}

static void the_limits_on_count_and_size_are_exact(void **state) {
    (void)state;
    static event_record many[BATCH_MAX_EVENTS + 1];
    for (uint32_t i = 0; i < COUNT_OF(many); i++) many[i].index = i;
    assert_int_equal(scan_and_release(make_batch(many, BATCH_MAX_EVENTS)), NCS_OK);
    assert_int_equal(scan_and_release(make_batch(many, BATCH_MAX_EVENTS + 1)), NCS_PROTOCOL);

    event_record large[] = {{.envelope_size = 1, .body_size = NCS_MAX_EVENT_SIZE - 1},
                            {.index = 1, .body_size = BATCH_MAX_SIZE - NCS_MAX_EVENT_SIZE}};
    assert_int_equal(scan_and_release(make_batch(large, 1)), NCS_OK);
    assert_int_equal(scan_and_release(make_batch(large, 2)), NCS_PROTOCOL);
    large[0].envelope_size++;
    assert_int_equal(scan_and_release(make_batch(large, 1)), NCS_PROTOCOL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_batch_has_the_documented_layout),
        cmocka_unit_test(a_delivery_header_has_the_documented_layout),
        cmocka_unit_test(a_scan_finds_what_was_written),
        cmocka_unit_test(every_subset_is_a_batch_with_the_same_sequence_numbers),
        cmocka_unit_test(a_batch_that_is_cut_short_anywhere_is_refused),
        cmocka_unit_test(each_malformed_field_is_refused),
        cmocka_unit_test(the_limits_on_count_and_size_are_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
