/* How much one service takes: channels, connections, and what its clients declare. These need many
 * channels and many handles, which the rig has not, so they drive an engine of their own. */
#include <stdio.h>

#include "base/clock.h"
#include "base/macros.h"
#include "ncservice/engine/engine.h"
#include "schemas/record.h"
#include "tests/unit/unit.h"

#define GRACE (10 * SECOND)

static struct {
    engine *engine;
    cdb *tree;
    moment now;
    uint32_t handles;
    ncs_status status; /* of the last answer or dismissal */
    char error[ERROR_SIZE];
} host;

static void on_send(void *peer, blob *head, blob *tail) {
    (void)peer, (void)tail;
    Ncs__Response *response = frame_to_response(head);
    assert_non_null(response);
    host.status = (ncs_status)response->status;
    snprintf(host.error, sizeof host.error, "%s", response->error);
    ncs__response__free_unpacked(response, NULL);
}

static void on_dismiss(void *peer, ncs_status status) {
    (void)peer;
    host.status = status;
    snprintf(host.error, sizeof host.error, "%s", ncs_last_error());
}

static int start(void **state) {
    (void)state;
    static const logger silent = {0};
    host.engine =
        engine_new(&(engine_options){.name = "default",
                                     .memory = 16 * MIB,
                                     .grace = GRACE,
                                     .client_timeout = 100 * GRACE,
                                     .max_connections = MAX_CONNECTIONS},
                   &(engine_host){.send = on_send, .dismiss = on_dismiss, .log = &silent});
    return cdb_load(NULL, NULL, NULL, &host.tree) ||
           engine_configure(host.engine, host.tree, host.now);
}

static int stop(void **state) {
    (void)state;
    engine_free(&host.engine);
    cdb_free(&host.tree);
    return 0;
}

static connection *feed(connection *from, blob *frame) {
    host.status = NCS_TIMEOUT;
    connection *added = engine_receive(host.engine, &host, from, frame, host.now);
    blob_release(frame);
    return added;
}

static connection *connect_client(void) {
    return feed(NULL, frame_from_hello("default", 1, 0));
}

static ncs_status ask(connection *from, Ncs__Request request) {
    request.id = 1;
    feed(from, frame_from_request(&request));
    return host.status;
}

static void assert_limit(ncs_status status, const char *text) {
    assert_int_equal(status, NCS_LIMIT);
    if (!strstr(host.error, text)) fail_msg("\"%s\" lacks \"%s\"", host.error, text);
}

/* A consumer if it has an interest, and otherwise a supplier. Its handle is then `host.handles`. */
static ncs_status attach(connection *from, size_t channel, Ncs__Interest *wants) {
    char name[32];
    snprintf(name, sizeof name, "c%zu", channel);
    identity id = {0};
    host.handles++;
    memcpy(id.bytes, &host.handles, sizeof host.handles);
    Ncs__SupplierState supplier = NCS__SUPPLIER_STATE__INIT;
    Ncs__ConsumerState consumer = NCS__CONSUMER_STATE__INIT;
    consumer.interest = wants;
    Ncs__Attach body = NCS__ATTACH__INIT;
    body.channel = body.name = name;
    body.identity = WIRE_IDENTITY(id);
    body.role_case = wants ? NCS__ATTACH__ROLE_CONSUMER : NCS__ATTACH__ROLE_SUPPLIER;
    if (wants)
        body.consumer = &consumer;
    else
        body.supplier = &supplier;
    Ncs__Request request = NCS__REQUEST__INIT;
    request.handle = host.handles;
    SET_REQUEST(request, attach, ATTACH, &body);
    return ask(from, request);
}

static void detach_last(connection *from) {
    Ncs__Request request = request_empty(NCS__REQUEST__BODY_DETACH);
    request.handle = host.handles;
    assert_int_equal(ask(from, request), NCS_OK);
}

/* The last id costs the most. */
static ncs_status attach_and_offer(connection *from) {
    ncs_status status = attach(from, 0, NULL);
    Ncs__Type type = NCS__TYPE__INIT;
    type.name = WIRE_TEXT("lab.Status");
    Ncs__Offer offer = NCS__OFFER__INIT;
    offer.id = MAX_OFFERS - 1;
    offer.domain = WIRE_TEXT("ALMA");
    offer.type = &type;
    Ncs__Request request = NCS__REQUEST__INIT;
    request.handle = host.handles;
    SET_REQUEST(request, offer, OFFER, &offer);
    return status ? status : ask(from, request);
}

/* Its filters are one and the same, and mostly blank, so they count for far more than they take. */
static ncs_status attach_with_filters(connection *from) {
    static char text[8 * KIB + 1];
    snprintf(text, sizeof text, "%*s", (int)sizeof text - 1, "TRUE");
    char *filters[16];
    for (size_t i = 0; i < COUNT_OF(filters); i++) filters[i] = text;
    Ncs__Subscription all = NCS__SUBSCRIPTION__INIT, *list_of_one = &all;
    all.domain = all.type = WIRE_TEXT("*");
    all.filters = filters;
    all.n_filters = COUNT_OF(filters);
    Ncs__Interest wants = NCS__INTEREST__INIT;
    wants.subscriptions = &list_of_one;
    wants.n_subscriptions = 1;
    return attach(from, 0, &wants);
}

