/* The JSON reports of the administrative calls. */
#include "tests/system/report.h"

#include <string.h>

static bool release_json(void *value) {
    json_decref(value);
    return true;
}

json_t *site_parse(site *s, const char *text) {
    json_error_t error;
    json_t *value = json_loads(text, JSON_REJECT_DUPLICATES, &error);
    if (!value) FAIL("%s in: %s", error.text, text);
    site_defer(s, STAGE_MEMORY, release_json, value);
    return value;
}

static ncs_client *observer(site *s) {
    if (!s->observer) s->observer = site_client(s, NULL);
    return s->observer;
}

static json_t *take_report(site *s, char *text) {
    json_t *value = site_parse(s, text);
    ncs_free(text);
    return value;
}

json_t *site_names(site *s) {
    char *text = NULL;
    assert_ok(ncs_admin_names(observer(s), &text));
    return take_report(s, text);
}

json_t *site_channels(site *s) {
    char *text = NULL;
    assert_ok(ncs_admin_channels(observer(s), &text));
    return take_report(s, text);
}

json_t *site_info(site *s, const char *channel) {
    char *text = NULL;
    assert_ok(ncs_admin_info(observer(s), channel, &text));
    return take_report(s, text);
}

json_t *site_consumer_info(site *s, const char *channel, const char *name) {
    return report_find(json_object_get(site_info(s, channel), "consumers"), "name", name);
}

json_t *site_supplier_info(site *s, const char *channel, const char *name) {
    return report_find(json_object_get(site_info(s, channel), "suppliers"), "name", name);
}

static size_t count_connected(const json_t *info, const char *key) {
    size_t count = 0;
    for (size_t i = 0; i < report_length(info, key); i++) {
        if (report_flag(json_array_get(json_object_get(info, key), i), "connected")) count++;
    }
    return count;
}

static bool has_clients(site *s, const char *channel, size_t suppliers, size_t consumers) {
    char *text = NULL;
    if (ncs_admin_info(observer(s), channel, &text) != NCS_OK) return false;
    json_t *info = take_report(s, text);
    return count_connected(info, "suppliers") == suppliers &&
           count_connected(info, "consumers") == consumers;
}

void site_await_clients(site *s, const char *channel, size_t suppliers, size_t consumers) {
    WAIT_UNTIL(has_clients(s, channel, suppliers, consumers));
}

json_t *report_find(const json_t *array, const char *key, const char *text) {
    for (size_t i = 0; i < json_array_size(array); i++) {
        json_t *object = json_array_get(array, i);
        if (strcmp(report_text(object, key), text) == 0) return object;
    }
    return NULL;
}

static json_t *member(const json_t *object, const char *key, json_type type) {
    json_t *value = json_object_get(object, key);
    if (!value || (json_is_false(value) ? JSON_TRUE : json_typeof(value)) != type) {
        FAIL("no \"%s\" of the right kind in %s", key, object ? json_dumps(object, 0) : "nothing");
    }
    return value;
}

int64_t report_integer(const json_t *object, const char *key) {
    return json_integer_value(member(object, key, JSON_INTEGER));
}

const char *report_text(const json_t *object, const char *key) {
    return json_string_value(member(object, key, JSON_STRING));
}

bool report_flag(const json_t *object, const char *key) {
    return json_is_true(member(object, key, JSON_TRUE));
}

size_t report_length(const json_t *object, const char *key) {
    return json_array_size(member(object, key, JSON_ARRAY));
}
