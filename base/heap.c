/* A priority queue, implemented as a pairing heap. */
#include "base/heap.h"

#include <stddef.h>

enum { CHAIN_LENGTH = 1024 };

/* Joins two trees. The winner's own sibling and back links are left to the caller. */
static heap_node *meld(const heap *items, heap_node *winner, heap_node *loser) {
    if (!winner || !loser) return winner ? winner : loser;
    if (items->before(loser, winner)) {
        heap_node *swapped = winner;
        winner = loser;
        loser = swapped;
    }
    loser->sibling = winner->child;
    if (loser->sibling) loser->sibling->back = loser;
    loser->back = winner;
    winner->child = loser;
    return winner;
}

/* Pairs the siblings from the left, then joins the pairs from the right. */
static heap_node *meld_siblings(const heap *items, heap_node *first) {
    heap_node *pairs = NULL, *tree = NULL;
    while (first) {
        heap_node *second = first->sibling, *rest = second ? second->sibling : NULL;
        heap_node *pair = meld(items, first, second);
        pair->sibling = pairs;
        pairs = pair;
        first = rest;
    }
    while (pairs) {
        heap_node *rest = pairs->sibling;
        tree = meld(items, tree, pairs);
        pairs = rest;
    }
    return tree;
}

static void set_top(heap *items, heap_node *top) {
    items->top = top;
    if (!top) return;
    top->back = top;
    top->sibling = NULL;
}

static void insert(heap *items, heap_node *node) {
    *node = (heap_node){0};
    set_top(items, meld(items, items->top, node));
}

/* New items gather under the top. This sorts them into a chain while they are still in the cache.
 * Draining a large heap then merges a few chains, and misses the cache about once for each item,
 * not for each comparison. */
static void sort_newest(heap *items) {
    heap newest = {.before = items->before};
    heap_node *last = items->top;
    for (heap_node *each; (each = last->child) && !each->child; insert(&newest, each))
        last->child = each->sibling;
    if (last->child) last->child->back = last;
    for (heap_node *next; (next = newest.top); last = next) {
        heap_remove(&newest, next);
        *next = (heap_node){.sibling = last->child, .back = last};
        if (next->sibling) next->sibling->back = next;
        last->child = next;
    }
}

void heap_add(heap *items, heap_node *node) {
    insert(items, node);
    if (++items->adds % CHAIN_LENGTH == 0) sort_newest(items);
}

void heap_remove(heap *items, heap_node *node) {
    if (!heap_is_linked(node)) return;
    heap_node *rest = items->top;
    if (node == rest) {
        rest = NULL;
    } else {
        *(node->back->child == node ? &node->back->child : &node->back->sibling) = node->sibling;
        if (node->sibling) node->sibling->back = node->back;
    }
    set_top(items, meld(items, rest, meld_siblings(items, node->child)));
    *node = (heap_node){0};
}
