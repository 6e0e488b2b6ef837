/* Making types by each route, refusing bad schemas, and writing schemas out. */
#include "tests/unit/schemas/fixture.h"

#include "schemas/fridge.pb-c.h"
#include "schemas/schema.pb-c.h"

#define IMPORT_BOTH PROTO3 "import public 'sample.proto'; import public 'legacy.proto';"

static void a_schema_survives_its_journey(void **state) {
    (void)state;
    ncs_type *type = type_of_descriptor(&sample__everything__descriptor), *copy = NULL;
    size_t size = 0;
    const uint8_t *schema = type_schema(type, &size);
    assert_int_equal(type_decode("sample.Everything", schema, size, &copy), NCS_OK);
    assert_true(type_equal(type, copy));
    ncs_type *kept = ncs_type_retain(copy);
    ncs_type_release(&copy);
    assert_null(copy);
    assert_string_equal(ncs_type_name(kept), "sample.Everything");
    assert_true(ncs_type_has_schema(kept));
    assert_fails(type_decode("other", schema, size, &copy), NCS_INVALID,
                 "it describes sample.Everything");
    assert_fails(type_decode("big", schema, TYPE_MAX_SCHEMA + 1, &copy), NCS_TOO_LARGE, "limit");
    assert_fails(type_decode("t", BYTES("\xff"), &copy), NCS_INVALID, "not an encoded ncs.Schema");
    ncs_type_release(&kept);
    ncs_type_release(&type);
}

static void an_opaque_type_has_only_a_name(void **state) {
    (void)state;
    ncs_type *type = NULL;
    assert_fails(ncs_type_opaque("two words", &type), NCS_INVALID, "bad type name");
    assert_int_equal(ncs_type_opaque("raw-frame.v1", &type), NCS_OK);
    assert_false(ncs_type_has_schema(type));
    assert_false(type_may_nest_too_deep(type));
    assert_int_equal(type_check_depth(type, BYTES("\xff")), NCS_OK);
    char *text = NULL;
    assert_int_equal(ncs_type_to_json(type, &text), NCS_OK);
    assert_string_equal(text, "{\"type\":\"raw-frame.v1\",\"messages\":[],\"enums\":[]}");
    ncs_free(text);
    assert_int_equal(ncs_type_to_proto(type, &text), NCS_OK);
    assert_contains(text, "raw-frame.v1 has no schema");
    ncs_free(text);
    ncs_type_release(&type);
}

static void generated_code_without_names_is_refused(void **state) {
    (void)state;
    ProtobufCMessageDescriptor nameless = sample__point__descriptor;
    nameless.name = NULL;
    ncs_type *type = NULL;
    assert_fails(ncs_type_from_descriptor(&nameless, &type), NCS_INVALID, "CODE_SIZE");
    assert_fails(ncs_type_from_descriptor((const void *)&sample__mode__descriptor, &type),
                 NCS_INVALID, "not a message's descriptor");
}

static void assert_same_fields(const model_message *one, const model_message *other) {
    assert_string_equal(one->name, other->name);
    assert_int_equal(one->field_count, other->field_count);
    for (size_t i = 0; i < one->field_count; i++) {
        const model_field *field = &one->fields[i], *twin = &other->fields[i];
        assert_string_equal(field->name, twin->name);
        assert_string_equal(model_type_name(field), model_type_name(twin));
        assert_int_equal(field->map, twin->map);
        assert_int_equal(field->oneof, twin->oneof);
        assert_int_equal(field->presence, twin->presence);
        assert_int_equal(field->packed, twin->packed);
        assert_string_equal(field->default_literal ? field->default_literal : "",
                            twin->default_literal ? twin->default_literal : "");
    }
}

