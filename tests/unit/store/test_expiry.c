/* When readings of a lease's time to live prove that it has expired. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/clock.h"
#include "ncservice/etcd/expiry.h"

enum { LEASE = 7, RAFT_TERM = 3 };

/* A reading at `now`, of a lease of two seconds that ends at `end`. Returns when the next is due.
 */
static int64_t read_at(expiry *judge, int64_t now, int64_t end, int64_t raft_term) {
    lease_reading reading = {LEASE, raft_term, (end - now) / SECOND, 2, now, now + MILLISECOND};
    return reading.answered + expiry_note(judge, &reading);
}

static int64_t proven_at(expiry *judge, int64_t now, int64_t end, int64_t raft_term) {
    for (; now < end + SECOND; now = read_at(judge, now, end, raft_term))
        if (expiry_is_proven(judge, LEASE, raft_term)) return judge->last.asked;
    return NEVER;
}

static void the_proof_comes_just_after_the_end(void **state) {
    (void)state;
    for (int64_t end = 2 * SECOND; end < 5 * SECOND; end += 7 * MILLISECOND) {
        expiry judge = {0};
        assert_in_range(proven_at(&judge, 0, end, RAFT_TERM), end, end + 150 * MILLISECOND);
        assert_false(expiry_is_proven(&judge, LEASE + 1, RAFT_TERM));
        assert_false(expiry_is_proven(&judge, LEASE, RAFT_TERM + 1));
    }
}

static void a_renewal_is_not_missed_between_two_readings(void **state) {
    (void)state;
    for (int64_t gap = 100 * MILLISECOND; gap < 2 * SECOND; gap += 10 * MILLISECOND) {
        expiry judge = {0};
        read_at(&judge, 0, 500 * MILLISECOND, RAFT_TERM);
        int64_t end = 2 * SECOND + MILLISECOND;
        assert_true(proven_at(&judge, gap, end, RAFT_TERM) >= end);
    }
}

static void a_new_leader_of_etcd_starts_the_count_again(void **state) {
    (void)state;
    expiry judge = {0};
    read_at(&judge, 0, 100 * MILLISECOND, RAFT_TERM);
    int64_t end = 1400 * MILLISECOND;
    assert_true(proven_at(&judge, 500 * MILLISECOND, end, RAFT_TERM + 1) >= end);
}

static void failed_calls_prove_nothing(void **state) {
    (void)state;
    expiry judge = {0};
    for (int64_t now = 0; now < 3 * SECOND; now += 100 * MILLISECOND) {
        expiry_note(&judge, &(lease_reading){.lease_id = LEASE, .asked = now, .answered = now});
        assert_false(expiry_is_proven(&judge, LEASE, 0));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_proof_comes_just_after_the_end),
        cmocka_unit_test(a_renewal_is_not_missed_between_two_readings),
        cmocka_unit_test(a_new_leader_of_etcd_starts_the_count_again),
        cmocka_unit_test(failed_calls_prove_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
