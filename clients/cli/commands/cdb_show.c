/* ncs cdb show: the settings that a channel would get. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/units.h"
#include "cdb/cdb.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/output/report.h"

/* Among the settings, the floating numbers are the durations, in seconds. */
static void format_setting(buffer *cell, const json_t *value) {
    double nanoseconds = json_real_value(value) * SECOND;
    if (json_is_real(value))
        buffer_printf(
            cell, "%s",
            format_duration(nanoseconds < (double)NEVER ? llround(nanoseconds) : NEVER).text);
    else
        report_value(cell, value);
}

static bool is_size(const char *name) {
    for (const setting *key = channel_keys; key->name; key++)
        if (!strcmp(key->name, name)) return key->kind == SETTING_SIZE;
    return false;
}

static void format_value(buffer *cell, const json_t *row) {
    const json_t *value = json_object_get(row, "effective"), *usual = json_object_get(row, "usual");
    if (json_integer_value(value) && is_size(json_string_value(json_object_get(row, "name"))))
        buffer_printf(cell, "%s", format_size((uint64_t)json_integer_value(value)).text);
    else
        format_setting(cell, value);
    if (!usual || json_equal(value, usual)) return;
    buffer_printf(cell, " (default: ");
    format_setting(cell, usual);
    buffer_printf(cell, ")");
}

static const column columns[] = {
    {"SETTING", .key = "name"},
    {"VALUE", .format = format_value},
    {"FILE", .key = "file"},
    {0},
};

/* A row for each value, with nested ones named as in Events.Alarm.MaxProcessTime. */
static ncs_status add_rows(json_t *rows, const char *prefix, json_t *values, const json_t *usual,
                           const json_t *files) {
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (values, key, value) {
        char name[2 * NAME_MAX_WORD];
        snprintf(name, sizeof name, "%s%s%s", prefix, *prefix ? "." : "", key);
        if (json_object_size(value) > 0) {
            if (add_rows(rows, name, value, NULL, files)) return NCS_NO_MEMORY;
            continue;
        }
        json_t *row = json_pack("{ss sO sO* sO*}", "name", name, "effective", value, "usual",
                                json_object_get(usual, key), "file", json_object_get(files, name));
        if (json_array_append_new(rows, row) != 0) return fail_memory();
    }
    return NCS_OK;
}

static ncs_status print_table(json_t *values, const json_t *files) {
    json_t *rows = json_array(), *usual = settings_to_json(&settings_default);
    ncs_status status = rows && usual ? add_rows(rows, "", values, usual, files) : fail_memory();
    if (!status) status = report_rows(columns, rows, false);
    json_decref(usual);
    json_decref(rows);
    return status;
}

static ncs_status show(const cdb *tree, const char *channel, bool json) {
    if (cdb_check_case(tree, channel)) return NCS_INVALID;
    ncs_status status = cdb_prepare(tree, channel);
    if (status) return status;
    json_t *values = settings_to_json(cdb_settings(tree, channel));
    json_t *files = cdb_origins(tree, channel);
    if (!files ||
        json_object_set_new(values, "Service", json_string(cdb_service(tree, channel))) != 0 ||
        (json && json_object_set(values, "Files", files) != 0))
        status = fail_memory();
    if (!status) status = json ? report_json(values) : print_table(values, files);
    json_decref(files);
    json_decref(values);
    return status;
}

int command_cdb_show(int argc, char **argv) {
    const char *folder = NULL;
    bool json = false;
    const flag flags[] = {CDB_FLAG(&folder), JSON_FLAG(&json), {0}};
    const usage syntax = {
        "ncs cdb show",
        .operands = "CHANNEL",
        .about =
            "Shows every setting that a channel would get from a configuration tree, the file\n"
            "that gave it, and the service that would host the channel. It asks no daemon.",
        .example = "ncs cdb show fridge --cdb cdb",
        .flags = flags,
    };
    operands rest;
    int exit_status = 0;
    if (!command_parse(&syntax, argc, argv, &rest, &exit_status)) return exit_status;

    cdb *tree = NULL;
    ncs_status status = cdb_load(folder, NULL, NULL, &tree);
    if (!status) status = show(tree, rest.items[0], json);
    if (!status && !folder && !json)
        command_say("these are the defaults; give a configuration tree with --cdb or NCS_CDB");
    cdb_free(&tree);
    return command_result(status);
}
