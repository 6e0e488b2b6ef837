/* Command lines. One table of flags drives parsing, defaults, help and spelling hints:
 *
 *     uint64_t memory = 0;
 *     const flag flags[] = {
 *         {"memory", FLAG_SIZE, &memory, .fallback = "256M", .help = "memory for events"},
 *         {0},
 *     };
 *     const usage syntax = {"ncservice", .about = "Hosts channels.", .flags = flags};
 *     int status = 0;
 *     if (!flags_parse(&syntax, argc, argv, NULL, &status)) return status;
 *
 * For a program's main thread only: getopt_long keeps its state in globals. */
#ifndef BASE_FLAGS_H
#define BASE_FLAGS_H

#include <stdbool.h>
#include <stddef.h>

/* Beside EXIT_SUCCESS and EXIT_FAILURE: bad usage, configuration or input. */
enum { EXIT_USAGE = 2 };

enum { FLAGS_MAX = 32, FLAG_MAX_REPEATS = 256 };

typedef struct flag_list {
    const char *items[FLAG_MAX_REPEATS];
    size_t count;
} flag_list;

/* Each kind with what its target points to. Strings are borrowed from argv or the environment. */
typedef enum flag_kind {
    FLAG_BOOL,     /* bool; takes no value */
    FLAG_STRING,   /* const char * */
    FLAG_COUNT,    /* uint64_t */
    FLAG_DURATION, /* int64_t nanoseconds; needs a unit unless it is 0 */
    FLAG_SIZE,     /* uint64_t bytes */
    FLAG_LIST,     /* flag_list; the only kind that may be given more than once */
} flag_kind;

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): ordered as a row of a table reads */
typedef struct flag {
    const char *name; /* without its dashes; NULL ends the table */
    flag_kind kind;
    void *target;            /* left alone if there is no value from any source */
    const char *placeholder; /* stands for the value in the help; by default by kind */
    const char *help;
    const char *variable; /* an environment variable that stands in for the flag */
    const char *fallback; /* the default, as a user would write it */
    char letter;          /* a short form, if any */
    bool positive;        /* refuses a count, duration or size of 0 */
    bool *given;          /* if set, told whether the flag was on the command line */
} flag;

typedef struct usage {
    const char *program;  /* "ncservice", or "ncs pub" */
    const char *operands; /* "CHANNEL [TYPE...]" needs one and takes any number; NULL takes none */
    const char *about;    /* lines of help, without the last newline */
    const char *example;  /* the same; they are indented when shown */
    const flag *flags;    /* up to FLAGS_MAX; --help and --version are added */
} usage;

/* What is left of argv beside the flags. A NULL follows the last item. */
typedef struct operands {
    char **items;
    size_t count;
} operands;

/* Fills the targets and `rest`, which may be NULL, and reorders argv. Returns whether the program
 * should go on. If not, it has printed the help, the version or what is wrong, and the program
 * should end with *exit_status. */
bool flags_parse(const usage *syntax, int argc, char **argv, operands *rest, int *exit_status);

/* Prints the last error as a mistake in using `program`, and returns EXIT_USAGE. */
int flags_complain(const char *program);

#endif
