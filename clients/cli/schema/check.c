/* ncs schema check: whether a new version of a type would be accepted. */
#include <stdio.h>

#include "base/macros.h"
#include "clients/c/type_check.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/events/proto_file.h"
#include "clients/cli/output/report.h"
#include "clients/cli/support/catalog.h"
#include "schemas/declarations.h"
#include "schemas/type.h"

/* The check was made, and a type would be refused. */
enum { EXIT_REFUSED = 3 };

/* The messages of one file, with those of its imports. */
typedef struct version {
    buffer set;
    type_declarations declared;
} version;

typedef struct checker {
    version new, old;
    const char *channel; /* NULL if `old` stands in for it */
    ncs_client *client;
    catalog known;
    bool for_consumer, json;
    size_t checked, refused;
} checker;

static ncs_status read_version(version *self, const char *path, const flag_list *folders) {
    ncs_status status = proto_file_read(path, folders, &self->set);
    if (status) return status;
    status = declarations_read(&self->declared, self->set.data, self->set.size);
    return status ? fail(status, "%s: %s", path, ncs_last_error()) : NCS_OK;
}

static void free_version(version *self) {
    declarations_free(&self->declared);
    buffer_free(&self->set);
}

static bool is_users_message(const declarations_entry *entry) {
    return entry && !entry->is_enum && !entry->map_entry &&
           strcmp(entry->package, "google.protobuf") != 0;
}

static bool has_earlier_version(const checker *self, const char *name) {
    for (size_t i = 0; i < self->known.count; i++)
        if (!strcmp(ncs_type_name(self->known.types[i]), name)) return true;
    return is_users_message(declarations_find(&self->old.declared, name));
}

static failure judge(const checker *self, const ncs_type *type, bool as_consumer) {
    if (self->channel)
        return failure_keep(type_check_on_channel(self->client, self->channel, type, as_consumer));
    const char *name = ncs_type_name(type);
    if (!has_earlier_version(self, name)) return failure_keep(NCS_OK);
    ncs_type *old = NULL;
    ncs_status status =
        ncs_type_from_descriptor_set(self->old.set.data, self->old.set.size, name, &old);
    if (!status) status = type_check_compatible(type, old);
    ncs_type_release(&old);
    return failure_keep(status);
}

static ncs_status print_verdict(const checker *self, const char *name, const failure *supplier,
                                const failure *consumer) {
    bool is_new = !has_earlier_version(self, name);
    const char *reason = supplier->status   ? supplier->text
                         : consumer->status ? consumer->text
                                            : NULL;
    if (self->json)
        return report_new(json_pack("{ss sb sb sb ss?}", "type", name, "new", is_new, "supplier",
                                    !supplier->status, "consumer", !consumer->status, "reason",
                                    reason));
    if (!reason)
        printf("%s: accepted%s\n", name, is_new ? ", as a new type" : "");
    else if (supplier->status && !consumer->status)
        printf("%s: accepted from a consumer, but refused from a supplier: %s\n", name, reason);
    else
        printf("%s: refused: %s\n", name, reason);
    return NCS_OK;
}

static ncs_status check_type(checker *self, const char *name) {
    ncs_type *type = NULL;
    ncs_status status =
        ncs_type_from_descriptor_set(self->new.set.data, self->new.set.size, name, &type);
    if (status) return status == NCS_NOT_FOUND ? NCS_INVALID : status;
    /* A consumer's checks are some of a supplier's. */
    failure supplier = judge(self, type, false);
    failure consumer = supplier.status == NCS_CONFLICT ? judge(self, type, true) : supplier;
    if (consumer.status && consumer.status != NCS_CONFLICT)
        status = failure_restore(&consumer);
    else
        status = print_verdict(self, ncs_type_name(type), &supplier, &consumer);
    self->checked++;
    self->refused += (self->for_consumer ? consumer.status : supplier.status) != NCS_OK;
    ncs_type_release(&type);
    return status;
}

