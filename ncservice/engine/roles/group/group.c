/* Finding a group, and deciding how long it stays without workers. */
#include "ncservice/engine/roles/group/group.h"

#include <string.h>

group *group_find(const channel *home, const char *name) {
    LIST_EACH (each, &home->groups, group, in_channel)
        if (strcmp(group_name(each), name) == 0) return each;
    return NULL;
}

bool group_keeps_place(const group *self) {
    return self->configured || group_channel(self)->backlog.keeps_members;
}

/* One that keeps no place lapses like a consumer, once it has no workers. So does one that was
 * never ready, as it has no place to keep. */
void group_review_lapse(group *self) {
    runtime *service = group_channel(self)->service;
    subscriber *base = group_subscriber(self);
    if ((group_keeps_place(self) && !list_is_empty(&base->selectors)) ||
        !list_is_empty(&self->workers))
        timer_cancel(&service->timers, &base->member.lapse);
    else if (!timer_is_set(&base->member.lapse))
        runtime_set_timer(service, &base->member.lapse, service->options.grace);
}
