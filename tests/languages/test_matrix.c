/* Each of C, C++, Python and Java supplies each of the four, through a restart of the service.
 *
 * A peer is a program with a supplier and a consumer on channel "matrix", both named for its
 * language. The consumer has the filter `$.wanted == TRUE`. For each line "FIRST LAST" on its input
 * the peer publishes those events of matrix.proto, flushes, and prints "sent LAST". It compares
 * each event that it gets with one that it builds itself, and prints "got SUPPLIER N" or "bad
 * SUPPLIER N". It exits at the end of its input. */
#include "tests/system/harness.h"

#include <stdlib.h>
#include <string.h>

/* The first and the last round end on a wanted event, which shows that all before it has come. */
enum { LANGUAGES = 4, ROUND = 500, ROUNDS = 4 };

static const char *const languages[LANGUAGES] = {"c", "cpp", "python", "java"};

static void start_round(site *s, process **peers, int round) {
    for (int i = 0; i < LANGUAGES; i++)
        process_write(peers[i], site_format(s, "%d %d\n", (round - 1) * ROUND + 1, round * ROUND));
}

static void await_sent(site *s, process **peers, int round) {
    for (int i = 0; i < LANGUAGES; i++)
        process_await_out(peers[i], site_format(s, "sent %d\n", round * ROUND));
}

static void await_got(site *s, process **peers, int round) {
    for (int to = 0; to < LANGUAGES; to++)
        for (int from = 0; from < LANGUAGES; from++)
            process_await_out(peers[to],
                              site_format(s, " %s %d\n", languages[from], round * ROUND));
}

static void expect_each_wanted_event_once(site *s, process *peer, const char *to,
                                          const char *from) {
    const char *start = site_format(s, "got %s ", from);
    long wanted = 1;
    for (const char *at = process_out(peer); (at = strstr(at, start));) {
        at += strlen(start);
        long got = strtol(at, NULL, 10);
        if (got != wanted) FAIL("%s got event %ld from %s, not %ld", to, got, from, wanted);
        wanted += wanted % 3 == 2 ? 2 : 1;
    }
    if (wanted <= ROUNDS * ROUND) FAIL("%s never got event %ld from %s", to, wanted, from);
}

static void each_language_supplies_each_through_a_restart(site *s) {
    site_configure(s, "matrix", "EventReliability: Persistent\n");
    site_start_naming(s, NULL);
    site_start_service(s, ARGS("--grace", "2min"));
    const char *build = getenv("NCS_BUILD");
    process *peers[LANGUAGES];
    for (int i = 0; i < LANGUAGES; i++)
        peers[i] = process_start(s, ARGS(site_format(s, "%s/tests/languages/peer-%s",
                                                     build ? build : "build", languages[i])));
    for (int i = 0; i < LANGUAGES; i++) process_await_ready(peers[i]);

    start_round(s, peers, 1);
    await_got(s, peers, 1);
    /* The service dies with this round accepted, however much of it was delivered. */
    start_round(s, peers, 2);
    await_sent(s, peers, 2);
    process_kill(s->service);
    start_round(s, peers, 3);
    site_restart_service(s);
    await_sent(s, peers, 3);
    start_round(s, peers, 4);
    await_sent(s, peers, 4);
    await_got(s, peers, 4);

    for (int to = 0; to < LANGUAGES; to++) {
        process_close_input(peers[to]);
        assert_int_equal(process_wait(peers[to]), 0);
        const char *bad = strstr(process_out(peers[to]), "bad ");
        if (bad) FAIL("%s printed \"%.*s\"", languages[to], (int)strcspn(bad, "\n"), bad);
        for (int from = 0; from < LANGUAGES; from++)
            expect_each_wanted_event_once(s, peers[to], languages[to], languages[from]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {SITE_TEST(each_language_supplies_each_through_a_restart)};
    return RUN_TESTS(tests);
}