static void both_routes_give_the_same_model(void **state) {
    (void)state;
    const ProtobufCMessageDescriptor *descriptors[] = {&sample__everything__descriptor,
                                                       &legacy__order__descriptor};
    for (size_t i = 0; i < COUNT_OF(descriptors); i++) {
        ncs_type *generated = type_of_descriptor(descriptors[i]);
        ncs_type *compiled = type_of_source(IMPORT_BOTH, descriptors[i]->name);
        const type_model *one = type_model_of(generated), *other = type_model_of(compiled);
        assert_int_equal(one->message_count, other->message_count);
        for (size_t j = 0; j < one->message_count; j++)
            assert_same_fields(&one->messages[j], &other->messages[j]);
        assert_int_equal(type_check_compatible(generated, compiled), NCS_OK);
        assert_int_equal(type_check_compatible(compiled, generated), NCS_OK);
        ncs_type_release(&generated);
        ncs_type_release(&compiled);
    }
}

static void a_message_is_chosen_by_full_or_short_name(void **state) {
    (void)state;
    buffer set = compile_proto(PROTO3 "import public 'sample.proto'; message Point {}", true);
    ncs_type *type = NULL;
    assert_int_equal(ncs_type_from_descriptor_set(set.data, set.size, "Tree", &type), NCS_OK);
    assert_string_equal(ncs_type_name(type), "sample.Tree");
    ncs_type_release(&type);
    assert_fails(ncs_type_from_descriptor_set(set.data, set.size, "Point", &type), NCS_INVALID,
                 "choose one of sample.Point, t.Point");
    assert_fails(ncs_type_from_descriptor_set(set.data, set.size, "Readng", &type), NCS_NOT_FOUND,
                 "did you mean \"Reading\"?");
    assert_fails(ncs_type_from_descriptor_set(set.data, set.size, "sample.Mode", &type),
                 NCS_NOT_FOUND, "sample.Reading, sample.Everything, t.Point");
    buffer_free(&set);
}

static void a_bad_set_says_how_to_make_one(void **state) {
    (void)state;
    ncs_type *type = NULL;
    buffer set =
        compile_proto(PROTO3 "import 'sample.proto'; message M { sample.Point p = 1; }", false);
    assert_fails(ncs_type_from_descriptor_set(set.data, set.size, "M", &type), NCS_INVALID,
                 "lacks sample.Point, the type of t.M.p; make it with protoc --include_imports");
    buffer_free(&set);
    assert_fails(ncs_type_from_descriptor_set(BYTES(PROTO3), "M", &type), NCS_INVALID,
                 "not a descriptor set");
    assert_fails(ncs_type_from_descriptor_set(NULL, 0, "M", &type), NCS_INVALID,
                 "not a descriptor set");
    assert_fails(ncs_type_from_descriptor_set(BYTES("\n\x0f\x22\x03\n\x01M\x62\x08"
                                                    "editions"),
                                              "M", &type),
                 NCS_UNSUPPORTED, "use proto2 or proto3");
}

static void a_set_that_nests_too_deep_is_refused(void **state) {
    (void)state;
    buffer set = {0};
    size_t begun[TYPE_MAX_DEPTH + 2] = {record_begin(&set, 1)};
    for (size_t i = 1; i < COUNT_OF(begun); i++) {
        begun[i] = record_begin(&set, i == 1 ? 4 : 3);
        buffer_append(&set, BYTES("\n\x01M"));
    }
    for (size_t i = COUNT_OF(begun); i-- > 0;) record_end(&set, begun[i]);
    ncs_type *type = NULL;
    assert_fails(ncs_type_from_descriptor_set(set.data, set.size, "M", &type), NCS_TOO_LARGE,
                 "deeper than 64");
    buffer_free(&set);
}

static void assert_refused(const Ncs__Schema *schema, const char *reason) {
    uint8_t bytes[2048];
    assert_in_range(ncs__schema__get_packed_size(schema), 1, sizeof bytes);
    ncs_type *type = NULL;
    assert_fails(type_decode("sample.Reading", bytes, ncs__schema__pack(schema, bytes), &type),
                 NCS_INVALID, reason);
    assert_null(type);
}

#define ASSERT_REFUSED_WITH(place, value, reason)                                                  \
    do {                                                                                           \
        __typeof__(place) before = (place);                                                        \
        (place) = (value);                                                                         \
        assert_refused(schema, reason);                                                            \
        (place) = before;                                                                          \
    } while (0)

