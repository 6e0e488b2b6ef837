/* ncs record. These tests read its files with a few lines of their own, and
 * tests/python/test_recording.py reads them with the mcap library. */
#include "tests/system/cli.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <zstd.h>

#include "tests/system/persistence.h"
#include "tests/system/scene.h"
#include "tests/system/shim/disk.h"

#define RETAINED PERSISTENT_EVENTS "Retention: 1h\n"
#define start_record(s, ...) once_ready(process_start((s), ARGS("ncs", "record", __VA_ARGS__)))

enum { FOOTER = 2, MESSAGE = 5, CHUNK = 6, METADATA = 12 };
enum { MAGIC_SIZE = 8, PREFIX_SIZE = 9, MESSAGE_PREFIX_SIZE = 22, CHUNK_PREFIX_SIZE = 44 };

/* What a file of samples holds. Their numbers must rise by 1. */
typedef struct contents {
    int64_t first, last, count;
    int64_t first_time, last_time;
    size_t losses, size;
    bool is_whole;
} contents;

static const char *path_of(site *s, const char *name) {
    return site_format(s, "%s/%s", s->folder, name);
}

static const char *numbered(site *s, int number) {
    return site_format(s, "%s/a-%06d.mcap", s->folder, number);
}

static size_t read64(const uint8_t *at) {
    uint64_t value = 0;
    memcpy(&value, at, sizeof value);
    return le64toh(value);
}

static void read_message(const uint8_t *at, size_t size, contents *found) {
    Probe__Sample *sample =
        probe__sample__unpack(NULL, size - MESSAGE_PREFIX_SIZE, at + MESSAGE_PREFIX_SIZE);
    require(sample);
    int64_t number = sample->number;
    probe__sample__free_unpacked(sample, NULL);
    found->last_time = (int64_t)read64(at + 6);
    if (found->count++) {
        assert_int_equal(number, found->last + 1);
    } else {
        found->first = number;
        found->first_time = found->last_time;
    }
    found->last = number;
}

static void read_records(site *s, const uint8_t *at, const uint8_t *end, contents *found) {
    for (size_t size = 0; end - at >= PREFIX_SIZE; at += size) {
        uint8_t opcode = *at;
        size = read64(at + 1);
        at += PREFIX_SIZE;
        if (size > (size_t)(end - at)) return;
        found->losses += opcode == METADATA;
        found->is_whole = opcode == FOOTER && at + size + MAGIC_SIZE == end;
        if (opcode == MESSAGE) read_message(at, size, found);
        if (opcode != CHUNK) continue;
        size_t expanded = read64(at + 16);
        uint8_t *records = site_alloc(s, expanded);
        assert_int_equal(
            ZSTD_decompress(records, expanded, at + CHUNK_PREFIX_SIZE, size - CHUNK_PREFIX_SIZE),
            expanded);
        read_records(s, records, records + expanded, found);
    }
}

static contents read_file(site *s, const char *path) {
    struct stat about;
    FILE *file = fopen(path, "r");
    require(file && fstat(fileno(file), &about) == 0);
    uint8_t *bytes = site_alloc(s, (size_t)about.st_size);
    contents found = {.size = fread(bytes, 1, (size_t)about.st_size, file)};
    fclose(file);
    read_records(s, bytes + MAGIC_SIZE, bytes + found.size, &found);
    return found;
}

static contents assert_holds(site *s, const char *path, int64_t first, int64_t last) {
    contents found = read_file(s, path);
    assert_true(found.is_whole);
    assert_int_equal(found.first, first);
    assert_int_equal(found.last, last);
    return found;
}

static ncs_supplier *start_fridge(site *s, const char *yaml) {
    return open_supplier(fridge_start(s, yaml), "fridge", NULL, NULL);
}

static void a_stop_keeps_all_that_was_accepted_before_it(site *s) {
    ncs_supplier *supplier = start_fridge(s, "KeepLast: true\n");
    const char *path = path_of(s, "a.mcap");
    process *record = start_record(s, "fridge", "-o", path);
    process_freeze(record);
    send_samples(supplier, 1, 100000);
    process_signal(record, SIGINT);
    process_thaw(record);
    assert_int_equal(process_wait(record), 0);
    assert_int_equal(assert_holds(s, path, 1, 100000).losses, 0);
    assert_contains(process_err(record), "ready\nncs record: wrote 100000 events to ");
}

