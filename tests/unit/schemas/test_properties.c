/* Seeded random bodies, laid out in every legal way, and damaged copies of each sort of input. */
#include "tests/unit/schemas/fixture.h"

#include <math.h>
#include <stdlib.h>

#include "schemas/body.h"
#include "tests/unit/body_count.h"

static uint64_t draw(uint64_t *seed) {
    *seed ^= *seed << 13;
    *seed ^= *seed >> 7;
    *seed ^= *seed << 17;
    return *seed;
}

/* Small numbers often, so that keys collide and enums hit their labels. */
static uint64_t draw_bits(uint64_t *seed) {
    uint64_t sort = draw(seed) % 4, bits = draw(seed);
    return sort == 0 ? bits % 3 : sort == 1 ? bits >> draw(seed) % 64 : bits;
}

static void put_random(buffer *out, const model_message *message, int room, uint64_t *seed);

static void put_random_field(buffer *out, const model_field *field, int room, uint64_t *seed) {
    static const char *const texts[] = {"", "a", "b_c", "\"\\\n\x7f", "°K \U0001F52D"};
    if (field->kind != RECORD_BYTES && !(field->repeated && draw(seed) % 2)) {
        record_put_tag(out, field->number, field->kind);
        record_put_number(out, field->kind, draw_bits(seed));
        return;
    }
    size_t begun = record_begin(out, field->number);
    if (field->message) {
        put_random(out, field->message, room - 1, seed);
    } else if (field->kind == RECORD_BYTES) {
        buffer_printf(out, "%s", texts[draw(seed) % COUNT_OF(texts)]);
    } else {
        for (uint64_t left = draw(seed) % 4; left > 0; left--)
            record_put_number(out, field->kind, draw_bits(seed));
    }
    record_end(out, begun);
}

static void put_random(buffer *out, const model_message *message, int room, uint64_t *seed) {
    if (!room || !message->field_count) return;
    for (uint64_t left = draw(seed) % (message->field_count + 4); left > 0; left--)
        put_random_field(out, &message->fields[draw(seed) % message->field_count], room, seed);
}

static void describe_view(buffer *out, const body_view *view);

static void describe_value(buffer *out, const model_field *field, body_value value) {
    if (field->holds == HOLDS_BYTES)
        buffer_append(out, value.bytes.data, value.bytes.size);
    else if (field->holds != HOLDS_REAL || !isnan(value.real))
        buffer_append(out, &value.natural, sizeof value.natural);
}

static void describe_list(buffer *out, const body_view *view, const model_field *field) {
    body_entry entries[256];
    size_t count = 0, counted = 0;
    body_list list;
    body_list_open(&list, view, field);
    for (body_value element; body_list_next(&list, &element) == BODY_FOUND;) {
        body_view inner = *view;
        if (field->map && count < COUNT_OF(entries))
            count += body_read_entry(field, &element, &entries[count]) == BODY_FOUND;
        else if (!field->message)
            describe_value(out, field, element);
        else if (body_enter_element(&inner, field, &element) == BODY_FOUND)
            describe_view(out, &inner);
    }
    if (field->map) count = body_sort_entries(field, entries, count);
    for (size_t i = 0; i < count; i++) {
        body_view inner = *view;
        if (body_enter_entry(&inner, field, &entries[i].key) == BODY_FOUND)
            describe_view(out, &inner);
    }
    if (body_count(view, field, &counted) == BODY_FOUND) buffer_printf(out, "#%zu", counted);
}

/* All that the walker finds in a message, in a form that does not depend on the layout. */
static void describe_view(buffer *out, const body_view *view) {
    for (size_t i = 0; i < view->message->field_count; i++) {
        const model_field *field = &view->message->fields[i];
        body_view inner = *view;
        body_value value;
        buffer_append(out, "(", 1);
        if (field->repeated)
            describe_list(out, view, field);
        else if (field->message && body_enter(&inner, field) == BODY_FOUND)
            describe_view(out, &inner);
        else if (!field->message && body_get(view, field, &value) == BODY_FOUND)
            describe_value(out, field, value);
        buffer_append(out, ")", 1);
    }
}

static buffer describe(const ncs_type *type, const buffer *body) {
    buffer out = {0};
    body_view view;
    body_open(&view, type_root(type), body->data, body->size);
    describe_view(&out, &view);
    return out;
}

static void bodies_survive_json_and_the_walker_agrees(void **state) {
    (void)state;
    ncs_type *type = type_of_descriptor(&sample__everything__descriptor);
    ncs_type *compiled = type_of_source(PROTO3 "import public 'sample.proto';", "Everything");
    uint64_t seed = 1;
    for (int round = 0; round < 1000; round++) {
        buffer body = {0};
        put_random(&body, type_root(type), 5, &seed);
        char *json = NULL;
        assert_int_equal(ncs_body_to_json(type, body.data, body.size, &json), NCS_OK);
        assert_prints(compiled, body.data, body.size, json);
        buffer tidy = body_of_json(compiled, json);
        assert_prints(type, tidy.data, tidy.size, json);

        buffer before = describe(type, &body), after = describe(type, &tidy);
        assert_int_equal(before.size, after.size);
        assert_memory_equal(before.data, after.data, before.size);
        Sample__Everything *unpacked = sample__everything__unpack(NULL, tidy.size, tidy.data);
        assert_non_null(unpacked);
        sample__everything__free_unpacked(unpacked, NULL);
        buffer_free(&before);
        buffer_free(&after);
        buffer_free(&tidy);
        buffer_free(&body);
        ncs_free(json);
    }
    ncs_type_release(&type);
    ncs_type_release(&compiled);
}

