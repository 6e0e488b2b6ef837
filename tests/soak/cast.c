/* The soak's peers: what each is told, and what its answers mean for the history. */
#include "tests/soak/cast.h"

#include "tests/soak/journal.h"
#include "tests/soak/rights.h"
#include "tests/soak/tally.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* By default the C library gives threads arenas of their own, each of which keeps the most that it
 * ever held. As consumers' threads come and go, that looks like a leak for a long time. */
#define ALLOCATOR "GLIBC_TUNABLES=glibc.malloc.arena_max=1:glibc.malloc.mmap_threshold=16384"

static const char *const manner_names[] = {"sure",  "fallible", "batches", "explicit",
                                           "exact", "latest",   "watchdog"};

enum {
    MOST_OPENINGS = 1 << 20,
    FRAME_SIZE = 512 * 1024,
    MOST_REQUESTS = 16, /* in one order */
};

static const char *const verb_names[] = {"idle",  "connect", "open",    "publish",
                                         "flush", "drain",   "suspend", "resume",
                                         "close", "revive",  "purge",   "request"};

static opening *openings[MOST_OPENINGS];
static uint32_t opening_count;
static channel_history *last_purged; /* by the operating peer */

static void release(seat *at, bool cleanly) {
    opening *was = at->opening;
    at->opening = NULL;
    at->settled = false;
    if (!was) return;
    free(was->source.numbers);
    was->source.numbers = NULL;
    was->reader.closed_cleanly = cleanly;
    at->place->reader_died |= !cleanly;
    at->channel->reader_died |= !cleanly && at->role != SUPPLIER;
    tally_add(SHORT_LIVED_SUPPLIERS, at->short_lived && cleanly && was->source.count);
    if (at->role == PLAIN || at->role == REPLAY) history_forget(at->place);
}

static void take_answer(peer *self, bool done, uint32_t published) {
    seat *at = self->subject;
    verb answered = self->doing;
    self->doing = IDLE;
    if (answered == CONNECT) self->connected = done;
    tally_add(PURGES, answered == PURGE && done);
    if (answered == PURGE && done) history_purge_done(last_purged);
    if (!at || answered == IDLE) return;
    source *from = &at->opening->source;
    if (answered == OPEN && done) history_ready(at->place);
    if (answered == PUBLISH) history_withdraw(from, self->publishing - published);
    if (answered == FLUSH || answered == DRAIN) at->settled = done;
    if (answered == SUSPEND || answered == RESUME) {
        at->opening->reader.suspended = answered == SUSPEND;
        at->opening->reader.handled_while_suspended = 0;
        if (!done) journal_fault("promise 5", "%s could not %s", at->name, verb_names[answered]);
    }
    if (answered == CLOSE && done && from->told != from->count)
        journal_fault("promise 3", "%s closed with %u fates untold", at->name,
                      from->count - from->told);
    if (answered == CLOSE || (answered == OPEN && !done)) release(at, done);
    if (answered == PUBLISH && at->short_lived && !at->reserved) cast_tell(at, CLOSE);
}

static bool begins(const char *line, const char *word) {
    return strncmp(line, word, strlen(word)) == 0;
}

static bool take_request_line(const char *line, const uint64_t *numbers) {
    if (begins(line, "made "))
        history_request_made(numbers[0], (int64_t)numbers[1]);
    else if (begins(line, "begun "))
        history_request_begun(numbers[0], (int64_t)numbers[1]);
    else if (begins(line, "ended "))
        history_request_ended(numbers[0], (ncs_status)numbers[1], numbers[2]);
    else
        return false;
    return true;
}

/* A seat is held only to its own channel's events, of which requests are none. */
static bool concerns(const seat *at, const char *line) {
    if (at->channel->traits & COMMANDS) return false;
    return !at->place->by_pattern || strstr(line, at->channel->name);
}

