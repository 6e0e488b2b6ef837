/* Stopping and starting groups, and telling their workers. */
#include "ncservice/engine/roles/group/run_control.h"

#include <inttypes.h>

#include "ncservice/engine/roles/group/worker.h"

static void tell_workers(const group *self, run_signal signal) {
    Ncs__Run body = NCS__RUN__INIT;
    body.signal = signal;
    Ncs__Response notice = NCS__RESPONSE__INIT;
    SET_RESPONSE(notice, run, RUN, &body);
    LIST_EACH (each, &self->workers, worker, in_group)
        member_respond(&each->consumer.base.member, &notice);
}

static bool is_settled(const group *self) {
    return list_is_empty(&group_queue(self)->claims) && list_is_empty(&group_queue(self)->staged);
}

static bool is_stopped(const group *self) {
    return group_subscriber(self)->dismisses;
}

static void set_stopped(group *self, bool stopped) {
    subscriber *base = group_subscriber(self);
    base->dismisses = stopped;
    subscriber_mark_changed(base);
    subscriber_wake(base);
}

void run_control_tell_stop(group *stopped) {
    if (!stopped->stop_untold || !is_settled(stopped)) return;
    stopped->stop_untold = false;
    subscriber_mark_changed(group_subscriber(stopped));
    tell_workers(stopped, RUN_STOP);
}

static const char *explain_wait(const group *self) {
    if (list_is_empty(&self->workers)) return ", and no worker";
    VARIANT_EACH (each, self)
        if (!each->selector.workers) return ", and subscriptions with no worker";
    return "";
}

ncs_status run_control_signal(channel *home, run_signal signal) {
    if (list_is_empty(&home->groups))
        return fail(NCS_NOT_FOUND, "channel \"%s\" has no group", home->name);
    const group *busy = NULL;
    LIST_EACH (each, &home->groups, group, in_channel) {
        if (signal != RUN_START &&
            (!is_stopped(each) || (signal == RUN_STOP && each->terminating))) {
            each->stop_untold = signal == RUN_STOP;
            each->terminating = signal == RUN_TERMINATE;
            set_stopped(each, true);
        }
        run_control_tell_stop(each);
        if (signal == RUN_START ? each->stop_untold : !is_settled(each)) busy = each;
    }
    if (busy)
        return fail(NCS_BUSY,
                    "group \"%s\" of channel \"%s\" has %" PRIu64 " earlier events to finish%s",
                    group_name(busy), home->name, group_queue(busy)->pending, explain_wait(busy));

    LIST_EACH (each, &home->groups, group, in_channel) {
        if (signal == RUN_TERMINATE || (signal == RUN_START && is_stopped(each)))
            tell_workers(each, signal);
        if (signal == RUN_START) set_stopped(each, false);
        each->terminating = false;
    }
    return NCS_OK;
}
