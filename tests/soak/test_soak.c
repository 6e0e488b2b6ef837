/* The soak: mixed traffic through random faults, held to the promises in history.h.
 *
 * It goes in rounds: some seconds of traffic and faults, then all is healed, drained and audited.
 * SOAK_TIME is how long it runs. SOAK_SEED fixes the cast and the dice, though not the timing. */
#include "base/clock.h"
#include "base/units.h"
#include "tests/soak/cast.h"
#include "tests/soak/gauge.h"
#include "tests/soak/history.h"
#include "tests/soak/journal.h"
#include "tests/system/harness.h"
#include "tests/system/relay.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define GRACE "20s" /* also the client timeout */
#define MEMORY "2M"
enum {
    GRACE_MS = 20000,
    /* The budget, and the program with its SQLite caches and connections. */
    MOST_SERVICE_MEMORY = (2 + 46) << 20,
    ROUND_MS = 4000,
    ROUNDS_A_HALF_OPEN = 4,
    TICK_MS = 20,
    TICKS_A_FAULT = 20,
    LONGEST_FAULT_MS = 2500,
    REPORT_MS = 60000,
    ROUND_LIMIT_SECONDS = 900,
};

typedef struct server {
    child process;
    const char *endpoints[2], *front; /* naming has only the first */
    relay *relay;
    int64_t heal_at, mend_at; /* for the process, and for the relay if that is not 0 */
} server;

enum { NAMING = SERVICES, SERVERS };

static struct {
    site *site;
    const char *folder;
    server servers[SERVERS];
    int64_t thaw_at[PEERS];
    int64_t start, length;
    size_t kills, freezes, cuts, half_opens;
} soak = {.servers = {
              {.process.name = "steady"}, {.process.name = "mortal"}, {.process.name = "naming"}}};

static void start_server(server *self) {
    site *s = soak.site;
    if (!self->relay) {
        child_start(&self->process,
                    ARGS("bin/ncnaming", "--listen", s->naming_endpoint, "--cdb", s->cdb));
        return;
    }
    /* Now and then it comes back where its clients have to ask naming for it. */
    bool moves = self == &soak.servers[MORTAL] && pick(3) == 0;
    child_start(&self->process,
                ARGS("bin/ncservice", "--name", self->process.name, "--listen",
                     self->endpoints[moves], "--advertise",
                     moves ? self->endpoints[1] : self->front, "--naming", s->naming_endpoint,
                     "--cdb", s->cdb, "--data", soak.folder, "--memory", MEMORY, "--disk", "512M",
                     "--grace", GRACE, "--client-timeout", GRACE));
}

static void end_server(int index, int signal_number) {
    child_end(&soak.servers[index].process, signal_number);
    if (index != NAMING) cast_note_grace(index, now_ms() + 2 * LONGEST_FAULT_MS + GRACE_MS);
    if (index != NAMING && signal_number != SIGTERM) cast_service_died(index);
}

/* Each start renews the grace of dead consumers, whose places must get to lapse. */
static bool may_kill_mortal(void) {
    return (now_ms() - soak.start) / (2 * (int64_t)GRACE_MS) % 3 != 2;
}

static void kill_server(int index, int64_t until) {
    child *running = &soak.servers[index].process;
    /* Until it is ready, it may not have its signal handlers. */
    end_server(index, running->ready && pick(2) ? SIGTERM : SIGKILL);
    soak.servers[index].heal_at = until;
    soak.kills++;
}

/* Ends the faults that are due by then. */
static void heal(int64_t now) {
    for (int i = 0; i < SERVERS; i++) {
        server *self = &soak.servers[i];
        if (child_died(&self->process)) end_server(i, SIGKILL);
        if (now >= self->heal_at) child_freeze(&self->process, false);
        if (now >= self->heal_at && !self->process.pid) start_server(self);
        if (self->mend_at && now >= self->mend_at) {
            /* With what was dropped unanswered, which a kill alone would seldom catch. */
            if (i == MORTAL && may_kill_mortal() && pick(2)) kill_server(i, 0);
            journal_note("CUT %s", self->process.name);
            relay_cut(self->relay, RELAY_PASS);
            self->mend_at = 0;
        }
    }
    for (size_t i = 0; i < PEERS; i++)
        if (now >= soak.thaw_at[i]) child_freeze(cast_peer(i), false);
}

