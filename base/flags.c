/* Command lines, parsed and explained from a table of flags. */
#include "base/flags.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"

/* What getopt_long returns for an operand, and for the first flag when that has no letter. */
enum { OPERAND = 1, FIRST_CODE = 256 };

enum { TABLE_SIZE = FLAGS_MAX + 2, HELP_WIDTH = 100 };

typedef struct parser {
    flag flags[TABLE_SIZE]; /* the program's, then --help and --version */
    bool seen[TABLE_SIZE];
    size_t count;
    struct option options[TABLE_SIZE + 1];
    char letters[2 * TABLE_SIZE + 3];
    bool help;
    bool version;
} parser;

static void add_flag(parser *state, flag entry) {
    size_t index = state->count++;
    bool valued = entry.kind != FLAG_BOOL;
    state->flags[index] = entry;
    state->options[index] = (struct option){
        .name = entry.name,
        .has_arg = valued ? required_argument : no_argument,
        .val = entry.letter ? entry.letter : FIRST_CODE + (int)index,
    };
    if (!entry.letter) return;
    char *end = strchr(state->letters, '\0');
    end[0] = entry.letter;
    if (valued) end[1] = ':';
}

static ncs_status parse_count(const char *text, uint64_t *count) {
    if (!*text || text[strspn(text, "0123456789")])
        return fail(NCS_INVALID, "\"%s\" is not a whole number such as 100", text);
    errno = 0;
    *count = strtoumax(text, NULL, 10);
    return errno ? fail(NCS_INVALID, "\"%s\" is too large", text) : NCS_OK;
}

static ncs_status store(const flag *entry, const char *text) {
    ncs_status status = NCS_OK;
    bool zero = false;
    switch (entry->kind) {
    case FLAG_BOOL:
        *(bool *)entry->target = true;
        break;
    case FLAG_STRING:
        if (!*text) return fail(NCS_INVALID, "the value is empty");
        *(const char **)entry->target = text;
        break;
    case FLAG_COUNT:
    case FLAG_SIZE:
        status = (entry->kind == FLAG_COUNT ? parse_count : parse_size)(text, entry->target);
        zero = *(uint64_t *)entry->target == 0;
        break;
    case FLAG_DURATION:
        status = parse_duration(text, 0, entry->target);
        zero = *(int64_t *)entry->target == 0;
        break;
    case FLAG_LIST: {
        flag_list *list = entry->target;
        if (list->count == FLAG_MAX_REPEATS)
            return fail(NCS_INVALID, "given more than %d times", FLAG_MAX_REPEATS);
        list->items[list->count++] = text;
        break;
    }
    }
    if (!status && zero && entry->positive) return fail(NCS_INVALID, "it must be more than 0");
    return status;
}

static const flag *find_flag(const parser *state, int code) {
    for (size_t i = 0; i < state->count; i++) {
        if (state->options[i].val == code) return &state->flags[i];
    }
    return NULL;
}

static ncs_status refuse_unknown(const parser *state, const char *argument) {
    char word[64];
    const char *name = argument + strspn(argument, "-");
    snprintf(word, sizeof word, "%.*s", (int)strcspn(name, "="), name);
    spelling search = {.word = word};
    for (size_t i = 0; i < state->count; i++) spelling_offer(&search, state->flags[i].name);
    int length = (int)strcspn(argument, "=");
    if (!search.best) return fail(NCS_INVALID, "unknown flag \"%.*s\"", length, argument);
    return fail(NCS_INVALID, "unknown flag \"%.*s\"; did you mean \"--%s\"?", length, argument,
                search.best);
}

/* Acts on one result of getopt_long, which it found in `argument`. */
static ncs_status take_flag(parser *state, int code, const char *argument) {
    bool mistake = code == '?' || code == ':';
    const flag *entry = find_flag(state, mistake ? optopt : code);
    if (!entry) return refuse_unknown(state, argument);
    if (mistake)
        return fail(NCS_INVALID, "--%s %s value", entry->name,
                    code == ':' ? "needs a" : "takes no");
    bool *seen = &state->seen[entry - state->flags];
    if (*seen && entry->kind != FLAG_LIST && entry->kind != FLAG_BOOL)
        return fail(NCS_INVALID, "--%s is given twice", entry->name);
    *seen = true;
    if (store(entry, optarg)) return fail(NCS_INVALID, "--%s: %s", entry->name, ncs_last_error());
    return NCS_OK;
}

/* Gathers the operands at the front of argv, over the arguments that are already read. */
static ncs_status take_arguments(parser *state, int argc, char **argv, operands *rest) {
    *rest = (operands){.items = argv + 1};
    opterr = 0;
    optind = 0;
    for (;;) {
        const char *argument = argv[MAX(optind, 1)];
        int code = getopt_long(argc, argv, state->letters, state->options, NULL);
        if (code == -1) break;
        if (code == OPERAND)
            rest->items[rest->count++] = optarg;
        else if (take_flag(state, code, argument))
            return NCS_INVALID;
    }
    while (optind < argc) rest->items[rest->count++] = argv[optind++];
    rest->items[rest->count] = NULL;
    return NCS_OK;
}