/* In an allocation of just its size, so that AddressSanitizer sees any read past its end. */
static buffer damage(const void *bytes, size_t size, uint64_t *seed) {
    if (size && draw(seed) % 8 == 0) size = draw(seed) % size;
    buffer copy = {.data = malloc(MAX(size, 1)), .size = size};
    assert_non_null(copy.data);
    if (!size) return copy;
    memcpy(copy.data, bytes, size);
    for (uint64_t left = 1 + draw(seed) % 2; left > 0; left--) {
        size_t at = draw(seed) % size;
        copy.data[at] = (uint8_t)(draw(seed) % 2 ? draw(seed) : copy.data[at] ^ 1U);
    }
    return copy;
}

/* Walks and prints the body, then parses a damaged copy of its JSON. Whether the body printed. */
static bool exercise(const ncs_type *type, const buffer *body, uint64_t *seed) {
    buffer found = describe(type, body);
    buffer_free(&found);
    char *json = NULL;
    ncs_status status = ncs_body_to_json(type, body->data, body->size, &json);
    if (status) {
        assert_true(status == NCS_INVALID || status == NCS_TOO_LARGE);
        return false;
    }
    for (const char *next = json; *next; next++) assert_true((uint8_t)*next >= ' ' && *next != 127);
    buffer text = damage(json, strlen(json), seed);
    void *bytes = NULL;
    size_t size = 0;
    status = ncs_body_from_json(type, (char *)text.data, text.size, &bytes, &size);
    assert_int_equal(status ? status : type_check_depth(type, bytes, size),
                     status ? NCS_INVALID : NCS_OK);
    ncs_free(bytes);
    ncs_free(json);
    buffer_free(&text);
    return true;
}

static void damaged_bodies_and_json_are_read_or_refused(void **state) {
    (void)state;
    ncs_type *types[] = {type_of_descriptor(&sample__everything__descriptor),
                         type_with_known_fields()};
    uint64_t seed = 2;
    int rounds = 3000, printed = 0;
    for (int round = 0; round < rounds; round++) {
        const ncs_type *type = types[round % 2];
        buffer body = {0};
        put_random(&body, type_root(type), 4, &seed);
        buffer damaged = damage(body.data, body.size, &seed);
        printed += exercise(type, &damaged, &seed);
        buffer_free(&damaged);
        buffer_free(&body);
    }
    assert_in_range(printed, rounds / 10, rounds * 9 / 10);
    ncs_type_release(&types[0]);
    ncs_type_release(&types[1]);
}

static void use_type(const ncs_type *type, const ncs_type *original, uint64_t *seed) {
    char *text = NULL;
    assert_int_equal(ncs_type_to_proto(type, &text), NCS_OK);
    ncs_free(text);
    assert_int_equal(ncs_type_to_json(type, &text), NCS_OK);
    ncs_free(text);
    assert_int_equal(type_check_compatible(type, original), type_check_compatible(original, type));
    if (!type_root(type)) return;
    buffer body = {0};
    put_random(&body, type_root(type), 4, seed);
    exercise(type, &body, seed);
    buffer_free(&body);
}

static void damaged_schemas_and_sets_are_usable_or_refused(void **state) {
    (void)state;
    ncs_type *types[] = {type_of_descriptor(&sample__everything__descriptor),
                         type_with_known_fields()};
    buffer set = compile_proto(PROTO3 "import public 'sample.proto';", true);
    uint64_t seed = 3;
    int rounds = 3000, accepted = 0;
    for (int round = 0; round < rounds; round++) {
        const ncs_type *original = types[round % 3 == 1];
        const char *name = ncs_type_name(original);
        bool as_set = round % 3 == 2;
        size_t size = set.size;
        const uint8_t *bytes = as_set ? set.data : type_schema(original, &size);
        buffer damaged = damage(bytes, size, &seed);
        ncs_type *type = NULL;
        ncs_status status =
            as_set ? ncs_type_from_descriptor_set(damaged.data, damaged.size, name, &type)
                   : type_decode(name, damaged.data, damaged.size, &type);
        buffer_free(&damaged);
        assert_int_equal(status == NCS_OK, type != NULL);
        if (type) use_type(type, original, &seed);
        accepted += type != NULL;
        ncs_type_release(&type);
    }
    assert_in_range(accepted, rounds / 20, rounds * 9 / 10);
    buffer_free(&set);
    ncs_type_release(&types[0]);
    ncs_type_release(&types[1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bodies_survive_json_and_the_walker_agrees),
        cmocka_unit_test(damaged_bodies_and_json_are_read_or_refused),
        cmocka_unit_test(damaged_schemas_and_sets_are_usable_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