static void an_inconsistent_schema_is_refused(void **state) {
    (void)state;
    ncs_type *type = type_of_descriptor(&sample__reading__descriptor);
    size_t size = 0;
    const uint8_t *bytes = type_schema(type, &size);
    Ncs__Schema *schema = ncs__schema__unpack(NULL, size, bytes);
    Ncs__Schema__Field **fields = schema->messages[0]->fields;
    ASSERT_REFUSED_WITH(fields[0]->name, "a\"b", "is not a protobuf name");
    ASSERT_REFUSED_WITH(fields[0]->name, "pos", "declares pos twice");
    ASSERT_REFUSED_WITH(fields[0]->number, 2, "uses the number 2 twice");
    ASSERT_REFUSED_WITH(fields[0]->number, 0, "number out of range");
    ASSERT_REFUSED_WITH(fields[0]->type, 10, "unknown type");
    ASSERT_REFUSED_WITH(fields[0]->default_literal, "\x1b", "not printable");
    ASSERT_REFUSED_WITH(fields[0]->oneof, 3, "oneof that the message lacks");
    ASSERT_REFUSED_WITH(fields[1]->target, 99, "type that the schema lacks");
    ASSERT_REFUSED_WITH(fields[2]->oneof, 1, "must be plain");
    ASSERT_REFUSED_WITH(fields[4]->cardinality, 0, "map that is not repeated");
    ASSERT_REFUSED_WITH(schema->messages[2]->n_fields, 1, "not the key and value of a map");
    ASSERT_REFUSED_WITH(schema->messages[1]->package, "elsewhere", "not in its package");
    ncs__schema__free_unpacked(schema, NULL);
    ncs_type_release(&type);
}

static void depth_is_bounded_at_64_levels(void **state) {
    (void)state;
    ncs_type *type = type_of_descriptor(&sample__tree__descriptor);
    assert_true(type_may_nest_too_deep(type));
    buffer body = nested_tree(TYPE_MAX_DEPTH), deeper = nested_tree(TYPE_MAX_DEPTH + 1);
    assert_int_equal(type_check_depth(type, body.data, body.size), NCS_OK);
    assert_fails(type_check_depth(type, deeper.data, deeper.size), NCS_TOO_LARGE, "64 levels");
    assert_fails(type_check_depth(type, body.data, body.size - 1), NCS_INVALID, "well-formed");
    buffer_free(&body);
    buffer_free(&deeper);
    ncs_type_release(&type);
}

static void a_long_chain_may_nest_too_deep_without_recursion(void **state) {
    (void)state;
    buffer source = {0};
    buffer_printf(&source, PROTO3 "message M1 {}");
    for (int i = 2; i <= TYPE_MAX_DEPTH + 1; i++)
        buffer_printf(&source, "message M%d { M1 near = 1; M%d a = 2; M%d b = 3; }", i, i - 1,
                      i - 1);
    buffer_append(&source, "", 1);
    ncs_type *fitting = type_of_source((char *)source.data, "M64");
    ncs_type *deeper = type_of_source((char *)source.data, "M65");
    assert_false(type_may_nest_too_deep(fitting));
    assert_true(type_may_nest_too_deep(deeper));
    ncs_type_release(&fitting);
    ncs_type_release(&deeper);
    buffer_free(&source);
}

static void the_fridge_schema_reads_like_its_source(void **state) {
    (void)state;
    ncs_type *type = type_of_descriptor(&fridge__temperature_data_block_event__descriptor);
    char *text = NULL;
    assert_int_equal(ncs_type_to_proto(type, &text), NCS_OK);
    assert_string_equal(text, "syntax = \"proto3\";\n\npackage fridge;\n\n"
                              "message TemperatureDataBlockEvent {\n"
                              "  float absolute_diff = 1;\n  TemperatureStatus status = 2;\n}\n\n"
                              "enum TemperatureStatus {\n"
                              "  OVERREF = 0;\n  ATREF = 1;\n  BELOWREF = 2;\n}\n");
    ncs_free(text);
    ncs_type_release(&type);
}

