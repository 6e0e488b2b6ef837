/* ncs cdb check: loads a configuration tree as a daemon would, and reports every problem. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cdb/cdb.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/output/report.h"

#define USUAL_FOLDER "cdb"

typedef struct findings {
    size_t count;
    json_t *messages; /* NULL once an allocation has failed */
} findings;

/* Printed without the command's name, so that editors can follow the "file:line:" at its start. */
static void on_problem(const char *message, void *user) {
    findings *found = user;
    fprintf(stderr, "%s\n", message);
    found->count++;
    report_append_text(&found->messages, message);
}

static json_t *list_services(const cdb *tree) {
    json_t *services = json_array();
    report_append_text(&services, cdb_default_service(tree));
    const char *name;
    for (size_t i = 0; (name = cdb_named_service(tree, i)); i++) {
        bool is_new = strcmp(name, cdb_default_service(tree)) != 0;
        for (size_t j = 0; j < i && is_new; j++)
            is_new = strcmp(name, cdb_named_service(tree, j)) != 0;
        if (is_new) report_append_text(&services, name);
    }
    return services;
}

static ncs_status print_json(const cdb *tree, const findings *found) {
    json_t *channels = json_array();
    for (size_t i = 0; i < cdb_channel_count(tree); i++)
        report_append_text(&channels, cdb_channel_name(tree, i));
    json_t *patterns = json_array();
    for (size_t i = 0; cdb_pattern(tree, i); i++)
        report_append_text(&patterns, cdb_pattern(tree, i));
    return report_new(json_pack("{sb so so so sO}", "valid", found->count == 0, "channels",
                                channels, "patterns", patterns, "services", list_services(tree),
                                "problems", found->messages));
}

static ncs_status print_verdict(const char *folder, const cdb *tree) {
    size_t count = cdb_channel_count(tree);
    buffer line = {0};
    buffer_printf(&line, "%s is valid, with settings for %zu channel%s", folder, count,
                  plural(count));
    size_t patterns = 0;
    while (cdb_pattern(tree, patterns)) patterns++;
    if (patterns) buffer_printf(&line, " and %zu pattern%s", patterns, plural(patterns));
    size_t keys = cdb_key_count(tree);
    if (cdb_has_access(tree)) buffer_printf(&line, " and rights for %zu key%s", keys, plural(keys));
    ncs_status status = report_escape(&line);
    if (!status) puts((const char *)line.data);
    buffer_free(&line);
    return status;
}

static ncs_status check(const char *folder, bool json) {
    findings found = {.messages = json_array()};
    cdb *tree = NULL;
    ncs_status status = cdb_load(folder, on_problem, &found, &tree);
    if (!status || found.count > 0) {
        if (json)
            status = print_json(tree, &found);
        else
            status = tree ? print_verdict(folder, tree) : NCS_OK;
    }
    if (!status && found.count > 0)
        status = fail(NCS_INVALID, "%zu problem%s in %s", found.count, plural(found.count), folder);
    json_decref(found.messages);
    cdb_free(&tree);
    return status;
}

int command_cdb_check(int argc, char **argv) {
    const char *folder = NULL;
    bool json = false;
    const flag flags[] = {CDB_FLAG(&folder), JSON_FLAG(&json), {0}};
    const usage syntax = {
        "ncs cdb check",
        .operands = "[DIR]",
        .about =
            "Loads a configuration tree as the daemons would, and lists every problem with its\n"
            "file and line. The tree is DIR, or else that of --cdb, or else ./cdb.",
        .example = "ncs cdb check /etc/ncservice/cdb",
        .flags = flags,
    };
    operands rest;
    int exit_status = 0;
    if (!command_parse(&syntax, argc, argv, &rest, &exit_status)) return exit_status;

    if (rest.count > 0) folder = rest.items[0];
    if (!folder && access(USUAL_FOLDER, F_OK) != 0) {
        error_set("DIR is missing, NCS_CDB is not set, and there is no ./" USUAL_FOLDER);
        return flags_complain(syntax.program);
    }
    return command_result(check(folder ? folder : USUAL_FOLDER, json));
}
