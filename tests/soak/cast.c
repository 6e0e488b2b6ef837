/* The soak's channels and peers: what each is told, and what its answers mean for the history. */
#include "tests/soak/cast.h"

#include "tests/soak/history.h"
#include "tests/soak/journal.h"
#include "tests/soak/retained.h"

#include <inttypes.h>
#include <jansson.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define STORED "EventReliability: Persistent\n"
#define GROUPED "Groups: {crew: {MaxDeliveries: 0}}\n"

typedef enum role { SUPPLIER, PLAIN, REPLAY, DURABLE, WORKER, RESPONDER } role;
static const char *const role_names[] = {"supplier", "plain",  "replay",
                                         "durable",  "worker", "responder"};
static const char *const manner_names[] = {"sure",  "fallible", "batches", "explicit",
                                           "exact", "latest",   "watchdog"};

/* The peers that are written in C. The first is also the operator. */
static const size_t c_peers[] = {0, 4, 5};

enum { CONSUMERS_A_CHANNEL = 3, SEATS_A_CHANNEL = SUPPLIERS_A_CHANNEL + CONSUMERS_A_CHANNEL };

static const struct channel_kind {
    const char *name, *settings;
    unsigned traits;
    role consumers[CONSUMERS_A_CHANNEL];
    manner manners[CONSUMERS_A_CHANNEL];
} kinds[] = {
    {"plain", "KeepLast: true\n", 0, {PLAIN, PLAIN, PLAIN}, {SURE}},
    {"known",
     "ConnectionReliability: Persistent\n",
     0,
     {PLAIN, DURABLE, DURABLE},
     {SURE, FALLIBLE, BATCHES}},
    {"archive",
     STORED "Retention: 3s\n",
     PERSISTENT | RETAINS,
     {REPLAY, DURABLE, DURABLE},
     {SURE, EXACT, FALLIBLE}},
    /* It retains more than a round, so that a query for the round must lack nothing. */
    {"annals", STORED "Retention: 15s\n", PERSISTENT | RETAINS, {REPLAY, DURABLE, DURABLE}, {SURE}},
    {"recent",
     STORED "RetentionBytes: 256K\n",
     PERSISTENT | RETAINS,
     {REPLAY, DURABLE, DURABLE},
     {SURE, FALLIBLE, BATCHES}},
    {"limited", "MaxEventsPerConsumer: 20\n", DISCARDS, {PLAIN, PLAIN, PLAIN}, {SURE}},
    {"capped",
     STORED "MaxEventsPerConsumer: 20\nDiscardPolicy: LifoOrder\n",
     PERSISTENT | DISCARDS,
     {PLAIN, DURABLE, DURABLE},
     {SURE, SURE, FALLIBLE}},
    {"shed",
     "MaxQueueLength: 40\nRejectNewEvents: false\nDiscardPolicy: PriorityOrder\n",
     DISCARDS,
     {PLAIN, PLAIN, PLAIN},
     {SURE}},
    /* A plain consumer that died would hold its suppliers back for the grace period. */
    {"held",
     STORED "MaxQueueLength: 30\n",
     PERSISTENT | HOLDS_BACK,
     {DURABLE, DURABLE, DURABLE},
     {FALLIBLE, BATCHES, EXPLICIT}},
    {"urgent", "OrderPolicy: PriorityOrder\n", REORDERS, {PLAIN, PLAIN, PLAIN}, {SURE}},
    {"alarms",
     STORED "OrderPolicy: PriorityOrder\n",
     PERSISTENT | REORDERS,
     {PLAIN, PLAIN, DURABLE},
     {SURE, SURE, FALLIBLE}},
    {"brief", "Timeout: 300ms\n", DISCARDS, {PLAIN, PLAIN, PLAIN}, {SURE}},
    {"paced", "MaximumBatchSize: 10\nPacingInterval: 100ms\n", 0, {PLAIN, PLAIN, PLAIN}, {SURE}},
    {"jobs", STORED GROUPED, PERSISTENT, {WORKER, WORKER, PLAIN}, {FALLIBLE, EXPLICIT}},
    {"camera",
     "ConnectionReliability: Persistent\n",
     FRAMES,
     {PLAIN, PLAIN, DURABLE},
     {SURE, SURE, FALLIBLE}},
    {"chores", GROUPED, 0, {WORKER, WORKER, PLAIN}, {BATCHES, FALLIBLE}},
    {"status", "", PATTERNS, {PLAIN, PLAIN, PLAIN}, {SURE, LATEST, WATCHDOG}},
    {"logbook", STORED, PERSISTENT | PATTERNS, {DURABLE, DURABLE, PLAIN}, {SURE, LATEST, WATCHDOG}},
    {"orders", "", COMMANDS, {RESPONDER, RESPONDER, RESPONDER}, {SURE}},
};

