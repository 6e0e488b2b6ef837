/* Large bodies in shared memory: who reads them there, and when that memory is used again. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"
#include "tests/system/camera.h"
#include "tests/system/cli.h"

#define SIZE (2 * MIB + 5)

/* Mappings */

/* Counts a process's mappings of shared frames with those permissions, or "" for any. With an
 * `address` it gives instead the inode of the one that has it, or 0. */
static unsigned long read_maps(pid_t pid, const char *permissions, const void *address) {
    char line[512];
    snprintf(line, sizeof line, "/proc/%d/maps", pid);
    FILE *maps = fopen(line, "re");
    require(maps);
    unsigned long found = 0;
    while (fgets(line, sizeof line, maps)) {
        if (!strstr(line, "memfd:ncs-frame") || !strstr(line, permissions)) continue;
        char *rest = NULL;
        uintptr_t start = strtoul(line, &rest, 16), end = strtoul(rest + 1, NULL, 16);
        if (!address) found++;
        if ((uintptr_t)address >= start && (uintptr_t)address < end)
            found = strtoul(strchr(strchr(line, ':'), ' '), NULL, 10);
    }
    fclose(maps);
    return found;
}

static unsigned long memory_of(const ncs_buffer *frame) {
    return read_maps(getpid(), "", ncs_buffer_data(frame));
}

static unsigned long buffers_of_cameras(void) {
    return read_maps(getpid(), "rw-s", NULL);
}

static ncs_supplier *open_camera(site *s) {
    setenv("NCS_TRANSPORT", "auto", 1);
    return open_supplier(site_client(s, NULL), "camera", "camera", NULL);
}

static bool release_buffer(void *slot) {
    ncs_buffer_release(slot);
    return true;
}

/* It is released at the teardown, if not before. */
static ncs_buffer **borrow(site *s, ncs_supplier *camera, size_t size, uint64_t number) {
    ncs_buffer **slot = site_alloc(s, sizeof(ncs_buffer *));
    site_defer(s, STAGE_MEMORY, release_buffer, (void *)slot);
    assert_ok(ncs_supplier_borrow(camera, size, slot));
    frame_fill(ncs_buffer_data(*slot), size, number);
    return slot;
}

/* Reading in place */

static void viewers_read_the_very_memory_that_the_camera_filled(site *s) {
    site_start(s);
    ncs_supplier *camera = open_camera(s);
    viewer *near[] = {viewer_open(s, NULL, 2), viewer_open(s, NULL, 2)};
    site_use_tcp(s);
    viewer *far = viewer_open(s, NULL, 1);
    ncs_buffer *first = *borrow(s, camera, SIZE, 1);
    ncs_publish_options named = {.size = sizeof named, .name = "dark"};
    assert_ok(ncs_publish_buffer(camera, frame_type(s), first, &named));
    uint8_t *second = site_alloc(s, SIZE);
    frame_fill(second, SIZE, 2);
    assert_ok(ncs_publish_bytes(camera, frame_type(s), second, SIZE, NULL));
    memset(second, 0, SIZE);

    for (size_t i = 0; i < COUNT_OF(near); i++) {
        viewer_await(near[i], 2, 2);
        assert_int_not_equal(memory_of(near[i]->kept[1]), 0);
        assert_int_equal(memory_of(near[i]->kept[0]), memory_of(first));
        assert_int_equal(memory_of(near[i]->kept[1]), memory_of(near[0]->kept[1]));
    }
    viewer_await(far, 2, 2);
    if (!s->local) assert_int_equal(memory_of(far->kept[0]), 0);
}

