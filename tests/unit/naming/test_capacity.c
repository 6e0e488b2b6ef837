/* How much one naming daemon takes: connections, services and their channels. */
#include <stdio.h>
#include <stdlib.h>

#include "naming/registry.h"
#include "tests/unit/unit.h"

static struct {
    registry *registry;
    cdb *tree;
    ncs_status status; /* of the last answer or dismissal */
    char error[ERROR_SIZE];
} host;

static void on_response(void *peer, const Ncs__Response *response) {
    (void)peer;
    host.status = (ncs_status)response->status;
    snprintf(host.error, sizeof host.error, "%s", response->error);
}

static void on_dismiss(void *peer, ncs_status status) {
    Ncs__Response notice = response_with(0, 0, status);
    on_response(peer, &notice);
}

static const char *no_key(void *peer) {
    (void)peer;
    return NULL;
}

static int start(void **state) {
    (void)state;
    static const logger silent = {0};
    host.registry = registry_new(
        &(registry_host){on_response, on_dismiss, &silent, MAX_CONNECTIONS, no_key, NULL});
    if (cdb_load(NULL, NULL, NULL, &host.tree)) return 1;
    registry_configure(host.registry, host.tree, 0);
    return 0;
}

static int stop(void **state) {
    (void)state;
    registry_free(&host.registry);
    cdb_free(&host.tree);
    return 0;
}

static registry_client *feed(registry_client *from, blob *frame) {
    host.status = NCS_TIMEOUT;
    registry_client *added = registry_receive(host.registry, &host, from, frame, 0);
    blob_release(frame);
    return added;
}

static registry_client *connect_peer(void) {
    return feed(NULL, frame_from_hello("", 1, 0));
}

static ncs_status ask(registry_client *from, Ncs__Request request) {
    request.id = 1;
    feed(from, frame_from_request(&request));
    return host.status;
}

static void assert_error(const char *text) {
    if (!strstr(host.error, text)) fail_msg("\"%s\" lacks \"%s\"", host.error, text);
}

/* Its channels have the longest names, and are numbered from its own number. */
static ncs_status enrol(registry_client *from, size_t number, size_t channels) {
    struct {
        Ncs__Binding binding;
        char name[201];
    } *entries = calloc(channels, sizeof *entries);
    char name[32];
    snprintf(name, sizeof name, "s%zu", number);
    identity instance = {{1}};
    Ncs__Registration body = NCS__REGISTRATION__INIT;
    body.service = name;
    body.endpoint = WIRE_TEXT("nowhere");
    body.instance = WIRE_IDENTITY(instance);
    body.channels = calloc(channels, sizeof(void *));
    for (; entries && body.channels && body.n_channels < channels; body.n_channels++) {
        size_t i = body.n_channels;
        snprintf(entries[i].name, sizeof entries[i].name, "%0200zu", number + i);
        ncs__binding__init(&entries[i].binding);
        entries[i].binding.channel = entries[i].name;
        body.channels[i] = &entries[i].binding;
    }
    Ncs__Request request = NCS__REQUEST__INIT;
    SET_REQUEST(request, enrol, ENROL, &body);
    ncs_status status = ask(from, request);
    free(body.channels);
    free(entries);
    return status;
}

static void resolve(size_t number) {
    char name[201];
    snprintf(name, sizeof name, "%0200zu", number);
    Ncs__ChannelName body = NCS__CHANNEL_NAME__INIT;
    body.channel = name;
    Ncs__Request request = NCS__REQUEST__INIT;
    SET_REQUEST(request, resolve, RESOLVE, &body);
    ask(connect_peer(), request);
}

static void naming_takes_10000_connections(void **state) {
    (void)state;
    registry_client *last = NULL;
    for (size_t i = 0; i < 10000; i++) assert_non_null(last = connect_peer());
    assert_null(connect_peer());
    assert_error("limit of 10000 connections");
    registry_disconnect(host.registry, last, 0);
    assert_non_null(connect_peer());
}

static void a_service_registers_20000_channels(void **state) {
    (void)state;
    assert_int_equal(enrol(connect_peer(), 0, 20001), NCS_LIMIT);
    assert_error("limit of 20000 channels");
    assert_int_equal(enrol(connect_peer(), 0, 20000), NCS_OK);
}

static void naming_takes_1000_services(void **state) {
    (void)state;
    registry_client *last = NULL;
    for (size_t i = 0; i < 1000; i++) assert_int_equal(enrol(last = connect_peer(), i, 1), NCS_OK);
    assert_int_equal(enrol(connect_peer(), 1000, 1), NCS_LIMIT);
    assert_error("limit of 1000 services");
    registry_disconnect(host.registry, last, 0);
    assert_int_equal(enrol(connect_peer(), 1000, 1), NCS_OK);
}

static void it_remembers_256_services_that_are_down(void **state) {
    (void)state;
    for (size_t i = 0; i <= 256; i++) {
        registry_client *brief = connect_peer();
        assert_int_equal(enrol(brief, i, 1), NCS_OK);
        registry_disconnect(host.registry, brief, 0);
    }
    assert_int_equal(enrol(connect_peer(), 1000, 1), NCS_OK);
    resolve(0);
    assert_error("service \"default\", which hosts");
    resolve(1);
    assert_error("service \"s1\", which hosts");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start, stop)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(naming_takes_10000_connections),
        TEST(a_service_registers_20000_channels),
        TEST(naming_takes_1000_services),
        TEST(it_remembers_256_services_that_are_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