static void a_repeated_signal_does_not_cut_the_stop_short(site *s) {
    ncs_supplier *supplier = start_fridge(s, "KeepLast: true\n");
    const char *path = path_of(s, "a.mcap");
    process *record = start_record(s, "fridge", "-o", path);
    process_freeze(record);
    send_samples(supplier, 1, 1000);
    /* The recorder cannot learn that it has every event until the service thaws. */
    process_freeze(s->service);
    process_thaw(record);
    for (int i = 0; i < 20; i++) {
        process_signal(record, SIGTERM);
        usleep(10000);
    }
    process_thaw(s->service);
    assert_int_equal(process_wait(record), 0);
    assert_int_equal(assert_holds(s, path, 1, 1000).losses, 0);
}

static void an_event_reaches_the_file_without_a_stop(site *s) {
    ncs_supplier *supplier = start_fridge(s, "KeepLast: true\n");
    const char *path = path_of(s, "a.mcap");
    process *record = start_record(s, "fri*", "other", "--type=Sample", "--filter=$number == 2",
                                   "--filter=$number == 3", "-o", path);
    send_alarms(supplier, 1);
    send_samples(supplier, 1, 4);
    WAIT_UNTIL(read_file(s, path).count == 2);
    process_kill(record);
    assert_int_equal(read_file(s, path).first, 2);
    assert_false(read_file(s, path).is_whole);
}

static void nothing_is_overwritten_and_a_refusal_leaves_no_file(site *s) {
    start_fridge(s, "KeepLast: true\n");
    const char *taken = site_write(s, "taken.mcap", "mine"), *path = path_of(s, "a.mcap");
    assert_refused(s, 1, "taken.mcap exists already", "record", "fridge", "-o", taken);
    assert_string_equal(process_run(s, NULL, ARGS("cat", taken)).out, "mine");
    assert_refused(s, 1, "cannot create", "record", "fridge", "-o", path_of(s, "no/a.mcap"));
    assert_refused(s, 2, "is a folder", "record", "fridge", "-o", s->folder);
    assert_refused(s, 2, "-o night.mcap", "record", "fridge");
    assert_refused(s, 2, "--durable", "record", "fridge", "-o", path, "--until=now", "--durable=r");
    assert_refused(s, 1, "Persistent", "record", "fridge", "-o", path, "--durable=r");
    assert_refused(s, 1, "fridge", "record", "fridge", "-o", path, "--until=now");
    assert_int_not_equal(access(path, F_OK), 0);
}

/* Reads the series of a.mcap, whose files may overlap but leave no gap. Returns its last sample. */
static int64_t last_of_series(site *s) {
    int64_t last = 0;
    for (int i = 1; access(numbered(s, i), F_OK) == 0; i++) {
        contents found = read_file(s, numbered(s, i));
        assert_true(found.first <= last + 1);
        if (found.last > last) last = found.last;
    }
    return last;
}

static void a_durable_recorder_that_is_killed_loses_nothing(site *s) {
    ncs_supplier *supplier = start_fridge(s, PERSISTENT_EVENTS);
    const char *path = path_of(s, "a.mcap");
    for (int64_t last = 5000; last <= 25000; last += 5000) {
        process *record = start_record(s, "fr*", "--durable=r", "--max-size=1G", "-o", path);
        send_samples(supplier, last - 4999, last - 2500);
        if (last % 10000 == 0) WAIT_UNTIL(fridge_count(s, "r", "pending") == 0);
        send_samples(supplier, last - 2499, last);
        int64_t acknowledged = last - fridge_count(s, "r", "pending");
        process_kill(record);
        assert_true(last_of_series(s) >= acknowledged);
    }
    assert_int_equal(
        process_stop(start_record(s, "fr*", "--durable=r", "--max-size=1G", "-o", path)), 0);
    assert_int_equal(last_of_series(s), 25000);
    assert_int_equal(fridge_count(s, "r", "pending"), 0);
}

static void count_leaves_the_later_events_owed(site *s) {
    ncs_supplier *supplier = start_fridge(s, RETAINED);
    send_samples(supplier, 1, 100);
    const char *first = path_of(s, "1.mcap"), *second = path_of(s, "2.mcap");
    run_ncs(s, 0, "record", "fridge", "--durable=r", "--from=start", "--count=30", "-o", first);
    run_ncs(s, 0, "record", "fridge", "--durable=r", "--count=70", "-o", second);
    assert_holds(s, first, 1, 30);
    assert_holds(s, second, 31, 100);
}

