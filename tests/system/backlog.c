/* Backlogs that outgrow a service's memory. */
#include "tests/system/backlog.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED 1
#elif defined(__has_feature)
#define SANITIZED (__has_feature(address_sanitizer) || __has_feature(thread_sanitizer))
#else
#define SANITIZED 0
#endif

void backlog_start(site *s, const char *reliability, const char *yaml, const char *const *flags) {
    site_configure(s, "mount", site_format(s, "%s%sMaxProcessTime: 1h\n", reliability, yaml));
    if (s->local) {
        site_start(s);
        return;
    }
    site_start_naming(s, NULL);
    site_start_service(s, flags);
}

laggard backlog_stall(site *s, const char *filter) {
    laggard slow = {.seen = recorder_new(s)};
    recorder_hold(slow.seen);
    slow.consumer = open_consumer(site_client(s, NULL), "mount", "laggard", slow.seen);
    ncs_subscribe_options options = {.size = sizeof options, .filter = filter};
    assert_ok(ncs_subscribe(slow.consumer, SAMPLE, record_event, slow.seen, &options));
    assert_ok(ncs_consumer_ready(slow.consumer));
    return slow;
}

void backlog_catch_up(laggard slow) {
    recorder_release(slow.seen);
    assert_ok(ncs_consumer_drain(slow.consumer, 3 * PATIENCE_MS));
}

void backlog_send(ncs_supplier *supplier, int64_t first, int64_t last) {
    for (int64_t number = first; number <= last; number++)
        assert_ok(publish_sample(supplier, 0, number, BACKLOG_PADDING));
    assert_ok(ncs_flush(supplier, PATIENCE_MS));
}

int64_t backlog_fill(site *s, const char *cause, int64_t most, ncs_supplier **supplier) {
    ncs_supplier_options options = {.size = sizeof options,
                                    .name = "encoder",
                                    .buffer_size = (size_t)256 * 1024,
                                    .timeout_ms = 500};
    assert_ok(ncs_supplier_open(site_client(s, NULL), "mount", &options, supplier));
    /* On a busy machine the short timeout may run out while the disk is merely slow. */
    int64_t published = 0;
    for (int64_t deadline = now_ms() + PATIENCE_MS;;) {
        ncs_status status = publish_sample(*supplier, 0, published + 1, BACKLOG_PADDING);
        if (status == NCS_FULL && strstr(ncs_last_error(), cause)) return published;
        if (status == NCS_OK) published++;
        if (published > most) FAIL("%" PRId64 " samples did not fill the channel", most);
        if (now_ms() > deadline) FAIL("no error has \"%s\": %s", cause, ncs_last_error());
    }
}

int64_t backlog_disk_bytes(site *s) {
    DIR *folder = opendir(site_format(s, "%s/default", s->data));
    require(folder);
    int64_t total = 0;
    struct stat status;
    for (const struct dirent *each; (each = readdir(folder));) {
        if (fstatat(dirfd(folder), each->d_name, &status, 0) == 0 && S_ISREG(status.st_mode))
            total += status.st_size;
    }
    closedir(folder);
    return total;
}

int64_t backlog_memory_bytes(site *s, const char *field) {
    FILE *file = fopen(site_format(s, "/proc/%d/status", process_pid(s->service)), "re");
    require(file);
    int64_t kibibytes = 0;
    for (char line[256]; !kibibytes && fgets(line, sizeof line, file);) {
        if (!strncmp(line, field, strlen(field)))
            kibibytes = strtoll(line + strlen(field) + 1, NULL, 10);
    }
    fclose(file);
    require(kibibytes > 0);
    return kibibytes * 1024;
}

void backlog_check_memory(site *s, const char *field, int64_t limit) {
    int64_t bytes = backlog_memory_bytes(s, field);
    if (!SANITIZED && bytes >= limit)
        FAIL("the service's %s is %" PRId64 " bytes, not under %" PRId64, field, bytes, limit);
}
