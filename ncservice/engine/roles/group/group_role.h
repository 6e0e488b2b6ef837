/* The role of a group: how it is made, follows its channel's settings, and is removed. */
#ifndef ENGINE_GROUP_ROLE_H
#define ENGINE_GROUP_ROLE_H

#include "ncservice/engine/roles/group/group.h"

extern const role group_role;

/* Finds the group of that name, or creates it. */
ncs_status group_open(channel *home, const char *name, group **opened);
/* Creates the groups that the settings name, and has all follow them. */
void groups_configure(channel *home);
/* Removes it for good, with its workers and its jobs. One that the settings name starts afresh. */
void group_kick(group *self, const char *reason);

#endif