enum {
    KINDS = sizeof kinds / sizeof *kinds,
    CHANNELS = SERVICES * KINDS,
    SEATS = CHANNELS * SEATS_A_CHANNEL,
    MOST_OPENINGS = 1 << 20,
    FRAME_SIZE = 512 * 1024,
    MOST_REQUESTS = 16, /* in one order */
};

typedef enum verb {
    IDLE,
    CONNECT,
    OPEN,
    PUBLISH,
    FLUSH,
    DRAIN,
    SUSPEND,
    RESUME,
    CLOSE,
    REVIVE,
    REQUEST
} verb;
static const char *const verb_names[] = {"idle",  "connect", "open",    "publish",
                                         "flush", "drain",   "suspend", "resume",
                                         "close", "revive",  "request"};

/* A supplier or consumer that a peer opens whenever it has not. */
typedef struct seat {
    struct peer *peer;
    channel_history *channel;
    role role;
    manner manner;
    const char *name;
    place own_place, *place;
    struct opening *opening;
    bool settled;
} seat;

typedef struct opening {
    uint32_t id;
    seat *seat;
    source source;
    reader reader;
} opening;

typedef struct peer {
    child process; /* first, as its callback is given this */
    const char *program;
    bool connected;
    verb doing;
    seat *subject;
    uint32_t publishing;
    int64_t deadline;
} peer;

static channel_history channels[CHANNELS];
static seat seats[SEATS];
static peer peers[PEERS];
static opening *openings[MOST_OPENINGS];
static uint32_t opening_count;
static int64_t grace_over_at[SERVICES];
static unsigned short random_state[3];

void pick_seed(uint64_t seed) {
    memcpy(random_state, &(uint64_t){seed * 0x9e3779b97f4a7c15}, sizeof random_state);
}

uint32_t pick(size_t limit) {
    return (uint32_t)(erand48(random_state) * (double)limit);
}

static void release(seat *at, bool cleanly) {
    opening *was = at->opening;
    at->opening = NULL;
    at->settled = false;
    if (!was) return;
    free(was->source.numbers);
    was->source.numbers = NULL;
    was->reader.closed_cleanly = cleanly;
    at->place->reader_died |= !cleanly;
    if (at->role != PLAIN && at->role != REPLAY) return;
    free(at->place->sightings);
    *at->place = (place){at->channel, at->name, .filtered = at->place->filtered,
                         .by_pattern = at->place->by_pattern, .latest = at->place->latest};
}

