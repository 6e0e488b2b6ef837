/* Moving a history query's cursor over a channel's rows, forward or backward. */
#include "ncservice/engine/history_scan.h"

#include <stdlib.h>

enum { MAX_ROWS = 2048, FIRST_SPAN = 256, MAX_SPAN = 1024 * 1024 };

/* Beginning */

static ncs_status check_keeps(const channel *home, bool kept) {
    if (kept ? channel_settings(home)->keep_last : home->backlog.retention.duration != 0)
        return NCS_OK;
    if (kept)
        return fail(NCS_UNSUPPORTED,
                    "channel \"%s\" keeps no last events; set \"KeepLast: true\" for it",
                    home->name);
    return fail(NCS_UNSUPPORTED,
                "channel \"%s\" retains no events; set \"EventReliability: Persistent\" and a "
                "Retention for it",
                home->name);
}

static uint64_t check_of(const backlog *home, uint64_t until) {
    return until ? positions_to_public(&home->positions, until - 1) : 0;
}

static ncs_status cover(history_scan *self, const channel *home) {
    const Ncs__HistoryQuery *query = self->query;
    Ncs__HistoryCursor *left = &self->left;
    uint64_t retained = query->kept ? 0 : backlog_retained_from(&home->backlog);
    left->until = home->backlog.committed;
    ncs_status status =
        query->after ? channel_find_position(home, query->after, &left->from) : NCS_OK;
    if (!status && query->before) status = channel_find_position(home, query->before, &left->until);
    if (status) return status;
    left->from += query->after != 0;
    self->overtaken = query->after && left->from < MIN(retained, left->until) &&
                      history_from_time(query) < home->backlog.retention.history_start;
    left->from = MAX(left->from, retained);
    left->row = MAX(left->from - MIN(left->from, BATCH_MAX_EVENTS - 1U), retained);
    if (left->from >= left->until) left->row = left->until;
    left->check = check_of(&home->backlog, left->until);
    self->whole = *left;
    return NCS_OK;
}

ncs_status history_scan_begin(history_scan *self, const channel *home,
                              const Ncs__HistoryQuery *query, size_t max_bytes) {
    *self = (history_scan){.query = query,
                           .max_bytes = max_bytes,
                           .left = NCS__HISTORY_CURSOR__INIT,
                           .next_time = query->backward ? history_until_time(query)
                                                        : history_from_time(query)};
    const Ncs__HistoryCursor *sent = query->cursor;
    if (!sent) return check_keeps(home, query->kept) ? NCS_UNSUPPORTED : cover(self, home);
    if (sent->until > home->backlog.committed ||
        sent->check != check_of(&home->backlog, sent->until))
        return fail(NCS_NOT_FOUND,
                    "channel \"%s\" was destroyed or restored from a backup while it was read",
                    home->name);
    self->left.row = sent->row;
    self->left.from = sent->from;
    self->left.until = sent->until;
    self->left.span = MIN(sent->span, MAX_SPAN);
    self->left.unexplained = MIN(sent->unexplained, home->backlog.committed - sent->until);
    return NCS_OK;
}

/* Choosing what to read */

static bool is_over(const history_scan *self) {
    return self->left.row >= self->left.until;
}

/* Going backward, passes over rows that are not wanted. */
static void skip_back_to(Ncs__HistoryCursor *left, uint64_t until) {
    if (until >= left->until) return;
    left->until = until;
    left->unexplained = 0;
}

/* Moves the cursor past what has been let go, and past the periods outside the window. Returns the
 * period that it then faces, or NULL if nothing is left. */
static const retention_period *face_period(history_scan *self, const backlog *home) {
    Ncs__HistoryCursor *left = &self->left;
    const Ncs__HistoryQuery *query = self->query;
    uint64_t retained = backlog_retained_from(home);
    if (!is_over(self) && left->row < retained) {
        /* A reload that turns Retention off lets go of everything, and leaves no start. */
        bool is_wanted =
            !query->backward && history_from_time(query) < home->retention.history_start;
        self->overtaken |= left->from < retained && (is_wanted || !home->retention.duration);
        left->row = retained;
    }
    while (!is_over(self)) {
        uint64_t next = query->backward ? left->until - 1 : left->row;
        const retention_period *period = retention_period_at(&home->retention, next);
        if (!period) break;
        if (retention_period_overlaps(period, history_from_time(query), history_until_time(query)))
            return period;
        if (query->backward)
            skip_back_to(left, period->position);
        else
            left->row = retention_period_until(&home->retention, next, left->until);
    }
    left->row = left->until;
    return NULL;
}

