/* Words the differences between two configuration trees. */
#include "cdb/changes.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/units.h"

void changes_add(const change_list *changes, const char *format, ...) {
    char message[ERROR_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    changes->tell(message, changes->user);
}

/* As a settings file would have it. */
static unit_text show(const setting *key, const settings *values) {
    int64_t value = setting_get(key, values);
    if (key->kind == SETTING_DURATION) return format_duration(value);
    if (key->kind == SETTING_SIZE && value) return format_size((uint64_t)value);
    const setting_choice *choice = key->choices;
    while (choice && choice->name && choice->value != value) choice++;
    unit_text out;
    if (choice && choice->name)
        snprintf(out.text, sizeof out.text, "%s", choice->name);
    else
        snprintf(out.text, sizeof out.text, "%" PRId64, value);
    return out;
}

void changes_add_settings(const change_list *changes, const char *channel, const settings *before,
                          const settings *after) {
    json_t *old = settings_to_json(before), *new = settings_to_json(after);
    for (const setting *key = channel_keys; key->name; key++) {
        if (json_equal(json_object_get(old, key->name), json_object_get(new, key->name))) continue;
        if (setting_is_section(key))
            changes_add(changes, "channel %s: %s changed", channel, key->name);
        else
            changes_add(changes, "channel %s: %s was %s, and is %s", channel, key->name,
                        show(key, before).text, show(key, after).text);
    }
    json_decref(old);
    json_decref(new);
}
