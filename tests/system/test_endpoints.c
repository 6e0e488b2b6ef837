/* Services with several endpoints, addresses that come and go, and what systemd is told. The test
 * has a network of its own. */
#include "tests/system/cli.h"
#include "tests/system/hosts.h"
#include "tests/system/tcp.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static bool is_readable(int fd) {
    return poll(&(struct pollfd){fd, POLLIN, 0}, 1, 0) > 0;
}

static void advertise(site *s, const char *first, const char *own) {
    const char *both = site_format(s, "%s,%s", first, own);
    s->service = site_launch_service(s, own, ARGS("--advertise", both));
    process_await_ready(s->service);
}

static void a_client_passes_a_silent_endpoint_and_remembers_the_one_that_worked(site *s) {
    const char *silent = site_reserve_endpoint(s), *own = site_reserve_endpoint(s);
    int swallowing = tcp_listen(silent);
    site_start_naming(s, NULL);
    advertise(s, silent, own);
    ncs_client *client =
        site_client(s, &(ncs_client_options){sizeof(ncs_client_options), .timeout_ms = 1500});
    ncs_supplier *supplier = open_supplier(client, "fridge", NULL, NULL);
    send_samples(supplier, 1, 1);
    assert_true(is_readable(swallowing));

    /* Now the first endpoint works too. An error shows which one is in use. */
    process_kill(s->service);
    close(swallowing);
    const char *both = site_format(s, "%s,%s", silent, own);
    s->service = site_launch_service(s, both, NULL);
    process_await_ready(s->service);
    send_samples(supplier, 2, 2);
    process_freeze(s->service);
    char *info = NULL;
    assert_fails(ncs_admin_info(client, "fridge", &info), NCS_TIMEOUT, own);
    process_thaw(s->service);
}

/* A service of the same name, of another site, with a channel of its own. */
static const char *start_stranger(site *s, const char *endpoint) {
    const char *naming =
        process_endpoint(site_start_naming_at(s, "tcp://127.0.0.1:*", s->cdb, NULL));
    process_await_ready(
        process_start(s, ARGS("ncservice", "--listen", endpoint, "--naming", naming, "--insecure",
                              "--data", site_format(s, "%s/stranger", s->folder))));
    return naming;
}

static void expect_untouched(site *s, const char *naming) {
    assert_null(strstr(run_ncs(s, 0, "ls", "--naming", naming).out, "fridge"));
}

static void another_service_at_an_endpoint_is_not_taken_for_this_one(site *s) {
    const char *shared = site_reserve_endpoint(s), *own = site_reserve_endpoint(s);
    const char *stranger = start_stranger(s, shared);
    site_start_naming(s, NULL);
    advertise(s, shared, own);
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "fridge", NULL, NULL);
    send_samples(supplier, 1, 1);
    site_await_clients(s, "fridge", 1, 0);

    /* With no naming to say which run is the right one, the client goes back to where it was. */
    process_kill(s->naming);
    process_kill(s->service);
    publish_samples(supplier, 2, 2);
    WAIT_UNTIL(ncs_flush(supplier, 50) && strstr(ncs_last_error(), "another service of that name"));
    site_launch_service(s, own, NULL);
    send_samples(supplier, 3, 3);
    expect_untouched(s, stranger);
}

static void nor_is_it_at_the_only_endpoint(site *s) {
    host_configure(s, NULL, "address add 10.9.0.1/32 dev lo\n");
    const char *stranger = start_stranger(s, "tcp://10.9.0.1:7301");
    site_start_naming(s, NULL);
    site_start_service(s, ARGS("--advertise", "tcp://10.9.0.1:7301"));
    ncs_supplier *supplier = NULL;
    assert_fails(ncs_supplier_open(site_client(s, NULL), "fridge", NULL, &supplier),
                 NCS_UNREACHABLE, "another service of that name answers there");
    expect_untouched(s, stranger);
    host_configure(s, NULL, "address delete 10.9.0.1/32 dev lo\n");
}

/* A host whose only network is a link to this one. */
static process *add_network(site *s, const char *link, const char *here, const char *there) {
    process *host = host_start(s);
    const char *flags = strchr(here, ':') ? "/64 nodad" : "/24";
    host_configure(s, NULL,
                   site_format(s,
                               "link add %s type veth peer name eth0 netns %d\n"
                               "address add %s%s dev %s\nlink set %s up\n",
                               link, (int)process_pid(host), here, flags, link, link));
    host_configure(s, host,
                   site_format(s, "address add %s%s dev eth0\nlink set eth0 up\n", there, flags));
    return host;
}

