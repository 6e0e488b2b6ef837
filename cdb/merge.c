/* Makes one channel's settings from the files that cover it, key by key, and checks the result. */
#include "cdb/merge.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/name.h"

/* Where keys stand in a file: at its top if `section` is NULL, or else in one entry of that. */
typedef struct scope {
    const setting *section;
    const char *name;
} scope;

/* The pair of value and line that wins for a key, and its file. Both are NULL for a default. */
typedef struct winner {
    const json_t *pair, *file;
} winner;

/* As a client does, a file takes a type's short name where it lacks the full one. */
static const json_t *keys_in(const json_t *file, scope where) {
    if (!where.section) return file;
    const json_t *entries = json_object_get(file, where.section->name);
    const json_t *exact = json_object_get(entries, name_fold(where.name).text);
    if (exact || where.section->kind != SETTING_EVENTS) return exact;
    return json_object_get(entries, name_fold(name_last_part(where.name)).text);
}

static winner find(const file_stack *stack, scope where, const char *key) {
    for (size_t i = 0; i < stack->count; i++) {
        const json_t *pair = json_object_get(keys_in(stack->files[i], where), key);
        if (pair) return (winner){pair, stack->files[i]};
    }
    return (winner){0};
}

static winner find_at_top(const file_stack *stack, const char *key) {
    return find(stack, (scope){0}, key);
}

static int64_t value_of(winner given) {
    return json_integer_value(json_array_get(given.pair, 0));
}

/* `values` holds the defaults. */
static void merge_keys(const file_stack *stack, scope where, const setting *keys, void *values) {
    for (const setting *key = keys; key->name; key++) {
        winner given = setting_is_section(key) ? (winner){0} : find(stack, where, key->name);
        if (given.pair) setting_put(key, value_of(given), values);
    }
}

/* A type's default for a key is the channel's value for the key of the same name. */
static void inherit(const settings *values, event_settings *event) {
    for (const setting *key = event_keys; key->name; key++) {
        for (const setting *wider = channel_keys; wider->name; wider++)
            if (!strcmp(wider->name, key->name))
                setting_put(key, setting_get(wider, values), event);
    }
}

/* These three return false when out of memory. */

static bool merge_entries(const file_stack *stack, const setting *section, json_t *entries,
                          settings *values) {
    size_t count = json_object_size(entries);
    if (count == 0) return true;
    bool events = section->kind == SETTING_EVENTS;
    if (events && !(values->events = calloc(count, sizeof *values->events))) return false;
    if (!events && !(values->groups = calloc(count, sizeof *values->groups))) return false;
    const char *folded = NULL;
    json_t *each = NULL;
    json_object_foreach (entries, folded, each) {
        char *name = strdup(json_string_value(json_object_get(each, "name")));
        if (!name) return false;
        if (events) {
            event_settings *event = &values->events[values->event_count++];
            event->type = name;
            inherit(values, event);
            merge_keys(stack, (scope){section, name}, event_keys, event);
        } else {
            group_settings *group = &values->groups[values->group_count++];
            *group = group_settings_default;
            group->name = name;
            merge_keys(stack, (scope){section, name}, group_keys, group);
        }
    }
    return true;
}

static bool merge_section(const file_stack *stack, const setting *section, settings *values) {
    json_t *entries = json_object();
    bool merged = entries;
    for (size_t i = 0; merged && i < stack->count; i++) {
        json_t *own = json_object_get(stack->files[i], section->name);
        merged = !own || !json_object_update_missing(entries, own);
    }
    merged = merged && merge_entries(stack, section, entries, values);
    json_decref(entries);
    return merged;
}

/* Sections come last, as their defaults come from the channel's values. */
static bool merge_all(const file_stack *stack, settings *values) {
    *values = settings_default;
    merge_keys(stack, (scope){0}, channel_keys, values);
    for (const setting *key = channel_keys; key->name; key++)
        if (setting_is_section(key) && !merge_section(stack, key, values)) return false;
    return true;
}

/* Checking */

typedef struct checker {
    const file_stack *stack;
    const char *subject;
    problem_list *problems;
    json_t *told;
} checker;

