/* The soak's record: a file for each round. */
#include "tests/soak/journal.h"

#include "base/clock.h"
#include "base/units.h"
#include "tests/system/check.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

enum { MOST_KEPT = 20, MOST_PRINTED_A_ROUND = 8, MOST_BYTES_A_ROUND = 16 << 20 };

static struct {
    const char *folder;
    FILE *file;
    int round, last_faulty_round, kept;
    size_t faults, faults_in_round, bytes;
} journal;

static const char *path_of(int round) {
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/round-%d.log", journal.folder, round);
    return path;
}

void journal_open(const char *folder) {
    journal.folder = folder;
    journal.last_faulty_round = INT_MIN;
    journal_next_round();
}

void journal_close(void) {
    if (journal.file) fclose(journal.file);
    journal.file = NULL;
}

void journal_next_round(void) {
    journal_close();
    int old = journal.round - 1;
    if (journal.last_faulty_round >= old && journal.kept < MOST_KEPT)
        journal.kept++;
    else
        unlink(path_of(old));
    journal.file = fopen(path_of(++journal.round), "we");
    require(journal.file);
    journal.faults_in_round = journal.bytes = 0;
}

void journal_note(const char *format, ...) {
    if (!journal.file || journal.bytes > MOST_BYTES_A_ROUND) return;
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    journal.bytes +=
        (size_t)fprintf(journal.file, "%.12s %s\n", format_time(clock_utc()).text + 11, text);
}

void journal_fault(const char *rule, const char *format, ...) {
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    journal.faults++;
    journal.last_faulty_round = journal.round;
    journal_note("FAULT %s: %s", rule, text);
    fflush(journal.file);
    if (++journal.faults_in_round <= MOST_PRINTED_A_ROUND)
        printf("FAULT in round %d, %s: %s\n", journal.round, rule, text);
}

size_t journal_faults(void) {
    return journal.faults;
}