static void what_cannot_stay_in_its_buffer_is_copied(site *s) {
    site_start(s);
    ncs_supplier *camera = open_camera(s);
    viewer *gui = viewer_open(s, NULL, 0);
    assert_ok(ncs_publish_buffer(camera, frame_type(s), *borrow(s, camera, 100, 1), NULL));
    char *text = memset(site_alloc(s, 100001), 'x', 100000);
    ncs_property note = {"note", NCS_STRING, {.string = text}};
    ncs_publish_options wordy = {.size = sizeof wordy, .data = &note, .data_count = 1};
    assert_ok(ncs_publish_buffer(camera, frame_type(s), *borrow(s, camera, SIZE, 2), &wordy));
    viewer_await(gui, 2, 2);
}

static void an_encoded_message_is_unpacked_with_or_without_its_schema(site *s) {
    site_start(s);
    ncs_supplier *camera = open_camera(s), *relay = open_camera(s);
    recorder *seen = recorder_new(s);
    open_listener(site_client(s, NULL), "camera", "gui", seen);
    ncs_type *types[2] = {NULL};
    assert_ok(ncs_type_from_descriptor(SAMPLE, &types[0]));
    assert_ok(ncs_type_opaque(SAMPLE->name, &types[1]));
    Probe__Sample sample = PROBE__SAMPLE__INIT;
    sample.padding = (ProtobufCBinaryData){SIZE, site_alloc(s, SIZE)};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        sample.number++;
        ncs_supplier *from = i ? relay : camera;
        ncs_buffer *body = *borrow(s, from, probe__sample__get_packed_size(&sample), 0);
        probe__sample__pack(&sample, ncs_buffer_data(body));
        assert_ok(ncs_publish_buffer(from, types[i], body, NULL));
        ncs_type_release(&types[i]);
        WAIT_UNTIL(recorder_count(seen) > i);
    }
    assert_samples(seen, 1, 2);
}

static void a_buffer_is_published_once_and_by_its_lender(site *s) {
    site_start(s);
    ncs_supplier *camera = open_camera(s), *other = open_camera(s);
    viewer *gui = viewer_open(s, NULL, 1);
    const ncs_type *type = frame_type(s);
    ncs_buffer *frame = *borrow(s, camera, SIZE, 1);
    assert_fails(ncs_publish_buffer(other, type, frame, NULL), NCS_INVALID, "from this supplier");
    ncs_publish_options misspelt = {.size = sizeof misspelt, .domain = "no such"};
    assert_fails(ncs_publish_buffer(camera, type, frame, &misspelt), NCS_INVALID, "domain");
    assert_ok(ncs_publish_buffer(camera, type, frame, NULL));
    assert_fails(ncs_publish_buffer(camera, type, frame, NULL), NCS_INVALID, "has been published");
    viewer_await(gui, 1, 1);
    assert_fails(ncs_publish_buffer(camera, type, gui->kept[0], NULL), NCS_INVALID, "borrowed");
}

/* Reusing memory */

static void a_kept_frame_never_changes_while_other_memory_is_reused(site *s) {
    site_start(s);
    ncs_supplier *camera = open_camera(s);
    viewer *gui = viewer_open(s, NULL, 2);
    for (uint64_t i = 1; i <= 60; i++) {
        send_frames(s, camera, i, i, SIZE);
        drain_consumer(gui->consumer);
    }
    assert_in_range(buffers_of_cameras(), 3, 6);
    assert_ok(ncs_supplier_close(&camera));
    assert_ok(ncs_consumer_close(&gui->consumer));
    viewer_await(gui, 60, 60);
    assert_int_equal(buffer_check(gui->kept[0]), 1);
    assert_int_equal(buffer_check(gui->kept[1]), 2);
    WAIT_UNTIL(buffers_of_cameras() == (s->local ? 2 : 0));
}

static void a_kept_frame_outlasts_the_service(site *s) {
    site_start(s);
    ncs_supplier *camera = open_camera(s);
    viewer *gui = viewer_open(s, NULL, 1);
    send_frames(s, camera, 1, 1, SIZE);
    viewer_await(gui, 1, 1);
    process_kill(s->service);
    borrow(s, camera, SIZE, 2);
    site_restart_service(s);
    send_frames(s, camera, 3, 10, SIZE);
    viewer_await(gui, 10, 9);
    assert_int_equal(buffer_check(gui->kept[0]), 1);
}

