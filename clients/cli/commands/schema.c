/* ncs schema: the types that a channel has seen. */
#include <stdio.h>
#include <string.h>

#include "clients/cli/commands/commands.h"
#include "clients/cli/support/catalog.h"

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

int command_schema(int argc, char **argv) {
    const char *naming = NULL;
    bool json = false;
    const flag flags[] = {JSON_FLAG(&json), NAMING_FLAG(&naming), {0}};
    const usage syntax = {
        "ncs schema",
        .operands = "CHANNEL [TYPE]",
        .about =
            "Shows the newest schema of each type that a channel has seen, or of one type, as\n"
            ".proto text.",
        .example = "ncs schema fridge TemperatureDataBlockEvent",
        .flags = flags,
    };
    operands rest;
    int exit_status = 0;
    if (!command_parse(&syntax, argc, argv, &rest, &exit_status)) return exit_status;

    ncs_client *client = NULL;
    catalog known = {0};
    ncs_status status = command_connect(naming, 0, &client);
    if (!status) status = catalog_load(&known, client, rest.items[0]);
    if (!status) status = print_types(&known, rest.items[1], json);
    exit_status = command_result(status);
    catalog_free(&known);
    ncs_client_close(&client);
    return exit_status;
}
