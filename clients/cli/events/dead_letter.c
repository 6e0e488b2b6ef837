/* Formats dead letters. Their JSON is cut into parts and never written anew, so that each number
 * keeps the very digits that ncs sub prints. */
#include "clients/cli/events/dead_letter.h"

#include <stdio.h>
#include <string.h>

#include "base/name.h"
#include "clients/cli/output/report.h"

/* Part of a JSON text. */
typedef struct span {
    const char *start;
    size_t length;
} span;

/* Takes the next key or value from inside an array or an object. It is empty after the last. */
static span take_item(const char **rest) {
    const char *start = *rest + strspn(*rest, ",: \n"), *at = start;
    bool quoted = false;
    for (size_t depth = 0; *at && (quoted || depth || !strchr(",:]}", *at)); at++) {
        if (*at == '"') quoted = !quoted;
        if (quoted && *at == '\\' && at[1]) at++;
        if (!quoted && (*at == '[' || *at == '{')) depth++;
        if (!quoted && (*at == ']' || *at == '}')) depth--;
    }
    *rest = at;
    return (span){start, (size_t)(at - start)};
}

static bool is(span part, const char *text) {
    return part.length == strlen(text) && !memcmp(part.start, text, part.length);
}

static span member(span object, const char *key) {
    char quoted[32];
    snprintf(quoted, sizeof quoted, "\"%s\"", key);
    for (const char *rest = object.start + 1;;) {
        span name = take_item(&rest), value = take_item(&rest);
        if (!name.length || is(name, quoted)) return value;
    }
}

/* Writes a string as its text, and any other value as it stands. */
static void add_member(buffer *line, const char *before, span letter, const char *key) {
    span value = member(letter, key);
    json_t *string =
        *value.start == '"' ? json_loadb(value.start, value.length, JSON_DECODE_ANY, NULL) : NULL;
    buffer_printf(line, "%s", before);
    if (string)
        buffer_printf(line, "%s", json_string_value(string));
    else
        buffer_append(line, value.start, value.length);
    json_decref(string);
}

static ncs_status write_readable(buffer *line, span letter) {
    span died = member(letter, "died"), body = member(letter, "body");
    if (died.length) buffer_printf(line, "%.23sZ", died.start + 1);
    add_member(line, " ", letter, "consumer");
    /* A reason often has quotes of its own. */
    add_member(line, " [", letter, "reason");
    add_member(line, "] after ", letter, "deliveries");
    buffer_printf(line, is(member(letter, "deliveries"), "1") ? " try:" : " tries:");
    add_member(line, " ", letter, "supplier");
    bool has_domain = !is(member(letter, "domain"), "\"" DEFAULT_DOMAIN "\"");
    if (has_domain) add_member(line, " ", letter, "domain");
    add_member(line, has_domain ? "/" : " ", letter, "type");
    add_member(line, " #", letter, "count");
    if (!is(member(letter, "name"), "\"\"")) {
        add_member(line, " \"", letter, "name");
        buffer_printf(line, "\"");
    }
    if (is(member(letter, "request"), "true")) buffer_printf(line, " request");
    if (!is(member(letter, "header"), "{}")) add_member(line, " header", letter, "header");
    if (!is(member(letter, "data"), "{}")) add_member(line, " data", letter, "data");
    buffer_printf(line, " ");
    buffer_append(line, body.start, body.length);
    return report_escape(line);
}

ncs_status dead_letter_lines(buffer *text, const char *page, bool json) {
    if (*page != '[') return fail(NCS_PROTOCOL, "cannot read the list of dead letters");
    const char *rest = page + 1;
    buffer line = {0};
    ncs_status status = NCS_OK;
    for (span letter; !status && (letter = take_item(&rest)).length;) {
        line.size = 0;
        if (json)
            buffer_append(text, letter.start, letter.length);
        else if (!(status = write_readable(&line, letter)))
            buffer_append(text, line.data, line.size);
        buffer_append(text, "\n", 1);
    }
    buffer_free(&line);
    return !status && text->failed ? fail_memory() : status;
}
