/* Counting unread deliveries, and giving turns to the clients that are to get large ones. */
#include "ncservice/engine/core/transfer.h"

/* A consumer's window bounds smaller batches well enough. */
enum { WORTH_COUNTING = 16 * 1024 };
/* With keys the transport holds an encrypted copy, which cannot be counted. So a batch of more than
 * a consumer's window then always needs a turn. */
enum { LARGE_WITH_KEYS = 2 * 1024 * 1024 };

/* For how long an answer shows that a client is running. */
#define ANSWER_VALIDITY (100 * MILLISECOND)
/* For how long a turn holds others back; and the same once half of the budget is unread. */
#define TURN_TIME SECOND
#define LONG_TURN_TIME (10 * SECOND)

uint64_t transfer_unread(const runtime *service) {
    return service->transfers.unread ? unread_bytes_total(service->transfers.unread) : 0;
}

static bool has_read_all(const connection *client) {
    return !client->transfer.unread || !unread_bytes_total(client->transfer.unread);
}

static uint64_t share(const runtime *service) {
    return service->memory.size / 8;
}

static bool is_overrun(const runtime *service) {
    return transfer_unread(service) >= service->memory.size / 2;
}

static bool needs_turn_for_keys(const connection *to, size_t size) {
    const engine_host *host = &to->service->host;
    return size > LARGE_WITH_KEYS && host->peer_key && host->peer_key(to->peer);
}

bool transfer_may_send(const connection *to, size_t size) {
    const runtime *service = to->service;
    if (size < WORTH_COUNTING || service->options.local) return true;
    uint64_t unread = transfer_unread(service);
    bool crowded = unread && unread + size > share(service);
    if (size <= LARGE_BATCH) return !crowded || has_read_all(to);
    if (service->now.steady < to->transfer.allowed_until) return true;
    return !crowded && !needs_turn_for_keys(to, size);
}

bool transfer_may_follow(const connection *to, size_t first, size_t second) {
    const runtime *service = to->service;
    if (second < WORTH_COUNTING || service->options.local) return true;
    return transfer_unread(service) + first + second <= share(service) &&
           !needs_turn_for_keys(to, second);
}

/* A challenge may overtake a delivery that travels in pieces. The receipt for the last piece is
 * then the answer that counts. */
static void challenge(connection *client) {
    if (client->transfer.challenged) return;
    client->transfer.challenged = true;
    connection_challenge(client);
}

static void wake_waiters(connection *client) {
    client->transfer.wanted = 0;
    for (transfer_waiter *each;
         (each = LIST_POP(&client->transfer.waiters, transfer_waiter, in_connection));)
        each->wake(each);
}

/* Turns */

static void give_turns(runtime *service);

static void end_turn(connection *client) {
    timer_cancel(&client->service->timers, &client->transfer.turn_end);
    client->service->transfers.in_turns -= client->transfer.turn;
    client->transfer.turn = 0;
}

static void on_turn_over(timer *fired) {
    connection *client = OWNER_OF(fired, connection, transfer.turn_end);
    end_turn(client);
    give_turns(client->service);
}

static void begin_turn(connection *client) {
    runtime *service = client->service;
    connection_transfer *own = &client->transfer;
    end_turn(client);
    own->turn = own->wanted;
    service->transfers.in_turns += own->turn;
    /* The batch may first have to come back from a slow disk. */
    own->allowed_until = service->now.steady + LONG_TURN_TIME;
    own->turn_end.fire = on_turn_over;
    runtime_set_timer(service, &own->turn_end, is_overrun(service) ? LONG_TURN_TIME : TURN_TIME);
    wake_waiters(client);
}

static void give_turns(runtime *service) {
    transfers *all = &service->transfers;
    LIST_EACH (next, &all->line, connection, transfer.in_line) {
        if (all->in_turns &&
            (all->in_turns + next->transfer.wanted > share(service) || is_overrun(service)))
            return;
        list_remove(&next->transfer.in_line);
        next->transfer.was_first = service->now.steady - next->last_heard > ANSWER_VALIDITY;
        if (next->transfer.was_first)
            challenge(next);
        else
            begin_turn(next);
    }
}

/* Sending */

void transfer_wait(connection *to, transfer_waiter *waiter, size_t size) {
    list_append(&to->transfer.waiters, &waiter->in_connection);
    to->transfer.wanted = MAX(to->transfer.wanted, size);
    challenge(to);
}

/* NULL when out of memory. */
static blob *count_in(unread_bytes **counter, blob *batch) {
    if (!*counter) *counter = unread_bytes_new();
    return *counter && batch ? unread_bytes_track(*counter, batch) : NULL;
}

void transfer_send(connection *to, blob *head, blob *batch) {
    connection_transfer *own = &to->transfer;
    if (!head || batch->size < WORTH_COUNTING || to->service->options.local) {
        connection_send(to, head, batch);
        return;
    }
    blob *in_service = count_in(&to->service->transfers.unread, batch);
    blob *in_both = count_in(&own->unread, in_service);
    connection_send(to, in_both ? head : NULL, in_both);
    blob_release(in_both);
    blob_release(in_service);
    own->challenged = false;
    if (batch->size > LARGE_BATCH) own->allowed_until = 0;
    if (own->turn || !list_is_empty(&own->waiters)) challenge(to);
}

void transfer_pass(connection *from) {
    if (!from->transfer.allowed_until) return;
    from->transfer.allowed_until = 0;
    end_turn(from);
    give_turns(from->service);
}

void transfer_note_heard(connection *from) {
    connection_transfer *own = &from->transfer;
    if (!own->challenged || !has_read_all(from)) return;
    own->challenged = false;
    if (!own->allowed_until) end_turn(from);
    list *line = &from->service->transfers.line;
    if (list_is_empty(&own->waiters) || own->wanted <= LARGE_BATCH) {
        list_remove(&own->in_line);
        wake_waiters(from);
    } else if (!list_is_linked(&own->in_line)) {
        list_insert_before(own->was_first ? line->next : line, &own->in_line);
    }
    give_turns(from->service);
}

void transfer_end(connection *gone) {
    list_remove(&gone->transfer.in_line);
    end_turn(gone);
    unread_bytes_release(gone->transfer.unread);
    give_turns(gone->service);
}
