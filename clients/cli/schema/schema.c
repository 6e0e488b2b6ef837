/* ncs schema: the types that a channel has seen. */
#include <stdio.h>
#include <string.h>

#include "clients/cli/commands/commands.h"
#include "clients/cli/schema/output_files.h"
#include "clients/cli/support/catalog.h"
#include "schemas/export/schema_files.h"
#include "schemas/export/schema_union.h"
#include "schemas/type.h"

/* The names in a schema were checked when it was decoded, so the text needs no escaping. */
static ncs_status print_type(const ncs_type *type, bool json) {
    char *text = NULL;
    ncs_status status = json ? ncs_type_to_json(type, &text) : ncs_type_to_proto(type, &text);
    if (status) return status;
    size_t length = strlen(text);
    printf("%s%s", text, length > 0 && text[length - 1] == '\n' ? "" : "\n");
    ncs_free(text);
    return NCS_OK;
}

static ncs_status print_types(const catalog *known, const char *only, bool json) {
    ncs_status status = NCS_OK;
    if (only) {
        const ncs_type *type = NULL;
        status = catalog_find(known, only, &type);
        return status ? status : print_type(type, json);
    }
    if (known->count == 0 && !json)
        command_say("no types yet; a supplier offers each when it first publishes one");
    for (size_t i = 0; i < known->count && !status; i++) {
        if (i > 0 && !json) putchar('\n');
        status = print_type(known->types[i], json);
    }
    return status;
}

static void put_file(buffer *out, const schema_file *all, const schema_file *file) {
    buffer_printf(out, "syntax = \"proto%d\";\n", file->proto2 ? 2 : 3);
    if (*file->package) buffer_printf(out, "\npackage %s;\n", file->package);
    for (size_t i = 0; i < file->import_count; i++)
        buffer_printf(out, "%simport \"%s\";\n", i ? "" : "\n", all[file->imports[i]].name);
    type_proto_put(out, file->package, file->proto2, file->definitions, file->definition_count);
}

static ncs_status add_proto_files(const ncs_type *type, output_files *output) {
    memory_pool pool = {0};
    const schema_file *files = NULL;
    size_t count = 0;
    ncs_status status = schema_files_divide(&pool, type_model_of(type), &files, &count);
    for (size_t i = 0; i < count && !status; i++) {
        if (files[i].is_well_known) continue;
        buffer text = {0};
        put_file(&text, files, &files[i]);
        status = output_files_add(output, files[i].name, &text);
    }
    if (!status && !table_count(&output->by_path))
        command_say("no file is needed, as protobuf itself defines %s", ncs_type_name(type));
    pool_free(&pool);
    return status;
}

/* Adds the files that define all the types that have a schema. */
static ncs_status add_types(const ncs_type *const *types, size_t count, output_files *output) {
    const ncs_type **chosen = calloc(count + 1, sizeof(ncs_type *));
    if (!chosen) return fail_memory();
    size_t described = 0;
    for (size_t i = 0; i < count; i++) {
        if (ncs_type_has_schema(types[i]))
            chosen[described++] = types[i];
        else
            command_say("%s is opaque, so it has no .proto file", ncs_type_name(types[i]));
    }
    ncs_type *united = NULL;
    ncs_status status = described ? schema_union_make(chosen, described, &united)
                                  : fail(NCS_NOT_FOUND, "there is no schema to write; a supplier "
                                                        "offers each when it first publishes one");
    if (status == NCS_CONFLICT)
        error_set("the types cannot share files, so name a TYPE and give each a folder: %s",
                  ncs_last_error());
    if (!status) status = add_proto_files(united, output);
    ncs_type_release(&united);
    free((void *)chosen);
    return status;
}

static ncs_status add_files(const catalog *known, const char *only, output_files *output) {
    if (!only) return add_types((const ncs_type *const *)known->types, known->count, output);
    const ncs_type *type = NULL;
    ncs_status status = catalog_find(known, only, &type);
    return status ? status : add_types(&type, 1, output);
}

int command_schema(int argc, char **argv) {
    const char *naming = NULL;
    bool json = false, force = false;
    output_files output = {0};
    const flag flags[] = {
        {"output", FLAG_STRING, &output.folder, "DIR", .letter = 'o',
         .help = "write .proto files that compile into this folder"},
        {"force", FLAG_BOOL, &force, .help = "with -o, overwrite files that differ"},
        JSON_FLAG(&json),
        NAMING_FLAG(&naming),
        {0},
    };
    const usage syntax = {
        "ncs schema",
        .operands = "CHANNEL [TYPE]",
        .about =
            "Shows the newest schema of each type that a channel has seen, or of one type, as\n"
            ".proto text. \"ncs schema check --help\" tells how to check a new version.",
        .example = "ncs schema fridge TemperatureDataBlockEvent\n"
                   "ncs schema fridge -o proto",
        .flags = flags,
    };
    operands rest;
    int exit_status = 0;
    if (!command_parse(&syntax, argc, argv, &rest, &exit_status)) return exit_status;

    ncs_client *client = NULL;
    catalog known = {0};
    ncs_status status = command_connect(naming, 0, &client);
    if (!status) status = catalog_load(&known, client, rest.items[0]);
    if (status && !strcmp(rest.items[0], "check"))
        error_set("%s. If you meant \"ncs schema check\", add --proto FILE", ncs_last_error());
    if (!status)
        status = output.folder ? add_files(&known, rest.items[1], &output)
                               : print_types(&known, rest.items[1], json);
    if (!status) status = output_files_write(&output, force, json);
    exit_status = command_result(status);
    output_files_free(&output);
    catalog_free(&known);
    ncs_client_close(&client);
    return exit_status;
}
