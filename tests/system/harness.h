/* All that a system test needs. A test program looks like this:
 *
 *     static void a_new_site_has_no_names(site *s) {
 *         site_start(s);
 *         assert_int_equal(json_array_size(site_names(s)), 0);
 *     }
 *
 *     int main(void) {
 *         const struct CMUnitTest tests[] = {SITE_TEST(a_new_site_has_no_names)};
 *         return RUN_TESTS(tests);
 *     }
 *
 * EVERY_SITE_TEST runs a test twice: against the daemons, and against local channels.
 *
 * Tests run from the root of the checkout. NCS_BUILD names the build folder (build), and NCS_TEST
 * selects tests by name, with * wildcards. NCS_TEST_TRANSPORT is the clients' NCS_TRANSPORT. Unless
 * it says otherwise, a function of the harness is for the main thread, and fails the test when it
 * cannot do its job. */
#ifndef TESTS_SYSTEM_HARNESS_H
#define TESTS_SYSTEM_HARNESS_H

#include "tests/system/check.h"
#include "tests/system/process.h"
#include "tests/system/recorder.h"
#include "tests/system/report.h"
#include "tests/system/site.h"
#include "tests/system/task.h"
#include "tests/system/traffic.h"

#endif
