/* The endpoints that a daemon advertises, in a network namespace whose addresses the test sets. */
#include <arpa/inet.h>
#include <errno.h>
#include <net/if.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "tests/unit/unit.h"
#include "transport/advertise.h"

#define LOOPBACK_NAMING "tcp://127.0.0.1:7300"

static void configure(const char *name, unsigned long action, struct ifreq *setting) {
    snprintf(setting->ifr_name, sizeof setting->ifr_name, "%s", name);
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    assert_int_equal(ioctl(fd, action, setting), 0);
    close(fd);
}

static void add_address(const char *alias, const char *text) {
    struct sockaddr_in address = {.sin_family = AF_INET};
    assert_int_equal(inet_pton(AF_INET, text, &address.sin_addr), 1);
    struct ifreq setting = {0};
    memcpy(&setting.ifr_addr, &address, sizeof address);
    configure(alias, SIOCSIFADDR, &setting);
}

static void expect(const char *listening, const char *naming, const char *advertised) {
    endpoint_list own, daemons, expected, chosen;
    assert_int_equal(endpoint_list_read_own(listening, true, &own), NCS_OK);
    assert_int_equal(endpoint_list_read(naming, false, &daemons), NCS_OK);
    assert_int_equal(endpoint_list_read_own(advertised, false, &expected), NCS_OK);
    advertise_choose(&own, &daemons, &chosen);
    assert_int_equal(chosen.count, expected.count);
    for (size_t i = 0; i < chosen.count; i++)
        assert_string_equal(chosen.items[i].text, expected.items[i].text);
}

static void one_address_is_advertised_as_it_is(void **state) {
    (void)state;
    const char *const plain[] = {"tcp://127.0.0.1:5", "tcp://192.0.2.1:5", "tcp://[::1]:5",
                                 "ipc:///run/0.0.0.0:5"};
    for (size_t i = 0; i < sizeof plain / sizeof *plain; i++)
        expect(plain[i], LOOPBACK_NAMING, plain[i]);
}

static void all_interfaces_become_every_address_with_the_one_that_faces_naming_first(void **state) {
    (void)state;
    if (unshare(CLONE_NEWNET) != 0 && unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0) {
        print_message("cannot have a network namespace here: %s\n", strerror(errno));
        skip();
    }
    configure("lo", SIOCSIFFLAGS, &(struct ifreq){.ifr_flags = IFF_UP});
    expect("tcp://0.0.0.0:5", LOOPBACK_NAMING, "tcp://127.0.0.1:5");

    add_address("lo:1", "192.0.2.1");
    add_address("lo:2", "198.51.100.1");
    expect("tcp://0.0.0.0:5", LOOPBACK_NAMING, "tcp://192.0.2.1:5,tcp://198.51.100.1:5");
    expect("tcp://0.0.0.0:5", "ipc:///run/naming", "tcp://192.0.2.1:5,tcp://198.51.100.1:5");
    expect("tcp://0.0.0.0:5", "tcp://198.51.100.1:7300", "tcp://198.51.100.1:5,tcp://192.0.2.1:5");
    expect("ipc:///run/s,tcp://192.0.2.1:5,tcp://198.51.100.1:6", "tcp://198.51.100.1:7300",
           "tcp://198.51.100.1:6,tcp://192.0.2.1:5,ipc:///run/s");
    /* No route leads to the third. */
    expect("tcp://[::]:5",
           LOOPBACK_NAMING ", tcp://[::1]:1, tcp://203.0.113.1:1, tcp://198.51.100.1:1",
           "tcp://198.51.100.1:5,tcp://192.0.2.1:5");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_address_is_advertised_as_it_is),
        cmocka_unit_test(all_interfaces_become_every_address_with_the_one_that_faces_naming_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
