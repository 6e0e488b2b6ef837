/* A client in a process of its own: first the peer's side, then the test's. */
#include "tests/system/peer.h"

#include "tests/system/traffic.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_CONSUMERS = 8 };

typedef struct role {
    const char *channel;
    ncs_client *client;
    ncs_supplier *supplier;
    ncs_consumer *consumers[MAX_CONSUMERS];
    size_t consumer_count;
    int64_t sent;
} role;

static void print_sample(const ncs_event *event, void *user) {
    (void)user;
    const Probe__Sample *sample = ncs_event_body(event);
    printf("sample %" PRId64 " %" PRId64 "\n", sample->number, sample->source);
}

static void print_gap(const ncs_loss *loss, void *user) {
    (void)loss, (void)user;
    printf("gap\n");
}

static bool consume(role *r) {
    if (r->consumer_count == MAX_CONSUMERS) return false;
    ncs_consumer_options options = {.size = sizeof options, .on_loss = print_gap};
    ncs_consumer **consumer = &r->consumers[r->consumer_count++];
    return ncs_consumer_open(r->client, r->channel, &options, consumer) == NCS_OK &&
           ncs_subscribe(*consumer, SAMPLE, print_sample, NULL, NULL) == NCS_OK &&
           ncs_consumer_ready(*consumer) == NCS_OK;
}

static bool send_next(role *r, long count) {
    for (long i = 0; i < count; i++) {
        if (publish_sample(r->supplier, getpid(), ++r->sent, 0) != NCS_OK) return false;
    }
    return ncs_flush(r->supplier, PATIENCE_MS) == NCS_OK;
}

static bool drain_all(role *r) {
    for (size_t i = 0; i < r->consumer_count; i++) {
        if (ncs_consumer_drain(r->consumers[i], PATIENCE_MS) != NCS_OK) return false;
    }
    return true;
}

static bool obey(role *r, const char *command) {
    if (strcmp(command, "supply\n") == 0) {
        return ncs_supplier_open(r->client, r->channel, NULL, &r->supplier) == NCS_OK;
    }
    if (strcmp(command, "consume\n") == 0) return consume(r);
    if (strcmp(command, "drain\n") == 0) return drain_all(r);
    return strncmp(command, "send ", 5) == 0 && send_next(r, strtol(command + 5, NULL, 10));
}

int peer_main(char **argv) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    role r = {.channel = argv[3]};
    ncs_client_options options = {
        .size = sizeof options, .name = argv[2], .idle_ms = 100, .check_interval_ms = 100};
    bool well = ncs_client_open(argv[1], &options, &r.client) == NCS_OK;
    char command[64];
    for (int done = 0; well; done++) {
        printf("done %d\n", done);
        if (!fgets(command, sizeof command, stdin)) break;
        well = obey(&r, command);
    }
    if (well) well = ncs_client_close(&r.client) == NCS_OK;
    if (!well) fprintf(stderr, "%s\n", ncs_last_error());
    (void)ncs_client_close(&r.client);
    return well ? EXIT_SUCCESS : EXIT_FAILURE;
}

peer *peer_start(site *s, const char *name, const char *channel) {
    peer *p = site_alloc(s, sizeof *p);
    p->site = s;
    p->process = process_start(s, ARGS(THIS_PROGRAM, s->naming_endpoint, name, channel));
    peer_await(p);
    return p;
}

void peer_tell(peer *p, const char *command) {
    process_write(p->process, site_format(p->site, "%s\n", command));
    p->commands++;
}

void peer_await(peer *p) {
    process_await_out(p->process, site_format(p->site, "done %d\n", p->commands));
}

void peer_do(peer *p, const char *command) {
    peer_tell(p, command);
    peer_await(p);
}

size_t peer_printed(peer *p, const char *text) {
    size_t count = 0;
    for (const char *at = process_out(p->process); (at = strstr(at, text)); at++) count++;
    return count;
}

void peer_finish(peer *p) {
    process_close_input(p->process);
    assert_int_equal(process_wait(p->process), 0);
}
