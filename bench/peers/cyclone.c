/* Cyclone DDS, which has no broker: the supplier sends UDP datagrams to each consumer.
 *
 * The kernel picks every port. The consumers start first, and the supplier announces itself only to
 * their ports, so runs side by side never meet. */
#include <arpa/inet.h>
#include <dds/dds.h>
#include <dds/version.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/macros.h"
#include "bench/harness/worker.h"
#include "bench/peers/body.h"
#include "bench/peers/peers.h"

/* The large datagrams and receive buffer follow Cyclone's own performance scripts. */
#define CONFIGURATION                                                                              \
    "<General>"                                                                                    \
    "<Interfaces><NetworkInterface address='127.0.0.1'/></Interfaces>"                             \
    "<AllowMulticast>false</AllowMulticast>"                                                       \
    "<MaxMessageSize>65500B</MaxMessageSize><FragmentSize>65000B</FragmentSize>"                   \
    "</General>"                                                                                   \
    "<Discovery><ParticipantIndex>none</ParticipantIndex><Peers>%s</Peers></Discovery>"            \
    "<Internal><SocketReceiveBufferSize max='6MB'/></Internal>"

enum { DOMAIN = 0, ADDRESSES_SIZE = 1024, MOST_DESCRIPTORS = 1024, SAMPLES_PER_TAKE = 16 };

static dds_entity_t member, topic, writer;

/* Cyclone's calls return a handle or a count, or else a negative code. */
static ncs_status checked(dds_return_t result, const char *action) {
    return result >= 0 ? NCS_OK : fail(NCS_SYSTEM, "cannot %s: %s", action, dds_strretcode(result));
}

static ncs_status start(bench_run *run) {
    snprintf(run->version, sizeof run->version, "Cyclone DDS %s", DDS_VERSION);
    return NCS_OK;
}

/* Cyclone listens on every interface, whichever it is told to use, and has no call that gives its
 * port. This finds that socket, ties it to loopback, and gives the port. */
static ncs_status confine_to_loopback(int *port) {
    for (int descriptor = 0; descriptor < MOST_DESCRIPTORS; descriptor++) {
        struct sockaddr_in address = {0};
        socklen_t size = sizeof address;
        if (getsockname(descriptor, (struct sockaddr *)&address, &size) != 0 ||
            address.sin_family != AF_INET || address.sin_addr.s_addr != htonl(INADDR_ANY))
            continue;
        *port = ntohs(address.sin_port);
        if (setsockopt(descriptor, SOL_SOCKET, SO_BINDTODEVICE, "lo", sizeof "lo") == 0)
            return NCS_OK;
        return fail(NCS_SYSTEM, "cannot tie Cyclone's socket to loopback: %s", strerror(errno));
    }
    return fail(NCS_SYSTEM, "cannot find the socket on which Cyclone listens");
}

static void add_address(char addresses[ADDRESSES_SIZE], int port) {
    size_t used = strlen(addresses);
    snprintf(addresses + used, ADDRESSES_SIZE - used, "<Peer address='127.0.0.1:%d'/>", port);
}

/* With no address to announce itself to, Cyclone tries the well-known ports of DDS, which other
 * programs may hold. So a consumer names a socket of its own, which nothing reads. */
static ncs_status add_own_address(char addresses[ADDRESSES_SIZE]) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int sink = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (sink < 0 || bind(sink, (struct sockaddr *)&address, size) != 0 ||
        getsockname(sink, (struct sockaddr *)&address, &size) != 0)
        return fail(NCS_SYSTEM, "no free port: %s", strerror(errno));
    add_address(addresses, ntohs(address.sin_port));
    return NCS_OK;
}

/* Readers and writers inherit the topic's QoS. */
static ncs_status open_topic(const char *addresses, int *port) {
    char text[sizeof CONFIGURATION + ADDRESSES_SIZE];
    snprintf(text, sizeof text, CONFIGURATION, addresses);
    ncs_status status = checked(dds_create_domain(DOMAIN, text), "create a domain");
    if (!status) status = confine_to_loopback(port);
    if (status) return status;
    member = dds_create_participant(DOMAIN, NULL, NULL);
    if (member < 0) return checked(member, "create a participant");

    dds_qos_t *qos = dds_create_qos();
    dds_qset_reliability(qos, DDS_RELIABILITY_RELIABLE, DDS_MSECS(PEER_TIMEOUT_MS));
    dds_qset_history(qos, DDS_HISTORY_KEEP_ALL, 0);
    topic = dds_create_topic(member, &bench_Body_desc, BENCH_CHANNEL, qos, NULL);
    dds_delete_qos(qos);
    return checked(topic, "create a topic");
}

static ncs_status await_readers(size_t count) {
    for (;; worker_sleep_until(clock_steady() + MILLISECOND)) {
        dds_return_t matched = dds_get_matched_subscriptions(writer, NULL, 0);
        if (matched < 0 || (size_t)matched == count) return checked(matched, "count the readers");
    }
}

static ncs_status open_supplier(const bench_run *run) {
    char addresses[ADDRESSES_SIZE] = "";
    for (size_t i = 0; i < run->load->consumers; i++)
        add_address(addresses, run->shared->counts[i].port);
    int port = 0;
    ncs_status status = open_topic(addresses, &port);
    if (status) return status;
    dds_write_set_batch(run->load->rate == 0);
    writer = dds_create_writer(member, topic, NULL, NULL);
    return writer < 0 ? checked(writer, "create a writer") : await_readers(run->load->consumers);
}

static ncs_status publish(const void *body, size_t size) {
    bench_Body event = {{._length = (uint32_t)size, ._buffer = (uint8_t *)body}};
    return checked(dds_write(writer, &event), "write");
}

/* There is no server to wait for. The writer lives on, and sends again whatever a reader missed. */
static ncs_status flush(void) {
    dds_write_flush(writer);
    return NCS_OK;
}

/* Runs on the thread that read the datagram, so the writer's acknowledgements wait for it. */
static void on_data(dds_entity_t reader, void *user) {
    static bench_Body events[SAMPLES_PER_TAKE]; /* their buffers are reused */
    consumer_count *counter = user;
    void *places[SAMPLES_PER_TAKE];
    dds_sample_info_t about[SAMPLES_PER_TAKE];
    for (size_t i = 0; i < SAMPLES_PER_TAKE; i++) places[i] = &events[i];
    dds_return_t taken = 0;
    do {
        taken = dds_take(reader, places, about, SAMPLES_PER_TAKE, SAMPLES_PER_TAKE);
        for (dds_return_t i = 0; i < taken; i++)
            if (about[i].valid_data)
                count_body(counter, events[i].bytes._buffer, events[i].bytes._length);
    } while (taken == SAMPLES_PER_TAKE);
    if (checked(taken, "take")) shared_fail(counter->shared, "%s", ncs_last_error());
}

static ncs_status open_consumer(const bench_run *run, consumer_count *counter) {
    (void)run;
    char addresses[ADDRESSES_SIZE] = "";
    ncs_status status = add_own_address(addresses);
    if (!status) status = open_topic(addresses, &counter->port);
    if (status) return status;
    dds_listener_t *listener = dds_create_listener(counter);
    dds_lset_data_available(listener, on_data);
    dds_entity_t reader = dds_create_reader(member, topic, NULL, listener);
    dds_delete_listener(listener);
    return checked(reader, "create a reader");
}

const peer cyclone_peer = {
    .name = "cyclone",
    .start = start,
    .open_supplier = open_supplier,
    .publish = publish,
    .flush = flush,
    .open_consumer = open_consumer,
};
