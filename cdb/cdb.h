/* The configuration database: a tree of YAML files. Once it is loaded, only its keys and rights can
 * be replaced. */
#ifndef CDB_CDB_H
#define CDB_CDB_H

#include "cdb/changes.h"
#include "cdb/problems.h"
#include "cdb/rights.h"
#include "cdb/settings.h"

typedef struct cdb cdb;

/* Loads the tree at `folder`; NULL gives an empty one. On NCS_INVALID the last error is the first
 * problem, and `on_problem`, if given, has been told them all. */
ncs_status cdb_load(const char *folder, cdb_problem_fn *on_problem, void *user, cdb **tree);

/* Loads a tree that holds only the folder's access.yaml, if it has one. Problems in the other files
 * do not matter. */
ncs_status cdb_load_access(const char *folder, cdb **tree);

/* Exchanges the keys and rights of two trees. What was borrowed of their channels and services
 * stays valid. */
void cdb_swap_access(cdb *one, cdb *other);

/* Tells each difference between two trees, or only between their keys and rights. */
void cdb_compare(const cdb *before, const cdb *after, cdb_change_fn *tell, void *user);
void cdb_compare_access(const cdb *before, const cdb *after, cdb_change_fn *tell, void *user);

void cdb_free(cdb **tree);

/* In the calls below, `channel` may carry an @DOMAIN, a NULL tree is an empty one, and results are
 * borrowed from the tree. */

/* NCS_INVALID if the files that cover the channel do not go together, in a way that loading could
 * not foresee. The tree keeps what this merges, so only one thread at a time may use it. */
ncs_status cdb_prepare(const cdb *tree, const char *channel);

/* The channel's settings, or the defaults if no file covers it. cdb_prepare must have succeeded. */
const settings *cdb_settings(const cdb *tree, const char *channel);

/* The file that gave each of those values, as merge_origins has it. The caller releases it. */
json_t *cdb_origins(const cdb *tree, const char *channel);

/* Whether the channel has its own file or matches a pattern, and whether only such channels may be
 * created. */
bool cdb_is_configured(const cdb *tree, const char *channel);
bool cdb_only_configured(const cdb *tree);

/* NCS_CONFLICT if the name differs from a configured channel's only in letter case, which would
 * leave that file ignored. */
ncs_status cdb_check_case(const cdb *tree, const char *channel);

/* The name of the service that hosts the channel. */
const char *cdb_service(const cdb *tree, const char *channel);

/* The service for channels that no pattern matches. */
const char *cdb_default_service(const cdb *tree);

/* The services that services.yaml names, from index 0 until NULL. A name may come again. */
const char *cdb_named_service(const cdb *tree, size_t index);

/* What access.yaml says. A `key` is a public key as 40 characters of Z85; NULL stands for a peer of
 * a daemon that uses no keys, which may do anything. */

/* The name under which the key is listed; NULL if it is not, and "" for a NULL key. */
const char *cdb_key_name(const cdb *tree, const char *key);

/* NCS_DENIED unless the key is listed. */
ncs_status cdb_check_key(const cdb *tree, const char *key);

/* NCS_DENIED, naming key, right and channel, unless the key has one of `rights` on the channel. */
ncs_status cdb_check_right(const cdb *tree, const char *key, right rights, const char *channel);

/* NCS_DENIED unless the key may register a service of that name. */
ncs_status cdb_check_register(const cdb *tree, const char *key, const char *service);

/* NCS_DENIED if the durable name or group is reserved for other keys, or else if it is held by
 * another key that is still listed. `holder` is the key that last had the name, or "". */
ncs_status cdb_check_name(const cdb *tree, const char *key, reservation kind, const char *name,
                          const char *channel, const char *holder);

/* Whether the tree has an access.yaml, and how many keys that lists. */
bool cdb_has_access(const cdb *tree);
size_t cdb_key_count(const cdb *tree);

/* The channels that have a file, sorted by name. */
size_t cdb_channel_count(const cdb *tree);
const char *cdb_channel_name(const cdb *tree, size_t index);

/* The patterns of the files that cover families of channels, from index 0 until NULL. */
const char *cdb_pattern(const cdb *tree, size_t index);

#endif