/* A reload may have taken the right to read from a consumer that has the old memory mapped. */
static void a_reload_puts_later_frames_into_new_memory(site *s) {
    site_start(s);
    ncs_supplier *camera = open_camera(s);
    send_frames(s, camera, 1, 1, SIZE);
    assert_int_equal(buffers_of_cameras(), 1);
    run_ncs(s, 0, "reload");
    send_samples(camera, 1, 1);
    assert_int_equal(buffers_of_cameras(), 0);
}

/* Other processes that freeze or die */

static void print_frame(const ncs_event *event, void *user) {
    (void)user;
    size_t size = 0;
    const void *bytes = ncs_event_bytes(event, &size);
    dprintf(STDOUT_FILENO, "[%" PRIu64 "]", frame_check(bytes, size));
}

static ncs_status view_for_ever(ncs_client *client, uint64_t limit) {
    ncs_consumer_options options = {.size = sizeof options, .name = "gui", .max_events = limit};
    ncs_consumer *consumer = NULL;
    ncs_status status = ncs_consumer_open(client, "camera", &options, &consumer);
    if (!status) status = ncs_subscribe_bytes(consumer, "frame", print_frame, NULL, NULL);
    if (!status) status = ncs_consumer_ready(consumer);
    if (status) return status;
    fputs("ready\n", stderr);
    for (;;) pause();
}

static ncs_status expose_for_ever(ncs_client *client, uint64_t number) {
    ncs_supplier *camera = NULL;
    ncs_type *type = NULL;
    ncs_status status = ncs_type_opaque("frame", &type);
    if (!status) status = ncs_supplier_open(client, "camera", NULL, &camera);
    while (!status) {
        ncs_buffer *frame = NULL;
        status = ncs_supplier_borrow(camera, SIZE, &frame);
        if (!status) frame_fill(ncs_buffer_data(frame), SIZE, number++);
        if (!status) status = ncs_publish_buffer(camera, type, frame, NULL);
        ncs_buffer_release(&frame);
    }
    return status;
}

static int play_role(char **argv) {
    ncs_client *client = NULL;
    uint64_t number = strtoull(argv[2], NULL, 10);
    if (ncs_client_open(NULL, NULL, &client)) return 1;
    return (int)(*argv[1] == 'v' ? view_for_ever(client, number) : expose_for_ever(client, number));
}

static process *start_frozen_viewer(site *s, const char *limit) {
    process *gui = process_start(s, ARGS(THIS_PROGRAM, "view", limit));
    process_await_ready(gui);
    process_freeze(gui);
    return gui;
}

static void a_frozen_viewer_with_a_limit_costs_the_camera_a_few_buffers(site *s) {
    site_start(s);
    ncs_supplier *camera = open_camera(s);
    process *frozen = start_frozen_viewer(s, "2");
    send_frames(s, camera, 1, 200, SIZE);
    assert_in_range(buffers_of_cameras(), 2, 4);
    process_thaw(frozen);
    process_await_out(frozen, "[200]");
    assert_string_equal(process_out(frozen), "[1][200]");
    process_kill(frozen);
}

static void a_frozen_viewer_s_backlog_moves_to_disk(site *s) {
    site_start_naming(s, NULL);
    site_start_service(s, ARGS("--memory", "32M"));
    ncs_supplier *camera = open_camera(s);
    process *frozen = start_frozen_viewer(s, "0");
    send_frames(s, camera, 1, 60, SIZE);
    assert_in_range(buffers_of_cameras(), 2, 32 * MIB / SIZE + 2);
    process_thaw(frozen);
    process_await_out(frozen, "[60]");
    const char *expected = "";
    for (int i = 1; i <= 60; i++) expected = site_format(s, "%s[%d]", expected, i);
    assert_string_equal(process_out(frozen), expected);
    process_kill(frozen);
}

