/* Sorts arrays of numbers into rising order. */
#ifndef BASE_SORT_H
#define BASE_SORT_H

#include <stddef.h>
#include <stdint.h>

void sort_integers(int64_t *values, size_t count);
void sort_doubles(double *values, size_t count);

#endif