static void take_line(child *running, const char *line) {
    uint64_t numbers[6] = {0};
    char *rest = strchrnul(line, ' ');
    for (size_t i = 0; i < 6; i++) numbers[i] = strtoull(rest, &rest, 10);
    if (begins(line, "done ") || begins(line, "failed ")) {
        take_answer((peer *)running, line[0] == 'd', (uint32_t)numbers[0]);
        return;
    }
    if (take_request_line(line, numbers)) return;
    opening *of = numbers[0] <= opening_count ? openings[numbers[0]] : NULL;
    if (of && !concerns(of->seat, line)) return;
    /* A close that timed out may leave a callback running. */
    if (!of || of->seat->opening != of) {
        if (!of || of->reader.closed_cleanly)
            journal_fault("promise 2", "%s said \"%s\" of nothing open", running->name, line);
    } else if (begins(line, "got ")) {
        history_delivery(&of->reader, (delivery){(uint32_t)numbers[1], numbers[2], numbers[3],
                                                 (try_outcome)numbers[4], numbers[5]});
    } else if (begins(line, "lost ")) {
        history_loss(of->seat->place, numbers[1]);
    } else if (begins(line, "notice ")) {
        require(numbers[2] && numbers[2] <= opening_count);
        history_notice(&of->reader, (ncs_supplier_change)numbers[1], &openings[numbers[2]]->source);
    } else if (begins(line, "outage ")) {
        of->source.had_outage = true;
    } else {
        history_fate(&of->source, (ncs_fate)numbers[1], numbers[2], numbers[3]);
    }
}

void cast_create(void) {
    for (peer *each = peers; each < peers + PEERS; each++) {
        each->process.on_line = take_line;
        each->process.environment[0] = rights_key_setting(each->process.name);
        each->process.environment[2] = ALLOCATOR;
    }
}

static void order(peer *self, verb doing, seat *subject, const char *line) {
    self->doing = doing;
    self->subject = subject;
    self->deadline = now_ms() + SOAK_PATIENCE_MS;
    child_send(&self->process, line);
}

static bool is_idle(const peer *self) {
    return self->connected && self->doing == IDLE && !self->process.frozen;
}

bool cast_is_free(const seat *at) {
    return is_idle(at->peer);
}

void cast_tell(seat *at, verb doing) {
    if (!cast_is_free(at) || !at->opening) return;
    char line[64];
    snprintf(line, sizeof line, "%s %u", verb_names[doing], at->opening->id);
    if (doing == RESUME) at->opening->reader.suspended = false;
    if (doing == CLOSE) at->opening->source.giving_up = true;
    order(at->peer, doing, at, line);
}

/* Half of the consumers in C share their peer's pool. Handlers overlap only where order is not
 * promised. */
static uint32_t pick_pool_cap(const seat *at) {
    if (!at->peer->in_c || at->role == SUPPLIER || pick(2)) return 0;
    return at->role == WORKER || at->role == RESPONDER ? 2 : 1;
}

static void open_seat(seat *at) {
    opening *made = calloc(1, sizeof *made);
    require(made && opening_count + 1 < MOST_OPENINGS);
    uint32_t id = ++opening_count;
    *made = (opening){id,
                      at,
                      {at->channel, id, .seat = (uint32_t)(at - seats) % SEATS_A_CHANNEL},
                      {.place = at->place, .manner = at->manner, .pool_cap = pick_pool_cap(at)}};
    at->opening = openings[id] = made;
    char line[200];
    if (at->role == SUPPLIER)
        snprintf(line, sizeof line, "supply %u %s", id, at->channel->name);
    else
        snprintf(line, sizeof line, "consume %u %s %s %s %s %s %" PRIu64 " %u", id,
                 at->channel->name, role_names[at->role], at->name,
                 at->place->filtered ? "some" : "all", manner_names[at->manner],
                 at->manner == EXACT ? at->place->position : 0, made->reader.pool_cap);
    if (at->place->by_pattern)
        snprintf(strchr(line, '\0'), sizeof line - strlen(line), " *%s",
                 strchr(at->channel->name, '_'));
    order(at->peer, OPEN, at, line);
}

void cast_end_peer(size_t index, int signal_number) {
    peer *self = &peers[index];
    child_end(&self->process, signal_number);
    self->connected = false;
    self->doing = IDLE;
    for (seat *at = seats; at < seats + SEATS; at++)
        if (at->peer == self) release(at, false);
}

