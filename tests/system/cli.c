/* Running ncs, for the tests of the command line. */
#include "tests/system/cli.h"

#include <stdlib.h>

outcome check_exit(outcome result, int status, const char *file, int line) {
    if (result.status != status)
        fail_at(file, line, "ncs exited with %d, not %d: %s", result.status, status, result.err);
    return result;
}

void check_refusal(outcome result, const char *text, const char *file, int line) {
    check_contains(result.err, text, file, line);
    if (*result.out) fail_at(file, line, "ncs printed a result: %s", result.out);
}

void check_json(site *s, const json_t *value, const char *text, const char *file, int line) {
    if (json_equal(value, site_parse(s, text))) return;
    char got[1024] = "";
    json_dumpb(value, got, sizeof got - 1, JSON_ENCODE_ANY);
    fail_at(file, line, "got %s, not %s", got, text);
}

process *once_ready(process *p) {
    process_await_ready(p);
    return p;
}

json_t *json_lines(site *s, const char *text) {
    json_t *objects = site_parse(s, "[]");
    while (*text) {
        const char *end = strchr(text, '\n');
        require(end);
        json_t *object = json_loadb(text, (size_t)(end - text), JSON_REJECT_DUPLICATES, NULL);
        if (!json_is_object(object)) FAIL("not a JSON object: %.*s", (int)(end - text), text);
        require(json_array_append_new(objects, object) == 0);
        text = end + 1;
    }
    return objects;
}

json_t *printed_events(site *s, process *p) {
    assert_int_equal(process_wait(p), 0);
    return json_lines(s, process_out(p));
}

const char *squeezed(site *s, const char *text) {
    char *result = site_alloc(s, strlen(text) + 1), *end = result;
    for (; *text; text++)
        if (text[0] != ' ' || text[1] != ' ') *end++ = *text;
    return result;
}

const char *built_program(site *s, const char *name) {
    const char *build = getenv("NCS_BUILD");
    return site_format(s, "%s/bin/%s", build ? build : "build", name);
}
