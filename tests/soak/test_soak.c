/* The soak: mixed traffic through random faults, held to the promises in history.h.
 *
 * It goes in rounds: some seconds of traffic and faults, then all is healed, drained and audited.
 * SOAK_TIME is how long it runs. SOAK_SEED fixes the cast and the dice, though not the timing.
 * SOAK_KEYS=no runs it without keys. */
#include "base/clock.h"
#include "base/units.h"
#include "tests/soak/audit.h"
#include "tests/soak/backups.h"
#include "tests/soak/cast.h"
#include "tests/soak/console.h"
#include "tests/soak/gauge.h"
#include "tests/soak/journal.h"
#include "tests/soak/reloads.h"
#include "tests/soak/rights.h"
#include "tests/soak/servers.h"
#include "tests/soak/steering.h"
#include "tests/soak/tally.h"
#include "tests/system/harness.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    ROUND_MS = 4000,
    TICK_MS = 20,
    TICKS_A_FAULT = 20,
    REPORT_MS = 60000,
    ROUND_LIMIT_SECONDS = 900,
    ROUNDS_AN_ABSENCE = 40,
};

/* Rounds take these themes in turn, so that even a short run has everything. */
typedef enum theme {
    OPERATOR,  /* an operator's actions, reloads and a backup, with no faults */
    FAIL_OVER, /* a fail-over, random faults, and half-open connections */
    FULL_DISK, /* a full disk, and random faults in which the mortal service only stops cleanly */
    DICE,      /* random faults alone */
    THEMES
} theme;

static struct {
    site *site;
    const char *folder;
    int64_t thaw_at[PEERS];
    int64_t start, length;
    theme theme;
} soak;

/* Each start renews the grace of dead consumers, whose places must get to lapse. */
static bool may_restart(void) {
    return (now_ms() - soak.start) / (2 * (int64_t)GRACE_MS) % 3 != 2;
}

/* Naming and the instances live through the second half, to be gauged. */
static bool is_first_half(void) {
    return now_ms() - soak.start < soak.length / 2;
}

static int pick_signal(void) {
    return pick(2) ? SIGTERM : SIGKILL;
}

/* Ends the faults that are due by then. */
static void heal(int64_t now) {
    servers_heal(now, may_restart() && soak.theme != FULL_DISK);
    for (size_t i = 0; i < PEERS; i++)
        if (now >= soak.thaw_at[i]) child_freeze(&peers[i].process, false);
}

static void wait_healed(void) {
    heal(NEVER);
    cast_tend();
    children_read(TICK_MS);
}

static void inject_fault(void) {
    int64_t until = now_ms() + (pick(2) ? pick(LONGEST_FAULT_MS) : pick(200));
    uint32_t kind = pick(14), victim = pick(PEERS);
    if (kind < 2) {
        if (may_restart())
            servers_kill(MORTAL, soak.theme == FULL_DISK ? SIGTERM : pick_signal(), until);
    } else if (kind < 3) {
        if (is_first_half()) servers_kill(NAMING, pick_signal(), until);
    } else if (kind < 4) {
        if (is_first_half() && may_restart())
            servers_kill(pick(2) ? REPLICATED : SECOND_INSTANCE, pick_signal(), until);
    } else if (kind < 7) {
        /* The last is Java, which is dear to start. */
        if (victim < STEADY_PEERS || (victim == PEERS - 1 && pick(4))) return;
        cast_end_peer(victim, SIGKILL);
        tally_add(KILLS, 1);
    } else if (kind < 11) {
        servers_break_connections((int)pick(NAMING), until);
    } else if (kind < 12) {
        servers_freeze((int)pick(SERVERS), until);
    } else {
        if (soak.thaw_at[victim] < until) soak.thaw_at[victim] = until;
        child_freeze(&peers[victim].process, true);
        tally_add(FREEZES, 1);
    }
}

