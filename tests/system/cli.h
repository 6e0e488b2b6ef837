/* Running ncs, for the tests of the command line. */
#ifndef TESTS_SYSTEM_CLI_H
#define TESTS_SYSTEM_CLI_H

#include <string.h>

#include "tests/system/harness.h"

#define FRIDGE_PROTO "--proto", "schemas/fridge.proto"
#define FRIDGE_TYPE "TemperatureDataBlockEvent"
#define PROBE_PROTO "--proto", "tests/system/probe.proto"

/* Each runs ncs to its end, and fails unless it exits with `status`. */
#define run_ncs(s, status, ...) feed_ncs(s, status, NULL, __VA_ARGS__)
#define feed_ncs(s, status, input, ...)                                                            \
    check_exit(process_run((s), (input), ARGS("ncs", __VA_ARGS__)), (status), __FILE__, __LINE__)

/* ncs exits with `status`, prints no result, and says `text` on standard error. */
#define assert_refused(s, status, text, ...)                                                       \
    check_refusal(run_ncs(s, status, __VA_ARGS__), (text), __FILE__, __LINE__)

/* A ready `ncs sub`. */
#define start_sub(s, ...) once_ready(process_start((s), ARGS("ncs", "sub", __VA_ARGS__)))

/* The value equals the one that `text` writes. */
#define assert_json(s, value, text) check_json((s), (value), (text), __FILE__, __LINE__)

outcome check_exit(outcome result, int status, const char *file, int line);
void check_refusal(outcome result, const char *text, const char *file, int line);
void check_json(site *s, const json_t *value, const char *text, const char *file, int line);
process *once_ready(process *p);

/* An array with the object on each line of `text`. It belongs to the site. */
json_t *json_lines(site *s, const char *text);

/* Waits until a process has exited with 0, and gives the objects that it printed. */
json_t *printed_events(site *s, process *p);

/* The text with each run of spaces cut to one, so that a row can be compared. */
const char *squeezed(site *s, const char *text);

/* The path of a program under test, for a shell's command line. */
const char *built_program(site *s, const char *name);

#endif