static void wait_healed(void) {
    heal(NEVER);
    cast_tend();
    children_read(TICK_MS);
}

static void break_connections(server *self, int64_t until) {
    static const char *const modes[] = {"CUT", "DROP TO", "DROP FROM", "REFUSE"};
    if (self->mend_at) return;
    relay_mode mode = (relay_mode)pick(4);
    journal_note("%s %s", modes[mode], self->process.name);
    if (mode == RELAY_PASS || mode == RELAY_REFUSE)
        relay_cut(self->relay, mode);
    else
        relay_set(self->relay, mode);
    if (mode != RELAY_PASS) self->mend_at = until;
    soak.cuts++;
}

static void inject_fault(void) {
    int64_t age = now_ms() - soak.start;
    int64_t until = now_ms() + (pick(2) ? pick(LONGEST_FAULT_MS) : pick(200));
    uint32_t kind = pick(12), victim = pick(PEERS);
    server *any = &soak.servers[pick(SERVERS)];
    if (kind < 2) {
        if (may_kill_mortal()) kill_server(MORTAL, until);
    } else if (kind < 3) {
        /* It lives through the second half, to be gauged. */
        if (age < soak.length / 2) kill_server(NAMING, until);
    } else if (kind < 6) {
        /* The last is Java, which is dear to start. */
        if (victim < STEADY_PEERS || (victim == PEERS - 1 && pick(4))) return;
        cast_end_peer(victim, SIGKILL);
        soak.kills++;
    } else if (kind < 9) {
        break_connections(&soak.servers[pick(SERVICES)], until);
    } else {
        bool of_server = kind == 9;
        int64_t *end = of_server ? &any->heal_at : &soak.thaw_at[victim];
        if (*end < until) *end = until;
        child_freeze(of_server ? &any->process : cast_peer(victim), true);
        soak.freezes++;
    }
}

static void tick(bool faults) {
    heal(now_ms());
    cast_tend();
    if (faults && pick(TICKS_A_FAULT) == 0) inject_fault();
    if (pick(10) == 0) cast_close_one();
    if (pick(15) == 0) cast_suspend_one();
    if (pick(5) == 0) cast_revive_one();
    if (pick(50) == 0) cast_publish(1 + pick(60), pick(32768)); /* soon more than MEMORY holds */
    if (pick(50) == 0) cast_publish(1 + pick(200), pick(64));
    for (int i = 0; i < 2; i++) cast_publish(1 + pick(4), pick(256));
    for (int64_t end = now_ms() + TICK_MS, now = 0; (now = now_ms()) < end;)
        children_read((int)(end - now));
}

static void read_gauges(void) {
    for (int i = 0; i < SERVERS + PEERS; i++) {
        child *running = i < SERVERS ? &soak.servers[i].process : cast_peer((size_t)i - SERVERS);
        if (!running->pid) continue;
        gauge_descriptors(running);
        uint64_t memory = gauge_memory(running);
        if (i >= SERVICES) continue;
        gauge_disk(running->name, soak.folder);
        if (memory > MOST_SERVICE_MEMORY)
            journal_fault("promise 4", "%s takes %s", running->name, format_size(memory).text);
    }
}

/* In half of the rounds a service is behind a link with delay and a limited rate. */
static void shape_links(void) {
    for (int i = 0; i < SERVICES; i++) {
        server *self = &soak.servers[i];
        bool slow = pick(2);
        int delay_ms = slow ? (int)pick(30) : 0, rate = slow ? 200000 << pick(5) : 0;
        journal_note("LINK %s %d ms %d B/s", self->process.name, delay_ms, rate);
        relay_shape(self->relay, delay_ms, rate);
    }
}

/* Nothing mends this: the clients must find out by themselves before the round can settle. */
static void leave_half_open(server *self) {
    journal_note("HALF-OPEN %s", self->process.name);
    relay_forget(self->relay);
    soak.half_opens++;
}

