/* A doubly linked ring whose nodes live inside the items, so linking never allocates and an item
 * can be on several lists. A zeroed node is on no list; a list itself needs list_init. */
#ifndef BASE_LIST_H
#define BASE_LIST_H

#include <stdbool.h>

#include "base/macros.h"

typedef struct list {
    struct list *next, *previous;
} list;

static inline void list_init(list *head) {
    head->next = head->previous = head;
}

static inline bool list_is_empty(const list *head) {
    return head->next == head;
}

static inline bool list_is_linked(const list *node) {
    return node->next != NULL;
}

void list_insert_before(list *place, list *node);

/* Leaves a node that is already on a list where it is. */
static inline void list_append(list *head, list *node) {
    if (!list_is_linked(node)) list_insert_before(head, node);
}

/* Does nothing to a node that is on no list. */
void list_remove(list *node);

static inline void *list_owner(const list *head, const list *node, size_t offset) {
    return node == head ? NULL : (char *)node - offset;
}

void *list_pop(list *head, size_t offset);

/* Each gives NULL when there is no such item. */
#define LIST_FRONT(head, type, field)                                                              \
    ((type *)list_owner(head, (head)->next, offsetof(type, field)))
#define LIST_BACK(head, type, field)                                                               \
    ((type *)list_owner(head, (head)->previous, offsetof(type, field)))
#define LIST_AFTER(head, item, type, field)                                                        \
    ((type *)list_owner(head, (item)->field.next, offsetof(type, field)))
#define LIST_POP(head, type, field) ((type *)list_pop(head, offsetof(type, field)))

/* Declares `item` and visits each. The body may remove that item, but no other. */
/* NOLINTBEGIN(bugprone-macro-parentheses): a declaration takes none */
#define LIST_EACH(item, head, type, field)                                                         \
    for (type *item = LIST_FRONT(head, type, field), *item##_next;                                 \
         (item) && (item##_next = LIST_AFTER(head, item, type, field), true);                      \
         (item) = item##_next)
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
