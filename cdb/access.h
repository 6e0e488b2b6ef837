/* access.yaml: the keys that are let in, and what each may do. Start from {0}. */
#ifndef CDB_ACCESS_H
#define CDB_ACCESS_H

#include "cdb/changes.h"
#include "cdb/problems.h"
#include "cdb/rights.h"

/* One listed key, with its name and grants. */
typedef struct listed_key listed_key;

typedef struct access_list {
    listed_key *listed; /* sorted by key */
    size_t count;
} access_list;

/* Fills `keys`, which must be cleared afterwards whatever was reported. */
void access_list_read(const char *path, problem_list *problems, access_list *keys);
void access_list_clear(access_list *keys);

void access_list_compare(const access_list *before, const access_list *after,
                         const change_list *changes);

/* NULL if the key is not listed. Results are borrowed from the list. */
const listed_key *access_list_find(const access_list *keys, const char *key);
const char *listed_key_name(const listed_key *self);

/* NCS_DENIED, saying what is lacking, unless it is granted. */
ncs_status listed_key_check_right(const listed_key *self, right rights, const char *channel);
ncs_status listed_key_check_register(const listed_key *self, const char *service);

/* Whether the key reserves the name; and any key that does, or NULL. */
bool listed_key_reserves(const listed_key *self, reservation kind, const char *name);
const listed_key *access_list_find_reserver(const access_list *keys, reservation kind,
                                            const char *name);

#endif
