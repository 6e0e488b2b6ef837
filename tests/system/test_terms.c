/* Terms in naming, and clients that follow them. Most instances here are not elected: each is a
 * plain service with a naming daemon of its own, and the test registers it with the site's. */
#include <ncs/binding.h>
#include <pthread.h>
#include <string.h>
#include <zmq.h>

#include "schemas/frame.h"
#include "tests/system/etcd_nodes.h"
#include "tests/system/harness.h"
#include "tests/system/keys.h"

enum { MAX_LINES = 16, MESSAGE_SIZE = 1024 };

/* The test's connections to daemons. A thread keeps the registrations on them alive. */
typedef struct agent {
    site *site;
    void *context;
    pthread_mutex_t lock;
    void *lines[MAX_LINES];
    size_t count;
    bool stopping;
} agent;

typedef struct instance {
    process *process;
    const char *endpoint;
    uint8_t id[16];
} instance;

static void send_request(void *line, const Ncs__Request *request) {
    uint8_t frame[MESSAGE_SIZE] = {FRAME_REQUEST};
    zmq_send(line, frame, 1 + ncs__request__pack(request, frame + 1), ZMQ_DONTWAIT);
}

static ncs_status keep_alive(void *argument) {
    agent *self = argument;
    Ncs__Empty empty = NCS__EMPTY__INIT;
    Ncs__Request request = NCS__REQUEST__INIT;
    SET_REQUEST(request, defend, DEFEND, &empty);
    for (bool stopping = false; !stopping; pause_ms(50)) {
        pthread_mutex_lock(&self->lock);
        for (size_t i = 0; i < self->count; i++)
            if (self->lines[i]) send_request(self->lines[i], &request);
        stopping = self->stopping;
        pthread_mutex_unlock(&self->lock);
    }
    return NCS_OK;
}

static bool stop_agent(void *argument) {
    agent *self = argument;
    pthread_mutex_lock(&self->lock);
    self->stopping = true;
    pthread_mutex_unlock(&self->lock);
    return true;
}

static void withdraw(agent *self, size_t line) {
    pthread_mutex_lock(&self->lock);
    if (self->lines[line]) zmq_close(self->lines[line]);
    self->lines[line] = NULL;
    pthread_mutex_unlock(&self->lock);
}

static bool close_agent(void *argument) {
    agent *self = argument;
    for (size_t i = 0; i < self->count; i++) withdraw(self, i);
    return zmq_ctx_term(self->context) == 0;
}

static agent *agent_start(site *s) {
    agent *self = site_alloc(s, sizeof *self);
    *self = (agent){.site = s, .context = zmq_ctx_new(), .lock = PTHREAD_MUTEX_INITIALIZER};
    site_defer(s, STAGE_UNBLOCK, stop_agent, self);
    site_defer(s, STAGE_CLIENTS, close_agent, self);
    task_start(s, keep_alive, self);
    return self;
}

static bool free_response(void *response) {
    ncs__response__free_unpacked(response, NULL);
    return true;
}

/* The next response on the line, or NULL if none has come. */
static const Ncs__Response *receive(agent *self, size_t line) {
    uint8_t frame[MESSAGE_SIZE];
    pthread_mutex_lock(&self->lock);
    int size = zmq_recv(self->lines[line], frame, sizeof frame, ZMQ_DONTWAIT);
    pthread_mutex_unlock(&self->lock);
    if (size < 1 || frame[0] != FRAME_RESPONSE) return NULL;
    Ncs__Response *response = ncs__response__unpack(NULL, (size_t)size - 1, frame + 1);
    require(response);
    site_defer(self->site, STAGE_MEMORY, free_response, response);
    return response;
}

static const Ncs__Response *await_response(agent *self, size_t line) {
    const Ncs__Response *response = NULL;
    WAIT_UNTIL((response = receive(self, line)));
    return response;
}

/* Returns the number of a new line, on which it has said hello and sent `request`, if given. */
static size_t dial(agent *self, const char *endpoint, char *service, const Ncs__Request *request) {
    void *line = zmq_socket(self->context, ZMQ_DEALER);
    require(line && self->count < MAX_LINES);
    require(zmq_setsockopt(line, ZMQ_LINGER, &(int){0}, sizeof(int)) == 0);
    require(zmq_connect(line, endpoint) == 0);
    Ncs__Hello hello = NCS__HELLO__INIT;
    hello.version = PROTOCOL_VERSION;
    hello.service = service;
    hello.host = WIRE_TEXT("test");
    Ncs__Request first = NCS__REQUEST__INIT;
    first.id = 1;
    SET_REQUEST(first, hello, HELLO, &hello);
    send_request(line, &first);
    if (request) send_request(line, request);
    pthread_mutex_lock(&self->lock);
    self->lines[self->count++] = line;
    pthread_mutex_unlock(&self->lock);
    return self->count - 1;
}

