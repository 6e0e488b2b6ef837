/* Telling loopback from the rest, by the text alone. */
#include "tests/unit/unit.h"

#include "base/host.h"
#include "base/macros.h"

static void loopback_is_recognised(void **state) {
    (void)state;
    const char *const endpoints[] = {"tcp://127.0.0.1:7300", "tcp://127.9.8.7:*", "tcp://[::1]:1",
                                     "tcp://localhost:1",    "tcp://lo:*",        "ipc://path"};
    for (size_t i = 0; i < COUNT_OF(endpoints); i++)
        assert_true(endpoint_is_loopback(endpoints[i]));
}

static void all_else_is_beyond_it(void **state) {
    (void)state;
    const char *const endpoints[] = {
        "tcp://*:1",
        "tcp://0.0.0.0:1",
        "tcp://[::]:1",
        "tcp://128.0.0.1:1",
        "tcp://eth0:1",
        "tcp://local:1",
        "tcp://:1",
        "tcp://[:1",
        "tcp://127.0.0.1",
        "",
        "tcp://127.0.0.1.example:1",
        "tcp://127.0.0.1:1;eth0:1",
    };
    for (size_t i = 0; i < COUNT_OF(endpoints); i++)
        assert_false(endpoint_is_loopback(endpoints[i]));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(loopback_is_recognised),
        cmocka_unit_test(all_else_is_beyond_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
