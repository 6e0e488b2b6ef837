#include "tests/system/camera.h"

#include <string.h>

static bool release_type(void *slot) {
    ncs_type_release(slot);
    return true;
}

const ncs_type *frame_type(site *s) {
    ncs_type **slot = site_alloc(s, sizeof(ncs_type *));
    assert_ok(ncs_type_opaque("frame", slot));
    site_defer(s, STAGE_MEMORY, release_type, (void *)slot);
    return *slot;
}

void frame_fill(void *bytes, size_t size, uint64_t number) {
    memset(bytes, (int)(number % 251), size);
    memcpy(bytes, &number, sizeof number);
}

uint64_t frame_check(const void *bytes, size_t size) {
    uint64_t number = 0;
    memcpy(&number, bytes, sizeof number);
    const uint8_t *rest = (const uint8_t *)bytes + sizeof number;
    return *rest == number % 251 && !memcmp(rest, rest + 1, size - sizeof number - 1) ? number : 0;
}

uint64_t buffer_check(const ncs_buffer *frame) {
    return frame_check(ncs_buffer_data(frame), ncs_buffer_size(frame));
}

void send_frames(site *s, ncs_supplier *camera, uint64_t first, uint64_t last, size_t size) {
    const ncs_type *type = frame_type(s);
    for (uint64_t i = first; i <= last; i++) {
        ncs_buffer *frame = NULL;
        assert_ok(ncs_supplier_borrow(camera, size, &frame));
        frame_fill(ncs_buffer_data(frame), size, i);
        assert_ok(ncs_publish_buffer(camera, type, frame, NULL));
        ncs_buffer_release(&frame);
        assert_ok(ncs_flush(camera, PATIENCE_MS));
    }
}

static void view(const ncs_event *event, void *user) {
    viewer *self = user;
    if (self->rejects) {
        ncs_event_reject(event, "clouds");
        return;
    }
    size_t size = 0;
    const void *bytes = ncs_event_bytes(event, &size);
    uint64_t number = frame_check(bytes, size);
    if (number <= self->last ||
        (self->count < self->keeps && ncs_event_keep_bytes(event, &self->kept[self->count])))
        self->faulty = true;
    self->count++;
    self->last = number;
}

static bool release_kept(void *user) {
    viewer *self = user;
    for (size_t i = 0; i < MAX_KEPT_FRAMES; i++) ncs_buffer_release(&self->kept[i]);
    return true;
}

viewer *viewer_open(site *s, const ncs_consumer_options *options, size_t keeps) {
    viewer *self = site_alloc(s, sizeof *self);
    self->keeps = keeps;
    site_defer(s, STAGE_MEMORY, release_kept, self);
    assert_ok(ncs_consumer_open(site_client(s, NULL), "camera", options, &self->consumer));
    assert_ok(ncs_subscribe_bytes(self->consumer, "frame", view, self, NULL));
    assert_ok(ncs_consumer_ready(self->consumer));
    return self;
}

void viewer_await(viewer *self, uint64_t last, uint64_t count) {
    WAIT_UNTIL(self->last >= last || self->faulty);
    assert_false(self->faulty);
    assert_int_equal(self->count, count);
}
