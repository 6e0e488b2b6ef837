/* A sparse set of sequence numbers, by which a consumer knows a repeated event. */
#include "clients/c/consumer/seen.h"

#include <stdlib.h>
#include <string.h>

static size_t place_of(const seen *self, uint64_t number) {
    size_t low = 0, high = self->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (self->pages[middle]->number < number)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool seen_has(const seen *self, uint64_t sequence) {
    size_t place = place_of(self, sequence / SEEN_PAGE_BITS);
    return place < self->count && self->pages[place]->number == sequence / SEEN_PAGE_BITS &&
           self->pages[place]->words[sequence % SEEN_PAGE_BITS / 64] >> (sequence % 64) & 1;
}

void seen_remove(seen *self, uint64_t sequence) {
    size_t place = place_of(self, sequence / SEEN_PAGE_BITS);
    if (place < self->count && self->pages[place]->number == sequence / SEEN_PAGE_BITS)
        self->pages[place]->words[sequence % SEEN_PAGE_BITS / 64] &= ~(1ULL << (sequence % 64));
}

seen_page *seen_open_page(seen *self, uint64_t number) {
    size_t place = place_of(self, number);
    if (place < self->count && self->pages[place]->number == number)
        return self->recent = self->pages[place];
    if (self->count == self->capacity) {
        size_t capacity = 2 * self->capacity + 2;
        seen_page **pages = realloc(self->pages, capacity * sizeof(void *));
        if (!pages) return NULL;
        self->pages = pages;
        self->capacity = capacity;
    }
    seen_page *added = calloc(1, sizeof *added);
    if (!added) return NULL;
    added->number = number;
    memmove(self->pages + place + 1, self->pages + place, (self->count - place) * sizeof(void *));
    self->count++;
    return self->recent = self->pages[place] = added;
}

void seen_forget(seen *self, uint64_t floor) {
    size_t gone = 0;
    while (gone < self->count && self->pages[gone]->number < floor / SEEN_PAGE_BITS)
        free(self->pages[gone++]);
    if (!gone) return;
    self->count -= gone;
    memmove(self->pages, self->pages + gone, self->count * sizeof(void *));
    self->recent = NULL;
}

void seen_free(seen *self) {
    seen_forget(self, UINT64_MAX);
    free(self->pages);
    *self = (seen){0};
}