static void the_proto_text_compiles_to_the_same_schema(void **state) {
    (void)state;
    ncs_type *types[] = {
        type_of_descriptor(&sample__everything__descriptor),
        type_of_descriptor(&legacy__order__descriptor),
        type_with_known_fields(),
        type_of_source("syntax = 'proto3'; message A { message B { message C {"
                       "optional int32 x = 1 [json_name = 'X']; D d = 2; } } } message D {}",
                       "C"),
    };
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        char *text = NULL, *before = NULL, *after = NULL;
        assert_int_equal(ncs_type_to_proto(types[i], &text), NCS_OK);
        ncs_type *again = type_of_source(text, ncs_type_name(types[i]));
        assert_int_equal(ncs_type_to_json(types[i], &before), NCS_OK);
        assert_int_equal(ncs_type_to_json(again, &after), NCS_OK);
        assert_string_equal(before, after);
        assert_same_fields(type_root(types[i]), type_root(again));
        ncs_free(text);
        ncs_free(before);
        ncs_free(after);
        ncs_type_release(&again);
        ncs_type_release(&types[i]);
    }
}

static void a_schema_prints_as_json(void **state) {
    (void)state;
    ncs_type *type = type_of_source(PROTO2 "enum E { A = 0; } message M { map<string, E> m = 1;"
                                           "oneof pick { int32 n = 2 [default = 3]; }"
                                           "optional group G = 3 {} }",
                                    "M");
    char *json = NULL;
    assert_int_equal(ncs_type_to_json(type, &json), NCS_OK);
    assert_string_equal(
        json, "{\"type\":\"t.M\",\"messages\":[{\"name\":\"t.M\",\"fields\":["
              "{\"name\":\"m\",\"number\":1,\"type\":\"enum\",\"type_name\":\"t.E\","
              "\"cardinality\":\"map\",\"key\":\"string\"},"
              "{\"name\":\"n\",\"number\":2,\"type\":\"int32\",\"cardinality\":\"optional\","
              "\"oneof\":\"pick\",\"default\":\"3\"}]}],"
              "\"enums\":[{\"name\":\"t.E\",\"labels\":[{\"name\":\"A\",\"number\":0}]}]}");
    ncs_free(json);
    ncs_type_release(&type);
}

/* Python builds classes from the JSON, and an enum that was left off the wire gets the first label.
 */
static void json_lists_the_zero_label_first(void **state) {
    (void)state;
    ncs_type *type = type_of_source(
        PROTO3 "enum E { IDLE = 0; FAULT = -1; ON = 1; } message M { E e = 1; }", "M");
    char *json = NULL;
    assert_int_equal(ncs_type_to_json(type, &json), NCS_OK);
    assert_contains(json, "[{\"name\":\"IDLE\",\"number\":0},{\"name\":\"ON\",\"number\":1},"
                          "{\"name\":\"FAULT\",\"number\":-1}]");
    ncs_free(json);
    ncs_type_release(&type);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_schema_survives_its_journey),
        cmocka_unit_test(an_opaque_type_has_only_a_name),
        cmocka_unit_test(generated_code_without_names_is_refused),
        cmocka_unit_test(both_routes_give_the_same_model),
        cmocka_unit_test(a_message_is_chosen_by_full_or_short_name),
        cmocka_unit_test(a_bad_set_says_how_to_make_one),
        cmocka_unit_test(a_set_that_nests_too_deep_is_refused),
        cmocka_unit_test(an_inconsistent_schema_is_refused),
        cmocka_unit_test(depth_is_bounded_at_64_levels),
        cmocka_unit_test(a_long_chain_may_nest_too_deep_without_recursion),
        cmocka_unit_test(the_fridge_schema_reads_like_its_source),
        cmocka_unit_test(the_proto_text_compiles_to_the_same_schema),
        cmocka_unit_test(a_schema_prints_as_json),
        cmocka_unit_test(json_lists_the_zero_label_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