/* A search is needed only where the query enters a period that is partly outside its window. */
static bisection search_in(const history_scan *self, const backlog *home,
                           const retention_period *period) {
    const Ncs__HistoryCursor *left = &self->left;
    const Ncs__HistoryQuery *query = self->query;
    uint64_t end = retention_period_until(&home->retention, period->position, UINT64_MAX);
    bisection search = {.low = MAX(left->row, period->position), .high = MIN(left->until, end)};
    bool is_needed = false;
    if (query->backward) {
        search.since = history_until_time(query);
        is_needed = query->until_time && (!query->cursor || left->until == end) &&
                    (!period->last || period->last >= search.since);
    } else {
        search.since = history_from_time(query);
        search.position = left->from;
        bool enters = !query->cursor || left->row == period->position;
        if (enters && period->first < search.since) return search;
        search.high = MIN(search.high, left->from);
        is_needed = !query->cursor;
    }
    return is_needed ? search : (bisection){0};
}

bool history_scan_next_read(history_scan *self, const backlog *home, storage_job *read) {
    if (bisection_is_done(&self->search)) {
        const retention_period *period = face_period(self, home);
        if (!period) return false;
        if (!self->has_sought) self->search = search_in(self, home, period);
        self->has_sought = true;
    }
    if (!bisection_is_done(&self->search)) {
        *read = bisection_next_read(&self->search, home);
        return true;
    }
    Ncs__HistoryCursor *left = &self->left;
    if (!left->span) left->span = FIRST_SPAN;
    uint64_t from = self->query->backward
                        ? MAX(left->row, left->until - MIN(left->until, left->span))
                        : left->row;
    *read = (storage_job){.from = backlog_key(home, STORAGE_BATCH, from),
                          .until = left->until,
                          .max_ids = MAX_ROWS,
                          .max_bytes = self->max_bytes};
    return true;
}

/* A storage reads only forward. So a page that goes backward is a read that begins `span` before
 * the cursor, and it is made again from later on if it stops short. */
bool history_scan_take_read(history_scan *self, const storage_job *read) {
    Ncs__HistoryCursor *left = &self->left;
    if (!bisection_is_done(&self->search)) {
        bisection_narrow(&self->search, read);
        if (!bisection_is_done(&self->search)) return false;
        if (self->query->backward)
            skip_back_to(left, self->search.low);
        else
            left->row = self->search.low;
        return false;
    }
    uint64_t asked = read->until - read->from.id;
    if (!self->query->backward || read->complete || !read->row_count || asked == 1) return true;
    uint64_t covered = read->rows[read->row_count - 1].key.id - read->from.id;
    left->span = MAX(1, MIN(covered, asked / 2));
    return false;
}

/* Filling the page */

static bool is_past_window(const history_scan *self, int64_t accepted) {
    const Ncs__HistoryQuery *query = self->query;
    return accepted && (query->backward ? accepted < history_from_time(query)
                                        : accepted >= history_until_time(query));
}

/* Every retained position has a row, unless the store has lost it to damage. */
static void count_missing(history_scan *self, const backlog *home, uint64_t from, uint64_t until) {
    from = MAX(MAX(from, self->left.from), backlog_retained_from(home));
    self->missing += until - MIN(until, from);
}

