/* Runs protoc-gen-c as protoc would, with a CodeGeneratorRequest, and finishes its code. */
#include "clients/cli/schema/c_code.h"

#include <stdlib.h>
#include <sys/wait.h>

#include "clients/cli/schema/lowering.h"
#include "clients/cli/support/shell.h"
#include "clients/cli/support/stop.h"

/* The numbers of the fields in protobuf's plugin.proto. */
enum { REQUEST_NAME = 1, REQUEST_FILE = 15, RESPONSE_ERROR = 1, RESPONSE_FILE = 15 };
enum { GENERATED_NAME = 1, GENERATED_CONTENT = 15 };

enum { SHELL_NOT_FOUND = 127 };

typedef struct generation {
    memory_pool pool;
    plain_fields plain;
    size_t relabelled;
    const char *header; /* the last one, which belongs to the next source file */
} generation;

static ncs_status put_request(const source_files *sources, plain_fields *plain, buffer *request) {
    TABLE_EACH (each, &sources->by_name, source_file, in_table) {
        size_t begun = record_begin(request, REQUEST_NAME);
        buffer_printf(request, "%s", each->name);
        record_end(request, begun);
        begun = record_begin(request, REQUEST_FILE);
        ncs_status status = lowering_put_file(sources, each, plain, request);
        if (status) return status;
        record_end(request, begun);
    }
    return request->failed ? fail_memory() : NCS_OK;
}

static ncs_status run_generator(const buffer *request, shell_output *output) {
    int outcome = 0;
    ncs_status status = stop_on_signals(NULL);
    if (!status) status = shell_run("protoc-gen-c", request, output, &outcome);
    if (status || outcome == 0) return status;
    if (WIFEXITED(outcome) && WEXITSTATUS(outcome) == SHELL_NOT_FOUND)
        return fail(NCS_SYSTEM,
                    "cannot run protoc-gen-c; install it (the package protobuf-c-compiler)");
    return fail(NCS_INVALID, "protoc-gen-c failed: %.*s", (int)output->errors.size,
                output->errors.size ? (const char *)output->errors.data : "");
}

/* In a table of fields, each label is on the line after the field's number. The message's own
 * descriptor follows the table, and its first string is the full name. */
static void put_relabelled(generation *self, const char *code, buffer *out) {
    static const char mark[] = ",\n    PROTOBUF_C_LABEL_";
    for (const char *label; (label = strstr(code, mark));) {
        const char *number = memrchr(code, ' ', (size_t)(label - code));
        const char *name = strstr(label, "PROTOBUF_C__MESSAGE_DESCRIPTOR_MAGIC");
        name = name ? strchr(name, '"') : NULL;
        label += strlen(mark);
        buffer_append(out, code, (size_t)(label - code));
        code = label;
        if (!number || !name ||
            !plain_fields_hold(&self->plain, name + 1, strcspn(name + 1, "\""),
                               strtoul(number, NULL, 10)))
            continue;
        buffer_printf(out, "NONE");
        code += strcspn(code, ",");
        self->relabelled++;
    }
    buffer_printf(out, "%s", code);
}

/* Two libraries of one program may each hold a copy of a well-known type. */
static void put_weak_symbols(const char *header, buffer *out) {
    buffer_printf(out, "/* The linker keeps one copy of each of these. */\n");
    /* In the header, only a symbol is a lowercase word with "__" that ends a declaration's name. */
    for (const char *at = header; (at = strchr(at, ' '));) {
        size_t length = strspn(++at, "abcdefghijklmnopqrstuvwxyz0123456789_");
        if (memmem(at, length, "__", 2) && strchr("\n;[", at[length]))
            buffer_printf(out, "#pragma weak %.*s\n", (int)length, at);
    }
    buffer_printf(out, "\n");
}

static ncs_status add_file(generation *self, const field_record *generated, output_files *files) {
    descriptor_parts parts;
    ncs_status status = descriptor_split(generated, &parts);
    if (status) return status;
    const field_record *own = &parts.bytes[GENERATED_NAME], *text = &parts.bytes[GENERATED_CONTENT];
    const char *name = pool_text(&self->pool, own->data, own->bits);
    const char *code = pool_text(&self->pool, text->data, text->bits);
    if (!name || !code) return fail_memory();
    buffer out = {0};
    if (own->bits && name[own->bits - 1] == 'h') {
        buffer_printf(&out, "%s", self->header = code);
    } else {
        if (source_file_is_well_known(name)) put_weak_symbols(self->header, &out);
        put_relabelled(self, code, &out);
    }
    return output_files_add(files, name, &out);
}

static ncs_status take_response(generation *self, const buffer *response, output_files *files) {
    field_record whole = {.bits = response->size, .data = response->data}, rest = whole, part;
    if (descriptor_take(&rest, RESPONSE_ERROR, &part))
        return fail(NCS_INVALID, "protoc-gen-c failed: %.*s", (int)part.bits,
                    (const char *)part.data);
    ncs_status status = NCS_OK;
    for (rest = whole; !status && descriptor_take(&rest, RESPONSE_FILE, &part);)
        status = add_file(self, &part, files);
    if (status || (!rest.bits && self->relabelled == table_count(&self->plain.by_key)))
        return status;
    return fail(NCS_UNSUPPORTED, "this protoc-gen-c writes its code in a form that ncs does not "
                                 "know; that of protobuf-c 1.4 works");
}

ncs_status c_code_generate(const source_files *sources, output_files *files) {
    generation self = {.header = ""};
    buffer request = {0};
    shell_output output = {0};
    ncs_status status = put_request(sources, &self.plain, &request);
    if (!status) status = run_generator(&request, &output);
    if (!status) status = take_response(&self, &output.results, files);
    buffer_free(&request);
    buffer_free(&output.results);
    buffer_free(&output.errors);
    plain_fields_free(&self.plain);
    pool_free(&self.pool);
    return status;
}