static void events_that_a_full_disk_refused_stay_owed(site *s) {
    ncs_supplier *supplier = start_fridge(s, PERSISTENT_EVENTS);
    const char *path = path_of(s, "a.mcap"), *rest = path_of(s, "rest.mcap");
    process *record = once_ready(process_start(
        s, ARGS("sh", "-c", "ulimit -f 16; exec \"$0\" record fridge --durable r -o \"$1\"",
                built_program(s, "ncs"), path)));
    send_samples(supplier, 1, 10);
    WAIT_UNTIL(fridge_count(s, "r", "pending") == 0);
    send_samples(supplier, 11, 5000);
    assert_int_equal(process_wait(record), 1);
    assert_int_equal(count_text(process_err(record), "a.mcap: File too large"), 1);
    assert_contains(process_err(record), "cut short");

    assert_int_equal(process_stop(start_record(s, "fridge", "--durable=r", "-o", rest)), 0);
    contents cut = read_file(s, path), after = read_file(s, rest);
    assert_in_range(after.first, 11, cut.last + 1);
    assert_int_equal(after.last, 5000);
}

/* The preloaded library fails the syncs of files whose names start with store.db. */
static void events_that_are_written_but_not_synced_stay_owed(site *s) {
    ncs_supplier *supplier = start_fridge(s, PERSISTENT_EVENTS);
    const disk_control disk = {.sync_error = EIO};
    const char *control = site_write_bytes(s, "control", &disk, sizeof disk);
    const char *build = getenv("NCS_BUILD"), *path = path_of(s, "store.db.mcap");
    process *record = once_ready(process_start(
        s, ARGS("env", site_format(s, DISK_CONTROL "=%s", control),
                site_format(s, "LD_PRELOAD=%s/tests/system/disk.so", build ? build : "build"),
                "ASAN_OPTIONS=verify_asan_link_order=0", built_program(s, "ncs"), "record",
                "fridge", "--durable=r", "-o", path)));
    send_samples(supplier, 1, 10);
    assert_int_equal(process_wait(record), 1);
    assert_contains(process_err(record), "cannot sync");
    assert_true(read_file(s, path).count > 0);
    assert_int_equal(fridge_count(s, "r", "pending"), 10);
}

static void files_rotate_by_size_after_the_highest_number(site *s) {
    ncs_supplier *supplier = start_fridge(s, "KeepLast: true\n");
    site_write(s, "a-000007.mcap", "mine");
    process *record = start_record(s, "fridge", "--max-size=64K", "-o", path_of(s, "a.mcap"));
    send_samples(supplier, 1, 10000);
    assert_int_equal(process_stop(record), 0);
    int number = 8;
    for (int64_t last = 0; last < 10000; number++) {
        contents found = read_file(s, numbered(s, number));
        assert_true(found.is_whole);
        assert_int_equal(found.first, last + 1);
        last = found.last;
        assert_in_range(found.size, last < 10000 ? 64 * 1024 : 1, 72 * 1024);
    }
    assert_true(number > 10);
    assert_int_not_equal(access(numbered(s, number), F_OK), 0);
}

static void a_file_is_completed_at_its_age_though_no_event_comes(site *s) {
    ncs_supplier *supplier = start_fridge(s, "KeepLast: true\n");
    process *record = start_record(s, "fridge", "--max-duration=50ms", "-o", path_of(s, "a.mcap"));
    send_samples(supplier, 1, 1);
    WAIT_UNTIL(read_file(s, numbered(s, 1)).is_whole);
    send_samples(supplier, 2, 2);
    assert_int_equal(process_stop(record), 0);
    assert_holds(s, numbered(s, 1), 1, 1);
    assert_holds(s, numbered(s, 2), 2, 2);
}

static void losses_are_noted_in_the_file(site *s) {
    ncs_supplier *supplier = start_fridge(s, "MaxEventsPerConsumer: 10\n");
    const char *path = path_of(s, "a.mcap");
    process *record = start_record(s, "fridge", "--as=r", "-o", path);
    run_ncs(s, 0, "suspend", "fridge", "r");
    send_samples(supplier, 1, 25);
    run_ncs(s, 0, "resume", "fridge", "r");
    assert_int_equal(process_stop(record), 0);
    assert_true(assert_holds(s, path, 16, 25).losses > 0);
    assert_contains(process_err(record), "had to be discarded");
}

static void a_recorder_that_is_kicked_completes_its_file(site *s) {
    start_fridge(s, "KeepLast: true\n");
    const char *path = path_of(s, "a.mcap");
    process *record = start_record(s, "fridge", "--as=r", "-o", path);
    run_ncs(s, 0, "kick", "fridge", "r");
    assert_int_equal(process_wait(record), 1);
    assert_int_equal(assert_holds(s, path, 0, 0).losses, 1);
}

