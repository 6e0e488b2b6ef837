/* Reads the machine's description, stolen CPU time and processes' memory from /proc. */
#include "bench/harness/machine.h"

#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

enum { LINE_SIZE = 512, STEAL_COLUMN = 8 };

static bool find_line(const char *path, const char *prefix, char line[LINE_SIZE]) {
    FILE *file = fopen(path, "re");
    if (!file) return false;
    bool found = false;
    while (!found && fgets(line, LINE_SIZE, file))
        found = strncmp(line, prefix, strlen(prefix)) == 0;
    fclose(file);
    return found;
}

machine machine_describe(void) {
    machine host = {.processor = "unknown processor"};
    char line[LINE_SIZE];
    if (find_line("/proc/cpuinfo", "model name", line)) {
        const char *name = line + strcspn(line, ":");
        name += strspn(name, ": ");
        snprintf(host.processor, sizeof host.processor, "%.*s", (int)strcspn(name, "\n"), name);
    }
    struct utsname names;
    if (uname(&names) == 0)
        snprintf(host.system, sizeof host.system, "%s %s", names.sysname, names.release);
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) host.cores = CPU_COUNT(&allowed);
    return host;
}

machine_ticks machine_read_ticks(void) {
    machine_ticks ticks = {0};
    char line[LINE_SIZE];
    if (!find_line("/proc/stat", "cpu ", line)) return ticks;
    /* The columns after steal are guest time, which the earlier ones include. */
    char *next = line + strlen("cpu ");
    for (int column = 1; column <= STEAL_COLUMN; column++) {
        uint64_t value = strtoull(next, &next, 10);
        ticks.total += value;
        if (column == STEAL_COLUMN) ticks.stolen = value;
    }
    return ticks;
}

double machine_stolen_since(machine_ticks before) {
    machine_ticks now = machine_read_ticks();
    if (now.total <= before.total) return 0;
    return (double)(now.stolen - before.stolen) / (double)(now.total - before.total);
}

static ncs_status read_size(pid_t pid, const char *field, double *bytes) {
    char path[32], line[LINE_SIZE];
    snprintf(path, sizeof path, "/proc/%d/status", (int)pid);
    if (!find_line(path, field, line)) return fail(NCS_SYSTEM, "no %s in %s", field, path);
    *bytes = 1024 * strtod(line + strlen(field), NULL);
    return NCS_OK;
}

ncs_status machine_resident_bytes(pid_t pid, double *bytes) {
    return read_size(pid, "VmRSS:", bytes);
}

ncs_status machine_peak_resident_bytes(pid_t pid, double *bytes) {
    return read_size(pid, "VmHWM:", bytes);
}
