/* Parses and reads one setting's value, as its row in a table describes it. */
#include "cdb/setting.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/units.h"
#include "cdb/word.h"

bool setting_is_section(const setting *key) {
    return key->kind == SETTING_EVENTS || key->kind == SETTING_GROUPS;
}

static ncs_status parse_integer(const setting *key, const char *text, int64_t *value) {
    char *end = NULL;
    *value = strtoll(text, &end, 10); /* an overflow saturates, and so is out of range */
    if (end != text && !*end && *value >= key->least && *value <= key->most) return NCS_OK;
    return fail(NCS_INVALID, "\"%.80s\" is not a whole number from %" PRId64 " to %" PRId64, text,
                key->least, key->most);
}

/* A tiny size is most likely one whose unit was forgotten. */
static ncs_status parse_bytes(const setting *key, const char *text, int64_t *value) {
    uint64_t size = 0;
    ncs_status status = parse_size(text, &size);
    if (status) return status;
    *value = (int64_t)MIN(size, INT64_MAX);
    if (!*value || *value >= key->least) return NCS_OK;
    return fail(NCS_INVALID,
                "\"%.80s\" is less than %s; give a size such as 500M, or 0 for no limit", text,
                format_size((uint64_t)key->least).text);
}

static ncs_status parse_choice(const setting *key, const char *text, int64_t *value) {
    size_t index = 0;
    ncs_status status = WORD_FIND("value", text, key->choices, &index);
    /* Ignoring dashes must not turn -1 into true, and the nearest spelling of "2" helps nobody. */
    if (key->kind == SETTING_BOOLEAN && (status || strpbrk(text, "-_")))
        return fail(NCS_INVALID, "\"%.80s\" is neither true nor false", text);
    if (!status) *value = key->choices[index].value;
    return status;
}

ncs_status setting_parse_value(const setting *key, const char *text, int64_t *value) {
    if (key->choices) return parse_choice(key, text, value);
    if (key->kind == SETTING_SIZE) return parse_bytes(key, text, value);
    if (key->kind == SETTING_DURATION) return parse_duration(text, key->bare_unit, value);
    return parse_integer(key, text, value);
}

ncs_status setting_parse(const setting *key, const char *text, void *values) {
    int64_t value = 0;
    ncs_status status = setting_parse_value(key, text, &value);
    if (!status) setting_put(key, value, values);
    return status;
}

void setting_put(const setting *key, int64_t value, void *values) {
    void *member = (char *)values + key->offset;
    if (key->kind == SETTING_BOOLEAN)
        *(bool *)member = value;
    else if (key->kind == SETTING_CHOICE)
        *(int *)member = (int)value;
    else
        *(int64_t *)member = value;
}

int64_t setting_get(const setting *key, const void *values) {
    const void *member = (const char *)values + key->offset;
    if (key->kind == SETTING_BOOLEAN) return *(const bool *)member;
    return key->kind == SETTING_CHOICE ? *(const int *)member : *(const int64_t *)member;
}
