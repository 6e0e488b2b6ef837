/* The soak's keys: one for naming, one for the services, one for each peer, and these. */
#ifndef TESTS_SOAK_RIGHTS_H
#define TESTS_SOAK_RIGHTS_H

#include "tests/soak/seats.h"

#define OPERATOR_KEY "operator" /* may do everything, and is the default of every program */
#define GUEST_KEY "guest"       /* may publish on the channels *_guests while it is invited */
#define UNLISTED_KEY "unlisted"

/* Once the seats exist. Without `with_keys` the site has none, and the calls below give none. */
void rights_create(site *s, bool with_keys);
bool rights_in_use(void);

/* Writes access.yaml, for the next reload. */
void rights_write(bool guest_invited);

/* For the environment of a program that acts under that key. */
const char *rights_key_setting(const char *name);

/* A patient client. `naming` is as for ncs_client_open, and the second call must succeed. */
ncs_status rights_try_client(const char *naming, const char *key, ncs_client **client);
ncs_client *rights_open_client(const char *naming, const char *key);

#endif
