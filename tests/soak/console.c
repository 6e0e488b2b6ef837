/* Runs ncs, and gives orders one at a time, with the traffic going on. */
#include "tests/soak/console.h"

#include "tests/soak/cast.h"
#include "tests/soak/journal.h"

static child command_line = {.name = "ncs"};
static void (*run_traffic)(void);

void console_create(site *s, void (*traffic)(void)) {
    run_traffic = traffic;
    child_adopt(s, &command_line);
}

void console_wait(void) {
    run_traffic();
}

bool console_run_command(int status, const char *const *command) {
    const char *subject = command[2] ? command[2] : "";
    journal_note("RUN ncs %s %s", command[1], subject);
    child_start(&command_line, command);
    int got = child_finish(&command_line, console_wait);
    if (got != status)
        journal_fault("promise 14", "ncs %s %s exits with %d", command[1], subject, got);
    return got == status;
}

static bool has_answered(const seat *at) {
    return at->peer->doing == IDLE || at->peer->subject != at;
}

void console_reserve(const channel_history *channel) {
    for (seat *at = seats_of(channel); at < seats_of(channel) + SEATS_A_CHANNEL; at++) {
        SOAK_AWAIT(console_wait, at->opening && has_answered(at));
        at->reserved = true;
    }
    const peer *operating = &peers[OPERATING_PEER];
    SOAK_AWAIT(console_wait, operating->doing != REVIVE && operating->doing != PURGE);
}

void console_release(const channel_history *channel) {
    for (size_t i = 0; i < SEATS_A_CHANNEL; i++) seats_of(channel)[i].reserved = false;
}

/* The traffic would keep a slow peer busy for ever. */
static void await_free(const seat *at) {
    for (int64_t deadline = now_ms() + SOAK_PATIENCE_MS; !cast_is_free(at); children_read(10))
        require(now_ms() < deadline);
}

void console_tell(seat *at, verb doing) {
    await_free(at);
    cast_tell(at, doing);
    SOAK_AWAIT(console_wait, has_answered(at));
}

bool console_publish(seat *at, uint32_t count) {
    await_free(at);
    const opening *supplier = at->opening;
    if (!supplier) return false;
    uint32_t before = supplier->source.count;
    cast_publish_at(at, count, pick(256));
    SOAK_AWAIT(console_wait, has_answered(at));
    return supplier->source.count == before + count;
}

void console_flush(const channel_history *channel) {
    for (const seat *at = seats_of(channel); at->role == SUPPLIER; at++)
        SOAK_AWAIT(console_wait,
                   !at->opening || at->opening->source.told == at->opening->source.count);
}
