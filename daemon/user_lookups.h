/* Asks whether users are allowed on other threads, so that a slow directory service holds up only
 * the clients whose users must be looked up. One thread uses it. Start from {0}. */
#ifndef DAEMON_USER_LOOKUPS_H
#define DAEMON_USER_LOOKUPS_H

#include <stdint.h>

#include "base/allowed_users.h"

typedef struct user_lookup user_lookup;

typedef struct user_lookups {
    user_lookup *newest;
} user_lookups;

/* As allowed_users_check, by a lookup that began at `since` or later on the steady clock. NCS_BUSY
 * until there is one; ask again. */
ncs_status user_lookups_check(user_lookups *self, const allowed_users *allowed, uid_t user,
                              int64_t since);

/* It does not wait for the lookups that are under way. */
void user_lookups_clear(user_lookups *self);

#endif
