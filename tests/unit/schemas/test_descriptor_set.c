/* Schemas written as descriptor sets. protoc judges whether each set is valid. */
#include "tests/unit/schemas/fixture.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "schemas/export/schema_files.h"
#include "schemas/schema.pb-c.h"
#include "tests/unit/schemas/defaults.pb-c.h"

#define FOLDER_TEMPLATE "/tmp/ncs-sets-XXXXXX"

enum { SOURCE_FILES = 6, MESSAGES_IN_FILE = 2 };

/* Runs a script in the folder. It must succeed. */
static void run_in(const char *folder, const char *script) {
    char command[4096];
    snprintf(command, sizeof command, "cd %s && %s", folder, script);
    assert_int_equal(system(command), 0); /* NOLINT(cert-env33-c): the test's own text */
}

static FILE *open_in(const char *folder, const char *name, const char *mode) {
    char path[128];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, mode);
    assert_non_null(file);
    return file;
}

static void write_in(const char *folder, const char *name, const void *bytes, size_t size) {
    FILE *file = open_in(folder, name, "w");
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

static ncs_type *type_in(const char *folder, const char *set, const char *name) {
    static char bytes[256 * KIB];
    FILE *file = open_in(folder, set, "r");
    size_t size = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    ncs_type *type = NULL;
    if (ncs_type_from_descriptor_set(bytes, size, name, &type))
        assert_string_equal(ncs_last_error(), "no error");
    return type;
}

/* The names of its files, each followed by a space. */
static const char *file_names(const ncs_type *type) {
    static char names[2048];
    memory_pool pool = {0};
    const schema_file *files = NULL;
    size_t count = 0;
    assert_int_equal(schema_files_divide(&pool, type_model_of(type), &files, &count), NCS_OK);
    for (size_t i = 0, used = 0; i < count; i++) {
        used += (size_t)snprintf(names + used, sizeof names - used, "%s ", files[i].name);
        for (size_t j = 0; j < files[i].import_count; j++) assert_true(files[i].imports[j] < i);
    }
    pool_free(&pool);
    return names;
}

/* Has protoc check the type's set, and reads the type back from it. */
static ncs_type *through_a_set(const ncs_type *type) {
    char folder[] = FOLDER_TEMPLATE, script[3072];
    assert_non_null(mkdtemp(folder));
    void *set = NULL;
    size_t size = 0;
    if (ncs_type_to_descriptor_set(type, &set, &size))
        assert_string_equal(ncs_last_error(), "no error");
    write_in(folder, "ours", set, size);
    ncs_free(set);
    snprintf(script, sizeof script, "protoc --descriptor_set_in=ours -o /dev/null %s",
             file_names(type));
    run_in(folder, script);
    ncs_type *read = type_in(folder, "ours", ncs_type_name(type));
    run_in(folder, "rm -r \"$PWD\"");
    return read;
}

/* This and the next release the type. */
static void assert_survives(ncs_type *type) {
    ncs_type *read = through_a_set(type);
    assert_true(type_equal(type, read));
    ncs_type_release(&read);
    ncs_type_release(&type);
}

/* A set names the oneofs that protobuf-c leaves nameless, and may order the members otherwise. */
static void assert_reads_the_same(ncs_type *type, const char *json) {
    ncs_type *read = through_a_set(type);
    assert_int_equal(type_check_compatible(type, read), NCS_OK);
    assert_false(type_is_more_complete(type, read) || type_is_more_complete(read, type));
    buffer body = body_of_json(type, json);
    char *printed = NULL;
    assert_int_equal(ncs_body_to_json(type, body.data, body.size, &printed), NCS_OK);
    assert_prints(read, body.data, body.size, printed);
    ncs_free(printed);
    buffer_free(&body);
    ncs_type_release(&type);
    assert_survives(read);
}

static void types_from_descriptor_sets_survive(void **state) {
    (void)state;
    const char *imports =
        PROTO3 "import 'sample.proto'; import 'legacy.proto';"
               "import 'defaults.proto';"
               "message All { sample.Everything e = 1; legacy.Order o = 2;"
               "  defaults.Awkward a = 3; optional int32 x = 5; oneof _y { int32 z = 4; }"
               "  optional int32 y = 6 [json_name = 'other']; }";
    assert_survives(type_of_source(imports, "All"));
    assert_survives(type_of_source("syntax = 'proto3'; message Bare {}", "Bare"));
}

static void types_from_generated_code_read_the_same(void **state) {
    (void)state;
    assert_reads_the_same(type_of_descriptor(&sample__everything__descriptor),
                          "{\"modes\":[\"FAULT\",1],\"readings\":[{\"most\":3,\"origin\":{}}]}");
    assert_reads_the_same(type_of_descriptor(&legacy__order__descriptor),
                          "{\"id\":1,\"counts\":{\"a\":2},\"zenith\":true,\"tight\":[1,2]}");
    assert_reads_the_same(type_of_descriptor(&defaults__awkward__descriptor),
                          "{\"needed\":\"LOW\",\"signs\":{\"1\":\"MINUS\"}}");
}

static void well_known_types_have_their_usual_files(void **state) {
    (void)state;
    ncs_type *type = type_with_known_fields();
    const char *usual[] = {"any",    "duration",  "empty",   "field_mask",
                           "struct", "timestamp", "wrappers"};
    for (size_t i = 0; i < COUNT_OF(usual); i++) {
        char name[64];
        snprintf(name, sizeof name, "google/protobuf/%s.proto ", usual[i]);
        assert_contains(file_names(type), name);
    }
    assert_null(strchr(file_names(type), '-'));
    assert_survives(type);
}

static void only_a_package_in_a_cycle_is_divided(void **state) {
    (void)state;
    char folder[] = FOLDER_TEMPLATE;
    assert_non_null(mkdtemp(folder));
    run_in(folder, "p() { echo \"syntax = 'proto3'; package $2; $3\" >$1.proto; };"
                   "p 0 c 'message W { V v = 1; } message V {}';"
                   "p 1 a.x 'message Z {}';"
                   "p 2 b 'import \"1.proto\"; message Y { a.x.Z z = 1; }';"
                   "p 3 a.x 'import \"2.proto\"; import \"0.proto\";"
                   "  message X { b.Y y = 1; c.W w = 2; }';"
                   "protoc --include_imports -o set 3.proto");
    ncs_type *type = type_in(folder, "set", "a.x.X");
    run_in(folder, "rm -r \"$PWD\"");
    assert_string_equal(file_names(type), "c.proto a/x.proto b.proto a/x-2.proto ");
    assert_survives(type);
}

static unsigned draw(uint64_t *seed, unsigned limit) {
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(*seed >> 33) % limit;
}

typedef struct source_file {
    const char *package; /* with dots around it, or just one */
    bool proto2;
} source_file;

/* A message or an enum of this file or an earlier one, or a scalar. */
static void put_random_type(buffer *out, const source_file *files, unsigned own, uint64_t *seed) {
    static const char *const scalars[] = {"sint64", "string", "double", "bytes", "bool"};
    unsigned file = draw(seed, own + 1), message = draw(seed, MESSAGES_IN_FILE);
    unsigned sort = draw(seed, 6);
    const char *package = files[file].package;
    bool has_usable_enums = files[own].proto2 || !files[file].proto2;
    if (sort == 0 && has_usable_enums)
        buffer_printf(out, "%sE%u", package, file);
    else if (sort == 1 && has_usable_enums)
        buffer_printf(out, "%sM%u_%u.Inner.Kind", package, file, message);
    else if (sort < 5)
        buffer_printf(out, "%sM%u_%u%s", package, file, message, sort == 2 ? ".Inner" : "");
    else
        buffer_printf(out, "%s", scalars[draw(seed, COUNT_OF(scalars))]);
}

/* The numbers fall, so the order of declaration is not that of the numbers. */
static void put_random_fields(buffer *out, const source_file *files, unsigned own, uint64_t *seed) {
    for (unsigned number = 1 + draw(seed, 4); number > 0; number--) {
        unsigned sort = draw(seed, 5);
        const char *const starts[] = {"optional ", "repeated ", "map<string, ", "",
                                      files[own].proto2 ? "required " : ""};
        if (sort == 3)
            buffer_printf(out, "oneof choice%u { int32 or%u = 1%u; ", number, number, number);
        buffer_printf(out, "%s", starts[sort]);
        put_random_type(out, files, own, seed);
        buffer_printf(out, "%s field%u = %u;%s\n", sort == 2 ? ">" : "", number, number,
                      sort == 3 ? " }" : "");
    }
}

static void write_random_file(const char *folder, source_file *files, unsigned own,
                              uint64_t *seed) {
    static const char *const packages[] = {".", ".a.", ".a.b.", ".c."};
    const char *package = files[own].package = packages[draw(seed, COUNT_OF(packages))];
    files[own].proto2 = draw(seed, 3) == 0;
    buffer text = {0};
    buffer_printf(&text, "syntax = 'proto%d';\n", files[own].proto2 ? 2 : 3);
    if (package[1]) buffer_printf(&text, "package %.*s;\n", (int)strlen(package) - 2, package + 1);
    for (unsigned i = 0; i < own; i++) buffer_printf(&text, "import '%u.proto';\n", i);
    buffer_printf(&text, "enum E%u { NONE%u = 0; LESS%u = -1; }\n", own, own, own);
    for (unsigned i = 0; i < MESSAGES_IN_FILE; i++) {
        buffer_printf(&text, "message M%u_%u { message Inner { enum Kind { A = 0; B = 4; }\n", own,
                      i);
        put_random_fields(&text, files, own, seed);
        buffer_printf(&text, "}\n");
        put_random_fields(&text, files, own, seed);
        buffer_printf(&text, "}\n");
    }
    char name[16];
    snprintf(name, sizeof name, "%u.proto", own);
    write_in(folder, name, text.data, text.size);
    buffer_free(&text);
}

static void random_schemas_of_many_files_survive(void **state) {
    (void)state;
    char folder[] = FOLDER_TEMPLATE;
    assert_non_null(mkdtemp(folder));
    size_t divided = 0;
    for (uint64_t round = 0, seed = 20; round < 40; round++) {
        source_file files[SOURCE_FILES];
        for (unsigned i = 0; i < SOURCE_FILES; i++) write_random_file(folder, files, i, &seed);
        run_in(folder, "protoc --include_imports -o set 5.proto 2>warnings");
        char name[64];
        snprintf(name, sizeof name, "%sM5_0%s", files[5].package, round % 2 ? ".Inner" : "");
        ncs_type *type = type_in(folder, "set", name);
        divided += strstr(file_names(type), "-3.proto") != NULL;
        assert_survives(type);
    }
    run_in(folder, "rm -r \"$PWD\"");
    assert_true(divided > 0);
}

static void an_opaque_type_and_an_impossible_schema_are_refused(void **state) {
    (void)state;
    ncs_type *type = NULL;
    void *set = NULL;
    size_t size = 0;
    assert_int_equal(ncs_type_opaque("Blob", &type), NCS_OK);
    assert_fails(ncs_type_to_descriptor_set(type, &set, &size), NCS_INVALID, "Blob is opaque");
    ncs_type_release(&type);

    /* Two messages that hold each other, of which the second then moves to another package. */
    ncs_type *pair = type_of_source(PROTO3 "message A { B b = 1; } message B { A a = 1; }", "A");
    const uint8_t *bytes = type_schema(pair, &size);
    Ncs__Schema *schema = ncs__schema__unpack(NULL, size, bytes);
    *schema->messages[1]->name = *schema->messages[1]->package = 'u';
    uint8_t moved[256];
    assert_int_equal(type_decode("t.A", moved, ncs__schema__pack(schema, moved), &type), NCS_OK);
    assert_fails(ncs_type_to_descriptor_set(type, &set, &size), NCS_UNSUPPORTED,
                 "are in different packages");
    ncs__schema__free_unpacked(schema, NULL);
    ncs_type_release(&pair);
    ncs_type_release(&type);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(types_from_descriptor_sets_survive),
        cmocka_unit_test(types_from_generated_code_read_the_same),
        cmocka_unit_test(well_known_types_have_their_usual_files),
        cmocka_unit_test(only_a_package_in_a_cycle_is_divided),
        cmocka_unit_test(random_schemas_of_many_files_survive),
        cmocka_unit_test(an_opaque_type_and_an_impossible_schema_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