static bool publishes_from(site *s, const process *host, const char *naming) {
    const char *target = site_format(s, "%d", (int)process_pid(host));
    return !process_run(s, NULL,
                        ARGS("nsenter", "--net", "--target", target, built_program(s, "ncs"), "pub",
                             "fridge", "Tick", "{}", "--naming", naming))
                .status;
}

static bool first_endpoint_is(site *s, const char *endpoint) {
    json_t *entry = report_find(site_names(s), "id", "fridge");
    return entry && strcmp(report_text(entry, "endpoint"), endpoint) == 0;
}

static void a_service_follows_its_addresses_and_serves_each_network(site *s) {
    site_start_naming_at(s, "tcp://[::]:7300", s->cdb, ARGS("--insecure"));
    s->naming_endpoint = "tcp://127.0.0.1:7300";
    process_await_ready(site_launch_service(s, "tcp://[::]:7301", ARGS("--insecure")));
    open_supplier(site_client(s, NULL), "fridge", NULL, NULL);
    assert_true(first_endpoint_is(s, "tcp://127.0.0.1:7301"));

    process *control = add_network(s, "control", "10.1.0.1", "10.1.0.2");
    WAIT_UNTIL(first_endpoint_is(s, "tcp://10.1.0.1:7301"));
    process *office = add_network(s, "office", "10.2.0.1", "10.2.0.2");
    process *modern = add_network(s, "modern", "fd00:3::1", "fd00:3::2");
    /* The office's packets for the control network vanish. */
    host_configure(s, office,
                   "neighbour add 10.2.0.9 lladdr 02:00:00:00:00:09 dev eth0\n"
                   "route add 10.1.0.0/24 via 10.2.0.9\n");
    WAIT_UNTIL(publishes_from(s, control, "tcp://10.1.0.1:7300"));
    WAIT_UNTIL(publishes_from(s, office, "tcp://10.2.0.1:7300"));
    WAIT_UNTIL(publishes_from(s, modern, "tcp://[fd00:3::1]:7300"));

    host_configure(s, NULL, "address delete 10.1.0.1/24 dev control\n");
    WAIT_UNTIL(first_endpoint_is(s, "tcp://10.2.0.1:7301"));
    host_configure(s, NULL, "link set office down\n");
    WAIT_UNTIL(first_endpoint_is(s, "tcp://[fd00:3::1]:7301"));
    host_configure(s, NULL, "link delete modern\n");
    WAIT_UNTIL(first_endpoint_is(s, "tcp://127.0.0.1:7301"));
}

static void expect_notification(int manager) {
    WAIT_UNTIL(is_readable(manager));
    char text[32] = "";
    require(recv(manager, text, sizeof text - 1, 0) > 0);
    assert_string_equal(text, "READY=1");
}

static bool forget_manager(void *unused) {
    (void)unused;
    return unsetenv("NOTIFY_SOCKET") == 0;
}

static void each_daemon_tells_systemd_that_it_has_started(site *s) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/notify", s->folder);
    int manager = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    require(manager >= 0 && bind(manager, (struct sockaddr *)&address, sizeof address) == 0);
    setenv("NOTIFY_SOCKET", address.sun_path, 1);
    site_defer(s, STAGE_MEMORY, forget_manager, NULL);
    /* A service does so even while naming is away. */
    process *early = site_launch_service(s, "tcp://127.0.0.1:*", NULL);
    expect_notification(manager);
    process_kill(early);
    site_start_naming(s, NULL);
    expect_notification(manager);
    site_start_service(s, NULL);
    expect_notification(manager);
    process_start(s, ARGS("ncs", "browse", "--listen", "127.0.0.1:7380"));
    expect_notification(manager);
    close(manager);
}

int main(void) {
    hosts_isolate();
    /* On the service's own host a client would not use its endpoints. */
    setenv("NCS_TEST_TRANSPORT", "tcp", 1);
    const struct CMUnitTest tests[] = {
        SITE_TEST(a_client_passes_a_silent_endpoint_and_remembers_the_one_that_worked),
        SITE_TEST(another_service_at_an_endpoint_is_not_taken_for_this_one),
        SITE_TEST(nor_is_it_at_the_only_endpoint),
        SITE_TEST(a_service_follows_its_addresses_and_serves_each_network),
        SITE_TEST(each_daemon_tells_systemd_that_it_has_started),
    };
    return RUN_TESTS(tests);
}
