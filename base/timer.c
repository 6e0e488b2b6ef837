/* Keeps timers in a heap by their due time, and fires those that are due. */
#include "base/timer.h"

#include "base/macros.h"

static bool due_before(const heap_node *one, const heap_node *other) {
    return OWNER_OF(one, timer, node)->at < OWNER_OF(other, timer, node)->at;
}

void timers_init(timers *set) {
    set->due = (heap){.before = due_before};
}

void timer_set(timers *set, timer *one, int64_t at) {
    if (timer_is_set(one) && one->at == at) return;
    heap_remove(&set->due, &one->node);
    one->at = at;
    if (at != NEVER) heap_add(&set->due, &one->node);
}

void timer_cancel(timers *set, timer *one) {
    heap_remove(&set->due, &one->node);
}

int64_t timers_next(const timers *set) {
    return set->due.top ? OWNER_OF(set->due.top, timer, node)->at : NEVER;
}

void timers_run(timers *set, int64_t now) {
    while (set->due.top && timers_next(set) <= now) {
        timer *one = OWNER_OF(set->due.top, timer, node);
        timer_cancel(set, one);
        one->fire(one);
    }
}
