/* A peer that speaks the protocol, and abuses it, is dropped without harm to the others. */
#include <string.h>
#include <zmq.h>

#include "schemas/wire.pb-c.h"
#include "tests/system/backlog.h"
#include "tests/system/stream.h"

enum { REQUEST = 1, RESPONSE = 2, BATCH = 3, MEBI = 1024 * 1024 };

#define DEAF "dropped a client: the client does not read what it is sent"

/* It reads only when told to, and ZeroMQ takes in next to nothing for it. */
typedef struct rogue {
    void *context, *socket;
    uint32_t last_id;
} rogue;

static bool close_rogue(void *object) {
    rogue *r = object;
    zmq_close(r->socket);
    return zmq_ctx_term(r->context) == 0;
}

static void tell(rogue *r, Ncs__Request request) {
    request.id = ++r->last_id;
    zmq_msg_t frame;
    require(zmq_msg_init_size(&frame, 1 + ncs__request__get_packed_size(&request)) == 0);
    uint8_t *bytes = zmq_msg_data(&frame);
    bytes[0] = REQUEST;
    ncs__request__pack(&request, bytes + 1);
    require(zmq_msg_send(&frame, r->socket, 0) >= 0);
}

/* Reads up to the last request's answer, or to a failure, and gives its status. */
static ncs_status await_answer(rogue *r) {
    for (;;) {
        uint8_t frame[1024];
        int size = zmq_recv(r->socket, frame, sizeof frame, 0);
        require(size > 0);
        if (frame[0] != RESPONSE || size > (int)sizeof frame) continue;
        Ncs__Response *response = ncs__response__unpack(NULL, (size_t)size - 1, frame + 1);
        require(response);
        ncs_status status = (ncs_status)response->status;
        bool answers = response->id == r->last_id;
        ncs__response__free_unpacked(response, NULL);
        if (status || answers) return status;
    }
}

