/* Finding and reading the rows for one page of a history query.
 *
 * The cursor says which positions are left. The scan passes over the periods of Retention that lie
 * outside the window, bisects the one in which the window begins, and then makes one read. */
#ifndef ENGINE_HISTORY_SCAN_H
#define ENGINE_HISTORY_SCAN_H

#include "ncservice/engine/backlog/bisection.h"
#include "ncservice/engine/history_page.h"

typedef struct history_scan {
    const Ncs__HistoryQuery *query;
    size_t max_bytes;
    Ncs__HistoryCursor left, whole;
    bisection search;
    bool has_sought;
    bool overtaken;
    uint64_t missing; /* positions at which the store had no row */
    int64_t next_time;
} history_scan;

/* Works out what the query covers, or checks its cursor. */
ncs_status history_scan_begin(history_scan *self, const channel *home,
                              const Ncs__HistoryQuery *query, size_t max_bytes);

/* Gives the next read to make. False if nothing is left to read. */
bool history_scan_next_read(history_scan *self, const backlog *home, storage_job *read);

/* Takes a read that succeeded. Returns whether it has the page's rows; if not, another is needed.
 */
bool history_scan_take_read(history_scan *self, const storage_job *read);

/* Adds the rows of that read to the page, and moves the cursor past them. */
ncs_status history_scan_fill(history_scan *self, const storage_job *read, history_page *page);
/* The same for all that KeepLast holds. */
ncs_status history_scan_fill_kept(history_scan *self, history_page *page);

/* The members of the answer that say how the query goes on. They borrow from the scan. */
Ncs__HistoryPage history_scan_answer(history_scan *self, const backlog *home);

#endif
