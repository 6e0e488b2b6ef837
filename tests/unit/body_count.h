/* The plain way to count a body's elements, against which the filters' own is held. */
#ifndef TESTS_UNIT_BODY_COUNT_H
#define TESTS_UNIT_BODY_COUNT_H

#include <stdlib.h>

#include "schemas/body.h"

/* The elements of a list, or the distinct keys of a map. */
static inline body_result body_count(const body_view *view, const model_field *field,
                                     size_t *count) {
    body_list list;
    body_list_open(&list, view, field);
    body_value element;
    body_result result;
    *count = 0;
    while ((result = body_list_next(&list, &element)) == BODY_FOUND) ++*count;
    if (result != BODY_MISSING) return result;
    if (!field->map || !*count) return BODY_FOUND;

    body_entry *entries = calloc(*count, sizeof *entries);
    if (!entries) abort();
    body_list_open(&list, view, field);
    result = BODY_FOUND;
    for (size_t i = 0; i < *count && !result; i++) {
        result = body_list_next(&list, &element);
        if (!result) result = body_read_entry(field, &element, &entries[i]);
    }
    if (!result) *count = body_sort_entries(field, entries, *count);
    free(entries);
    return result;
}

#endif
