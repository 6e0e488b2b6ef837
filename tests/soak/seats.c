/* The kinds of channel, and which peer takes which seat. */
#include "tests/soak/seats.h"

#include <stdlib.h>
#include <string.h>

#define STORED "EventReliability: Persistent\n"
#define GROUPED "Groups: {crew: {MaxDeliveries: 0}}\n"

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
    {"jobs", STORED GROUPED, PERSISTENT | GROUP, {WORKER, WORKER, PLAIN}, {FALLIBLE, EXPLICIT}},
    {"camera",
     "ConnectionReliability: Persistent\n",
     FRAMES,
     {PLAIN, PLAIN, DURABLE},
     {SURE, SURE, FALLIBLE}},
    {"chores", GROUPED, GROUP, {WORKER, WORKER, PLAIN}, {BATCHES, FALLIBLE}},
    {"status", "", PATTERNS, {PLAIN, PLAIN, PLAIN}, {SURE, LATEST, WATCHDOG}},
    {"logbook", STORED, PERSISTENT | PATTERNS, {DURABLE, DURABLE, PLAIN}, {SURE, LATEST, WATCHDOG}},
    {"scripts", STORED, PERSISTENT | SCRIPTS, {PLAIN, DURABLE, DURABLE}, {SURE, SURE, FALLIBLE}},
    {"tuned", STORED, PERSISTENT | TUNED, {PLAIN, DURABLE, DURABLE}, {SURE}},
    {"orders", "", COMMANDS, {RESPONDER, RESPONDER, RESPONDER}, {SURE}},
};

_Static_assert(sizeof kinds / sizeof *kinds == KINDS, "KINDS must count the table");

const char *const service_names[SERVICES] = {"steady", "mortal", "replicated"};
const char *const role_names[] = {"supplier", "plain", "replay", "durable", "worker", "responder"};
channel_history channels[CHANNELS];
seat seats[SEATS];
peer peers[PEERS];

static const size_t c_peers[] = {0, 4, 5};
static unsigned short random_state[3];

void pick_seed(uint64_t seed) {
    memcpy(random_state, &(uint64_t){seed * 0x9e3779b97f4a7c15}, sizeof random_state);
}

uint32_t pick(size_t limit) {
    return (uint32_t)(erand48(random_state) * (double)limit);
}

static void create_channel(site *s, size_t index) {
    const struct channel_kind *kind = &kinds[index % KINDS];
    channel_history *channel = &channels[index];
    channel->name = site_format(s, "%s_%s", service_names[index / KINDS], kind->name);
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
        at->short_lived = kind->traits & SCRIPTS && i == SUPPLIERS_A_CHANNEL - 1;
        bool worker = at->role == WORKER;
        at->own_place = (place){channel, at->name, .filtered = !worker && !has_frames && pick(2),
                                .group = worker, .latest = at->manner == LATEST};
        at->own_place.by_pattern =
            kind->traits & PATTERNS && at->role != SUPPLIER && (index / KINDS != STEADY || pick(2));
        at->place = worker && at[-1].role == WORKER ? at[-1].place : &at->own_place;
    }
}

void seats_create(site *s) {
    static const char *const languages[PEERS] = {"c", "cpp", "python", "java", "c",
                                                 "c", "cpp", "python", "java"};
    for (size_t i = 0; i < PEERS; i++) {
        peers[i].process.name = site_format(s, "%s%zu", languages[i], i);
        peers[i].in_c = strcmp(languages[i], "c") == 0;
        peers[i].program = site_format(s, "tests/soak/peer-%s", languages[i]);
        child_adopt(s, &peers[i].process);
    }
    site_write(s, "cdb/services.yaml",
               "Channels:\n  steady_*: steady\n  replicated_*: replicated\nDefault: mortal\n");
    for (size_t i = 0; i < CHANNELS; i++) create_channel(s, i);
}

seat *seats_of(const channel_history *channel) {
    return &seats[(channel - channels) * SEATS_A_CHANNEL];
}

channel_history *channel_with(int service, channel_trait trait) {
    size_t kind = 0;
    while (!(kinds[kind].traits & trait)) require(++kind < KINDS);
    return &channels[(size_t)service * KINDS + kind];
}
