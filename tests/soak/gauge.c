/* Readings from /proc and from the services' folders. */
#include "tests/soak/gauge.h"

#include "base/units.h"
#include "tests/soak/journal.h"

#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Fewer readings than FEWEST_JUDGED show only the warming up. */
enum { MOST_GAUGES = 48, QUARTERS = 4, FEWEST_JUDGED = 40 };

typedef struct quantity {
    const char *name;
    uint64_t noise;
    bool bytes;
} quantity;

static const quantity memory = {"memory", 1 << 20, true}, disk = {"disk", 4 << 20, true},
                      descriptors = {"descriptors", 4, false};

typedef struct gauge {
    const char *owner;
    const quantity *of;
    pid_t pid;
    uint64_t *readings;
    size_t count;
} gauge;

static gauge gauges[MOST_GAUGES];

static void record(const char *owner, pid_t pid, const quantity *of, uint64_t value) {
    gauge *self = gauges;
    while (self->owner && (self->owner != owner || self->of != of))
        require(++self < gauges + MOST_GAUGES);
    size_t count = self->pid == pid ? self->count : 0;
    *self =
        (gauge){owner, of, pid, reallocarray(self->readings, count + 1, sizeof value), count + 1};
    require(self->readings);
    self->readings[count] = value;
    journal_note("GAUGE %s %s %" PRIu64, owner, of->name, value);
}

/* Resident pages that no file backs, as the kernel takes the others away when it likes. */
uint64_t gauge_memory(const child *running) {
    char text[128];
    snprintf(text, sizeof text, "/proc/%d/status", (int)running->pid);
    FILE *file = fopen(text, "re");
    require(file);
    uint64_t bytes = 0;
    while (fgets(text, sizeof text, file))
        if (strncmp(text, "RssAnon:", 8) == 0) bytes = strtoull(text + 8, NULL, 10) * 1024;
    fclose(file);
    record(running->name, running->pid, &memory, bytes);
    return bytes;
}

void gauge_descriptors(const child *running) {
    char pattern[64];
    snprintf(pattern, sizeof pattern, "/proc/%d/fd/*", (int)running->pid);
    glob_t found = {0};
    if (glob(pattern, GLOB_NOSORT, NULL, &found) == 0)
        record(running->name, running->pid, &descriptors, found.gl_pathc);
    globfree(&found);
}

void gauge_disk(const char *name, const char *folder) {
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%s/*", folder);
    glob_t found = {0};
    /* A standby that has never been active has no files. */
    int result = glob(pattern, GLOB_NOSORT, NULL, &found);
    require(result == 0 || (result == GLOB_NOMATCH && access(folder, F_OK) == 0));
    uint64_t bytes = 0;
    struct stat status;
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (stat(found.gl_pathv[i], &status) == 0) bytes += (uint64_t)status.st_size;
    globfree(&found);
    record(name, 0, &disk, bytes);
}

static int by_value(const void *a, const void *b) {
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

static void judge(gauge *self) {
    size_t each = self->count / QUARTERS;
    uint64_t *quarters[QUARTERS], medians[QUARTERS];
    printf("%-10s %-12s", self->owner, self->of->name);
    for (size_t i = 0; i < QUARTERS; i++) {
        quarters[i] = self->readings + self->count - (QUARTERS - i) * each;
        qsort(quarters[i], each, sizeof(uint64_t), by_value);
        medians[i] = quarters[i][each / 2];
        if (self->of->bytes)
            printf(" %10s", format_size(medians[i]).text);
        else
            printf(" %10" PRIu64, medians[i]);
    }
    printf("  %zu readings%s\n", self->count,
           self->count < FEWEST_JUDGED ? ", too few to judge" : "");
    /* One step up is a new high-water mark, and a backlog comes and goes. A leak rises in each
     * quarter after the first, and never falls back. */
    uint64_t noise = self->of->noise + medians[1] / 50;
    if (self->count >= FEWEST_JUDGED && medians[2] > medians[1] + noise &&
        medians[3] > medians[2] + noise && quarters[3][0] > quarters[1][each - 1])
        journal_fault("leak", "%s keeps taking more %s", self->owner, self->of->name);
}

void gauges_judge(void) {
    printf("medians by quarter, of what lasted for four rounds:\n");
    for (gauge *self = gauges; self < gauges + MOST_GAUGES; self++)
        if (self->count >= QUARTERS) judge(self);
}
