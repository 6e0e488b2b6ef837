/* ncs generate: C code for .proto files and all that they import. */
#include "clients/cli/commands/commands.h"
#include "clients/cli/schema/c_code.h"

static ncs_status list_sources(const source_files *sources, bool json) {
    ncs_status status = NCS_OK;
    TABLE_EACH (each, &sources->by_name, source_file, in_table)
        if (!status) status = output_print_path(each->name, json);
    return status;
}

int command_generate(int argc, char **argv) {
    output_files files = {0};
    flag_list folders = {0};
    bool list = false, json = false;
    const flag flags[] = {
        {"output", FLAG_STRING, &files.folder, "DIR", .letter = 'o',
         .help = "the folder to write the code into"},
        {"proto-path", FLAG_LIST, &folders, "DIR", .letter = 'I',
         .help = "a folder to search for imports"},
        {"list", FLAG_BOOL, &list, .help = "only print the .proto files' names, imports included"},
        JSON_FLAG(&json),
        {0},
    };
    const usage syntax = {
        "ncs generate",
        .operands = "FILE...",
        .about = "Writes C code for .proto files or descriptor sets and all that they import, and\n"
                 "prints the paths of the files. It needs protoc-gen-c, and no daemon.",
        .example = "ncs generate schemas/fridge.proto -o generated",
        .flags = flags,
    };
    operands rest;
    int exit_status = 0;
    if (!command_parse(&syntax, argc, argv, &rest, &exit_status)) return exit_status;
    if (!list && !files.folder) {
        error_set("-o DIR is missing");
        return flags_complain(syntax.program);
    }

    source_files sources = {0};
    ncs_status status = source_files_read(&sources, &rest, &folders);
    if (!status) status = list ? list_sources(&sources, json) : c_code_generate(&sources, &files);
    if (!status) status = output_files_write(&files, true, json);
    output_files_free(&files);
    source_files_free(&sources);
    return command_result(status);
}
