/* Types and bodies for the tests of schemas. */
#include "tests/unit/schemas/fixture.h"

#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void run(const char *const *arguments) {
    pid_t child = 0;
    int status = 0;
    assert_int_equal(
        posix_spawnp(&child, arguments[0], NULL, NULL, (char *const *)arguments, environ), 0);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

buffer compile_proto(const char *source, bool include_imports) {
    char folder[] = "/tmp/ncs-schemas-XXXXXX", input[64], output[64];
    assert_non_null(mkdtemp(folder));
    snprintf(input, sizeof input, "%s/t.proto", folder);
    snprintf(output, sizeof output, "%s/t.set", folder);
    FILE *file = fopen(input, "w");
    assert_non_null(file);
    fputs(source, file);
    assert_int_equal(fclose(file), 0);
    run((const char *[]){"protoc", "-I", folder, "-I", "tests/unit/schemas", "-o", output, input,
                         include_imports ? "--include_imports" : NULL, NULL});

    buffer set = {0};
    file = fopen(output, "r");
    assert_non_null(file);
    char block[4096];
    for (size_t size = 0; (size = fread(block, 1, sizeof block, file)) > 0;)
        buffer_append(&set, block, size);
    fclose(file);
    assert_int_equal(unlink(input) | unlink(output), 0);
    assert_int_equal(rmdir(folder), 0);
    return set;
}

ncs_type *type_of_source(const char *source, const char *name) {
    buffer set = compile_proto(source, true);
    ncs_type *type = NULL;
    if (ncs_type_from_descriptor_set(set.data, set.size, name, &type))
        assert_string_equal(ncs_last_error(), "no error");
    buffer_free(&set);
    return type;
}

ncs_type *type_of_descriptor(const ProtobufCMessageDescriptor *descriptor) {
    ncs_type *type = NULL;
    if (ncs_type_from_descriptor(descriptor, &type))
        assert_string_equal(ncs_last_error(), "no error");
    return type;
}

ncs_type *type_with_known_fields(void) {
    return type_of_source(PROTO3 "import 'google/protobuf/any.proto';"
                                 "import 'google/protobuf/duration.proto';"
                                 "import 'google/protobuf/empty.proto';"
                                 "import 'google/protobuf/field_mask.proto';"
                                 "import 'google/protobuf/struct.proto';"
                                 "import 'google/protobuf/timestamp.proto';"
                                 "import 'google/protobuf/wrappers.proto';"
                                 "message Known {"
                                 "  google.protobuf.Timestamp at = 1;"
                                 "  google.protobuf.Duration took = 2;"
                                 "  google.protobuf.FieldMask mask = 3;"
                                 "  google.protobuf.Int64Value count = 4;"
                                 "  google.protobuf.StringValue word = 5;"
                                 "  google.protobuf.Struct object = 6;"
                                 "  google.protobuf.Value value = 7;"
                                 "  google.protobuf.ListValue list = 8;"
                                 "  google.protobuf.Empty nothing = 9;"
                                 "  google.protobuf.Any any = 10;"
                                 "}",
                          "Known");
}

buffer body_of_json(const ncs_type *type, const char *json) {
    void *bytes = NULL;
    size_t size = 0;
    if (ncs_body_from_json(type, json, strlen(json), &bytes, &size))
        assert_string_equal(ncs_last_error(), json);
    return (buffer){.data = bytes, .size = size, .capacity = size};
}

static void put_children(buffer *out, unsigned count) {
    if (!count) return;
    size_t begun = record_begin(out, 1);
    put_children(out, count - 1);
    record_end(out, begun);
}

buffer nested_tree(unsigned levels) {
    buffer body = {0};
    put_children(&body, levels - 1);
    assert_false(body.failed);
    return body;
}

void assert_prints(const ncs_type *type, const uint8_t *body, size_t size, const char *expected) {
    char *json = NULL;
    assert_string_equal(ncs_body_to_json(type, body, size, &json) ? ncs_last_error() : json,
                        expected);
    ncs_free(json);
}

void assert_contains(const char *text, const char *part) {
    if (!strstr(text, part)) assert_string_equal(text, part);
}

void assert_fails(ncs_status status, ncs_status expected, const char *part_of_error) {
    if (!status) assert_string_equal("no error", part_of_error);
    assert_contains(ncs_last_error(), part_of_error);
    assert_int_equal(status, expected);
}
