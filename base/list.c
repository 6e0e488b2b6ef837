/* Links and unlinks the nodes of a list. These are not inline, as they would then mislead the
 * static analyzer, which cannot know that the list is circular. */
#include "base/list.h"

void list_insert_before(list *place, list *node) {
    node->next = place;
    node->previous = place->previous;
    place->previous->next = node;
    place->previous = node;
}

void list_remove(list *node) {
    if (!list_is_linked(node)) return;
    node->previous->next = node->next;
    node->next->previous = node->previous;
    node->next = node->previous = NULL;
}

void *list_pop(list *head, size_t offset) {
    list *node = head->next;
    if (node == head) return NULL;
    list_remove(node);
    return (char *)node - offset;
}