static void take_answer(peer *self, bool done, uint32_t published) {
    seat *at = self->subject;
    verb answered = self->doing;
    self->doing = IDLE;
    if (answered == CONNECT) self->connected = done;
    if (answered == CONNECT || answered == REVIVE || answered == IDLE) return;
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

static void create_channel(site *s, size_t index) {
    const struct channel_kind *kind = &kinds[index % KINDS];
    channel_history *channel = &channels[index];
    channel->name =
        site_format(s, "%s_%s", index / KINDS == STEADY ? "steady" : "mortal", kind->name);
    channel->traits = kind->traits;
    site_configure(s, channel->name, kind->settings);
    for (size_t i = 0; i < SEATS_A_CHANNEL; i++) {
        seat *at = &seats[index * SEATS_A_CHANNEL + i];
        at->manner = i < SUPPLIERS_A_CHANNEL ? SURE : kind->manners[i - SUPPLIERS_A_CHANNEL];
        bool has_frames = kind->traits & FRAMES;
        bool needs_c = at->manner > FALLIBLE || kind->traits & (PATTERNS | COMMANDS) ||
                       (has_frames && i < SUPPLIERS_A_CHANNEL);
        at->peer = &peers[needs_c ? c_peers[pick(sizeof c_peers / sizeof *c_peers)] : pick(PEERS)];
        at->channel = channel;
        at->role = i < SUPPLIERS_A_CHANNEL ? SUPPLIER : kind->consumers[i - SUPPLIERS_A_CHANNEL];
        at->name = site_format(s, "%s.%s%zu.%s", channel->name, role_names[at->role], i,
                               at->peer->process.name);
        bool worker = at->role == WORKER;
        at->own_place = (place){channel, at->name, .filtered = !worker && !has_frames && pick(2),
                                .group = worker, .latest = at->manner == LATEST};
        at->own_place.by_pattern =
            kind->traits & PATTERNS && at->role != SUPPLIER && (index / KINDS == MORTAL || pick(2));
        at->place = worker && at[-1].role == WORKER ? at[-1].place : &at->own_place;
    }
}

void cast_create(site *s) {
    static const char *const languages[PEERS] = {"c", "cpp", "python", "java", "c",
                                                 "c", "cpp", "python", "java"};
    for (size_t i = 0; i < PEERS; i++) {
        peers[i].process.name = site_format(s, "%s%zu", languages[i], i);
        peers[i].process.on_line = take_line;
        peers[i].program = site_format(s, "tests/soak/peer-%s", languages[i]);
        child_adopt(s, &peers[i].process);
    }
    site_write(s, "cdb/services.yaml", "Channels:\n  steady_*: steady\nDefault: mortal\n");
    for (size_t i = 0; i < CHANNELS; i++) create_channel(s, i);
}

child *cast_peer(size_t index) {
    return &peers[index].process;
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

static bool is_free(const seat *at) {
    return is_idle(at->peer);
}

static void tell(seat *at, verb doing) {
    if (!is_free(at) || !at->opening) return;
    char line[64];
    snprintf(line, sizeof line, "%s %u", verb_names[doing], at->opening->id);
    if (doing == RESUME) at->opening->reader.suspended = false;
    if (doing == CLOSE) at->opening->source.giving_up = true;
    order(at->peer, doing, at, line);
}

static void open_seat(seat *at) {
    opening *made = calloc(1, sizeof *made);
    require(made && opening_count + 1 < MOST_OPENINGS);
    uint32_t id = ++opening_count;
    *made = (opening){id,
                      at,
                      {at->channel, id, .seat = (uint32_t)(at - seats) % SEATS_A_CHANNEL},
                      {.place = at->place, .manner = at->manner}};
    at->opening = openings[id] = made;
    char line[200];
    if (at->role == SUPPLIER)
        snprintf(line, sizeof line, "supply %u %s", id, at->channel->name);
    else
        snprintf(line, sizeof line, "consume %u %s %s %s %s %s %" PRIu64, id, at->channel->name,
                 role_names[at->role], at->name, at->place->filtered ? "some" : "all",
                 manner_names[at->manner], at->manner == EXACT ? at->place->position : 0);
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
            setenv("NCS_TRANSPORT", pick(2) ? "tcp" : "auto", 1);
            child_start(&self->process, ARGS(self->program));
        }
        if (!self->connected && self->doing == IDLE) order(self, CONNECT, NULL, "connect 0");
    }
    /* From a new start each time, so that one dead service does not keep a peer from the other. */
    static size_t start;
    start += SEATS / 2 + 1;
    for (size_t i = 0; i < SEATS; i++) {
        seat *at = &seats[(start + i) % SEATS];
        if (!at->opening && is_free(at)) open_seat(at);
    }
}

static void make_requests(seat *at, uint32_t count) {
    char line[64];
    uint32_t first = history_request(&at->opening->source, count);
    snprintf(line, sizeof line, "request %u %u %u %u", at->opening->id, first, count,
             20U << pick(7));
    order(at->peer, REQUEST, at, line);
}