static void tick(void) {
    heal(now_ms());
    cast_tend();
    if (pick(10) == 0) cast_close_one();
    if (pick(15) == 0) cast_suspend_one();
    if (pick(5) == 0) cast_revive_one();
    if (pick(50) == 0) cast_purge_one();
    if (pick(5) == 0) cast_run_script();
    if (pick(50) == 0) cast_publish(1 + pick(60), pick(32768)); /* soon more than --memory holds */
    if (pick(50) == 0) cast_publish(1 + pick(200), pick(64));
    for (int i = 0; i < 2; i++) cast_publish(1 + pick(4), pick(256));
    for (int64_t end = now_ms() + TICK_MS, now = 0; (now = now_ms()) < end;)
        children_read((int)(end - now));
}

static void tick_for(int64_t length_ms, bool faults) {
    for (int64_t end = now_ms() + length_ms; now_ms() < end; tick())
        if (faults && pick(TICKS_A_FAULT) == 0) inject_fault();
}

static void read_gauges(void) {
    servers_read_gauges();
    for (const peer *each = peers; each < peers + PEERS; each++) {
        if (!each->process.pid) continue;
        gauge_descriptors(&each->process);
        gauge_memory(&each->process);
    }
}

/* The active instance is ended, or else stays frozen until its lease has lapsed. */
static void fail_over(int number) {
    uint32_t terms = servers_terms();
    int active = servers_active_instance();
    bool ends = number < THEMES || (is_first_half() && pick(4));
    if (ends)
        servers_kill(active, number < THEMES ? SIGKILL : pick_signal(),
                     now_ms() + LONGEST_FAULT_MS);
    for (int64_t deadline = now_ms() + SOAK_PATIENCE_MS; servers_terms() == terms; tick()) {
        require(now_ms() < deadline);
        if (!ends) servers_freeze(active, now_ms() + 10 * (int64_t)TICK_MS);
    }
    tally_add(LAPSED_LEASES, !ends);
}

/* Faster than its consumer of newest values may take them, so that some are superseded. */
static void publish_burst(void) {
    const channel_history *channel = channel_with((int)pick(SERVICES), PATTERNS);
    console_reserve(channel);
    SOAK_AWAIT(tick, console_publish(seats_of(channel), 60));
    console_release(channel);
}

static void play(int number) {
    static int backed_up;
    if (soak.theme == OPERATOR) {
        if (number == 1) backed_up = (int)pick(SERVICES);
        publish_burst();
        steering_act();
        reloads_act(soak.site);
        backups_act(backed_up++ % SERVICES);
        return;
    }
    if (soak.theme == FAIL_OVER) {
        tick_for(ROUND_MS / 4, false);
        if (number < THEMES || may_restart()) fail_over(number);
        tick_for(ROUND_MS * 3 / 4, true);
        heal(NEVER);
        servers_leave_half_open((int)pick(NAMING));
        tick_for((int64_t)TICKS_A_FAULT * TICK_MS, false);
    } else if (soak.theme == FULL_DISK) {
        int64_t lasting_ms = pick(LONGEST_FAULT_MS);
        servers_fill_disk(tick, lasting_ms);
        tick_for(lasting_ms / 2, false);
        if (number < THEMES) servers_kill(MORTAL, SIGTERM, 0);
        tick_for(ROUND_MS - lasting_ms / 2, true);
    } else if (number % ROUNDS_AN_ABSENCE == 0) {
        /* A rare long one, in which a peer stays frozen until the services have given it up. */
        size_t victim = pick(PEERS);
        soak.thaw_at[victim] = now_ms() + ROUND_MS + GRACE_MS;
        child_freeze(&peers[victim].process, true);
        tick_for(ROUND_MS + GRACE_MS, false);
    } else {
        tick_for(ROUND_MS, true);
    }
}

/* A client may have been silent for a little while before the round began. One that does not settle
 * is a fault, and has to be audited later. */
static void settle(int64_t began, bool calm) {
    heal(NEVER);
    SOAK_AWAIT(wait_healed, servers_are_up());
    if (!audit_round(wait_healed, began + GRACE_MS * 3 / 4, calm))
        require(audit_round(wait_healed, began, false));
}

static void run_round(int number) {
    alarm(ROUND_LIMIT_SECONDS);
    int64_t began = now_ms();
    soak.theme = (theme)((number - 1) % THEMES);
    servers_shape_links();
    play(number);
    settle(began, soak.theme == OPERATOR);
    servers_close_half_open();
    read_gauges();
    journal_next_round();
}

