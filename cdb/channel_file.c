/* Reads a file under channels/, which holds one channel's settings. */
#include "cdb/channel_file.h"

#include <stdlib.h>
#include <string.h>

#include "base/name.h"
#include "cdb/document.h"
#include "cdb/settings.h"
#include "cdb/word.h"

/* Where each key of a table was met, by its index there. A line of 0 means nowhere. */
typedef struct key_entries {
    entry of[SETTINGS_MAX_KEYS];
} key_entries;

static void read_value(document *file, const entry *item, const setting *key, void *values) {
    const char *text = document_text(file, item);
    if (!text) return;
    if (setting_parse(key, text, values))
        document_problem(file, item->line, "%s: %s", key->name, ncs_last_error());
}

/* Reads the single values under `parent` into `values`, which holds the defaults. Sections are only
 * noted, because their defaults come from values that may follow them. */
static void read_keys(document *file, const entry *parent, const setting *keys, void *values,
                      key_entries *found) {
    *found = (key_entries){0};
    size_t count = document_count(file, parent);
    for (size_t i = 0; i < count; i++) {
        entry item;
        size_t index = 0;
        if (!document_entry(file, parent, i, &item)) continue;
        if (WORD_FIND("key", item.key, keys, &index)) {
            document_problem(file, item.line, "%s", ncs_last_error());
        } else if (document_once(file, &item, &found->of[index].line)) {
            found->of[index] = item;
            if (!setting_is_section(&keys[index])) read_value(file, &item, &keys[index], values);
        }
    }
}

/* A setting that is indented by mistake must not pass for the name of a type or a group. */
static bool is_stray_setting(document *file, const entry *section, const entry *item) {
    size_t index = 0;
    if (item->value->type != YAML_SCALAR_NODE || WORD_FIND("key", item->key, channel_keys, &index))
        return false;
    document_problem(file, item->line, "%s is directly under %s; check its indentation", item->key,
                     section->key);
    return true;
}

static void *allocate(document *file, size_t count, size_t size) {
    void *items = calloc(count, size);
    if (!items) file->problems->out_of_memory = true;
    return items;
}

/* Returns a copy of the name of a section's entry, or NULL. */
static char *read_name(document *file, const entry *section, const entry *item, const char *what,
                       json_t *seen) {
    if (is_stray_setting(file, section, item)) return NULL;
    if (name_check_word(what, item->key)) {
        document_problem(file, item->line, "%s", ncs_last_error());
        return NULL;
    }
    if (!document_name_once(file, item, seen)) return NULL;
    char *name = strdup(item->key);
    if (!name) file->problems->out_of_memory = true;
    return name;
}

static void read_section(document *file, const entry *section, const setting *key,
                         settings *values) {
    size_t count = document_count(file, section);
    if (count == 0) return;
    bool events = key->kind == SETTING_EVENTS;
    if (events && !(values->events = allocate(file, count, sizeof *values->events))) return;
    if (!events && !(values->groups = allocate(file, count, sizeof *values->groups))) return;

    json_t *seen = json_object();
    for (size_t i = 0; i < count; i++) {
        entry item;
        key_entries found;
        if (!document_entry(file, section, i, &item)) continue;
        char *name = read_name(file, section, &item, events ? "type name" : "group name", seen);
        if (name && events) {
            event_settings *event = &values->events[values->event_count++];
            *event = (event_settings){name, values->max_process_time, values->expected_interval};
            read_keys(file, &item, event_keys, event, &found);
        } else if (name) {
            group_settings *group = &values->groups[values->group_count++];
            *group = group_settings_default;
            group->name = name;
            read_keys(file, &item, group_keys, group, &found);
        }
    }
    json_decref(seen);
}

static size_t line_of(const key_entries *found, const char *name) {
    size_t index = 0;
    return WORD_FIND("key", name, channel_keys, &index) ? 0 : found->of[index].line;
}

static void check_together(document *file, const key_entries *found, settings *values) {
    if (values->maximum_batch_size && !line_of(found, "PacingInterval"))
        document_problem(file, line_of(found, "MaximumBatchSize"),
                         "MaximumBatchSize needs a PacingInterval, or a batch that never fills "
                         "would wait for ever");
    else if (values->maximum_batch_size && !values->pacing_interval)
        document_problem(file, line_of(found, "PacingInterval"),
                         "MaximumBatchSize needs a PacingInterval above 0");

    if (values->event_reliability == RELIABILITY_PERSISTENT) {
        size_t line = line_of(found, "ConnectionReliability");
        if (line && values->connection_reliability == RELIABILITY_BEST_EFFORT)
            document_problem(file, line,
                             "ConnectionReliability must be Persistent, or left out, when "
                             "EventReliability is Persistent");
        values->connection_reliability = RELIABILITY_PERSISTENT;
    } else if (values->retention) {
        document_problem(file, line_of(found, "Retention"),
                         "Retention needs \"EventReliability: Persistent\"");
    } else if (values->retention_bytes) {
        document_problem(file, line_of(found, "RetentionBytes"),
                         "RetentionBytes needs \"EventReliability: Persistent\"");
    }
}

void channel_file_read(const char *path, problem_list *problems, settings *values) {
    *values = settings_default;
    document file;
    entry root;
    if (!document_open(&file, path, problems, &root)) return;
    key_entries found;
    read_keys(&file, &root, channel_keys, values, &found);
    for (size_t i = 0; channel_keys[i].name; i++) {
        if (setting_is_section(&channel_keys[i]))
            read_section(&file, &found.of[i], &channel_keys[i], values);
    }
    check_together(&file, &found, values);
    document_close(&file);
}

void channel_file_clear(settings *values) {
    for (size_t i = 0; i < values->event_count; i++) free(values->events[i].type);
    for (size_t i = 0; i < values->group_count; i++) free(values->groups[i].name);
    free(values->events);
    free(values->groups);
    *values = settings_default;
}
