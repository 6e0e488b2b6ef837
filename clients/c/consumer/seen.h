/* The sequence numbers of one supplier that a consumer has seen and might be sent again.
 *
 * Filters and priorities leave gaps, so a high-water mark would not do. This is a bit for each
 * number, in pages that exist only where a bit is set. Start from {0}. */
#ifndef CLIENT_SEEN_H
#define CLIENT_SEEN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { SEEN_PAGE_BITS = 4096 };

typedef struct seen_page {
    uint64_t number;
    uint64_t words[SEEN_PAGE_BITS / 64];
} seen_page;

typedef struct seen {
    seen_page **pages; /* in rising order */
    size_t count, capacity;
    seen_page *recent;
} seen;

/* Finds or makes a page; NULL when out of memory. */
seen_page *seen_open_page(seen *self, uint64_t number);

/* False when out of memory. */
static inline bool seen_add(seen *self, uint64_t sequence) {
    seen_page *page = self->recent;
    if (!page || page->number != sequence / SEEN_PAGE_BITS)
        page = seen_open_page(self, sequence / SEEN_PAGE_BITS);
    if (page) page->words[sequence % SEEN_PAGE_BITS / 64] |= 1ULL << (sequence % 64);
    return page != NULL;
}

bool seen_has(const seen *self, uint64_t sequence);
void seen_remove(seen *self, uint64_t sequence);

/* Gives back the memory of numbers up to `floor`, in whole pages. */
void seen_forget(seen *self, uint64_t floor);

void seen_free(seen *self);

#endif
