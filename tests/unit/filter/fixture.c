/* Types and events for the tests of filters. */
#include "tests/unit/filter/fixture.h"

#include <jansson.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "schemas/wire.pb-c.h"

enum { MOST_PROPERTIES = 8 };

char *read_file(const char *path, size_t *size) {
    FILE *file = fopen(path, "r");
    assert_non_null(file);
    buffer all = {0};
    char block[4096], *text = NULL;
    for (size_t got = 0; (got = fread(block, 1, sizeof block, file)) > 0;)
        buffer_append(&all, block, got);
    fclose(file);
    assert_int_equal(buffer_finish(&all, &text, size), NCS_OK);
    return text;
}

specimen specimen_of_source(const char *source, const char *name) {
    char folder[] = "/tmp/ncs-filter-XXXXXX", input[64], output[64];
    assert_non_null(mkdtemp(folder));
    snprintf(input, sizeof input, "%s/t.proto", folder);
    snprintf(output, sizeof output, "%s/t.set", folder);
    FILE *file = fopen(input, "w");
    assert_non_null(file);
    fputs(source, file);
    assert_int_equal(fclose(file), 0);

    char *arguments[] = {"protoc", "-I", folder, "--descriptor_set_out", output, input, NULL};
    pid_t child = 0;
    int status = 0;
    assert_int_equal(posix_spawnp(&child, "protoc", NULL, NULL, arguments, environ), 0);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);

    size_t size = 0;
    char *set = read_file(output, &size);
    assert_int_equal(unlink(input) | unlink(output), 0);
    assert_int_equal(rmdir(folder), 0);
    specimen made = {.now = 1700000000 * SECOND};
    if (ncs_type_from_descriptor_set(set, size, name, &made.type)) fail_msg("%s", ncs_last_error());
    free(set);
    return made;
}

specimen specimen_of_lab(void) {
    char *source = read_file("tests/data/filter/lab.proto", NULL);
    char *json = read_file("tests/data/filter/event.json", NULL);
    specimen made = specimen_of_source(source, "lab.Reading");
    specimen_fill(&made, json);
    free(source);
    free(json);
    return made;
}

static size_t draft_properties(json_t *object, Ncs__Property *items, Ncs__Property **pointers) {
    size_t count = 0;
    const char *name = NULL;
    json_t *value = NULL;
    assert_true(json_object_size(object) <= MOST_PROPERTIES);
    json_object_foreach (object, name, value) {
        Ncs__Property *item = pointers[count] = &items[count];
        count++;
        ncs__property__init(item);
        item->name = (char *)name;
        if (json_is_boolean(value)) {
            item->value_case = NCS__PROPERTY__VALUE_BOOLEAN;
            item->boolean = json_is_true(value);
        } else if (json_is_integer(value)) {
            item->value_case = NCS__PROPERTY__VALUE_INTEGER;
            item->integer = json_integer_value(value);
        } else if (json_is_real(value)) {
            item->value_case = NCS__PROPERTY__VALUE_REAL;
            item->real = json_real_value(value);
        } else if (json_is_string(value)) {
            item->value_case = NCS__PROPERTY__VALUE_TEXT;
            item->text = (char *)json_string_value(value);
        }
    }
    return count;
}

static void fill_envelope(buffer *out, json_t *event) {
    Ncs__Property items[2][MOST_PROPERTIES], *pointers[2][MOST_PROPERTIES];
    Ncs__Envelope envelope = NCS__ENVELOPE__INIT;
    const char *name = json_string_value(json_object_get(event, "name"));
    if (name) envelope.name = (char *)name;
    envelope.header = pointers[0];
    envelope.n_header = draft_properties(json_object_get(event, "header"), items[0], pointers[0]);
    envelope.data = pointers[1];
    envelope.n_data = draft_properties(json_object_get(event, "data"), items[1], pointers[1]);
    size_t size = ncs__envelope__get_packed_size(&envelope);
    if (!size) return;
    uint8_t *room = buffer_extend(out, size);
    assert_non_null(room);
    ncs__envelope__pack(&envelope, room);
}

void specimen_fill(specimen *self, const char *json) {
    json_t *event = json_loads(json, JSON_DISABLE_EOF_CHECK, NULL);
    assert_non_null(event);
    buffer_free(&self->envelope);
    buffer_free(&self->body);
    fill_envelope(&self->envelope, event);
    char *body = json_dumps(json_object_get(event, "body"), 0);
    void *bytes = NULL;
    size_t size = 0;
    if (body && ncs_body_from_json(self->type, body, strlen(body), &bytes, &size))
        fail_msg("%s", ncs_last_error());
    self->body = (buffer){.data = bytes, .size = size, .capacity = size};
    free(body);
    json_decref(event);
}

void specimen_free(specimen *self) {
    ncs_type_release(&self->type);
    buffer_free(&self->envelope);
    buffer_free(&self->body);
}

static uint8_t *copy_exactly(const buffer *bytes) {
    assert_false(bytes->failed);
    if (!bytes->size) return NULL;
    uint8_t *copy = malloc(bytes->size);
    assert_non_null(copy);
    return memcpy(copy, bytes->data, bytes->size);
}

verdict judge(const specimen *event, const char *text) {
    verdict outcome = {.result = "refused"};
    filter *compiled = NULL;
    if (filter_compile(text, &compiled)) {
        assert_null(compiled);
        snprintf(outcome.message, sizeof outcome.message, "%s", ncs_last_error());
        return outcome;
    }
    bound_filter *bound = NULL;
    assert_int_equal(filter_bind(compiled, "ALMA", event->type, &bound), NCS_OK);
    uint8_t *envelope = copy_exactly(&event->envelope), *body = copy_exactly(&event->body);
    filter_event input = {envelope, event->envelope.size, body, event->body.size, event->now};
    filter_fault fault = {0};
    filter_result result = filter_run(bound, &input, &fault);
    free(envelope);
    free(body);
    outcome.result = (const char *[]){"no match", "match", "failure"}[result];
    if (result == FILTER_FAILED)
        filter_explain(bound, &fault, outcome.message, sizeof outcome.message);
    filter_unbind(&bound);
    filter_free(&compiled);
    return outcome;
}

void assert_result(const specimen *event, const char *text, const char *result) {
    verdict got = judge(event, text);
    if (strcmp(got.result, result) != 0)
        fail_msg("%.200s: %s instead of %s. %s", text, got.result, result, got.message);
}

void assert_matches(const specimen *event, const char *text) {
    assert_result(event, text, "match");
}

void assert_explains(const specimen *event, const char *text, const char *message) {
    verdict got = judge(event, text);
    assert_string_equal(got.message, message);
    assert_string_equal(got.result, "failure");
}

int set_up_lab(void **state) {
    specimen *lab = malloc(sizeof *lab);
    if (lab) *lab = specimen_of_lab();
    *state = lab;
    return lab ? 0 : -1;
}

int tear_down_lab(void **state) {
    specimen_free(*state);
    free(*state);
    return 0;
}