void cast_publish(uint32_t count, uint32_t size) {
    seat *at = &seats[pick(CHANNELS) * SEATS_A_CHANNEL + pick(SUPPLIERS_A_CHANNEL)];
    if (!is_free(at) || !at->opening) return;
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

void cast_close_one(void) {
    tell(&seats[pick(SEATS)], CLOSE);
}

void cast_suspend_one(void) {
    seat *at = &seats[pick(SEATS)];
    if (at->role != SUPPLIER) tell(at, SUSPEND);
}

void cast_revive_one(void) {
    const seat *at = &seats[pick(SEATS)];
    peer *acting = &peers[c_peers[0]];
    if (at->manner == SURE || at->manner >= LATEST || !is_idle(acting)) return;
    char line[64];
    snprintf(line, sizeof line, "revive 0 %s", at->channel->name);
    order(acting, REVIVE, NULL, line);
}

void cast_service_died(int service) {
    for (size_t i = 0; i < KINDS; i++) history_service_died(&channels[(size_t)service * KINDS + i]);
}

void cast_note_grace(int service, int64_t over_at) {
    grace_over_at[service] = over_at;
}

/* The steps of settling. Each returns whether the seat is through it, and else helps it along. */

static bool is_open(seat *at) {
    return at->opening && is_free(at);
}

static bool is_resumed(seat *at) {
    if (!is_open(at)) return false;
    if (!at->opening->reader.suspended) return true;
    tell(at, RESUME);
    return false;
}

static bool holds_nobody_up(seat *at) {
    if (peers[c_peers[0]].doing == REVIVE) return false;
    return at->role == WORKER || at->channel->traits & HOLDS_BACK ? is_resumed(at) : is_open(at);
}

static bool is_flushed(seat *at) {
    if (at->role != SUPPLIER) return true;
    if (!at->settled) tell(at, FLUSH);
    return at->settled && at->opening->source.told == at->opening->source.count &&
           !at->opening->source.open_requests;
}

static bool is_drained(seat *at) {
    if (at->role == SUPPLIER || (at->opening && at->opening->reader.suspended)) return true;
    if (!at->settled) tell(at, DRAIN);
    return at->settled;
}

static bool knows_suppliers(seat *at) {
    if (at->manner != WATCHDOG) return true;
    if (!at->opening) return false;
    const reader *watchdog = &at->opening->reader;
    size_t index = (size_t)(at->channel - channels);
    for (size_t i = 0; i < SUPPLIERS_A_CHANNEL; i++) {
        const opening *supplier = seats[index * SEATS_A_CHANNEL + i].opening;
        if (!supplier || !history_is_present(watchdog, &supplier->source)) return false;
    }
    return watchdog->present_count == SUPPLIERS_A_CHANNEL ||
           now_ms() < grace_over_at[index / KINDS];
}

static const char *promise_against_waiting(const seat *stuck) {
    if (stuck->manner == WATCHDOG) return "promise 5 or 11";
    if (stuck->channel->traits & COMMANDS) return "promise 5 or 12";
    for (const seat *at = seats; at < seats + SEATS; at++)
        if (at->channel == stuck->channel && at->opening && at->opening->reader.suspended)
            return "promise 4 or 5";
    return "promise 5";
}

static bool all_pass(bool (*step)(seat *), const char *goal, void (*wait)(void)) {
    for (int64_t deadline = now_ms() + SOAK_PATIENCE_MS * 3 / 2;; wait()) {
        bool passed = true, late = now_ms() > deadline;
        for (seat *at = seats; at < seats + SEATS; at++) {
            if (step(at)) continue;
            passed = false;
            if (late) journal_fault(promise_against_waiting(at), "%s never %s", at->name, goal);
        }
        if (passed || late) return passed;
    }
}

static void list_dead_letters(ncs_client *client, const seat *at) {
    uint64_t cursor = 0;
    do {
        char *text = NULL;
        if (ncs_admin_dead_letters(client, at->channel->name,
                                   at->role == WORKER ? "crew" : at->name, NULL, &cursor, &text)) {
            journal_fault("promise 8", "%s has no list of dead letters: %s", at->name,
                          ncs_last_error());
            return;
        }
        json_t *page = json_loads(text, JSON_ALLOW_NUL, NULL);
        require(page);
        for (size_t i = 0; i < json_array_size(page); i++) {
            json_t *body = json_object_get(json_array_get(page, i), "body");
            /* A frame is opaque, and has its number in the filterable data. */
            if (!json_is_object(body)) body = json_object_get(json_array_get(page, i), "data");
            history_dead_letter(at->place,
                                (uint64_t)json_integer_value(json_object_get(body, "number")));
        }
        json_decref(page);
        ncs_free(text);
    } while (cursor);
}

static void audit_all(bool may_have_lapsed) {
    ncs_client_options patient = {sizeof patient, .timeout_ms = SOAK_PATIENCE_MS,
                                  .wait_ms = SOAK_PATIENCE_MS};
    ncs_client *client = NULL;
    require(ncs_client_open(NULL, &patient, &client) == NCS_OK);
    /* A naming daemon that has just restarted may not know every service yet. */
    char *listed = NULL;
    WAIT_WITHIN(SOAK_PATIENCE_MS, ncs_admin_channels(client, &listed) == NCS_OK);
    ncs_free(listed);
    for (seat *at = seats; at < seats + SEATS; at++) {
        if (at->role == SUPPLIER && at->opening) history_audit_supplier(&at->opening->source);
        if (at->role == SUPPLIER || at->place != &at->own_place) continue;
        if (at->role == DURABLE || at->role == WORKER) list_dead_letters(client, at);
        history_audit(at->place, may_have_lapsed);
    }
    history_audit_requests();
    for (size_t i = 0; i < CHANNELS; i++)
        if (channels[i].traits & RETAINS) retained_audit(client, &channels[i], pick);
    (void)ncs_client_close(&client);
}

void cast_settle(void (*wait)(void), int64_t lapse_at) {
    journal_note("SETTLE");
    for (seat *at = seats; at < seats + SEATS; at++) at->settled = false;
    bool settled = all_pass(holds_nobody_up, "opened", wait) &&
                   all_pass(is_flushed, "flushed", wait) && all_pass(is_drained, "drained", wait) &&
                   all_pass(is_resumed, "resumed", wait) &&
                   all_pass(knows_suppliers, "knew its suppliers", wait) &&
                   all_pass(is_drained, "drained", wait);
    if (!settled) {
        for (size_t i = 0; i < PEERS; i++) cast_end_peer(i, SIGKILL);
        return;
    }
    audit_all(now_ms() >= lapse_at);
    for (size_t i = 0; i < CHANNELS; i++) channels[i].service_died = false;
}
