/* Parses and formats the header values that the service acts on, such as Priority and Timeout. */
#include "clients/cli/events/header.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/status.h"
#include "base/units.h"
#include "clients/cli/events/property.h"
#include "clients/cli/support/typed_time.h"

enum { HIGHEST_PRIORITY = 32767 };

/* Takes 5, 5.0, "5" and "5.0" alike, and gives INT64_MAX for what is no whole number. */
static int64_t whole_number(const ncs_property *given) {
    if (given->kind == NCS_INTEGER) return given->value.integer;
    double real = given->kind == NCS_REAL ? given->value.real : NAN;
    if (given->kind == NCS_STRING) {
        const char *text = given->value.string;
        char *end = NULL;
        real = strtod(text, &end);
        if (end == text || end[strspn(end, " ")] || strpbrk(text, "xX")) return INT64_MAX;
    }
    return real == trunc(real) && fabs(real) <= INT32_MAX ? (int64_t)real : INT64_MAX;
}

static ncs_status read_priority(const ncs_property *given, int64_t *value) {
    *value = whole_number(given);
    if (*value >= -HIGHEST_PRIORITY && *value <= HIGHEST_PRIORITY) return NCS_OK;
    return fail(NCS_INVALID, "%s must be an integer from %d to %d", given->name, -HIGHEST_PRIORITY,
                HIGHEST_PRIORITY);
}

static ncs_status read_duration(const ncs_property *given, int64_t *value) {
    if (given->kind == NCS_STRING) {
        ncs_status status = parse_duration(given->value.string, 0, value);
        return status ? fail(status, "%s %s", given->name, ncs_last_error()) : NCS_OK;
    }
    *value = 0;
    if (whole_number(given) == 0) return NCS_OK;
    return fail(NCS_INVALID, "%s needs a unit, as in \"500ms\" or \"2s\"%s", given->name,
                given->kind == NCS_BOOLEAN ? "" : "; a bare number is ambiguous");
}

/* Each of the two names is explained once, as standard input may have it on every line. */
static ncs_status read_time(const ncs_property *given, int64_t *value) {
    static bool explained[2];
    if (given->kind != NCS_STRING)
        return fail(NCS_INVALID,
                    "%s must be a time such as \"+5min\" or, as in RFC 3339, "
                    "\"2026-03-01T12:00:00Z\"",
                    given->name);
    typed_time time;
    ncs_status status = typed_time_parse(given->value.string, clock_utc(), TIME_NEXT, &time);
    if (status) return fail(status, "%s %s", given->name, ncs_last_error());
    *value = time.utc;
    bool *said = &explained[!strcmp(given->name, NCS_HEADER_STOP_TIME)];
    if (time.is_assumed && !*said) typed_time_say(given->name, given->value.string, time.utc);
    *said |= time.is_assumed;
    return NCS_OK;
}

typedef struct reserved {
    const char *name;
    ncs_status (*read)(const ncs_property *given, int64_t *value);
    unit_text (*format)(int64_t value); /* NULL for a plain number */
} reserved;

static const reserved *find_in_any_case(const char *name) {
    static const reserved all[] = {
        {NCS_HEADER_PRIORITY, read_priority, NULL},
        {NCS_HEADER_TIMEOUT, read_duration, format_duration},
        {NCS_HEADER_START_TIME, read_time, format_time},
        {NCS_HEADER_STOP_TIME, read_time, format_time},
    };
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        if (!strcasecmp(all[i].name, name)) return &all[i];
    }
    return NULL;
}

ncs_status header_normalize(ncs_property *property) {
    const reserved *known = find_in_any_case(property->name);
    if (!known) return NCS_OK;
    if (strcmp(known->name, property->name) != 0)
        return fail(NCS_INVALID, "the service would not act on \"%s\"; write \"%s\"",
                    property->name, known->name);
    int64_t value = 0;
    ncs_status status = known->read(property, &value);
    if (!status) *property = (ncs_property){known->name, NCS_INTEGER, {.integer = value}};
    return status;
}

void header_format(buffer *out, const ncs_property *property) {
    const reserved *known = find_in_any_case(property->name);
    if (known && known->format && property->kind == NCS_INTEGER &&
        !strcmp(known->name, property->name))
        buffer_printf(out, "%s=%s", known->name, known->format(property->value.integer).text);
    else
        property_format(out, property);
}