static void run_round(int number) {
    alarm(ROUND_LIMIT_SECONDS);
    int64_t start = now_ms(), end = start + ROUND_MS;
    /* A rare long one, in which a peer stays frozen until the services have given it up. */
    bool absence = number % 40 == 0;
    if (absence) {
        size_t victim = pick(PEERS);
        end = soak.thaw_at[victim] = end + GRACE_MS;
        child_freeze(cast_peer(victim), true);
    }
    shape_links();
    while (now_ms() < end) tick(!absence);
    heal(NEVER);
    if (!absence && number % ROUNDS_A_HALF_OPEN == 2) {
        leave_half_open(&soak.servers[pick(SERVICES)]);
        for (int i = 0; i < TICKS_A_FAULT; i++) tick(false);
    }
    /* A client may have been silent for a little while before the round. */
    cast_settle(wait_healed, start + GRACE_MS * 3 / 4);
    for (int i = 0; i < SERVICES; i++) relay_close_forgotten(soak.servers[i].relay);
    read_gauges();
    journal_next_round();
}

static void report(int rounds) {
    history_totals sum = history_sum();
    printf("%" PRId64 " s, %d rounds: %zu kills, %zu freezes, %zu cuts, %zu half-open; %" PRIu64
           " accepted, %" PRIu64 " delivered, %" PRIu64 " redelivered, %" PRIu64
           " discarded, %" PRIu64 " gaps; %" PRIu64 " retried, %" PRIu64 " rejected, %" PRIu64
           " revived, %" PRIu64 " dead; %" PRIu64 " by pattern, %" PRIu64 " superseded, %" PRIu64
           " notices, %" PRIu64 " replies, %" PRIu64 " not begun; %" PRIu64 " queried, %" PRIu64
           " whole answers; %zu faults\n",
           (now_ms() - soak.start) / 1000, rounds, soak.kills, soak.freezes, soak.cuts,
           soak.half_opens, sum.accepted, sum.delivered, sum.redelivered, sum.discarded, sum.gaps,
           sum.retried, sum.rejected, sum.revived, sum.dead, sum.by_pattern, sum.superseded,
           sum.notices, sum.replies, sum.not_begun, sum.queried, sum.whole_answers,
           journal_faults());
}

static void prepare(site *s) {
    const char *time = getenv("SOAK_TIME"), *given = getenv("SOAK_SEED"),
               *build = getenv("NCS_BUILD");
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
    cast_create(s);
    for (int i = 0; i < SERVERS; i++) {
        server *self = &soak.servers[i];
        child_adopt(s, &self->process);
        if (i == NAMING) continue;
        for (size_t each = 0; each < 2; each++) self->endpoints[each] = site_reserve_endpoint(s);
        self->front = site_reserve_endpoint(s);
        self->relay = relay_start(s, self->front, self->endpoints[0]);
    }
}

static void the_promises_hold_through_random_faults(site *s) {
    prepare(s);
    soak.start = now_ms();
    cast_settle(wait_healed, soak.start + GRACE_MS);
    int rounds = 0;
    for (int64_t report_at = soak.start + REPORT_MS;
         !rounds || now_ms() < soak.start + soak.length;) {
        run_round(++rounds);
        if (now_ms() < report_at) continue;
        report(rounds);
        report_at += REPORT_MS;
    }
    for (size_t i = 0; i < PEERS; i++) cast_end_peer(i, 0);
    for (int i = 0; i < SERVERS; i++)
        end_server(i, soak.servers[i].process.ready ? SIGTERM : SIGKILL);
    gauges_judge();
    report(rounds);
    journal_close();
    if (journal_faults()) FAIL("%zu faults; see %s", journal_faults(), soak.folder);
    require(history_sum().audited > 0 && history_sum().delivered > 0);
    require(history_sum().retried > 0 && history_sum().rejected > 0);
    require(history_sum().by_pattern > 0 && history_sum().superseded > 0);
    require(history_sum().notices > 0 && history_sum().replies > 0);
    require(history_sum().queried > 0);
    assert_int_equal(process_run(s, NULL, ARGS("rm", "-r", soak.folder)).status, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {SITE_TEST(the_promises_hold_through_random_faults)};
    return RUN_TESTS(tests);
}