static ncs_status fill_forward(history_scan *self, const storage_job *read, history_page *page) {
    const backlog *home = &page->channel->backlog;
    Ncs__HistoryCursor *left = &self->left;
    for (size_t i = 0; i < read->row_count; i++) {
        const storage_row *row = &read->rows[i];
        if (row->key.part || row->key.id < left->row) continue;
        history_row found;
        count_missing(self, home, left->row, row->key.id);
        left->row = row->key.id;
        ncs_status status = history_page_add_row(page, row, &found);
        if (status) return status;
        if (found.accepted && !is_past_window(self, found.accepted))
            self->next_time = found.accepted;
        if (found.withheld) return NCS_OK;
        left->row = is_past_window(self, found.accepted)
                        ? retention_period_until(&home->retention, row->key.id, left->until)
                        : found.end;
    }
    if (read->complete) count_missing(self, home, left->row, left->until);
    if (read->complete) left->row = left->until;
    /* Only amendments were read, of rows that are gone. */
    if (left->row == read->from.id && read->row_count)
        left->row = read->rows[read->row_count - 1].key.id + 1;
    return NCS_OK;
}

/* The positions before a page's first row, which is at `first`, may be those of a row that the next
 * page will read. They are lost only as far back as a row is known to begin: at the start of a
 * period, or of all that the query covers. */
static void count_missing_before(history_scan *self, const backlog *home, uint64_t first) {
    Ncs__HistoryCursor *left = &self->left;
    uint64_t start = first;
    for (const retention_period *period; start > left->until; start = period->position) {
        period = retention_period_at(&home->retention, start - 1);
        if (!period || period->position < left->until) break;
    }
    if (is_over(self)) start = left->until;
    count_missing(self, home, start, first);
    left->unexplained = start - left->until;
}

static ncs_status fill_backward(history_scan *self, const storage_job *read, history_page *page) {
    const backlog *home = &page->channel->backlog;
    Ncs__HistoryCursor *left = &self->left;
    uint64_t until = read->from.id, last = read->until + left->unexplained, first = last;
    uint64_t end = 0; /* of the row before */
    bool has_time = false, is_past = false;
    for (size_t i = 0; i < read->row_count; i++) {
        const storage_row *row = &read->rows[i];
        if (row->key.part) continue;
        history_row found;
        ncs_status status = history_page_add_row(page, row, &found);
        if (status) return status;
        if (end) count_missing(self, home, end, row->key.id);
        first = MIN(first, row->key.id);
        end = MAX(end, found.end);
        if (row->key.id <= left->from) until = MIN(until, left->row);
        if (has_time || !found.accepted) continue;
        has_time = true;
        self->next_time = MIN(self->next_time, found.accepted);
        const retention_period *period = retention_period_at(&home->retention, row->key.id);
        is_past = period && is_past_window(self, found.accepted);
        if (is_past) until = MIN(until, period->position);
    }
    if (end) count_missing(self, home, end, last);
    left->until = until;
    left->unexplained = 0;
    if (!is_past) count_missing_before(self, home, first);
    if (page->rows < MAX_ROWS / 2 && page->bytes < self->max_bytes / 2) left->span *= 2;
    return NCS_OK;
}

ncs_status history_scan_fill(history_scan *self, const storage_job *read, history_page *page) {
    /* Retention may have let go of these rows while they were read. */
    if (!self->query->backward) face_period(self, &page->channel->backlog);
    ncs_status status =
        self->query->backward ? fill_backward(self, read, page) : fill_forward(self, read, page);
    if (!status) face_period(self, &page->channel->backlog);
    return status;
}

ncs_status history_scan_fill_kept(history_scan *self, history_page *page) {
    size_t count = 0;
    entry **kept = keep_last_list(&page->channel->last, &count);
    ncs_status status = kept ? NCS_OK : fail_memory();
    for (size_t i = 0; i < count && !status; i++) status = history_page_add_kept(page, kept[i]);
    free(kept);
    self->left.row = self->left.until;
    return status;
}

Ncs__HistoryPage history_scan_answer(history_scan *self, const backlog *home) {
    Ncs__HistoryPage answer = NCS__HISTORY_PAGE__INIT;
    self->left.check = check_of(home, self->left.until);
    if (!is_over(self)) answer.next = &self->left;
    if (self->whole.until) answer.whole = &self->whole;
    answer.next_time = self->next_time;
    answer.history_start = self->query->kept ? 0 : MAX(0, home->retention.history_start);
    answer.overtaken = self->overtaken;
    answer.damaged = self->missing;
    return answer;
}
