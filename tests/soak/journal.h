/* The soak's record of all that was asked, answered and logged, and its count of faults.
 *
 * Only the latest two rounds are on disk, apart from the first few that had a fault. */
#ifndef TESTS_SOAK_JOURNAL_H
#define TESTS_SOAK_JOURNAL_H

#include <stddef.h>

void journal_open(const char *folder);
void journal_next_round(void);
void journal_close(void);

void journal_note(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Also prints it. The run goes on. `rule` is such as "promise 2". */
void journal_fault(const char *rule, const char *format, ...) __attribute__((format(printf, 2, 3)));

size_t journal_faults(void);

#endif