static const char *time_flag(site *s, const char *flag, int64_t time) {
    char text[32];
    time_t seconds = time / 1000000000;
    strftime(text, sizeof text, "%FT%T", gmtime_r(&seconds, &(struct tm){0}));
    return site_format(s, "--%s=%s.%09dZ", flag, text, (int)(time % 1000000000));
}

static void a_window_in_the_past_is_recorded_from_history(site *s) {
    ncs_supplier *supplier = start_fridge(s, RETAINED);
    send_samples(supplier, 1, 10);
    int64_t from = utc_ns();
    send_samples(supplier, 11, 20);
    send_alarms(supplier, 3);
    send_samples(supplier, 21, 30);
    int64_t until = utc_ns();
    send_samples(supplier, 31, 40);
    const char *window[] = {time_flag(s, "from", from), time_flag(s, "until", until)};
    const char *path = path_of(s, "window.mcap"), *some = path_of(s, "some.mcap");
    run_ncs(s, 0, "record", "fridge", "--type=Sample", window[0], window[1], "-o", path);
    contents found = assert_holds(s, path, 11, 30);
    assert_true(from <= found.first_time && found.last_time < until);

    run_ncs(s, 0, "record", "f*", "--type=Sample", "--type=Other", "--filter=$number == 3",
            "--filter=$number == 4", "--until=now", "-o", some);
    assert_holds(s, some, 3, 4);

    /* A filter that fails does not hide what another matches. */
    run_ncs(s, 0, "record", "fridge", "--filter=$nothing > 0", "--filter=$number == 5",
            "--until=now", "-o", path_of(s, "one.mcap"));
    assert_holds(s, path_of(s, "one.mcap"), 5, 5);

    /* The files' spans go by the times of acceptance, and those of two batches differ. */
    run_ncs(s, 0, "record", "fridge", "--type=Sample", window[0], window[1], "--max-duration=1us",
            "-o", path_of(s, "a.mcap"));
    assert_in_range(read_file(s, numbered(s, 1)).last, 11, 20);
}

static void a_window_that_lacks_events_exits_with_3(site *s) {
    send_samples(start_fridge(s, RETAINED), 1, 10);
    send_samples(open_supplier(site_client(s, NULL), "plain", NULL, NULL), 1, 3);
    const char *path = path_of(s, "a.mcap");
    outcome run = run_ncs(s, 3, "record", "fridge", "plain", "--until=now", "-o", path);
    assert_contains(run.err, "\"plain\" retains no events");
    assert_int_equal(assert_holds(s, path, 1, 10).losses, 1);
}

static void from_goes_on_live_and_a_later_until_ends_it(site *s) {
    ncs_supplier *supplier = start_fridge(s, RETAINED);
    send_samples(supplier, 1, 10);
    const char *path = path_of(s, "a.mcap"), *timed = path_of(s, "timed.mcap");
    process *record = start_record(s, "fridge", "--from=start", "-o", path);
    send_samples(supplier, 11, 20);
    assert_int_equal(process_stop(record), 0);
    assert_holds(s, path, 1, 20);
    run_ncs(s, 0, "record", "fridge", "--from=start", "--until=+300ms", "-o", timed);
    assert_holds(s, timed, 1, 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(a_stop_keeps_all_that_was_accepted_before_it),
        SITE_TEST(a_repeated_signal_does_not_cut_the_stop_short),
        SITE_TEST(an_event_reaches_the_file_without_a_stop),
        SITE_TEST(nothing_is_overwritten_and_a_refusal_leaves_no_file),
        SITE_TEST(a_durable_recorder_that_is_killed_loses_nothing),
        SITE_TEST(count_leaves_the_later_events_owed),
        SITE_TEST(events_that_a_full_disk_refused_stay_owed),
        SITE_TEST(events_that_are_written_but_not_synced_stay_owed),
        SITE_TEST(files_rotate_by_size_after_the_highest_number),
        SITE_TEST(a_file_is_completed_at_its_age_though_no_event_comes),
        SITE_TEST(losses_are_noted_in_the_file),
        SITE_TEST(a_recorder_that_is_kicked_completes_its_file),
        SITE_TEST(a_window_in_the_past_is_recorded_from_history),
        SITE_TEST(a_window_that_lacks_events_exits_with_3),
        SITE_TEST(from_goes_on_live_and_a_later_until_ends_it),
    };
    return RUN_TESTS(tests);
}