void cast_tend(void) {
    for (size_t i = 0; i < PEERS; i++) {
        peer *self = &peers[i];
        if (self->process.frozen) self->deadline = now_ms() + SOAK_PATIENCE_MS;
        bool hangs = self->doing != IDLE && now_ms() > self->deadline;
        if (hangs)
            journal_fault("promise 7", "%s does not return from %s", self->process.name,
                          verb_names[self->doing]);
        if (hangs || child_died(&self->process)) cast_end_peer(i, SIGKILL);
        if (!self->process.pid) {
            /* Over TCP it goes through the relays, and otherwise past them. */
            bool tcp = self->starts++ || i < STEADY_PEERS ? pick(2) : i % 2;
            self->process.environment[1] = tcp ? "NCS_TRANSPORT=tcp" : "NCS_TRANSPORT=auto";
            child_start(&self->process, ARGS(self->program));
        }
        if (!self->connected && self->doing == IDLE) order(self, CONNECT, NULL, "connect 0");
    }
    /* From a new start each time, so that one dead service does not keep a peer from the other. */
    static size_t start;
    start += SEATS / 2 + 1;
    for (size_t i = 0; i < SEATS; i++) {
        seat *at = &seats[(start + i) % SEATS];
        if (!at->opening && !at->reserved && cast_is_free(at)) open_seat(at);
    }
}

static void make_requests(seat *at, uint32_t count) {
    char line[64];
    uint32_t first = history_request(&at->opening->source, count);
    snprintf(line, sizeof line, "request %u %u %u %u", at->opening->id, first, count,
             20U << pick(7));
    order(at->peer, REQUEST, at, line);
}

void cast_publish_at(seat *at, uint32_t count, uint32_t size) {
    if (!cast_is_free(at) || !at->opening) return;
    if (at->channel->traits & COMMANDS) {
        make_requests(at, count < MOST_REQUESTS ? count : MOST_REQUESTS);
        return;
    }
    if (at->channel->traits & FRAMES && count <= 2 && pick(4) == 0) size += FRAME_SIZE;
    char line[64];
    snprintf(line, sizeof line, "publish %u %u %u %u", at->opening->id,
             history_publish(&at->opening->source, count), count, size);
    at->peer->publishing = count;
    order(at->peer, PUBLISH, at, line);
}

void cast_publish(uint32_t count, uint32_t size) {
    seat *at = seats_of(&channels[pick(CHANNELS)]) + pick(SUPPLIERS_A_CHANNEL);
    if (!at->reserved) cast_publish_at(at, count, size);
}

void cast_run_script(void) {
    seat *at = seats_of(channel_with((int)pick(SERVICES), SCRIPTS)) + SUPPLIERS_A_CHANNEL - 1;
    if (!at->reserved) cast_publish_at(at, 1 + pick(2), pick(256));
}

void cast_close_one(void) {
    seat *at = &seats[pick(SEATS)];
    if (!at->reserved) cast_tell(at, CLOSE);
}

void cast_suspend_one(void) {
    seat *at = &seats[pick(SEATS)];
    if (at->role != SUPPLIER && !at->reserved) cast_tell(at, SUSPEND);
}

static bool operate(verb doing, const channel_history *channel) {
    peer *acting = &peers[OPERATING_PEER];
    if (!is_idle(acting) || seats_of(channel)->reserved) return false;
    char line[64];
    snprintf(line, sizeof line, "%s 0 %s", verb_names[doing], channel->name);
    order(acting, doing, NULL, line);
    return true;
}

void cast_revive_one(void) {
    const seat *at = &seats[pick(SEATS)];
    if (at->manner != SURE && at->manner < LATEST) operate(REVIVE, at->channel);
}

/* The channels of scripts keep a backlog for the backups to hold. */
void cast_purge_one(void) {
    const seat *at = &seats[pick(SEATS)];
    if (at->channel->traits & (RETAINS | PATTERNS | COMMANDS | TUNED | GROUP | SCRIPTS)) return;
    if (!operate(PURGE, at->channel)) return;
    last_purged = at->channel;
    history_purged(at->channel);
}
