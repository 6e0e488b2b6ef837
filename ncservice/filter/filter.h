/* The filter language of docs/reference/filters.md. A filter is compiled once, bound once for each
 * domain and schema that it meets, and then run on events as they lie on the wire.
 *
 * Neither a filter nor a bound filter ever changes, so any threads may use one at once. */
#ifndef NCSERVICE_FILTER_FILTER_H
#define NCSERVICE_FILTER_FILTER_H

#include <ncs/type.h>

enum { FILTER_MAX_SIZE = 8 * 1024, FILTER_MAX_DEPTH = 64 };

/* The work that a filter may do on one event, in the steps of body_work: the base and so many
 * for each byte of the event, up to the maximum. */
enum { FILTER_BASE_STEPS = 100000, FILTER_STEPS_PER_BYTE = 256, FILTER_MAX_STEPS = 25000000 };

/* Compiled once from its text. */
typedef struct filter filter;

/* A filter resolved for one domain and one schema. It borrows the filter and the type. */
typedef struct bound_filter bound_filter;

/* Copies what it needs of the text. NCS_INVALID names the column, counted in characters from 1, and
 * the line too if the text has several. NCS_TOO_LARGE past FILTER_MAX_SIZE bytes or
 * FILTER_MAX_DEPTH levels of parentheses. *compiled is NULL after any failure. */
ncs_status filter_compile(const char *text, filter **compiled);

/* Sets *self to NULL, which it may already be. */
void filter_free(filter **self);

/* Copies the domain. The type may be opaque. Fails only for memory: a name that the type lacks may
 * still turn up in an event's header or data. */
ncs_status filter_bind(const filter *self, const char *domain, const ncs_type *type,
                       bound_filter **bound);

/* Sets *bound to NULL, which it may already be. */
void filter_unbind(bound_filter **bound);

/* The bytes are borrowed for the call, and may be anything. A pointer may be NULL if its size is 0.
 */
typedef struct filter_event {
    const uint8_t *envelope; /* an encoded ncs.Envelope */
    size_t envelope_size;
    const uint8_t *body;
    size_t body_size;
    int64_t now; /* nanoseconds since 1970 UTC */
} filter_event;

typedef enum filter_result { FILTER_NO_MATCH, FILTER_MATCH, FILTER_FAILED } filter_result;

/* Why a run failed, for filter_explain alone to read. It may be copied and kept for as long as the
 * bound filter that gave it, and holds nothing of the event. */
typedef struct filter_fault {
    const struct filter_node *node;
    const struct filter_step *step;
    uint8_t reason;
    uint8_t kinds[2];
} filter_fault;

/* Allocates only to count a huge map, and does without if that fails. It never sets the thread's
 * error. *fault means something only after FILTER_FAILED, but any run may write to it. */
filter_result filter_run(const bound_filter *bound, const filter_event *event, filter_fault *fault);

/* The same, for one of several filters that take turns at an event. Together they may do twice the
 * work that one may, so a single costly filter fails no other. *steps is the work that they have
 * done: start it at 0 for each event. */
filter_result filter_run_shared(const bound_filter *bound, const filter_event *event,
                                uint64_t *steps, filter_fault *fault);

/* Writes one line that is safe to show, cut to fit `size` with its NUL, such as
 *     column 8: division by zero */
void filter_explain(const bound_filter *bound, const filter_fault *fault, char *text, size_t size);

#endif
