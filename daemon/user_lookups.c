/* A thread for each user that is being looked up, and the last answer for each. */
#include "daemon/user_lookups.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/thread.h"

enum { MAX_THREADS = 16 };

/* By then every client that waited for an answer has had it. */
#define KEEP_TIME (5 * SECOND)

struct user_lookup {
    user_lookup *older;
    allowed_users allowed; /* a copy, as the thread may outlast the daemon's own */
    uid_t user;
    int64_t began;
    /* The thread sets these, and then `released`. */
    int64_t ended;
    failure outcome;
    /* Set by the thread as it ends, and by the daemon as it lets go. The second frees it. */
    atomic_bool released;
};

static void release(user_lookup *self) {
    if (atomic_exchange(&self->released, true)) free(self);
}

static void *run(void *argument) {
    user_lookup *self = argument;
    self->outcome = failure_keep(allowed_users_check(&self->allowed, self->user));
    self->ended = clock_steady();
    release(self);
    return NULL;
}

static ncs_status start(user_lookups *self, const allowed_users *allowed, uid_t user) {
    user_lookup *added = malloc(sizeof *added);
    if (!added) return fail_memory();
    *added = (user_lookup){
        .older = self->newest, .allowed = *allowed, .user = user, .began = clock_steady()};
    pthread_t thread;
    ncs_status status = thread_start(&thread, run, added);
    if (status) {
        free(added);
        return status;
    }
    pthread_detach(thread);
    self->newest = added;
    return NCS_BUSY;
}

ncs_status user_lookups_check(user_lookups *self, const allowed_users *allowed, uid_t user,
                              int64_t since) {
    const user_lookup *answer = NULL;
    size_t threads = 0;
    bool under_way = false;
    int64_t now = clock_steady();
    for (user_lookup **link = &self->newest, *each; (each = *link);) {
        bool is_users = each->user == user;
        if (!atomic_load(&each->released)) {
            threads++;
            under_way |= is_users;
        } else if (is_users && !answer) {
            answer = each;
        } else if (is_users || now - each->ended > KEEP_TIME) {
            *link = each->older;
            release(each);
            continue;
        }
        link = &each->older;
    }
    if (answer && answer->began >= since)
        return answer->outcome.status ? failure_restore(&answer->outcome) : NCS_OK;
    return under_way || threads >= MAX_THREADS ? NCS_BUSY : start(self, allowed, user);
}

void user_lookups_clear(user_lookups *self) {
    for (user_lookup *each; (each = self->newest);) {
        self->newest = each->older;
        release(each);
    }
}