static void report(int rounds) {
    history_totals sum = history_sum();
    printf("%" PRId64 " s, %d rounds: ", (now_ms() - soak.start) / 1000, rounds);
    tally_print();
    printf("; %" PRIu64 " accepted, %" PRIu64 " delivered, %" PRIu64 " redelivered, %" PRIu64
           " discarded, %" PRIu64 " gaps; %" PRIu64 " retried, %" PRIu64 " rejected, %" PRIu64
           " revived, %" PRIu64 " dead; %" PRIu64 " in pools, %" PRIu64 " by pattern, %" PRIu64
           " superseded, %" PRIu64 " notices, %" PRIu64 " replies, %" PRIu64 " not begun; %" PRIu64
           " queried, %" PRIu64 " whole answers; %zu faults\n",
           sum.accepted, sum.delivered, sum.redelivered, sum.discarded, sum.gaps, sum.retried,
           sum.rejected, sum.revived, sum.dead, sum.pooled, sum.by_pattern, sum.superseded,
           sum.notices, sum.replies, sum.not_begun, sum.queried, sum.whole_answers,
           journal_faults());
}

static void prepare(site *s) {
    const char *time = getenv("SOAK_TIME"), *given = getenv("SOAK_SEED"),
               *build = getenv("NCS_BUILD"), *keys = getenv("SOAK_KEYS");
    assert_ok(parse_duration(time && *time ? time : "30s", SECOND, &soak.length));
    soak.length /= MILLISECOND;
    uint64_t seed = given && *given ? strtoull(given, NULL, 10) : (uint64_t)clock_utc() % 1000003;
    pick_seed(seed);
    soak.site = s;
    soak.folder =
        mkdtemp(site_format(s, "%s/soak-%" PRIu64 "-XXXXXX", build ? build : "build", seed));
    require(soak.folder);
    printf("SOAK_SEED=%" PRIu64 "; the journal and the services' files are in %s\n", seed,
           soak.folder);
    journal_open(soak.folder);

    /* A heap of a fixed size, so that what grows is a leak. */
    setenv("JAVA_TOOL_OPTIONS",
           "-Xms24m -Xmx24m -XX:+AlwaysPreTouch -XX:+UseSerialGC -XX:TieredStopAtLevel=1 "
           "-XX:-UsePerfData",
           1);
    setenv("XDG_CACHE_HOME", s->folder, 1);
    setenv("NCS_TRANSPORT", "auto", 1);
    seats_create(s);
    rights_create(s, !keys || strcmp(keys, "no") != 0);
    cast_create();
    servers_create(s, soak.folder);
    console_create(s, tick);
    backups_create(s, soak.folder);
}

static void the_promises_hold_through_random_faults(site *s) {
    prepare(s);
    soak.start = now_ms();
    settle(soak.start, false);
    int rounds = 0;
    for (int64_t report_at = soak.start + REPORT_MS;
         rounds <= FULL_DISK || now_ms() < soak.start + soak.length;) {
        run_round(++rounds);
        if (now_ms() < report_at) continue;
        report(rounds);
        report_at += REPORT_MS;
    }
    for (size_t i = 0; i < PEERS; i++) cast_end_peer(i, 0);
    servers_stop();
    gauges_judge();
    tally_judge(rights_in_use());
    report(rounds);
    journal_close();
    if (journal_faults()) FAIL("%zu faults; see %s", journal_faults(), soak.folder);
    require(history_sum().audited > 0 && history_sum().delivered > 0);
    require(history_sum().retried > 0 && history_sum().rejected > 0);
    require(history_sum().by_pattern > 0 && history_sum().superseded > 0);
    require(history_sum().notices > 0 && history_sum().replies > 0);
    require(history_sum().queried > 0 && history_sum().pooled > 0);
    assert_int_equal(process_run(s, NULL, ARGS("rm", "-r", soak.folder)).status, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {SITE_TEST(the_promises_hold_through_random_faults)};
    return RUN_TESTS(tests);
}
