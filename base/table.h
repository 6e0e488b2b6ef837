/* A hash table whose nodes live inside the items, and which keeps them in the order added. Zeroed,
 * a table is empty and a node is in none. It is uthash behind functions, which survive a failed
 * allocation and spare each caller the macros' bulk. */
#ifndef BASE_TABLE_H
#define BASE_TABLE_H

#include <stdbool.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

typedef struct table_node {
    UT_hash_handle hh;
    void *item;
} table_node;

typedef struct table {
    table_node *first;
} table;

/* Borrows the key while the item is in the table. False when out of memory. */
bool table_add(table *self, table_node *node, void *item, const void *key, size_t size);

/* Does nothing to a node that is in no table. */
void table_remove(table *self, table_node *node);

/* Empties the table without touching its items. */
void table_clear(table *self);

static inline bool table_holds(const table_node *node) {
    return node->item != NULL;
}

size_t table_count(const table *self);
/* The hash that tables use, which is the same on every machine. */
unsigned table_hash(const void *key, size_t size);

/* Each gives an item, or NULL. */
void *table_find(const table *self, const void *key, size_t size);
void *table_find_text(const table *self, const char *key);
void *table_first(const table *self);
void *table_next(const table_node *node);

/* Declares `item` and visits each. The body may remove that item, but no other. */
#define TABLE_EACH(item, items, type, field)                                                       \
    for (type *item = table_first(items), *item##_next; /* NOLINT(bugprone-macro-parentheses) */   \
         (item) && (item##_next = table_next(&(item)->field), true); (item) = item##_next)

#endif
