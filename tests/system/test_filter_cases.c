/* The tables of filter cases, judged by a real service. */
#include "tests/system/harness.h"
#include "tests/system/text_file.h"

#include <string.h>

#define FOLDER "tests/data/filter"

typedef struct specimen {
    ncs_type *type;
    void *body;
    size_t size;
    ncs_property data[16];
    ncs_publish_options options;
} specimen;

static bool free_specimen(void *object) {
    specimen *event = object;
    ncs_type_release(&event->type);
    ncs_free(event->body);
    return true;
}

static ncs_property property_of(const char *name, const json_t *value) {
    if (json_is_string(value))
        return (ncs_property){name, NCS_STRING, {.string = json_string_value(value)}};
    if (json_is_integer(value))
        return (ncs_property){name, NCS_INTEGER, {.integer = json_integer_value(value)}};
    if (json_is_real(value))
        return (ncs_property){name, NCS_REAL, {.real = json_real_value(value)}};
    return (ncs_property){name, NCS_BOOLEAN, {.boolean = json_is_true(value)}};
}

static const specimen *read_specimen(site *s) {
    specimen *event = site_alloc(s, sizeof *event);
    site_defer(s, STAGE_MEMORY, free_specimen, event);
    json_t *json = site_parse(s, text_file_read(s, FOLDER "/event.json", NULL));

    const char *path = site_format(s, "%s/lab.set", s->folder);
    outcome compiled = process_run(s, NULL, ARGS("protoc", "-I", FOLDER, "-o", path, "lab.proto"));
    assert_int_equal(compiled.status, 0);
    size_t size = 0;
    const char *set = text_file_read(s, path, &size);
    assert_ok(ncs_type_from_descriptor_set(set, size, report_text(json, "type"), &event->type));

    char body[4096];
    size = json_dumpb(json_object_get(json, "body"), body, sizeof body, 0);
    assert_in_range(size, 1, sizeof body);
    assert_ok(ncs_body_from_json(event->type, body, size, &event->body, &event->size));

    event->options = (ncs_publish_options){.size = sizeof event->options,
                                           .domain = report_text(json, "domain"),
                                           .name = report_text(json, "name"),
                                           .data = event->data};
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (json_object_get(json, "data"), name, value) {
        require(event->options.data_count < sizeof event->data / sizeof *event->data);
        event->data[event->options.data_count++] = property_of(name, value);
    }
    return event;
}

static void run_table(site *s, const char *path, size_t least) {
    site_start(s);
    const specimen *event = read_specimen(s);
    recorder *seen = recorder_new(s);
    ncs_client *client = site_client(s, NULL);
    ncs_supplier *supplier = open_supplier(client, "lab", NULL, NULL);
    ncs_consumer *consumer = open_consumer(client, "lab", NULL, seen);
    assert_ok(ncs_consumer_ready(consumer));

    char *rest = text_file_read(s, path, NULL);
    assert_string_equal(strsep(&rest, "\n"), "expression\texpected");
    size_t cases = 0, wrong = 0;
    for (char *expected = NULL; (expected = strsep(&rest, "\n")) && *expected; cases++) {
        ncs_subscribe_options options = {.size = sizeof options, .filter = strsep(&expected, "\t")};
        require(expected);
        const char *result = "error";
        ncs_status status = ncs_subscribe_bytes(consumer, "lab.*", record_event, seen, &options);
        if (status == NCS_OK) {
            size_t before = recorder_count(seen);
            assert_ok(ncs_publish_bytes(supplier, event->type, event->body, event->size,
                                        &event->options));
            assert_ok(ncs_flush(supplier, PATIENCE_MS));
            drain_consumer(consumer);
            result = recorder_count(seen) > before ? "match" : "nomatch";
        } else {
            assert_fails(status, NCS_INVALID, "column ");
        }
        if (strcmp(result, expected) == 0) continue;
        print_error("%s: %s instead of %s\n", options.filter, result, expected);
        wrong++;
    }
    assert_int_equal(wrong, 0);
    assert_true(cases >= least);
}

static void every_case_has_its_result_in_a_service(site *s) {
    run_table(s, FOLDER "/cases.tsv", 120);
}

static void every_corner_case_has_its_result_in_a_service(site *s) {
    run_table(s, FOLDER "/more-cases.tsv", 240);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        EVERY_SITE_TEST(every_case_has_its_result_in_a_service),
        EVERY_SITE_TEST(every_corner_case_has_its_result_in_a_service),
    };
    return RUN_TESTS(tests);
}
