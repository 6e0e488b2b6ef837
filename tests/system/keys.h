/* A site whose daemons use keys. Each key has a name, and its files lie in the site's folder. */
#ifndef TESTS_SYSTEM_KEYS_H
#define TESTS_SYSTEM_KEYS_H

#include "tests/system/harness.h"

/* The paths of a key's files, and its public half. `ncs keygen` makes the key on first use. */
const char *key_secret_file(site *s, const char *name);
const char *key_public_file(site *s, const char *name);
const char *key_public(site *s, const char *name);

/* Flags with which a program acts under that key. */
#define KEY_FLAGS(s, name)                                                                         \
    "--key", key_secret_file((s), (name)), "--server-key", key_public_file((s), "naming")

/* Writes access.yaml from names, each followed by its rights:
 * GRANT(s, "gui", "Subscribe: fridge, Admin: [a, b]"). The key "service" may register "default"
 * unless it is named, and NOT_LISTED as its rights leaves a key out. */
#define GRANT(s, ...) keys_grant((s), ARGS(__VA_ARGS__))
#define NOT_LISTED "-"
void keys_grant(site *s, const char *const *grants);

/* Starts naming under the key "naming", and that and a service under "service". */
void keys_start_naming(site *s);
void keys_start_site(site *s);

/* Sends SIGHUP, and waits until the daemon has taken the tree. */
void keys_reload(process *daemon);

/* A client under that key, which logs to `r` if that is given. */
ncs_client_options keys_client_options(site *s, const char *name, recorder *r);
ncs_client *keys_client(site *s, const char *name, recorder *r);

#endif
