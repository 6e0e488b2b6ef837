/* Sorts arrays of numbers into rising order. */
#include "base/sort.h"

#include <stdlib.h>

#include "base/macros.h"

static int compare_integers(const void *one, const void *other) {
    return COMPARE(*(const int64_t *)one, *(const int64_t *)other);
}

static int compare_doubles(const void *one, const void *other) {
    return COMPARE(*(const double *)one, *(const double *)other);
}

void sort_integers(int64_t *values, size_t count) {
    qsort(values, count, sizeof *values, compare_integers);
}

void sort_doubles(double *values, size_t count) {
    qsort(values, count, sizeof *values, compare_doubles);
}
