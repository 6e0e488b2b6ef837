/* Reading and writing the members of a JSON report. A member that is missing reads as 0 or "". */
#ifndef MONITOR_FIGURES_H
#define MONITOR_FIGURES_H

#include <jansson.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

static inline int64_t figure_count(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

static inline double figure_number(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

static inline bool figure_flag(const json_t *object, const char *key) {
    return json_is_true(json_object_get(object, key));
}

static inline size_t figure_length(const json_t *object, const char *key) {
    return json_array_size(json_object_get(object, key));
}

static inline const char *figure_text(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

/* A new value: null for NAN, which stands for a figure that is not known. */
static inline json_t *figure_new(double value) {
    return isnan(value) ? json_null() : json_real(round(value * 1000) / 1000);
}

#endif
