/* Each action reserves a channel, gives it a backlog, acts, and tells the checker the effect. */
#include "tests/soak/steering.h"

#include "tests/soak/console.h"
#include "tests/soak/tally.h"

enum { BACKLOG = 8 };

/* The checker would have to follow these actions into replays, patterns and requests, and a channel
 * that holds its suppliers back cannot be flushed at will. */
static channel_history *reserve_channel(bool (*suits)(const channel_history *)) {
    channel_history *channel = NULL;
    do channel = &channels[pick(CHANNELS)];
    while (channel->traits & (RETAINS | PATTERNS | COMMANDS | HOLDS_BACK | TUNED) ||
           !suits(channel));
    console_reserve(channel);
    return channel;
}

static seat *last_seat(const channel_history *channel) {
    return seats_of(channel) + SEATS_A_CHANNEL - 1;
}

static bool is_any(const channel_history *channel) {
    (void)channel;
    return true;
}

static bool has_durable(const channel_history *channel) {
    return last_seat(channel)->role == DURABLE;
}

static bool has_group(const channel_history *channel) {
    return channel->traits & GROUP;
}

static void send_events(const channel_history *channel) {
    console_publish(seats_of(channel), BACKLOG);
    console_flush(channel);
}

static void bar(place *at) {
    at->barred = true;
    at->barred_from = at->channel->count;
}

static void give_backlog(seat *at) {
    tally_add(SUSPENSIONS, console_run(0, "suspend", at->channel->name, at->name));
    bar(at->place);
    send_events(at->channel);
}

/* The program's own suspension is the same switch. */
static void suspend_purge_and_resume(void) {
    channel_history *channel = reserve_channel(has_durable);
    seat *at = last_seat(channel);
    give_backlog(at);
    history_purged(channel);
    tally_add(PURGES, console_run(0, "purge", channel->name));
    history_purge_done(channel);
    history_expect_purged(at->place);
    send_events(channel);
    at->place->barred = false;
    if (at->opening) at->opening->reader.suspended = false;
    console_run(0, "resume", channel->name, at->name);
    console_release(channel);
}

static void start_afresh(seat *at) {
    history_forget(at->place);
    history_exclude(at->place, 0);
}

static void kick(void) {
    channel_history *channel = reserve_channel(has_durable);
    seat *at = last_seat(channel);
    if (pick(2)) give_backlog(at);
    tally_add(KICKS, console_run(0, "kick", channel->name, at->name));
    if (!at->place->barred) bar(at->place);
    channel->reader_died = true; /* it may have handled events that it can no longer acknowledge */
    send_events(channel);
    console_tell(at, CLOSE);
    start_afresh(at);
    console_release(channel);
}

static void stop_group(void) {
    channel_history *channel = reserve_channel(has_group);
    seat *workers = seats_of(channel) + SUPPLIERS_A_CHANNEL;
    for (seat *at = workers; at->role == WORKER; at++) console_tell(at, RESUME);
    console_flush(channel);
    tally_add(GROUP_STOPS, console_run(0, "run", "stop", channel->name));
    uint32_t first = channel->count;
    bar(workers->place);
    send_events(channel);
    workers->place->dismissed += history_exclude(workers->place, first);
    workers->place->barred = false;
    console_run(0, "run", "start", channel->name);
    console_release(channel);
}

static void destroy(void) {
    channel_history *channel = reserve_channel(is_any);
    seat *first = seats_of(channel), *end = first + SEATS_A_CHANNEL;
    console_tell(last_seat(channel), SUSPEND);
    console_publish(first, BACKLOG);
    for (seat *at = first; at->role == SUPPLIER; at++)
        if (at->opening) at->opening->source.giving_up = true;
    tally_add(DESTROYS, console_run(0, "destroy", channel->name));
    for (seat *at = first; at < end; at++) bar(at->place);
    console_publish(first, 1);
    console_run(1, "info", channel->name); /* no client has brought it back */
    for (seat *at = first; at < end; at++) console_tell(at, CLOSE);
    for (seat *at = first + SUPPLIERS_A_CHANNEL; at < end; at++) start_afresh(at);
    history_destroyed(channel);
    console_release(channel);
}

void steering_act(void) {
    stop_group();
    suspend_purge_and_resume();
    kick();
    destroy();
}
