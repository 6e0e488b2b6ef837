/* Types and events for the tests of filters. Each helper asserts that it worked. The tests must run
 * from the root of the source tree. */
#ifndef TESTS_FILTER_FIXTURE_H
#define TESTS_FILTER_FIXTURE_H

#include "tests/unit/unit.h"

#include "base/macros.h"
#include "ncservice/filter/filter.h"
#include "schemas/model.h"
#include "schemas/type.h"

#define PROTO3 "syntax = 'proto3'; package t; "

/* An event with its type, all owned. */
typedef struct specimen {
    ncs_type *type;
    buffer envelope, body;
    int64_t now;
} specimen;

/* The caller frees it. `size` may be NULL. */
char *read_file(const char *path, size_t *size);

/* An event with no envelope and an empty body, of a message in this .proto source. */
specimen specimen_of_source(const char *source, const char *name);

/* The event of tests/data/filter. */
specimen specimen_of_lab(void);

/* Replaces the envelope and the body by the "name", "header", "data" and "body" of a JSON object.
 */
void specimen_fill(specimen *self, const char *json);

/* Replaces the bytes of an envelope or a body with a string literal. */
#define SET_BYTES(part, literal)                                                                   \
    (buffer_free(part), buffer_append(part, literal, sizeof(literal) - 1))

void specimen_free(specimen *self);

typedef struct verdict {
    const char *result; /* "match", "no match", "failure" or "refused" */
    char message[ERROR_SIZE];
} verdict;

/* Runs the filter in the domain ALMA, on copies that have no byte to spare and that are gone by the
 * time a failure is explained. */
verdict judge(const specimen *event, const char *text);

void assert_result(const specimen *event, const char *text, const char *result);
void assert_matches(const specimen *event, const char *text);
void assert_explains(const specimen *event, const char *text, const char *message);

/* cmocka's setup and teardown, for a state that points to specimen_of_lab(). */
int set_up_lab(void **state);
int tear_down_lab(void **state);

#endif
