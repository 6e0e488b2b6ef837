/* A channel's settings as JSON. */
#include "cdb/settings.h"

#include "base/clock.h"
#include "cdb/setting.h"

static json_t *keys_to_json(const setting *keys, const void *values);

/* Takes both `object` and `value`, either of which may be NULL, and gives NULL on any failure. */
static json_t *with(json_t *object, const char *name, json_t *value) {
    if (!json_object_set_new(object, name, value)) return object;
    json_decref(object);
    return NULL;
}

static json_t *events_to_json(const settings *values) {
    json_t *object = json_object();
    for (size_t i = 0; i < values->event_count; i++)
        object = with(object, values->events[i].type, keys_to_json(event_keys, &values->events[i]));
    return object;
}

static json_t *groups_to_json(const settings *values) {
    json_t *object = json_object();
    for (size_t i = 0; i < values->group_count; i++)
        object = with(object, values->groups[i].name, keys_to_json(group_keys, &values->groups[i]));
    return object;
}

static json_t *value_to_json(const setting *key, const void *values) {
    switch (key->kind) {
    case SETTING_INTEGER:
        return json_integer(setting_get(key, values));
    case SETTING_DURATION:
        return json_real((double)setting_get(key, values) / (double)SECOND);
    case SETTING_BOOLEAN:
        return json_boolean(setting_get(key, values));
    case SETTING_CHOICE:
        for (const choice *option = key->choices; option->name; option++) {
            if (option->value == setting_get(key, values)) return json_string(option->name);
        }
        break;
    case SETTING_EVENTS:
        return events_to_json(values);
    case SETTING_GROUPS:
        return groups_to_json(values);
    }
    return json_null();
}

static json_t *keys_to_json(const setting *keys, const void *values) {
    json_t *object = json_object();
    for (const setting *key = keys; key->name; key++)
        object = with(object, key->name, value_to_json(key, values));
    return object;
}

json_t *settings_to_json(const settings *values) {
    return keys_to_json(channel_keys, values);
}
