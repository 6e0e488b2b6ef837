/* Reads a file under channels/, which holds the settings of one channel or of a family. */
#include "cdb/channel_file.h"

#include <string.h>

#include "base/text.h"
#include "cdb/address.h"
#include "cdb/document.h"
#include "cdb/word.h"

/* Takes `value`, and returns it borrowed from `object`, or NULL when out of memory. */
static json_t *keep(document *file, json_t *object, const char *key, json_t *value) {
    if (!json_object_set_new(object, key, value)) return value;
    file->problems->out_of_memory = true;
    return NULL;
}

static void read_value(document *file, const entry *item, const setting *key, json_t *given) {
    const char *text = document_text(file, item);
    int64_t value = 0;
    if (text && setting_parse_value(key, text, &value))
        document_problem(file, item->line, "%s: %s", key->name, ncs_last_error());
    else if (text)
        keep(file, given, key->name, json_pack("[II]", (json_int_t)value, (json_int_t)item->line));
}

static ncs_status check_pattern(const char *text) {
    address pattern;
    if (strchr(text, '@'))
        return fail(NCS_INVALID, "settings go by the part of a channel's name before the @; "
                                 "leave the domain out");
    if (strpbrk(text, ", "))
        return fail(NCS_INVALID, "write several patterns as a list, as in [ANT_*, mount]");
    return address_parse(text, &pattern);
}

static void read_patterns(document *file, const entry *list, json_t *given) {
    json_t *patterns = keep(file, given, FAMILY_KEY, json_array());
    size_t count = document_list_count(list);
    if (count == 0)
        document_problem(file, list->line,
                         FAMILY_KEY " has no value; give a pattern such as ANT_*, or remove the "
                                    "line");
    for (size_t i = 0; i < count; i++) {
        entry item = document_list_item(file, list, i);
        const char *text = document_text(file, &item);
        if (!text) continue;
        if (check_pattern(text))
            document_problem(file, item.line, FAMILY_KEY ": %s", ncs_last_error());
        else if (json_array_append_new(patterns, json_pack("[sI]", text, (json_int_t)item.line)))
            file->problems->out_of_memory = true;
    }
}

static void report_unknown(document *file, const entry *item, bool at_top) {
    spelling nearest = {.word = item->key};
    spelling_offer(&nearest, FAMILY_KEY);
    if (at_top && nearest.best && nearest.distance <= 2)
        error_set("unknown key \"%s\"; did you mean \"" FAMILY_KEY "\"?", item->key);
    document_problem(file, item->line, "%s", ncs_last_error());
}

/* Reads the single values under `parent`. `found` receives each key's entry, by its index in
 * `keys`; a line of 0 means that it was not there. */
static void read_keys(document *file, const entry *parent, const setting *keys, json_t *given,
                      entry found[SETTINGS_MAX_KEYS]) {
    bool at_top = keys == channel_keys;
    size_t count = document_count(file, parent), family_line = 0;
    for (size_t i = 0; i < count; i++) {
        entry item;
        size_t index = 0;
        if (!document_entry(file, parent, i, &item)) continue;
        if (at_top && word_equals(item.key, FAMILY_KEY)) {
            if (document_once(file, &item, &family_line)) read_patterns(file, &item, given);
        } else if (WORD_FIND("key", item.key, keys, &index)) {
            report_unknown(file, &item, at_top);
        } else if (document_once(file, &item, &found[index].line)) {
            found[index] = item;
            if (!setting_is_section(&keys[index])) read_value(file, &item, &keys[index], given);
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

static bool check_name(document *file, const entry *section, const entry *item, const char *what,
                       json_t *seen) {
    if (is_stray_setting(file, section, item)) return false;
    if (!name_check_word(what, item->key)) return document_name_once(file, item, seen);
    document_problem(file, item->line, "%s", ncs_last_error());
    return false;
}

static void read_section(document *file, const entry *section, const setting *key, json_t *given) {
    size_t count = document_count(file, section);
    if (count == 0) return;
    bool events = key->kind == SETTING_EVENTS;
    json_t *entries = keep(file, given, key->name, json_object()), *seen = json_object();
    for (size_t i = 0; i < count; i++) {
        entry item, found[SETTINGS_MAX_KEYS] = {0};
        if (!document_entry(file, section, i, &item) ||
            !check_name(file, section, &item, events ? "type name" : "group name", seen))
            continue;
        json_t *own =
            keep(file, entries, name_fold(item.key).text, json_pack("{ss}", "name", item.key));
        read_keys(file, &item, events ? event_keys : group_keys, own, found);
    }
    json_decref(seen);
}

json_t *channel_file_read(const char *path, problem_list *problems) {
    json_t *given = json_pack("{so}", "path", json_string_nocheck(path));
    if (!given) problems->out_of_memory = true;
    document file;
    entry root, found[SETTINGS_MAX_KEYS] = {0};
    if (!given || !document_open(&file, path, problems, &root)) return given;
    read_keys(&file, &root, channel_keys, given, found);
    for (size_t i = 0; channel_keys[i].name; i++) {
        if (setting_is_section(&channel_keys[i]))
            read_section(&file, &found[i], &channel_keys[i], given);
    }
    document_close(&file);
    return given;
}