/* Reports `key`, which does not go with the value of `other`. */
static void report(const checker *check, const char *key, const char *other, const char *message) {
    winner blamed = find_at_top(check->stack, key), cause = find_at_top(check->stack, other);
    const char *path = channel_file_path(blamed.file);
    size_t line = channel_file_line(blamed.pair);
    char text[ERROR_SIZE] = "";
    snprintf(text, sizeof text, "%s:%zu:%s", strrchr(path, '/'), line, key);
    if (json_object_get(check->told, text)) return;
    if (check->told) json_object_set_new(check->told, text, json_true());
    if (cause.file && cause.file != blamed.file)
        problems_add(check->problems, path, line, "%s; for \"%s\", %s comes from %s:%zu", message,
                     check->subject, other, channel_file_path(cause.file),
                     channel_file_line(cause.pair));
    else
        problems_add(check->problems, path, line, "%s", message);
}

static void check_together(const checker *check, settings *values) {
    if (values->maximum_batch_size && !find_at_top(check->stack, "PacingInterval").pair)
        report(check, "MaximumBatchSize", "PacingInterval",
               "MaximumBatchSize needs a PacingInterval, or a batch that never fills would wait "
               "for ever");
    else if (values->maximum_batch_size && !values->pacing_interval)
        report(check, "PacingInterval", "MaximumBatchSize",
               "MaximumBatchSize needs a PacingInterval above 0");

    if (values->event_reliability == RELIABILITY_PERSISTENT) {
        if (find_at_top(check->stack, "ConnectionReliability").pair &&
            values->connection_reliability == RELIABILITY_BEST_EFFORT)
            report(check, "ConnectionReliability", "EventReliability",
                   "ConnectionReliability must be Persistent, or left out, when EventReliability "
                   "is Persistent");
        values->connection_reliability = RELIABILITY_PERSISTENT;
    } else if (values->retention) {
        report(check, "Retention", "EventReliability",
               "Retention needs \"EventReliability: Persistent\"");
    } else if (values->retention_bytes) {
        report(check, "RetentionBytes", "EventReliability",
               "RetentionBytes needs \"EventReliability: Persistent\"");
    }
}

void merge_settings(const file_stack *stack, const char *subject, problem_list *problems,
                    json_t *told, settings *values) {
    if (merge_all(stack, values))
        check_together(&(checker){stack, subject, problems, told}, values);
    else
        problems->out_of_memory = true;
}

void merge_clear(settings *values) {
    for (size_t i = 0; i < values->event_count; i++) free(values->events[i].type);
    for (size_t i = 0; i < values->group_count; i++) free(values->groups[i].name);
    free(values->events);
    free(values->groups);
    *values = settings_default;
}

/* Origins */

/* The last two parts of the path, which are the same wherever the tree lies. */
static const char *path_in_tree(const json_t *file) {
    const char *path = channel_file_path(file), *start = strrchr(path, '/');
    while (start > path && start[-1] != '/') start--;
    return start;
}

/* A value that no file gives in its own place may follow from one that a file gives at its top. */
static winner find_origin(const file_stack *stack, scope where, const setting *key,
                          const void *values) {
    winner given = find(stack, where, key->name);
    if (given.pair) return given;
    bool is_implied = !strcmp(key->name, "ConnectionReliability");
    given = find_at_top(stack, is_implied ? "EventReliability" : key->name);
    return value_of(given) == setting_get(key, values) ? given : (winner){0};
}

static bool add_origins(json_t *origins, const file_stack *stack, scope where, const setting *keys,
                        const void *values) {
    for (const setting *key = keys; key->name; key++) {
        if (setting_is_section(key)) continue;
        const json_t *file = find_origin(stack, where, key, values).file;
        char name[2 * NAME_MAX_WORD];
        if (where.section)
            snprintf(name, sizeof name, "%s.%s.%s", where.section->name, where.name, key->name);
        if (file && json_object_set_new(origins, where.section ? name : key->name,
                                        json_string(path_in_tree(file))))
            return false;
    }
    return true;
}

json_t *merge_origins(const file_stack *stack, const settings *values) {
    json_t *origins = json_object();
    bool added = add_origins(origins, stack, (scope){0}, channel_keys, values);
    for (const setting *key = channel_keys; key->name; key++) {
        for (size_t i = 0; key->kind == SETTING_EVENTS && i < values->event_count; i++)
            added &= add_origins(origins, stack, (scope){key, values->events[i].type}, event_keys,
                                 &values->events[i]);
        for (size_t i = 0; key->kind == SETTING_GROUPS && i < values->group_count; i++)
            added &= add_origins(origins, stack, (scope){key, values->groups[i].name}, group_keys,
                                 &values->groups[i]);
    }
    if (added) return origins;
    json_decref(origins);
    return NULL;
}
