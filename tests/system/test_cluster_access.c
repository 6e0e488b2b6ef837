/* What keys hold through a fail-over. */
#include "tests/system/cli.h"
#include "tests/system/cluster.h"
#include "tests/system/keys.h"

static void a_durable_name_stays_with_its_key(site *s) {
    GRANT(s, "first", "Subscribe: c", "second", "Subscribe: c");
    site_configure(s, "c", "EventReliability: Persistent\n");
    cluster *c = cluster_new(s, site_start_etcd(s), ARGS(KEY_FLAGS(s, "service")));
    keys_start_naming(s);
    for (size_t i = 0; i < INSTANCES; i++) cluster_start_instance(c, i);
    assert_int_equal(process_stop(start_sub(s, "c", "--durable=d", KEY_FLAGS(s, "first"))), 0);

    assert_int_equal(process_stop(c->instances[cluster_active(c)]), 0);
    assert_refused(s, 1, "belongs to key \"first\"", "sub", "c", "--durable=d", "--wait=60s",
                   KEY_FLAGS(s, "second"));
    assert_int_equal(process_stop(start_sub(s, "c", "--durable=d", KEY_FLAGS(s, "first"))), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {SITE_TEST(a_durable_name_stays_with_its_key)};
    return RUN_TESTS(tests);
}