static instance start_instance(agent *self) {
    site *s = self->site;
    const char *naming = s->naming_endpoint;
    s->naming_endpoint = site_reserve_endpoint(s);
    site_start_naming_at(s, s->naming_endpoint, s->cdb, NULL);
    s->data = site_format(s, "%s/data%zu", s->folder, self->count);
    instance started = {.process = site_start_service(s, NULL)};
    started.endpoint = s->service_endpoint;
    s->naming_endpoint = naming;
    size_t line = dial(self, started.endpoint, WIRE_TEXT("default"), NULL);
    const Ncs__Response *welcome = await_response(self, line);
    require(welcome->body_case == NCS__RESPONSE__BODY_WELCOME);
    memcpy(started.id, welcome->welcome->instance.data, sizeof started.id);
    withdraw(self, line);
    return started;
}

/* Registers it, and checks the answer. Returns the line. */
static size_t enrol(agent *self, const char *naming, instance *one, uint64_t term,
                    ncs_status expected) {
    Ncs__Registration registration = NCS__REGISTRATION__INIT;
    registration.service = WIRE_TEXT("default");
    registration.endpoint = WIRE_TEXT(one->endpoint);
    registration.instance = (ProtobufCBinaryData){sizeof one->id, one->id};
    registration.term = term;
    Ncs__Request request = NCS__REQUEST__INIT;
    request.id = 2;
    SET_REQUEST(request, enrol, ENROL, &registration);
    size_t line = dial(self, naming, WIRE_TEXT(""), &request);
    assert_int_equal(await_response(self, line)->id, 1);
    assert_int_equal(await_response(self, line)->status, expected);
    return line;
}

static bool is_listed(site *s, ncs_client *client, const instance *one) {
    char *text = NULL;
    assert_ok(ncs_admin_overview(client, &text));
    json_t *services = json_object_get(site_parse(s, text), "services");
    ncs_free(text);
    assert_int_equal(json_array_size(services), 1);
    return strcmp(report_text(json_array_get(services, 0), "endpoint"), one->endpoint) == 0;
}

static void the_highest_term_wins_with_no_challenge(site *s) {
    site_start_naming(s, NULL);
    agent *self = agent_start(s);
    instance older = start_instance(self), newer = start_instance(self);
    size_t deposed = enrol(self, s->naming_endpoint, &older, 7, NCS_OK);
    size_t leader = enrol(self, s->naming_endpoint, &newer, UINT64_C(1) << 40, NCS_OK);
    const Ncs__Response *told = await_response(self, deposed);
    assert_int_equal(told->status, NCS_BUSY);
    assert_contains(told->error, newer.endpoint);
    enrol(self, s->naming_endpoint, &older, 7, NCS_BUSY);
    assert_true(is_listed(s, site_client(s, NULL), &newer));
    assert_null(receive(self, leader));

    withdraw(self, leader);
    process_await_err(s->naming, site_format(s, "%s is gone", newer.endpoint));
    enrol(self, s->naming_endpoint, &older, 1, NCS_OK);
}

static void a_service_with_a_term_and_one_without_conflict(site *s) {
    site_start_naming(s, NULL);
    agent *self = agent_start(s);
    instance elected = start_instance(self);
    size_t line = enrol(self, s->naming_endpoint, &elected, 7, NCS_OK);
    s->data = site_format(s, "%s/plain", s->folder);
    process *plain = site_launch_service(s, site_reserve_endpoint(s), NULL);
    assert_int_equal(process_wait(plain), 1);
    assert_contains(process_err(plain), "already running");

    withdraw(self, line);
    site_start_service(s, NULL);
    enrol(self, s->naming_endpoint, &elected, 8, NCS_CONFLICT);
}

/* As when etcd was set up anew, and an instance from before still has the name. */
static void an_elected_service_waits_while_a_higher_term_has_its_name(site *s) {
    etcd_nodes *etcd =
        etcd_nodes_start(1, ARGS("--heartbeat-interval=10", "--election-timeout=100"));
    site_defer(s, STAGE_PROCESSES, etcd_nodes_end, etcd);
    site_start_naming(s, NULL);
    agent *self = agent_start(s);
    instance higher = start_instance(self);
    size_t line = enrol(self, s->naming_endpoint, &higher, 1000, NCS_OK);
    s->data = site_format(s, "%s/elected", s->folder);
    instance lower = {.endpoint = site_reserve_endpoint(s)};
    lower.process =
        site_launch_service(s, lower.endpoint, ARGS("--etcd", etcd->urls, "--etcd-lease", "1h"));
    const char *refusal = site_format(s, "the instance at %s was elected later", higher.endpoint);
    process_await_err(lower.process, refusal);
    assert_null(strstr(process_err(lower.process), "\nready\n"));
    ncs_client *client = site_client(s, NULL);
    assert_true(is_listed(s, client, &higher));

    withdraw(self, line);
    process_await_ready(lower.process);
    assert_true(is_listed(s, client, &lower));
    send_samples(open_supplier(client, "fridge", NULL, NULL), 1, 3);

    enrol(self, s->naming_endpoint, &higher, 1001, NCS_OK);
    WAIT_UNTIL(count_text(process_err(lower.process), refusal) == 2);
    assert_true(is_listed(s, client, &higher));
    assert_int_equal(process_stop(lower.process), 0);
}

