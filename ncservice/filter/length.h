/* Counts the elements of a list or the distinct keys of a map, and never fails for want of
 * memory. */
#ifndef NCSERVICE_FILTER_LENGTH_H
#define NCSERVICE_FILTER_LENGTH_H

#include "ncservice/filter/value.h"

/* False if the bytes are malformed, or if it stopped at the limit of the view's work. A map whose
 * keys do not ascend takes 64 KiB of stack, and two more passes over it for about every 40,000
 * keys. Past 131,072 it takes two in all, and the heap.
 */
bool filter_count(const body_view *view, const model_field *field, uint64_t *count);

/* The next element of a list, or the next key of a map. */
static inline body_result filter_next_member(body_list *list, filter_value *member) {
    const model_field *field = list->field;
    body_value element;
    body_entry entry;
    body_result result = body_list_next(list, &element);
    if (result) return result;
    if (!field->map)
        *member = value_of_field(field, &element);
    else if (body_list_read_entry(list, &element, &entry) == BODY_FOUND)
        *member = value_of_field(&field->message->fields[0], &entry.key);
    else
        return BODY_MALFORMED;
    return BODY_FOUND;
}

#endif
