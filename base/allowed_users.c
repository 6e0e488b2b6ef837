/* Looking users up in the user and group databases, and wording their refusal.
 *
 * The groups of the user's process do not count. They are those of its login, so a user who was
 * just added to a group would have to log in again. */
#include "base/allowed_users.h"

#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DEFAULT_GROUP "ncservice"
#define DIGITS "0123456789"
#define PLAIN_CHARACTERS DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ._-@"
#define UNKNOWN_GROUP ((gid_t)-1)

/* Room for the databases' answers. A group's entry lists all its members. */
typedef struct lookup {
    char account[16 * 1024], entry[4 * 1024 * 1024];
    gid_t groups[NGROUPS_MAX];
} lookup;

static bool read_id(const char *text, id_t *id) {
    unsigned long long number = strtoull(text, NULL, 10);
    *id = (id_t)number;
    return *text && !text[strspn(text, DIGITS)] && number < UNKNOWN_USER;
}

static uid_t find_user(lookup *room, const char *name) {
    id_t id = 0;
    if (read_id(name, &id)) return id;
    struct passwd entry, *found = NULL;
    getpwnam_r(name, &entry, room->entry, sizeof room->entry, &found);
    return found ? found->pw_uid : UNKNOWN_USER;
}

static gid_t find_group(lookup *room, const char *name) {
    id_t id = 0;
    if (read_id(name, &id)) return id;
    struct group entry, *found = NULL;
    getgrnam_r(name, &entry, room->entry, sizeof room->entry, &found);
    return found ? found->gr_gid : UNKNOWN_GROUP;
}

bool allowed_users_has_id(const allowed_users *self, uid_t user) {
    id_t id = 0;
    for (size_t i = 0; i < self->users.count; i++)
        if (read_id(self->users.items[i], &id) && id == user) return true;
    return user == 0 || user == geteuid();
}

static bool is_member(const allowed_users *self, lookup *room, const struct passwd *account) {
    int count = NGROUPS_MAX;
    if (getgrouplist(account->pw_name, account->pw_gid, room->groups, &count) < 0) return false;
    for (size_t i = 0; i <= self->groups.count; i++) {
        gid_t allowed = find_group(room, i ? self->groups.items[i - 1] : DEFAULT_GROUP);
        for (int g = 0; g < count && allowed != UNKNOWN_GROUP; g++)
            if (room->groups[g] == allowed) return true;
    }
    return false;
}

static ncs_status look_up(const allowed_users *self, lookup *room, uid_t user) {
    for (size_t i = 0; i < self->users.count; i++)
        if (find_user(room, self->users.items[i]) == user) return NCS_OK;
    struct passwd entry, *account = NULL;
    getpwuid_r(user, &entry, room->account, sizeof room->account, &account);
    if (!account)
        return fail(NCS_DENIED,
                    "user %u is not let in, and has no account to put in a group; restart the "
                    "daemons and the browser with: --allow-user %u",
                    user, user);
    if (is_member(self, room, account)) return NCS_OK;
    const char *name = account->pw_name, *quote = name[strspn(name, PLAIN_CHARACTERS)] ? "'" : "";
    bool has_group = find_group(room, DEFAULT_GROUP) != UNKNOWN_GROUP;
    return fail(NCS_DENIED,
                "user \"%s\" is not let in; to change that at once, with no new login, run: "
                "%ssudo usermod -aG " DEFAULT_GROUP " %s%s%s",
                name, has_group ? "" : "sudo groupadd --system " DEFAULT_GROUP " && ", quote, name,
                quote);
}

ncs_status allowed_users_refuse_unknown(const char *cause) {
    return fail(
        NCS_DENIED,
        "the client's user is unknown (%s); to let such clients in, restart with --insecure",
        cause);
}

ncs_status allowed_users_check(const allowed_users *self, uid_t user) {
    if (allowed_users_has_id(self, user)) return NCS_OK;
    lookup *room = malloc(sizeof *room);
    ncs_status status = room ? look_up(self, room, user) : fail_memory();
    free(room);
    return status;
}

ncs_status allowed_users_check_names(const allowed_users *self) {
    if (!self->users.count && !self->groups.count) return NCS_OK;
    lookup *room = malloc(sizeof *room);
    ncs_status status = room ? NCS_OK : fail_memory();
    for (size_t i = 0; i < self->users.count && !status; i++)
        if (find_user(room, self->users.items[i]) == UNKNOWN_USER)
            status = fail(NCS_NOT_FOUND, "--allow-user: there is no user \"%s\" at present",
                          self->users.items[i]);
    for (size_t i = 0; i < self->groups.count && !status; i++)
        if (find_group(room, self->groups.items[i]) == UNKNOWN_GROUP)
            status = fail(NCS_NOT_FOUND, "--allow-group: there is no group \"%s\" at present",
                          self->groups.items[i]);
    free(room);
    return status;
}
