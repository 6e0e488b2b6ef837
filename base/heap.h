/* A pairing heap whose nodes live inside the items: adding is O(1) and removing any item is O(log
 * n), both amortised, and neither allocates. A zeroed node is in no heap. */
#ifndef BASE_HEAP_H
#define BASE_HEAP_H

#include <stdbool.h>

typedef struct heap_node {
    struct heap_node *child, *sibling;
    struct heap_node *back; /* the previous sibling, else the parent; the top points at itself */
} heap_node;

typedef bool heap_before_fn(const heap_node *one, const heap_node *other);

/* Start from {.before = ...}. An item's key may change only in ways that keep its place. */
typedef struct heap {
    heap_node *top;
    heap_before_fn *before;
    unsigned adds;
} heap;

static inline bool heap_is_linked(const heap_node *node) {
    return node->back != 0;
}

static inline bool heap_has_one(const heap *items) {
    return items->top && !items->top->child;
}

void heap_add(heap *items, heap_node *node);

/* Does nothing to a node that is in no heap. */
void heap_remove(heap *items, heap_node *node);

#endif