typedef struct succession {
    agent *agent;
    instance successor;
} succession;

/* As an interrupt check, it runs once a call has waited for a while. */
static bool elect_successor(void *user) {
    succession *next = user;
    ncs_thread_set_interrupt_check(NULL, NULL);
    enrol(next->agent, next->agent->site->naming_endpoint, &next->successor, 8, NCS_OK);
    return false;
}

static void an_opening_at_a_frozen_leader_goes_on_to_its_successor(site *s) {
    site_start_naming(s, NULL);
    agent *self = agent_start(s);
    instance older = start_instance(self);
    succession next = {self, start_instance(self)};
    enrol(self, s->naming_endpoint, &older, 7, NCS_OK);
    ncs_client_options options = recorder_client_options(recorder_new(s));
    options.timeout_ms = PATIENCE_MS;
    ncs_client *client = site_client(s, &options);
    process_freeze(older.process);
    ncs_thread_set_interrupt_check(elect_successor, &next);
    send_samples(open_supplier(client, "fridge", NULL, NULL), 1, 3);
    process_kill(older.process);
}

static ncs_status open_patiently(void *client) {
    ncs_supplier *supplier = NULL;
    return ncs_supplier_open(client, "another", NULL, &supplier);
}

/* The first daemon never learns of the successor. */
static void clients_leave_a_frozen_leader_and_do_not_go_back(site *s) {
    const char *stale = s->naming_endpoint, *fresh = site_reserve_endpoint(s);
    site_start_naming(s, NULL);
    process *informed = site_start_naming_at(s, fresh, s->cdb, NULL);
    site_list_naming(s, stale, fresh);
    agent *self = agent_start(s);
    instance older = start_instance(self), newer = start_instance(self);
    enrol(self, stale, &older, 7, NCS_OK);
    enrol(self, fresh, &older, 7, NCS_OK);
    recorder *seen = recorder_new(s);
    ncs_client *client = site_client(s, NULL);
    ncs_consumer *consumer = open_listener(client, "fridge", NULL, seen);
    ncs_supplier *waiting = open_supplier(site_client(s, NULL), "fridge", NULL, NULL);
    ncs_supplier *idle = open_supplier(site_client(s, NULL), "fridge", NULL, NULL);
    send_samples(waiting, 1, 3);
    drain_consumer(consumer);

    process_freeze(older.process);
    publish_samples(waiting, 4, 6);
    ncs_client_options patient = recorder_client_options(recorder_new(s));
    patient.wait_ms = PATIENCE_MS;
    task *opening = task_start(s, open_patiently, site_client(s, &patient));
    enrol(self, fresh, &newer, 8, NCS_OK);
    assert_ok(ncs_flush(waiting, PATIENCE_MS));
    send_samples(idle, 7, 9);
    WAIT_UNTIL(recorder_count(seen) == 9);
    task_expect(opening, NCS_OK);
    WAIT_UNTIL(is_listed(s, client, &newer));

    process_kill(informed);
    send_samples(open_supplier(client, "fridge", NULL, NULL), 10, 12);
    drain_consumer(consumer);
    assert_samples(seen, 1, 12);
    assert_int_equal(recorder_states(seen, NCS_STATE_RECONNECTING), 1);

    /* Terms start again with a new etcd, so an earlier one is followed once the later is gone. */
    process_thaw(older.process);
    process_kill(newer.process);
    send_samples(idle, 13, 13);
    WAIT_UNTIL(recorder_states(seen, NCS_STATE_CONNECTED) >= 2);

    /* That instance still has the consumer's old session, and must not go on counting in it. */
    send_samples(idle, 14, 14);
    WAIT_UNTIL(recorder_event(seen, recorder_count(seen) - 1).number == 14);
    drain_consumer(consumer);
    assert_int_equal(recorder_states(seen, NCS_STATE_CONNECTED), 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(the_highest_term_wins_with_no_challenge),
        SITE_TEST(a_service_with_a_term_and_one_without_conflict),
        SITE_TEST(an_elected_service_waits_while_a_higher_term_has_its_name),
        SITE_TEST(an_opening_at_a_frozen_leader_goes_on_to_its_successor),
        SITE_TEST(clients_leave_a_frozen_leader_and_do_not_go_back),
    };
    return RUN_TESTS(tests);
}