static ncs_status attach_plain(connection *from) {
    return attach(from, 0, NULL);
}

/* Returns how many were let in. */
static size_t fill(connection *from, ncs_status (*add)(connection *)) {
    size_t count = 0;
    while (!add(from)) assert_in_range(++count, 0, 200000);
    return count;
}

static void a_service_takes_20000_channels(void **state) {
    (void)state;
    connection *client = connect_client();
    Ncs__Interest nothing = NCS__INTEREST__INIT;
    for (size_t i = 0; i < 20000; i++) {
        assert_int_equal(attach(client, i, NULL), NCS_OK);
        assert_int_equal(attach(client, i, &nothing), NCS_OK);
    }
    assert_limit(attach(client, 20000, NULL), "limit of 20000 channels");
    assert_int_equal(attach(client, 19999, NULL), NCS_OK);

    Ncs__Admin admin = NCS__ADMIN__INIT;
    admin.action = NCS__ADMIN__ACTION__DESTROY;
    admin.channel = WIRE_TEXT("c7");
    Ncs__Request request = NCS__REQUEST__INIT;
    SET_REQUEST(request, admin, ADMIN, &admin);
    assert_int_equal(ask(client, request), NCS_OK);
    assert_int_equal(attach(client, 20000, NULL), NCS_OK);
}

static void a_service_takes_10000_connections(void **state) {
    (void)state;
    connection *last = NULL;
    for (size_t i = 0; i < 10000; i++) assert_non_null(last = connect_client());
    assert_null(connect_client());
    assert_limit(host.status, "limit of 10000 connections");
    assert_int_equal(attach(last, 0, NULL), NCS_OK);
    engine_disconnect(host.engine, last, host.now);
    assert_non_null(connect_client());
}

static void assert_stops_at_its_own_limit(ncs_status (*add)(connection *), size_t least) {
    connection *greedy = connect_client();
    assert_in_range(fill(greedy, add), least, 2 * least);
    assert_limit(host.status, "this client is at its limit of 128 MiB");
    assert_int_equal(add(connect_client()), NCS_OK);
}

static void endless_handles_stop_only_their_own_client(void **state) {
    (void)state;
    assert_stops_at_its_own_limit(attach_plain, 60000);
}

static void endless_offers_stop_only_their_own_client(void **state) {
    (void)state;
    assert_stops_at_its_own_limit(attach_and_offer, 1000);
}

static void endless_filters_stop_only_their_own_client(void **state) {
    (void)state;
    assert_stops_at_its_own_limit(attach_with_filters, 30);
}

static void what_is_closed_counts_no_more(void **state) {
    (void)state;
    connection *client = connect_client();
    size_t room = fill(connect_client(), attach_with_filters);
    for (size_t i = 0; i < 100; i++) {
        assert_int_equal(i % 50 ? attach_and_offer(client) : attach_with_filters(client), NCS_OK);
        detach_last(client);
    }
    assert_int_equal(fill(client, attach_with_filters), room);
}

static void clients_that_are_away_count_against_the_service_until_they_lapse(void **state) {
    (void)state;
    for (int i = 0; i < 9; i++) {
        connection *client = connect_client();
        fill(client, attach_with_filters);
        engine_disconnect(host.engine, client, host.now);
    }
    connection *late = connect_client();
    assert_limit(attach_with_filters(late), "service \"default\" is at its limit of 1 GiB");
    host.now.steady += GRACE;
    engine_advance(host.engine, host.now);
    assert_int_equal(attach_with_filters(late), NCS_OK);
}

static void a_request_of_countless_parts_ends_its_connection(void **state) {
    (void)state;
    enum { INTEREST = 34, SUBSCRIPTIONS = 1 };
    buffer bytes = {0};
    buffer_append(&bytes, &(uint8_t){FRAME_REQUEST}, 1);
    size_t begun = record_begin(&bytes, INTEREST);
    for (size_t i = 0; i < 300000; i++) record_end(&bytes, record_begin(&bytes, SUBSCRIPTIONS));
    record_end(&bytes, begun);
    feed(connect_client(), blob_copy(bytes.data, bytes.size));
    buffer_free(&bytes);
    assert_int_equal(host.status, NCS_PROTOCOL);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start, stop)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_service_takes_20000_channels),
        TEST(a_service_takes_10000_connections),
        TEST(endless_handles_stop_only_their_own_client),
        TEST(endless_offers_stop_only_their_own_client),
        TEST(endless_filters_stop_only_their_own_client),
        TEST(what_is_closed_counts_no_more),
        TEST(clients_that_are_away_count_against_the_service_until_they_lapse),
        TEST(a_request_of_countless_parts_ends_its_connection),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
