/* ncs cdb import: turns the channel configuration of an ACS tree into a tree of ours. */
#include <stdio.h>
#include <string.h>

#include "cdb/import/import.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/output/report.h"

typedef struct findings {
    const char *label;
    json_t *messages; /* NULL once an allocation has failed */
} findings;

/* As a compiler does, so that editors can follow the "file:line:". */
static void on_finding(const char *message, void *user) {
    findings *found = user;
    fprintf(stderr, "%s%s\n", message, found->label);
    report_append_text(&found->messages, message);
}

/* An array of the object's values, or of its keys where the values are not text. */
static json_t *names_in(json_t *object) {
    json_t *names = json_array();
    const char *key = NULL;
    const json_t *value = NULL;
    json_object_foreach (object, key, value)
        report_append_text(&names, json_is_string(value) ? json_string_value(value) : key);
    return names;
}

static json_t *messages_of(const problem_list *kind) {
    return ((const findings *)kind->user)->messages;
}

static ncs_status print_json(const import *job, bool imported) {
    return report_new(json_pack("{sb so so sO sO sO sO}", "imported", imported, "channels",
                                names_in(imported ? job->channels : NULL), "services",
                                names_in(imported ? job->services : NULL), "files", job->outcomes,
                                "omitted", messages_of(&job->omitted), "notes",
                                messages_of(&job->notes), "problems", messages_of(&job->problems)));
}

static ncs_status print_summary(const import *job, const char *target) {
    const char *name = NULL;
    const json_t *value = NULL;
    json_object_foreach (job->outcomes, name, value)
        printf("%-9s  %s\n", json_string_value(value), name);

    size_t count = json_object_size(job->channels);
    buffer line = {0};
    buffer_printf(&line, "imported %zu channel%s into %s", count, plural(count), target);
    if (job->omitted.count)
        buffer_printf(&line, ", and left out %zu item%s", job->omitted.count,
                      plural(job->omitted.count));
    ncs_status status = report_escape(&line);
    if (!status) puts((const char *)line.data);
    buffer_free(&line);
    if (json_object_size(job->services) == 0) return status;
    printf("services to run, each as ncservice --name NAME:");
    json_object_foreach (job->services, name, value) printf(" %s", name);
    printf("\n");
    return status;
}

static ncs_status run(const char *source, const char *target, bool overwrite, bool json) {
    findings problems = {"", json_array()}, omitted = {" [left out]", json_array()},
             notes = {" [note]", json_array()};
import job = {.problems = {on_finding, & problems }, .omitted = {on_finding, & omitted }, .notes = { on_finding, & notes } };
    ncs_status status = import_read(&job, source);
    if (!status) status = import_write(&job, target, overwrite);

    size_t count = job.problems.count;
    if (status && count == 0) report_append_text(&problems.messages, ncs_last_error());
    if (status == NCS_INVALID && count > 0)
        error_set("%zu problem%s; nothing was changed", count, plural(count));
    failure outcome = failure_keep(status);
    if (json)
        status = print_json(&job, !status);
    else if (!status)
        status = print_summary(&job, target);

    import_clear(&job);
    json_decref(problems.messages);
    json_decref(omitted.messages);
    json_decref(notes.messages);
    return outcome.status ? failure_restore(&outcome) : status;
}

int command_cdb_import(int argc, char **argv) {
    bool overwrite = false, json = false;
    const flag flags[] = {
        {"overwrite", FLAG_BOOL, &overwrite, .help = "replace files in DIR that differ"},
        JSON_FLAG(&json),
        {0},
    };
    const usage syntax = {
        "ncs cdb import",
        .operands = "ACS_DIR DIR",
        .about =
            "Turns the channel settings and service mapping of an ACS tree into YAML files in\n"
            "DIR, and lists what it cannot carry over. ACS_DIR is the folder that holds CDB,\n"
            "or CDB, MACI or Channels itself. If anything is wrong, it changes nothing.",
        .example = "ncs cdb import \"$ACS_CDB\" cdb",
        .flags = flags,
    };
    operands rest;
    int exit_status = 0;
    if (!command_parse(&syntax, argc, argv, &rest, &exit_status)) return exit_status;

    char *target = rest.items[1];
    if (!*rest.items[0] || !*target) {
        error_set("%s is empty", *target ? "ACS_DIR" : "DIR");
        return flags_complain(syntax.program);
    }
    for (size_t end = strlen(target); end > 1 && target[end - 1] == '/';) target[--end] = '\0';
    return command_result(run(rest.items[0], target, overwrite, json));
}
