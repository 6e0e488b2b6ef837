/* The users of this host whom a daemon without keys, or the browser, lets in: its own, root, the
 * members of the group "ncservice", and those that its flags add. Any thread may call. */
#ifndef BASE_ALLOWED_USERS_H
#define BASE_ALLOWED_USERS_H

#include "base/flags.h"
#include "base/socket_user.h"

/* Each item is a name or a number. */
typedef struct allowed_users {
    flag_list users, groups;
} allowed_users;

/* Their rows for a table of flags. */
/* clang-format off */
#define ALLOWED_USERS_FLAGS(allowed)                                                               \
    {"allow-user", FLAG_LIST, &(allowed)->users, "USER",                                           \
     .help = "also let in this user of the host"},                                                 \
    {"allow-group", FLAG_LIST, &(allowed)->groups, "GROUP",                                        \
     .help = "also let in this group's members, as those of \"ncservice\" are"}
/* clang-format on */

/* Whether the user is let in whatever the user and group databases say. It does not block. */
bool allowed_users_has_id(const allowed_users *self, uid_t user);

/* NCS_DENIED, for a client whose user socket_user could not tell, for that cause. */
ncs_status allowed_users_refuse_unknown(const char *cause);

/* The calls below read those databases, and so may wait for a directory service. */

/* NCS_DENIED, with the command that would let the user in, unless it is allowed now. */
ncs_status allowed_users_check(const allowed_users *self, uid_t user);

/* NCS_NOT_FOUND for the first name that the databases lack. That deserves only a warning, as a
 * directory service may be down for now. */
ncs_status allowed_users_check_names(const allowed_users *self);

#endif