static void killed_cameras_and_viewers_leave_nothing_behind(site *s) {
    setenv("NCS_TRANSPORT", "auto", 1);
    site_start_naming(s, NULL);
    site_start_service(s, ARGS("--grace", "100ms"));
    ncs_consumer_options limited = {.size = sizeof limited, .max_events = 4};
    viewer *steady = viewer_open(s, &limited, 1);
    for (uint64_t round = 1; round <= 6; round++) {
        process *gui = process_start(s, ARGS(THIS_PROGRAM, "view", "4"));
        process_await_ready(gui);
        const char *first = site_format(s, "%" PRIu64, round * 1000000);
        process *camera = process_start(s, ARGS(THIS_PROGRAM, "expose", first));
        WAIT_UNTIL(steady->last > round * 1000001 && *process_out(gui));
        process_kill(round % 2 ? camera : gui);
        process_kill(round % 2 ? gui : camera);
        assert_null(strstr(process_out(gui), "[0]"));
        site_await_clients(s, "camera", 0, 1);
    }
    drain_consumer(steady->consumer);
    assert_false(steady->faulty);
    assert_int_not_equal(buffer_check(steady->kept[0]), 0);
    WAIT_UNTIL(read_maps(process_pid(s->service), "", NULL) == 0);
}

/* Scribbling */

typedef struct scribbler {
    ncs_buffer *frame;
    atomic_bool stop;
} scribbler;

static ncs_status scribble(void *argument) {
    scribbler *self = argument;
    for (int64_t until = now_ms() + PATIENCE_MS, i = 0; !self->stop && now_ms() < until; i++)
        memset(ncs_buffer_data(self->frame), (int)i, SIZE);
    return NCS_OK;
}

static void a_supplier_that_scribbles_does_not_damage_the_store(site *s) {
    site_configure(s, "camera", "EventReliability: Persistent\nRetention: 1h\n");
    site_start(s);
    ncs_supplier *camera = open_camera(s);
    for (int i = 0; i < 5; i++) {
        scribbler *vandal = site_alloc(s, sizeof *vandal);
        vandal->frame = *borrow(s, camera, SIZE, 1);
        task *scribbling = task_start(s, scribble, vandal);
        assert_ok(ncs_publish_buffer(camera, frame_type(s), vandal->frame, NULL));
        assert_ok(ncs_flush(camera, PATIENCE_MS));
        vandal->stop = true;
        task_expect(scribbling, NCS_OK);
    }
    site_restart_service(s);
    ncs_consumer_options all = {.size = sizeof all, .from = NCS_FROM_START};
    viewer *gui = viewer_open(s, &all, 0);
    drain_consumer(gui->consumer);
    assert_int_equal(gui->count, 5);
}

int main(int argc, char **argv) {
    if (argc > 2) return play_role(argv);
    const struct CMUnitTest tests[] = {
        EVERY_SITE_TEST(viewers_read_the_very_memory_that_the_camera_filled),
        EVERY_SITE_TEST(what_cannot_stay_in_its_buffer_is_copied),
        EVERY_SITE_TEST(an_encoded_message_is_unpacked_with_or_without_its_schema),
        SITE_TEST(a_buffer_is_published_once_and_by_its_lender),
        EVERY_SITE_TEST(a_kept_frame_never_changes_while_other_memory_is_reused),
        SITE_TEST(a_kept_frame_outlasts_the_service),
        SITE_TEST(a_reload_puts_later_frames_into_new_memory),
        SITE_TEST(a_frozen_viewer_with_a_limit_costs_the_camera_a_few_buffers),
        SITE_TEST(a_frozen_viewer_s_backlog_moves_to_disk),
        SITE_TEST(killed_cameras_and_viewers_leave_nothing_behind),
        SITE_TEST(a_supplier_that_scribbles_does_not_damage_the_store),
    };
    return RUN_TESTS(tests);
}
