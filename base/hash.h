/* uthash, set up to survive a failed allocation. Include this instead of <uthash.h>. */
#ifndef BASE_HASH_H
#define BASE_HASH_H

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

/* After HASH_ADD: whether the item with this handle went in. */
#define HASH_ADDED(handle) ((handle).tbl != NULL)

#endif
