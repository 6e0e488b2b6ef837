/* Making marks, and comparing them with the store. */
#include "ncservice/engine/channel/mark.h"

Ncs__Mark mark_now(const channel *home, bool after_write) {
    const store_history *runs = &home->directory->history;
    Ncs__Mark mark = NCS__MARK__INIT;
    if (runs->is_stored || after_write) mark.run = runs->current;
    if (!home->backlog.keeps_events) return mark;
    mark.epoch = home->backlog.positions.current.offset;
    mark.until = home->backlog.committed;
    return mark;
}

bool mark_is_beyond(const channel *home, const Ncs__Mark *mark) {
    const directory *all = home->directory;
    const backlog *events = &home->backlog;
    if (!mark || !home->service->host.durable) return false;
    if (history_lacks(&all->history, mark->run)) return true;
    /* The mark may be that of a namesake which was destroyed long ago. */
    if (!events->keeps_events || !mark->epoch || tombstones_may_have_forgotten(&all->tombstones))
        return false;
    return mark->until > positions_epoch_end(&events->positions, mark->epoch, events->committed);
}

bool mark_predates_going_back(const channel *home, const Ncs__Mark *mark) {
    return mark_is_beyond(home, mark) ||
           (mark && mark->run && home->directory->history.told_in > mark->run);
}

int64_t ready_time(const channel *home, int64_t ready_for) {
    return ready_for > 0 ? home->service->now.utc - ready_for : INT64_MIN;
}

bool was_ready_before_going_back(const channel *home, int64_t ready_for) {
    int64_t went_back = (int64_t)home->directory->history.told_in;
    return went_back && went_back > ready_time(home, ready_for);
}
