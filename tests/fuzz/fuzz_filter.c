/* Filters: compiled, bound and run. An input is the text and, after a NUL, an event: one byte for
 * the size of its envelope, that envelope, and its body. Without one it meets a standard event. */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/macros.h"
#include "ncservice/filter/filter.h"
#include "tests/fuzz/fuzz.h"

#define NOW (1800000000 * SECOND)

static filter_event standard_event(void) {
    /* The name "scan", site = 'OSF' in the header, and level = 3, ok = TRUE and gain = 2.0. */
    static const char envelope[] = "\n\4scan\22\13\n\4site*\3OSF\32\11\n\5level\30\6"
                                   "\32\6\n\2ok\20\1\32\17\n\4gain!\0\0\0\0\0\0\0@";
    static const char json[] =
        "{\"scalars\": {\"f32\": 3.5, \"i64\": \"-9223372036854775808\", \"text\": \"dv01\","
        "               \"u64\": \"18446744073709551615\", \"mode\": \"TRACKING\"},"
        " \"all\": {\"readings\": [{\"pos\": {\"az\": 1}, \"counts\": {\"b\": 1, \"a\": 2},"
        "                           \"samples\": [1, 2], \"named_points\": {\"-5\": {}}}],"
        "           \"modes\": [0, -2], \"floats\": [0.5], \"switches\": {\"true\": 1}},"
        " \"order\": {\"id\": 1}, \"named\": {\"k\": {\"next\": {}}}, \"tags\": [\"t\"]}";
    static void *body;
    static size_t size;
    if (!body) require(!ncs_body_from_json(specimen_type(), json, strlen(json), &body, &size));
    return (filter_event){(const uint8_t *)envelope, sizeof envelope - 1, body, size, NOW};
}

static filter_result run(const filter *compiled, const ncs_type *type, const filter_event *event) {
    bound_filter *bound = NULL;
    require(!filter_bind(compiled, "ALMA", type, &bound));
    filter_fault fault;
    filter_result result = filter_run(bound, event, &fault);
    if (result == FILTER_FAILED) {
        char whole[ERROR_SIZE], cut[24];
        filter_explain(bound, &fault, whole, sizeof whole);
        filter_explain(bound, &fault, cut, sizeof cut);
        require_inert(whole);
        require_inert(cut);
    }
    filter_unbind(&bound);
    return result;
}

/* Its negation must give the opposite, or fail likewise. */
static void check_negation(const char *text, const filter_event *event, filter_result result) {
    if (!text[strspn(text, " \t\r\n\v\f")]) return;
    buffer negation = {0};
    buffer_printf(&negation, "not (%s)%c", text, '\0');
    filter *compiled = NULL;
    ncs_status status = filter_compile((const char *)negation.data, &compiled);
    require(!status || status == NCS_TOO_LARGE || strstr(text, "\xef\xbb\xbf"));
    const filter_result opposite[] = {FILTER_MATCH, FILTER_NO_MATCH, FILTER_FAILED};
    if (!status) require(run(compiled, specimen_type(), event) == opposite[result]);
    filter_free(&compiled);
    buffer_free(&negation);
}

static void check(const char *text, const filter_event *event) {
    static ncs_type *opaque;
    if (!opaque) require(!ncs_type_opaque("opaque", &opaque));
    filter *compiled = NULL;
    if (refused(filter_compile(text, &compiled))) {
        require(!compiled);
        return;
    }
    run(compiled, opaque, event);
    check_negation(text, event, run(compiled, specimen_type(), event));
    filter_free(&compiled);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = strndup((const char *)data, size);
    require(text);
    size_t used = strlen(text) + 2;
    filter_event event = standard_event();
    uint8_t *envelope = NULL, *body = NULL;
    if (used <= size) {
        event.envelope_size = MIN(data[used - 1], size - used);
        event.body_size = size - used - event.envelope_size;
        event.envelope = envelope = copy_exactly(data + used, event.envelope_size);
        event.body = body = copy_exactly(data + size - event.body_size, event.body_size);
    }
    check(text, &event);
    free(envelope);
    free(body);
    free(text);
    return 0;
}
