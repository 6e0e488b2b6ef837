/* What the tests of an event's outcome share. Their channel is "c", their group is "g", and their
 * consumers are runs of `ncs sub --json` that print samples. */
#ifndef TESTS_SYSTEM_OUTCOMES_H
#define TESTS_SYSTEM_OUTCOMES_H

#include "tests/system/cli.h"
#include "tests/system/persistence.h"

#define BEST_EFFORT "EventReliability: BestEffort\n"

/* How a consumer's warning ends, for each reason. */
#define TOLD_LIMIT "had to be discarded at a limit"
#define TOLD_EXPIRED "expired unhandled"
#define TOLD_PURGED "got purged by an operator"
#define TOLD_LAPSED "had no worker for longer than the grace period"

#define start_reader(s, ...) start_sub(s, "c", "--json", __VA_ARGS__)
#define start_worker(s, ...) start_reader(s, "--group=g", __VA_ARGS__)

/* Configures the channel, and starts naming and a service with those flags, which may be NULL. */
void channel_start(site *s, const char *yaml, const char *const *flags);

/* A supplier comes, has the samples `first` to `last` accepted, and leaves. */
void channel_send(site *s, int64_t first, int64_t last);

/* One of the channel's counts, and one of its "discards". */
int64_t channel_count(site *s, const char *key);
int64_t channel_discards(site *s, const char *reason);

/* The group's part of the channel's info, and an entry of its "lost_consumers". NULL if none. */
json_t *channel_group(site *s);
json_t *channel_lost(site *s, const char *name);

/* Returns once a whole --grace has passed on the service's own clock. */
void outlast_grace(site *s);

/* The numbers of the samples printed so far, with rising runs shortened: "7 1-3 5". */
const char *printed_numbers(site *s, process *reader);
int64_t printed_count(process *reader);

/* Waits until the reader has printed exactly those. */
#define await_printed(s, reader, numbers)                                                          \
    check_printed((s), (reader), (numbers), __FILE__, __LINE__)
void check_printed(site *s, process *reader, const char *numbers, const char *file, int line);

/* The sum of the counts in the reader's warnings that end that way. */
int64_t told_count(site *s, process *reader, const char *ending);

#endif
