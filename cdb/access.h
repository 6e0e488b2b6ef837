/* access.yaml: the keys that are let in, and what each may do. Start from {0}. */
#ifndef CDB_ACCESS_H
#define CDB_ACCESS_H

#include "cdb/problems.h"
#include "cdb/rights.h"

/* One listed key, with its name and grants. */
typedef struct holder holder;

typedef struct access_list {
    holder *holders; /* sorted by key */
    size_t count;
} access_list;

/* Fills `keys`, which must be cleared afterwards whatever was reported. */
void access_list_read(const char *path, problem_list *problems, access_list *keys);
void access_list_clear(access_list *keys);

/* NULL if the key is not listed. Results are borrowed from the list. */
const holder *access_list_find(const access_list *keys, const char *key);
const char *holder_name(const holder *self);

/* NCS_DENIED, saying what is lacking, unless it is granted. */
ncs_status holder_check_right(const holder *self, right rights, const char *channel);
ncs_status holder_check_register(const holder *self, const char *service);

#endif
