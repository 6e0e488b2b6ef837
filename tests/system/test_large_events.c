/* Events of up to a quarter of the service's memory: the limit, and where they are kept. */
#include <string.h>

#include "base/macros.h"
#include "tests/system/camera.h"

#define PERSISTENT "EventReliability: Persistent\n"

static const ncs_consumer_options archiver = {.size = sizeof archiver, .durable = "archiver"};

static ncs_supplier *open_camera(site *s) {
    ncs_supplier_options options = {.size = sizeof options, .timeout_ms = PATIENCE_MS};
    ncs_supplier *camera = NULL;
    assert_ok(ncs_supplier_open(site_client(s, NULL), "camera", &options, &camera));
    return camera;
}

static void the_limit_is_a_quarter_of_the_memory_within_bounds(site *s) {
    const struct {
        const char *memory, *refusal;
        size_t limit;
    } cases[] = {{"4M", "limit of 8 MiB; a larger --memory", 8 * MIB},
                 {"100M", "limit of 25 MiB; a larger --memory", 25 * MIB},
                 {"4G", "limit of 256 MiB", NCS_MAX_EVENT_SIZE}};
    site_start_naming(s, NULL);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        site_start_service(s, ARGS("--memory", cases[i].memory));
        ncs_supplier *camera = open_camera(s);
        assert_int_equal(ncs_supplier_max_event_size(camera), cases[i].limit);
        ncs_buffer *frame = NULL;
        assert_fails(ncs_supplier_borrow(camera, cases[i].limit + 1, &frame), NCS_TOO_LARGE,
                     cases[i].refusal);
        assert_fails(ncs_publish_bytes(camera, frame_type(s), "", cases[i].limit + 1, NULL),
                     NCS_TOO_LARGE, cases[i].refusal);
        assert_ok(ncs_supplier_close(&camera));
        assert_int_equal(process_stop(s->service), 0);
    }
}

static void a_large_message_arrives(site *s) {
    site_start(s);
    recorder *seen = recorder_new(s);
    ncs_consumer *gui = open_listener(site_client(s, NULL), "camera", "gui", seen);
    Probe__Sample sample = PROBE__SAMPLE__INIT;
    sample.number = 1;
    sample.padding = (ProtobufCBinaryData){40 * MIB, site_alloc(s, 40 * MIB)};
    ncs_supplier *camera = open_camera(s);
    assert_ok(ncs_publish(camera, &sample.base, NULL));
    assert_ok(ncs_flush(camera, PATIENCE_MS));
    drain_consumer(gui);
    assert_samples(seen, 1, 1);
    assert_true(recorder_event(seen, 0).size > 40 * MIB);
}

/* One event is on disk when the limit falls, and the other is still with its supplier. */
static void the_largest_events_survive_a_crash_and_a_lower_limit(site *s) {
    site_configure(s, "camera", PERSISTENT);
    site_start(s);
    assert_ok(ncs_consumer_close(&viewer_open(s, &archiver, 0)->consumer));
    ncs_supplier *camera = open_camera(s);
    send_frames(s, camera, 1, 1, LARGEST_EVENT);
    process_kill(s->service);
    uint8_t *second = site_alloc(s, LARGEST_EVENT);
    frame_fill(second, LARGEST_EVENT, 2);
    assert_ok(ncs_publish_bytes(camera, frame_type(s), second, LARGEST_EVENT, NULL));

    site_start_service(s, ARGS("--memory", "16M"));
    viewer_await(viewer_open(s, &archiver, 0), 2, 2);
    assert_ok(ncs_flush(camera, PATIENCE_MS));
    assert_int_equal(ncs_supplier_max_event_size(camera), 8 * MIB);
}

static void the_largest_event_can_be_a_dead_letter(site *s) {
    site_configure(s, "camera", PERSISTENT);
    site_start(s);
    viewer *picky = viewer_open(s, &archiver, 0);
    picky->rejects = true;
    send_frames(s, open_camera(s), 1, 1, LARGEST_EVENT);
    drain_consumer(picky->consumer);

    ncs_client_options options = {.size = sizeof options, .timeout_ms = PATIENCE_MS};
    ncs_client *admin = site_client(s, &options);
    uint64_t cursor = 0, count = 0;
    char *json = NULL;
    assert_ok(ncs_admin_dead_letters(admin, "camera", NULL, NULL, &cursor, &json));
    size_t length = strlen(json);
    ncs_free(json);
    assert_true(length > LARGEST_EVENT);
    picky->rejects = false;
    assert_ok(ncs_admin_retry_dead(admin, "camera", NULL, NULL, &count));
    viewer_await(picky, 1, 1);
}

static void the_last_frame_is_kept_for_a_late_viewer(site *s) {
    site_configure(s, "camera", "KeepLast: true\n");
    site_start(s);
    ncs_supplier *camera = open_camera(s);
    send_frames(s, camera, 1, 3, 20 * MIB);
    assert_ok(ncs_supplier_close(&camera));
    ncs_consumer_options late = {.size = sizeof late, .from = NCS_FROM_LAST};
    viewer_await(viewer_open(s, &late, 0), 3, 1);
}

/* The kept frames take three quarters of the memory, and cannot move to disk. */
static void kept_frames_do_not_keep_out_those_that_replace_them(site *s) {
    const char *const channels[] = {"north", "south", "east"};
    ncs_supplier *cameras[COUNT_OF(channels)];
    for (size_t i = 0; i < COUNT_OF(channels); i++)
        site_configure(s, channels[i], "KeepLast: true\n");
    site_start_naming(s, NULL);
    site_start_service(s, ARGS("--memory", "32M"));
    for (size_t i = 0; i < COUNT_OF(channels); i++) {
        assert_ok(ncs_supplier_open(site_client(s, NULL), channels[i], NULL, &cameras[i]));
        send_frames(s, cameras[i], 1, 1, 8 * MIB);
    }
    for (size_t i = 0; i < COUNT_OF(channels); i++) send_frames(s, cameras[i], 2, 3, 8 * MIB);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(the_limit_is_a_quarter_of_the_memory_within_bounds),
        EVERY_SITE_TEST(a_large_message_arrives),
        SITE_TEST(the_largest_events_survive_a_crash_and_a_lower_limit),
        SITE_TEST(the_largest_event_can_be_a_dead_letter),
        EVERY_SITE_TEST(the_last_frame_is_kept_for_a_late_viewer),
        SITE_TEST(kept_frames_do_not_keep_out_those_that_replace_them),
    };
    return RUN_TESTS(tests);
}
