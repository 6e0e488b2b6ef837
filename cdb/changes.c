/* Words the differences between two configuration trees. */
#include "cdb/changes.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void changes_add(const change_list *changes, const char *format, ...) {
    char message[ERROR_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    changes->tell(message, changes->user);
}

/* NULL for a value with parts, which would not fit a line. */
static char *show(const json_t *value) {
    if (json_is_object(value) || json_is_array(value)) return NULL;
    return json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
}

void changes_add_settings(const change_list *changes, const char *channel, const settings *before,
                          const settings *after) {
    json_t *old = settings_to_json(before), *new = settings_to_json(after), *value = NULL;
    const char *key = NULL;
    json_object_foreach (new, key, value) {
        if (json_equal(json_object_get(old, key), value)) continue;
        char *was = show(json_object_get(old, key)), *is = show(value);
        if (was && is)
            changes_add(changes, "channel %s: %s was %s, and is %s", channel, key, was, is);
        else
            changes_add(changes, "channel %s: %s changed", channel, key);
        free(was);
        free(is);
    }
    json_decref(old);
    json_decref(new);
}
