/* The library with too few descriptors. tests/release/descriptors.sh has the programs. */
#include <dirent.h>
#include <sys/resource.h>

#include "tests/system/harness.h"

static rlim_t count_descriptors(void) {
    DIR *folder = opendir("/proc/self/fd");
    require(folder);
    rlim_t count = 0;
    while (readdir(folder)) count++;
    closedir(folder);
    return count - 3; /* its own, and the two dots */
}

static ncs_status open_everything(const char *naming, ncs_client **client, ncs_poller **poller) {
    ncs_supplier *supplier = NULL;
    ncs_consumer *consumer = NULL;
    ncs_realtime *realtime = NULL;
    ncs_client_options options = {.size = sizeof options, .timeout_ms = PATIENCE_MS};
    ncs_status status = ncs_client_open(naming, &options, client);
    if (!status) status = ncs_poller_open(poller);
    if (!status) status = ncs_supplier_open(*client, "fridge", NULL, &supplier);
    if (!status) status = ncs_consumer_open(*client, "fridge", NULL, &consumer);
    if (!status) status = ncs_realtime_open(*client, "fridge", NULL, &realtime);
    if (!status) status = publish_sample(supplier, 0, 1, 0);
    return status ? status : ncs_flush(supplier, PATIENCE_MS);
}

static void every_step_of_opening_fails_with_the_cause_and_leaks_none(site *s) {
    site_start(s);
    struct rlimit usual;
    require(getrlimit(RLIMIT_NOFILE, &usual) == 0);
    rlim_t before = count_descriptors(), spare = 0;
    for (ncs_status status = NCS_SYSTEM; status; spare++) {
        require(spare < 100);
        ncs_client *client = NULL;
        ncs_poller *poller = NULL;
        require(setrlimit(RLIMIT_NOFILE, &(struct rlimit){before + spare, usual.rlim_max}) == 0);
        status = open_everything(s->naming_endpoint, &client, &poller);
        const char *error = site_format(s, "%s", ncs_last_error());
        ncs_poller_close(&poller);
        ncs_status closing = ncs_client_close(&client);
        require(setrlimit(RLIMIT_NOFILE, &usual) == 0);
        if (status) assert_contains(error, "Too many open files");
        assert_int_equal(closing, NCS_OK);
        WAIT_UNTIL(count_descriptors() == before);
    }
    assert_true(spare > 5);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        EVERY_SITE_TEST(every_step_of_opening_fails_with_the_cause_and_leaks_none),
    };
    return RUN_TESTS(tests);
}