static ncs_status take_defaults(const parser *state) {
    for (size_t i = 0; i < state->count; i++) {
        const flag *entry = &state->flags[i];
        if (entry->given) *entry->given = state->seen[i];
        if (state->seen[i]) continue;
        const char *inherited = entry->variable ? getenv(entry->variable) : NULL;
        if (inherited && *inherited) {
            if (store(entry, inherited))
                return fail(NCS_INVALID, "$%s: %s", entry->variable, ncs_last_error());
        } else if (entry->fallback && store(entry, entry->fallback)) {
            return NCS_INVALID;
        }
    }
    return NCS_OK;
}

/* Checks the number of operands against the way the help writes them. */
static ncs_status check_operands(const char *pattern, const operands *rest) {
    size_t most = 0;
    for (const char *word = pattern; *word; most++) {
        size_t length = strcspn(word, " ");
        if (most >= rest->count && *word != '[')
            return fail(NCS_INVALID, "%.*s is missing", (int)length, word);
        word += length + strspn(word + length, " ");
    }
    if (rest->count > most && !strstr(pattern, "..."))
        return fail(NCS_INVALID, "unexpected argument \"%s\"", rest->items[most]);
    return NCS_OK;
}

static int format_label(char *out, size_t capacity, const flag *entry) {
    static const char *const placeholders[] = {
        [FLAG_BOOL] = "",        [FLAG_STRING] = "TEXT", [FLAG_COUNT] = "N",
        [FLAG_DURATION] = "DUR", [FLAG_SIZE] = "SIZE",   [FLAG_LIST] = "TEXT",
    };
    const char letter[] = {'-', entry->letter, ',', '\0'};
    return snprintf(out, capacity, "  %3s --%s %s", entry->letter ? letter : "", entry->name,
                    entry->placeholder ? entry->placeholder : placeholders[entry->kind]);
}

static void print_flag(const flag *entry, int column) {
    char label[HELP_WIDTH], note[HELP_WIDTH] = "";
    format_label(label, sizeof label, entry);
    if (entry->variable && entry->fallback)
        snprintf(note, sizeof note, " (default: $%s, or %s)", entry->variable, entry->fallback);
    else if (entry->variable)
        snprintf(note, sizeof note, " (default: $%s)", entry->variable);
    else if (entry->fallback)
        snprintf(note, sizeof note, " (default: %s)", entry->fallback);
    else if (entry->kind == FLAG_LIST)
        snprintf(note, sizeof note, " (may be repeated)");
    int used = printf("%-*s%s", column, label, entry->help);
    if (*note && used + (int)strlen(note) > HELP_WIDTH) printf("\n%*s", column - 1, "");
    puts(note);
}

static void print_help(const parser *state, const usage *syntax) {
    printf("Usage: %s%s%s [FLAGS]\n\n%s\n\nFlags:\n", syntax->program, syntax->operands ? " " : "",
           syntax->operands ? syntax->operands : "", syntax->about);
    int column = 0;
    for (size_t i = 0; i < state->count; i++)
        column = MAX(column, format_label(NULL, 0, &state->flags[i]) + 2);
    for (size_t i = 0; i < state->count; i++) print_flag(&state->flags[i], column);
    if (!syntax->example) return;
    puts("\nExample:");
    for (const char *line = syntax->example; *line;) {
        size_t length = strcspn(line, "\n");
        printf("  %.*s\n", (int)length, line);
        line += length + (line[length] == '\n');
    }
}

int flags_complain(const char *program) {
    fprintf(stderr, "%s: %s\nTry \"%s --help\".\n", program, ncs_last_error(), program);
    return EXIT_USAGE;
}

bool flags_parse(const usage *syntax, int argc, char **argv, operands *rest, int *exit_status) {
    /* "-" hands operands over in place, whatever POSIXLY_CORRECT says; ":" marks a missing value.
     */
    parser state = {.letters = "-:"};
    for (size_t i = 0; i < FLAGS_MAX && syntax->flags && syntax->flags[i].name; i++)
        add_flag(&state, syntax->flags[i]);
    add_flag(&state,
             (flag){"help", FLAG_BOOL, &state.help, .letter = 'h', .help = "show this help"});
    add_flag(&state, (flag){"version", FLAG_BOOL, &state.version, .help = "show the version"});

    operands found;
    ncs_status status = take_arguments(&state, argc, argv, &found);
    *exit_status = EXIT_SUCCESS;
    if (state.help) {
        print_help(&state, syntax);
        return false;
    }
    if (state.version) {
        printf("%.*s %s\n", (int)strcspn(syntax->program, " "), syntax->program, ncs_version());
        return false;
    }
    if (!status) status = take_defaults(&state);
    if (!status) status = check_operands(syntax->operands ? syntax->operands : "", &found);
    if (status) *exit_status = flags_complain(syntax->program);
    if (rest) *rest = found;
    return !status;
}
