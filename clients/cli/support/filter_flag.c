/* Filters given on the command line, and showing where one is wrong. */
#include "clients/cli/support/filter_flag.h"

#include <stdio.h>
#include <string.h>
#include <unistr.h>
#include <uniwidth.h>

#include "base/text.h"
#include "clients/cli/support/command.h"

/* Characters shown on each side of a mistake. A line that wrapped would misplace the mark. */
enum { BEFORE = 48, AFTER = 24, MAX_CHARACTER = 4 };

typedef struct excerpt {
    char text[4 * MAX_CHARACTER * BEFORE + 1];
} excerpt;

/* Stops at the end of the line. As in a filter's columns, a stray byte counts as a character. */
static const char *skip_characters(const char *text, unsigned long count) {
    for (; count > 0 && *text && *text != '\n'; count--) {
        int length = u8_strmblen((const uint8_t *)text);
        text += length > 0 ? length : 1;
    }
    return text;
}

static excerpt escape_between(const char *start, const char *end) {
    char raw[MAX_CHARACTER * BEFORE + 1];
    snprintf(raw, sizeof raw, "%.*s", (int)(end - start), start);
    excerpt shown;
    text_escape(shown.text, sizeof shown.text, raw);
    return shown;
}

/* The number after `label`, if the text starts with that; otherwise 0. */
static unsigned long take_number(const char **text, const char *label) {
    if (strncmp(*text, label, strlen(label)) != 0) return 0;
    char *end = NULL;
    unsigned long number = strtoul(*text + strlen(label), &end, 10);
    *text = end + strspn(end, ", ");
    return number;
}

static void mark_mistake(const char *expression, const char *message) {
    unsigned long line = take_number(&message, "line ");
    unsigned long column = take_number(&message, "column ");
    if (!column) return;
    for (; line > 1 && strchr(expression, '\n'); line--) expression = strchr(expression, '\n') + 1;

    const char *start = skip_characters(expression, column > BEFORE ? column - 1 - BEFORE : 0);
    const char *mistake = skip_characters(expression, column - 1);
    const char *end = skip_characters(mistake, AFTER);
    const char *indent = start == expression ? "  " : "  ...";
    excerpt head = escape_between(start, mistake), tail = escape_between(mistake, end);
    int width = (int)strlen(indent) + u8_strwidth((const uint8_t *)head.text, "UTF-8");
    fprintf(stderr, "%s%s%s%s\n%*s^\n", indent, head.text, tail.text,
            *end && *end != '\n' ? "..." : "", width, "");
}

int filter_flag_check(const flag_list *expressions) {
    for (size_t i = 0; i < expressions->count; i++) {
        ncs_status status = ncs_filter_check(expressions->items[i]);
        if (!status) continue;
        failure cause = failure_keep(status);
        int exit_status = command_result(fail(status, "--filter: %s", cause.text));
        mark_mistake(expressions->items[i], cause.text);
        return exit_status;
    }
    return EXIT_SUCCESS;
}

int filter_flag_result(bool has_failed, bool has_matched) {
    if (!has_failed || has_matched) return EXIT_SUCCESS;
    command_say("the filter failed and matched nothing; correct it, or guard with \"exist\" a "
                "field that only some events have");
    return EXIT_INCOMPLETE;
}
