/* ncs keygen: makes a key pair, and says how to list it. */
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/output/report.h"
#include "transport/czmq/keygen.h"

typedef struct key_paths {
    char public[PATH_MAX], secret[PATH_MAX];
    char name[NAME_MAX_WORD + 1];
} key_paths;

/* NAME may lie in a folder, and may already have either ending. */
static ncs_status name_files(const char *given, key_paths *paths) {
    if (strlen(given) + sizeof SECRET_KEY_ENDING > PATH_MAX || !text_is_utf8(given, strlen(given)))
        return fail(NCS_INVALID, "NAME is too long, or is not valid UTF-8");
    const char *slash = strrchr(given, '/'), *name = slash ? slash + 1 : given;
    ncs_status status = name_check_word("key name", name);
    if (status) return status;
    const char *end = strrchr(name, '.');
    if (!end || end == name || (strcmp(end, KEY_ENDING) && strcmp(end, SECRET_KEY_ENDING)))
        end = strchr(name, '\0');
    snprintf(paths->name, sizeof paths->name, "%.*s", (int)(end - name), name);
    snprintf(paths->public, PATH_MAX, "%.*s" KEY_ENDING, (int)(end - given), given);
    snprintf(paths->secret, PATH_MAX, "%.*s" SECRET_KEY_ENDING, (int)(end - given), given);
    return NCS_OK;
}

static ncs_status generate(const char *given, bool json) {
    key_paths paths;
    key_text key;
    ncs_status status = name_files(given, &paths);
    if (!status) status = key_files_create(paths.public, paths.secret, &key);
    if (status) return status;
    if (!json) {
        command_say("wrote %s and %s", paths.public, paths.secret);
        printf("  %s:\n    PublicKey: \"%s\"\n", paths.name, key.text);
        return NCS_OK;
    }
    return report_new(json_pack("{ss ss ss ss}", "name", paths.name, "public_key", key.text,
                                "public_file", paths.public, "secret_file", paths.secret));
}

int command_keygen(int argc, char **argv) {
    bool json = false;
    const flag flags[] = {JSON_FLAG(&json), {0}};
    const usage syntax = {
        "ncs keygen",
        .operands = "NAME",
        .about = "Makes a key pair: NAME.key, which anyone may have, and NAME.key_secret, which\n"
                 "only its owner can read. It overwrites nothing, and prints the key's entry for\n"
                 "the Keys of access.yaml. NAME may begin with a folder.",
        .example = "ncs keygen keys/console",
        .flags = flags,
    };
    operands rest;
    int exit_status = 0;
    if (!command_parse(&syntax, argc, argv, &rest, &exit_status)) return exit_status;
    return command_result(generate(rest.items[0], json));
}
