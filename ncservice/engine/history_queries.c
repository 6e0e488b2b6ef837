/* The line of history requests, and its pace. */
#include "ncservice/engine/history_queries.h"

#include <stdlib.h>

#include "ncservice/engine/history_scan.h"

enum { MAX_RUNNING = 4, MAX_WAITING = 64, MAX_QUERY_BYTES = 128 * 1024, PAGE_BYTES = 512 * 1024 };

/* The engine reads no clock, so it reckons work at these prices in nanoseconds. An event that is
 * sent includes the time of a reader on the same host. */
enum { PER_LIVE_BATCH = 10000, PER_BYTE = 1 };
enum { PER_READ = 50000, PER_ROW = 3000, PER_EVENT_SEEN = 100, PER_EVENT_SENT = 2000 };
/* Once live events come to BUSY_LOAD of the time, queries pause for this many times their work. */
#define BUSY_PAUSE 24.0
#define BUSY_LOAD 0.1
#define LOAD_INTERVAL (50 * MILLISECOND)
#define LONGEST_PAUSE SECOND

typedef struct history_request {
    list in_line;
    directory *directory;
    uint64_t connection, channel_id; /* as either may be gone when its turn comes */
    uint32_t id;
    Ncs__Admin *asked;
    history_scan scan;
    engine_read read;
    int64_t work;
} history_request;

/* Pace */

static void measure_load(directory *all) {
    history_line *line = &all->queries;
    const runtime *service = all->service;
    int64_t passed = service->now.steady - line->measured_at;
    if (passed < LOAD_INTERVAL) return;
    uint64_t work = service->batches_received * PER_LIVE_BATCH + service->bytes_received * PER_BYTE;
    double busy = MIN(1.0, (double)(work - line->live_work) / (double)passed / BUSY_LOAD);
    line->pause_factor = BUSY_PAUSE * busy * busy;
    line->live_work = work;
    line->measured_at = service->now.steady;
}

static void pay(directory *all, int64_t work) {
    history_line *line = &all->queries;
    measure_load(all);
    int64_t now = all->service->now.steady, pause = (int64_t)((double)work * line->pause_factor);
    if (pause >= MILLISECOND / 10)
        line->next_start = MIN(MAX(line->next_start, now) + pause, now + LONGEST_PAUSE);
}

/* Pages shrink as the pauses grow, so that a wait in the line stays short. */
static size_t page_bytes(const history_request *self) {
    double most = PAGE_BYTES / (1 + self->directory->queries.pause_factor / 4);
    return (size_t)MAX(1, MIN(self->asked->history->max_bytes, (uint64_t)most));
}

/* One request */

static void free_request(history_request *self) {
    list_remove(&self->in_line);
    ncs__admin__free_unpacked(self->asked, NULL);
    free(self);
}

static void end(history_request *self, ncs_status status) {
    directory *all = self->directory;
    const connection *client = connection_find(all->service, self->connection);
    Ncs__Response refusal = response_with(self->id, 0, status);
    if (status && client) connection_respond(client, &refusal);
    pay(all, self->work);
    all->queries.running--;
    if (all->queries.waiting) runtime_set_timer(all->service, &all->queries.turn, 0);
    free_request(self);
}

/* Finds the channel and the client again, as time has passed. */
static ncs_status find_both(const history_request *self, channel **home,
                            const connection **client) {
    const char *name = self->asked->channel;
    *client = connection_find(self->directory->service, self->connection);
    if (!*client || self->directory->service->stopping)
        return fail(NCS_UNREACHABLE, "the service is stopping");
    if (channel_find(self->directory, name, home) || (*home)->backlog.id != self->channel_id)
        return fail(NCS_NOT_FOUND, "channel \"%s\" was destroyed while it was read", name);
    return connection_check_right(*client, RIGHT_SEE_EVENTS, name);
}

