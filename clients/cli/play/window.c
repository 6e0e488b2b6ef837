/* Reads --from and --until for a recording. */
#include "clients/cli/play/window.h"

#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/status.h"
#include "base/units.h"
#include "clients/cli/support/typed_time.h"

/* Leaves room for the days around a time, which finding a time of day looks at. */
#define LATEST_BASE (INT64_MAX - 7 * INT64_C(86400) * SECOND)

/* A time of day is the first such time in `within`. If there is none, it is the nearest one, so
 * that 22:00 lies just before a night that began at 22:00:30. */
static ncs_status parse_absolute(const char *text, time_span within, typed_time *time) {
    typed_time before;
    int64_t base = MIN(within.start, LATEST_BASE);
    ncs_status status = typed_time_parse(text, base, TIME_NEXT, time);
    if (!status) status = typed_time_parse(text, base, TIME_LAST, &before);
    if (!status && before.utc != time->utc && time->utc > within.end &&
        base - before.utc < time->utc - within.end)
        *time = before;
    return status;
}

/* "+5min" counts from the start of `within`, and "-5min" from its end. */
static ncs_status parse(const char *flag_name, const char *text, time_span within, int64_t *utc) {
    typed_time time = {0};
    int64_t length = 0;
    ncs_status status = NCS_OK;
    if (*text == '+' || *text == '-')
        status = typed_time_parse(text, *text == '+' ? within.start : within.end, TIME_LAST, &time);
    else if (!strcasecmp(text, "now"))
        time.utc = clock_utc();
    else if (!parse_duration(text, SECOND, &length))
        return fail(NCS_INVALID,
                    "%s \"%s\" is not a time; write +%s to count from the start of the recording, "
                    "-%s from its end, or a time of day such as 03:10",
                    flag_name, text, format_duration(length).text, format_duration(length).text);
    else
        status = parse_absolute(text, within, &time);
    if (status) return fail(status, "%s %s", flag_name, ncs_last_error());
    if (time.is_assumed) typed_time_say(flag_name, text, time.utc);
    *utc = time.utc;
    return NCS_OK;
}

ncs_status play_window_parse(const char *from, const char *until, time_span recorded,
                             time_span *window) {
    *window = (time_span){0, NEVER};
    bool is_empty = recorded.start > recorded.end;
    if (is_empty) recorded = (time_span){0};
    if (from && !strcmp(from, "start")) from = NULL;
    if (until && !strcmp(until, "end")) until = NULL;
    ncs_status status = from ? parse("--from", from, recorded, &window->start) : NCS_OK;
    if (status) return status;

    /* "--from 03:10 --until +5min" is five minutes, and "--from +1h --until +2h" is one hour. */
    time_span rest = recorded;
    if (from && until && !(*from == '+' && *until == '+')) rest.start = MAX(window->start, 0);
    if (until) status = parse("--until", until, rest, &window->end);
    if (status || is_empty) return status;
    if (window->start > recorded.end || window->end <= recorded.start)
        return fail(NCS_INVALID, "the recording runs from %s to %s, and %s",
                    format_time(recorded.start).text, format_time(recorded.end).text,
                    window->start > recorded.end ? "--from is after that"
                                                 : "--until is before that");
    if (window->end <= window->start) return fail(NCS_INVALID, "--until must be later than --from");
    return NCS_OK;
}
