/* Implements the hash table on top of uthash. */
#include "base/table.h"

static void *item_of(const table_node *node) {
    return node ? node->item : NULL;
}

bool table_add(table *self, table_node *node, void *item, const void *key, size_t size) {
    HASH_ADD_KEYPTR(hh, self->first, key, size, node);
    node->item = node->hh.tbl ? item : NULL;
    return table_holds(node);
}

void table_remove(table *self, table_node *node) {
    if (!table_holds(node)) return;
    HASH_DELETE(hh, self->first, node);
    node->item = NULL;
}

void table_clear(table *self) {
    HASH_CLEAR(hh, self->first);
}

size_t table_count(const table *self) {
    return HASH_COUNT(self->first);
}

void *table_find(const table *self, const void *key, size_t size) {
    table_node *found = NULL;
    HASH_FIND(hh, self->first, key, size, found);
    return item_of(found);
}

void *table_find_text(const table *self, const char *key) {
    return table_find(self, key, strlen(key));
}

void *table_first(const table *self) {
    return item_of(self->first);
}

void *table_next(const table_node *node) {
    return item_of(node->hh.next);
}

unsigned table_hash(const void *key, size_t size) {
    unsigned hash = 0;
    HASH_VALUE(key, size, hash);
    return hash;
}