static ncs_status check_all(checker *self, const char *path) {
    ncs_status status = NCS_OK;
    TABLE_EACH (each, &self->new.declared.entries, declarations_entry, in_table)
        if (!status && is_users_message(each) && has_earlier_version(self, each->name))
            status = check_type(self, each->name);
    TABLE_EACH (each, &self->old.declared.entries, declarations_entry, in_table)
        if (is_users_message(each) && !declarations_find(&self->new.declared, each->name))
            command_say("%s no longer defines %s", path, each->name);
    if (!status && !self->checked)
        command_say("every message of %s is a new type, so none can conflict", path);
    return status;
}

bool command_is_schema_check(int count, char **words) {
    /* How the flags start that "ncs schema" does not take. */
    static const char *const own[] = {"--pro", "-I", "--aga", "--con", "--help", "-h"};
    for (int i = 1; i < count && !strcmp(words[0], "check"); i++)
        for (size_t j = 0; j < COUNT_OF(own); j++)
            if (!strncmp(words[i], own[j], strlen(own[j]))) return true;
    return false;
}

static ncs_status check_usage(const char *path, const char *against, const operands *rest) {
    if (!path) return fail(NCS_INVALID, "--proto FILE is missing");
    if (against && rest->count > 1)
        return fail(NCS_INVALID, "--against stands in for CHANNEL; give one or the other");
    if (!against && !rest->count) return fail(NCS_INVALID, "CHANNEL or --against FILE is missing");
    return against ? NCS_OK : name_check_channel(rest->items[0]);
}

int command_schema_check(int argc, char **argv) {
    checker self = {0};
    const char *naming = NULL, *path = NULL, *against = NULL;
    flag_list folders = {0}, old_folders = {0};
    const flag flags[] = {
        PROTO_FLAGS(&path, &folders),
        {"consumer", FLAG_BOOL, &self.for_consumer,
         .help = "let the exit status answer for a consumer, not a supplier"},
        {"against", FLAG_STRING, &against, "FILE",
         .help = "compare with this earlier version, in place of CHANNEL"},
        {"against-path", FLAG_LIST, &old_folders, "DIR",
         .help = "a folder to search for the earlier version's imports"},
        JSON_FLAG(&self.json),
        NAMING_FLAG(&naming),
        {0},
    };
    const usage syntax = {
        "ncs schema check",
        .operands = "[CHANNEL] [TYPE]",
        .about =
            "Says whether a channel would accept the version of TYPE that --proto defines, or\n"
            "of each of the channel's types that it defines. Nothing is offered or changed.\n"
            "It exits with 0 if all would be accepted, 3 if one would be refused, 1 if the\n"
            "channel does not exist or cannot be asked, and 2 if a file is at fault.",
        .example = "ncs schema check fridge --proto schemas/fridge.proto\n"
                   "ncs schema check --proto fridge.proto --against released/fridge.proto",
        .flags = flags,
    };
    operands rest;
    int exit_status = 0;
    if (!command_parse(&syntax, argc, argv, &rest, &exit_status)) return exit_status;
    if (check_usage(path, against, &rest)) return flags_complain(syntax.program);
    self.channel = against ? NULL : rest.items[0];
    const char *only = rest.items[against ? 0 : 1];

    ncs_status status = read_version(&self.new, path, &folders);
    if (!status && against && (status = read_version(&self.old, against, &old_folders)) &&
        strstr(ncs_last_error(), "add -I"))
        error_set("%s (for --against, that flag is --against-path)", ncs_last_error());
    if (!status && !against) status = command_connect(naming, 0, &self.client);
    if (!status && !against) status = catalog_load(&self.known, self.client, self.channel);
    if (!status) status = only ? check_type(&self, only) : check_all(&self, path);
    if (status && against && only && self.old.declared.entries.first && !self.checked)
        error_set("%s. With --against, give no CHANNEL", ncs_last_error());
    exit_status = status ? command_result(status) : self.refused ? EXIT_REFUSED : EXIT_SUCCESS;
    catalog_free(&self.known);
    ncs_client_close(&self.client);
    free_version(&self.new);
    free_version(&self.old);
    return exit_status;
}