/* `read` has the page's rows, or is NULL if there are none. */
static ncs_status answer(history_request *self, channel *home, const connection *client,
                         const storage_job *read) {
    history_scan *scan = &self->scan;
    history_page page;
    ncs_status status = history_page_open(&page, home, scan->query, scan->left.from);
    if (!status && scan->query->kept) status = history_scan_fill_kept(scan, &page);
    if (!status && read) status = history_scan_fill(scan, read, &page);
    Ncs__HistoryPage body = history_scan_answer(scan, &home->backlog);
    if (!status) status = history_page_send(&page, &body, client, self->id);
    self->work += (int64_t)(page.rows * PER_ROW + page.bytes * PER_BYTE +
                            page.seen * PER_EVENT_SEEN + page.sent * PER_EVENT_SENT);
    history_page_free(&page);
    return status;
}

static void on_read(engine_read *read);

static void read_or_answer(history_request *self, channel *home, const connection *client) {
    self->read = (engine_read){.finish = on_read};
    if (self->scan.query->kept ||
        !history_scan_next_read(&self->scan, &home->backlog, &self->read.job)) {
        end(self, answer(self, home, client, NULL));
        return;
    }
    self->work += PER_READ;
    storage *place = backlog_writer(&home->backlog)->storage;
    place->submit(place, &self->read.job);
}

static void on_read(engine_read *read) {
    history_request *self = OWNER_OF(read, history_request, read);
    channel *home = NULL;
    const connection *client = NULL;
    ncs_status status = find_both(self, &home, &client);
    if (!status && read->job.outcome.status) status = failure_restore(&read->job.outcome);
    bool has_page = !status && history_scan_take_read(&self->scan, &read->job);
    if (has_page) status = answer(self, home, client, &read->job);
    engine_read_free_rows(read);
    if (status || has_page)
        end(self, status);
    else
        read_or_answer(self, home, client);
}

static void start(history_request *self) {
    channel *home = NULL;
    const connection *client = NULL;
    ncs_status status = find_both(self, &home, &client);
    if (!status)
        status = history_scan_begin(&self->scan, home, self->asked->history, page_bytes(self));
    if (status)
        end(self, status);
    else
        read_or_answer(self, home, client);
}

/* The line */

static void run_line(directory *all) {
    history_line *line = &all->queries;
    measure_load(all);
    while (line->waiting && line->running < MAX_RUNNING) {
        if (all->service->now.steady < line->next_start) {
            timer_set(&all->service->timers, &line->turn, line->next_start);
            return;
        }
        line->waiting--;
        line->running++;
        start(LIST_POP(&line->requests, history_request, in_line));
    }
}

static void on_turn(timer *fired) {
    run_line(OWNER_OF(fired, directory, queries.turn));
}

void history_queries_init(directory *all) {
    list_init(&all->queries.requests);
    all->queries.turn.fire = on_turn;
}

void history_queries_free(directory *all) {
    timer_cancel(&all->service->timers, &all->queries.turn);
    LIST_EACH (each, &all->queries.requests, history_request, in_line) free_request(each);
}

/* NULL when out of memory. */
static Ncs__Admin *copy_request(const Ncs__Admin *asked) {
    blob *packed = blob_new(ncs__admin__get_packed_size(asked));
    if (!packed) return NULL;
    Ncs__Admin *copy =
        ncs__admin__unpack(NULL, ncs__admin__pack(asked, packed->data), packed->data);
    blob_release(packed);
    return copy;
}

ncs_status history_queries_serve(channel *home, const connection *client,
                                 const Ncs__Request *request) {
    directory *all = home->directory;
    const Ncs__Admin *asked = request->admin;
    if (!asked->history || !asked->history->subscription)
        return fail(NCS_INVALID, "the request for history states no query");
    if (ncs__admin__get_packed_size(asked) > MAX_QUERY_BYTES)
        return fail(NCS_TOO_LARGE, "a history query may have at most %d bytes", MAX_QUERY_BYTES);
    if (all->queries.waiting >= MAX_WAITING)
        return fail(NCS_BUSY, "the service has %d history queries waiting", MAX_WAITING);
    history_request *self = calloc(1, sizeof *self);
    if (self) self->asked = copy_request(asked);
    if (!self || !self->asked) {
        free(self);
        return fail_memory();
    }
    self->directory = all;
    self->connection = client->serial;
    self->channel_id = home->backlog.id;
    self->id = request->id;
    list_append(&all->queries.requests, &self->in_line);
    all->queries.waiting++;
    run_line(all);
    return NCS_OK;
}
