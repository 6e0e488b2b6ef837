/* How a failure travels in a response. */
#include "base/status.h"
#include "schemas/frame.h"
#include "tests/unit/unit.h"

static void a_failure_arrives_with_its_reason(void **state) {
    (void)state;
    error_set("the reason");
    Ncs__Response sent = response_with(1, 0, NCS_BUSY);
    blob *frame = frame_from_response(&sent);
    Ncs__Response *arrived = frame_to_response(frame);
    error_set("an earlier error");
    assert_int_equal(response_status(arrived), NCS_BUSY);
    assert_string_equal(ncs_last_error(), "the reason");
    ncs__response__free_unpacked(arrived, NULL);
    blob_release(frame);
}

static void a_failure_without_a_reason_still_has_a_text(void **state) {
    (void)state;
    Ncs__Response arrived = NCS__RESPONSE__INIT;
    arrived.status = NCS_BUSY;
    assert_int_equal(response_status(&arrived), NCS_BUSY);
    assert_string_equal(ncs_last_error(), "the daemon answered with NCS_BUSY, and gave no reason");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failure_arrives_with_its_reason),
        cmocka_unit_test(a_failure_without_a_reason_still_has_a_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