#define ASKING(field, FIELD, value)                                                                \
    ((Ncs__Request){PROTOBUF_C_MESSAGE_INIT(&ncs__request__descriptor), .handle = 1,               \
                    .body_case = NCS__REQUEST__BODY_##FIELD, .field = (value)})

/* `service` is "" for naming. */
static rogue *connect_rogue(site *s, const char *service, const char *host) {
    rogue *r = site_alloc(s, sizeof *r);
    *r = (rogue){.context = zmq_ctx_new()};
    r->socket = zmq_socket(r->context, ZMQ_DEALER);
    require(r->socket);
    site_defer(s, STAGE_CLIENTS, close_rogue, r);
    const int options[][2] = {{ZMQ_LINGER, 0},
                              {ZMQ_RCVHWM, 1},
                              {ZMQ_RCVBUF, 65536},
                              {ZMQ_RCVTIMEO, PATIENCE_MS},
                              {ZMQ_SNDTIMEO, PATIENCE_MS}};
    for (size_t i = 0; i < sizeof options / sizeof *options; i++)
        require(zmq_setsockopt(r->socket, options[i][0], &options[i][1], sizeof(int)) == 0);
    require(zmq_connect(r->socket, *service ? s->service_endpoint : s->naming_endpoint) == 0);
    Ncs__Hello hello = NCS__HELLO__INIT;
    hello.version = 1;
    hello.service = (char *)service;
    hello.host = (char *)host;
    tell(r, ASKING(hello, HELLO, &hello));
    assert_int_equal(await_answer(r), NCS_OK);
    return r;
}

static Ncs__Attach attach_to(const char *channel) {
    Ncs__Attach attach = NCS__ATTACH__INIT;
    attach.channel = (char *)channel;
    attach.name = (char *)"rogue";
    attach.identity = (ProtobufCBinaryData){16, (uint8_t *)"0123456789abcdef"};
    return attach;
}

/* It offers that many types, each of which takes some 250 bytes to list. */
static rogue *attach_supplier(site *s, const char *host, size_t types) {
    rogue *r = connect_rogue(s, "default", host);
    Ncs__SupplierState state = NCS__SUPPLIER_STATE__INIT;
    state.offers = site_alloc(s, (types + 1) * sizeof(void *));
    for (; state.n_offers < types; state.n_offers++) {
        Ncs__Offer *offer = state.offers[state.n_offers] = site_alloc(s, sizeof *offer);
        ncs__offer__init(offer);
        offer->id = (uint32_t)state.n_offers;
        offer->domain = (char *)"ALMA";
        offer->type = site_alloc(s, sizeof *offer->type);
        ncs__type__init(offer->type);
        offer->type->name = site_format(s, "T%0240u", offer->id);
    }
    Ncs__Attach attach = attach_to("other");
    attach.role_case = NCS__ATTACH__ROLE_SUPPLIER;
    attach.supplier = &state;
    tell(r, ASKING(attach, ATTACH, &attach));
    assert_int_equal(await_answer(r), NCS_OK);
    return r;
}

/* The pings keep a registration from lapsing. The rounds draw fewer large messages than ZeroMQ's
 * limit on their number, so only their bytes can be what ends it. */
static void flood(rogue *r, process *daemon, Ncs__Request request, int burst) {
    Ncs__Empty empty = NCS__EMPTY__INIT;
    for (int round = 0; round < 3900 && !strstr(process_err(daemon), DEAF); round++) {
        for (int i = 0; i < burst; i++) tell(r, request);
        tell(r, ASKING(ping, PING, &empty));
        pause_ms(1);
    }
    process_await_err(daemon, DEAF);
}

static void assert_harmless(site *s, void (*abuse)(site *)) {
    site_start(s);
    recorder *seen = recorder_new(s);
    ncs_consumer *consumer = open_listener(site_client(s, NULL), "fridge", NULL, seen);
    stream *flow = stream_start(s, open_supplier(site_client(s, NULL), "fridge", NULL, seen));
    abuse(s);
    stream_advance(flow, 100);
    int64_t last = stream_finish(flow);
    drain_consumer(consumer);
    assert_samples(seen, 1, last);
    assert_int_equal(recorder_lines(seen, ""), 0);
    send_samples(open_supplier(site_client(s, NULL), "fridge", NULL, NULL), last + 1, last + 1);
    backlog_check_memory(s, "VmHWM", 192 * (int64_t)MEBI);
}

static void ignore_credit(site *s) {
    rogue *r = attach_supplier(s, "console", 1);
    uint8_t *batch = site_alloc(s, MEBI);
    memcpy(batch, (const uint8_t[]){BATCH, 0, 1, 0, 1, 0, 0, 0, 1},
           9); /* one event from supplier 1 */
    for (int i = 0; i < 20; i++) require(zmq_send(r->socket, batch, MEBI, 0) >= 0);
    assert_int_equal(await_answer(r), NCS_PROTOCOL);
    process_await_err(s->service, "a supplier sent more than its credit");
    site_await_clients(s, "other", 0, 0);
}

static void ask_the_service_for_large_answers(site *s) {
    Ncs__Admin admin = NCS__ADMIN__INIT;
    admin.action = NCS__ADMIN__ACTION__TYPES;
    admin.channel = (char *)"other";
    flood(attach_supplier(s, "console", 4096), s->service, ASKING(admin, ADMIN, &admin), 1);
    site_await_clients(s, "other", 0, 0);
}

static void ask_the_service_for_small_answers(site *s) {
    Ncs__Admin admin = NCS__ADMIN__INIT;
    admin.action = NCS__ADMIN__ACTION__INFO;
    admin.channel = site_format(s, "%0200d", 0);
    flood(connect_rogue(s, "default", "console"), s->service, ASKING(admin, ADMIN, &admin), 500);
}

/* Each attach says that it has received nothing, so the event is sent again. */
static void draw_one_event_again_and_again(site *s) {
    rogue *r = connect_rogue(s, "default", "console");
    Ncs__Subscription all = NCS__SUBSCRIPTION__INIT, *list_of_one = &all;
    all.domain = all.type = (char *)"*";
    Ncs__Interest wants = NCS__INTEREST__INIT;
    wants.subscriptions = &list_of_one;
    wants.n_subscriptions = 1;
    wants.ready = true;
    Ncs__ConsumerState state = NCS__CONSUMER_STATE__INIT;
    state.interest = &wants;
    Ncs__Attach attach = attach_to("other");
    attach.role_case = NCS__ATTACH__ROLE_CONSUMER;
    attach.consumer = &state;
    tell(r, ASKING(attach, ATTACH, &attach));
    assert_int_equal(await_answer(r), NCS_OK);
    assert_ok(publish_sample(open_supplier(site_client(s, NULL), "other", NULL, NULL), 0, 1, MEBI));
    for (int i = 0; i < 300; i++) {
        tell(r, ASKING(attach, ATTACH, &attach));
        pause_ms(1);
    }
    /* Its requests are served in order. */
    wants.suspended = true;
    tell(r, ASKING(attach, ATTACH, &attach));
    WAIT_UNTIL(report_flag(json_array_get(json_object_get(site_info(s, "other"), "consumers"), 0),
                           "suspended"));
    char *text = NULL;
    assert_ok(ncs_admin_overview(site_client(s, NULL), &text));
    const json_t *services = json_object_get(site_parse(s, text), "services");
    ncs_free(text);
    assert_in_range(report_integer(json_array_get(services, 0), "unread"), MEBI, 64 * MEBI);
}

static void ask_naming_for_large_answers(site *s) {
    rogue *r = connect_rogue(s, "", "console");
    Ncs__Registration registration = NCS__REGISTRATION__INIT;
    registration.service = (char *)"large";
    registration.endpoint = (char *)site_reserve_endpoint(s);
    registration.instance = attach_to("").identity;
    registration.channels = site_alloc(s, 5000 * sizeof(void *));
    for (; registration.n_channels < 5000; registration.n_channels++) {
        Ncs__Binding *binding = site_alloc(s, sizeof *binding);
        ncs__binding__init(binding);
        binding->channel = site_format(s, "%0200zu", registration.n_channels);
        registration.channels[registration.n_channels] = binding;
    }
    tell(r, ASKING(enrol, ENROL, &registration));
    assert_int_equal(await_answer(r), NCS_OK);
    Ncs__Empty empty = NCS__EMPTY__INIT;
    flood(r, s->naming, ASKING(list, LIST, &empty), 1);
}

static void ask_naming_for_small_answers(site *s) {
    Ncs__ChannelName name = NCS__CHANNEL_NAME__INIT;
    name.channel = site_format(s, "%0199d!", 0);
    flood(connect_rogue(s, "", "console"), s->naming, ASKING(resolve, RESOLVE, &name), 500);
}

static void a_supplier_that_ignores_its_credit_is_dropped(site *s) {
    assert_harmless(s, ignore_credit);
}

static void the_service_drops_one_that_reads_no_large_answers(site *s) {
    assert_harmless(s, ask_the_service_for_large_answers);
}

static void the_service_drops_one_that_reads_no_small_answers(site *s) {
    assert_harmless(s, ask_the_service_for_small_answers);
}

static void one_that_draws_deliveries_and_reads_none_is_sent_few(site *s) {
    assert_harmless(s, draw_one_event_again_and_again);
}

static void naming_drops_one_that_reads_no_large_answers(site *s) {
    assert_harmless(s, ask_naming_for_large_answers);
}

static void naming_drops_one_that_reads_no_small_answers(site *s) {
    assert_harmless(s, ask_naming_for_small_answers);
}

#define HOSTILE "x%s%n\nready\r\033[2J\xc2\x9b"
#define AS_TEXT "x%s%n\\nready\\r\\x1b[2J\\u009b"

static void hostile_names_stay_text_in_the_daemons_logs(site *s) {
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    open_listener(client, "fridge", HOSTILE, recorder_new(s));
    assert_ok(ncs_admin_kick(client, "fridge", HOSTILE));
    process_await_err(s->service, "consumer \"" AS_TEXT "\"");

    require(zmq_send(attach_supplier(s, HOSTILE, 0)->socket, "?", 1, 0) >= 0);
    process_await_err(s->service, "dropped the client on " AS_TEXT ", pid");

    Ncs__Registration registration = NCS__REGISTRATION__INIT;
    registration.service = (char *)HOSTILE;
    tell(connect_rogue(s, "", HOSTILE), ASKING(enrol, ENROL, &registration));
    process_await_err(s->naming, "bad service name \"" AS_TEXT "\"");
    registration.service = (char *)"other";
    registration.endpoint = (char *)HOSTILE;
    registration.instance = attach_to("").identity;
    tell(connect_rogue(s, "", HOSTILE), ASKING(enrol, ENROL, &registration));
    process_await_err(s->naming, "service \"other\" is at " AS_TEXT "\n");

    assert_null(strpbrk(process_err(s->service), "\r\033\x9b"));
    assert_null(strpbrk(process_err(s->naming), "\r\033\x9b"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(a_supplier_that_ignores_its_credit_is_dropped),
        SITE_TEST(the_service_drops_one_that_reads_no_large_answers),
        SITE_TEST(the_service_drops_one_that_reads_no_small_answers),
        SITE_TEST(one_that_draws_deliveries_and_reads_none_is_sent_few),
        SITE_TEST(naming_drops_one_that_reads_no_large_answers),
        SITE_TEST(naming_drops_one_that_reads_no_small_answers),
        SITE_TEST(hostile_names_stay_text_in_the_daemons_logs),
    };
    return RUN_TESTS(tests);
}
