/* Times as people type them on the command line. */
#include "clients/cli/support/typed_time.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/units.h"
#include "clients/cli/support/command.h"

enum { DAY = 86400 };

/* A window that runs past midnight and is longer than any night may have its ends swapped. */
#define LONGEST_NIGHT (SECOND * 18 * 3600)

/* What a calendar and a clock show. */
typedef struct reading {
    bool has_date, has_clock, has_offset;
    time_t day, second; /* since 1970 as if in UTC, and since midnight */
    int64_t fraction;
    long offset;
} reading;

/* Each of these three returns what follows its part, or `text` if that is not there. */

static const char *read_date(const char *text, reading *shown) {
    struct tm parts = {0};
    const char *rest = strspn(text, "0123456789") == 4 ? strptime(text, "%Y-%m-%d", &parts) : NULL;
    int day = parts.tm_mday;
    time_t midnight = timegm(&parts);
    if (!rest || parts.tm_mday != day) return text; /* such as 30 February */
    shown->has_date = true;
    shown->day = midnight;
    return rest + (toupper((unsigned char)*rest) == 'T' && isdigit((unsigned char)rest[1]));
}

static const char *read_clock(const char *text, reading *shown) {
    struct tm parts = {0};
    const char *rest = strptime(text, "%H:%M", &parts);
    if (!rest || rest[-3] != ':') return text;
    const char *after = strptime(rest, ":%S", &parts);
    if (after && parts.tm_sec <= 60) rest = after;
    if (rest == after && *rest == '.' && isdigit((unsigned char)rest[1])) {
        int64_t scale = SECOND / 10;
        for (rest++; isdigit((unsigned char)*rest); rest++, scale /= 10)
            shown->fraction += (*rest - '0') * scale;
    }
    shown->has_clock = true;
    shown->second = (parts.tm_hour * 60L + parts.tm_min) * 60 + parts.tm_sec;
    return rest;
}

static const char *read_zone(const char *text, reading *shown) {
    const char *rest = text + strspn(text, " ");
    if (!strcasecmp(rest, "Z") || !strcasecmp(rest, "UTC") || !strcasecmp(rest, "GMT")) {
        shown->has_offset = true;
        return strchr(rest, '\0');
    }
    struct tm parts = {0};
    rest = strptime(rest, "%z", &parts);
    if (!rest || labs(parts.tm_gmtoff) >= DAY) return text;
    shown->has_offset = true;
    shown->offset = parts.tm_gmtoff;
    return rest;
}

static long offset_at(const reading *shown, time_t moment) {
    struct tm parts;
    return shown->has_offset || !localtime_r(&moment, &parts) ? shown->offset : parts.tm_gmtoff;
}

/* The moments, in order, at which the zone's clocks show `wall`: none where they are put forward,
 * and two where they are put back. With none, moments[0] is as if they had been left alone. */
static int moments_of(const reading *shown, time_t wall, time_t moments[2]) {
    long before = offset_at(shown, wall - DAY), after = offset_at(shown, wall + DAY);
    moments[0] = wall - before;
    int count = offset_at(shown, wall - before) == before;
    if (after != before && offset_at(shown, wall - after) == after) moments[count++] = wall - after;
    return count;
}

static time_t last_such_time(const reading *shown, int64_t now) {
    for (time_t day = (now / SECOND / DAY + 1) * DAY;; day -= DAY) {
        time_t moments[2];
        for (int i = moments_of(shown, day + shown->second, moments); i-- > 0;)
            if (moments[i] * SECOND + shown->fraction <= now) return moments[i];
    }
}

static time_t next_such_time(const reading *shown, int64_t now) {
    for (time_t day = (now / SECOND / DAY - 1) * DAY;; day += DAY) {
        time_t moments[2];
        for (int i = 0, count = moments_of(shown, day + shown->second, moments); i < count; i++)
            if (moments[i] * SECOND + shown->fraction >= now) return moments[i];
    }
}

static unit_text format_local(time_t moment) {
    unit_text out = {""};
    struct tm parts;
    if (localtime_r(&moment, &parts)) strftime(out.text, sizeof out.text, "%F %T %z", &parts);
    return out;
}

/* A date alone is the first moment of its day, even where the clocks change at midnight. */
static ncs_status on_its_date(const char *text, const reading *shown, time_t *moment) {
    time_t moments[2];
    int count = moments_of(shown, shown->day + shown->second, moments);
    *moment = moments[0];
    if (*moment <= INT64_MIN / SECOND || *moment >= INT64_MAX / SECOND)
        return fail(NCS_INVALID, "\"%s\" is outside the years 1678 to 2261", text);
    if (count == 1 || !shown->has_clock) return NCS_OK;
    if (count == 0)
        return fail(NCS_INVALID,
                    "\"%s\" is skipped in local time, as the clocks are put forward; give another "
                    "time, or an offset",
                    text);
    return fail(NCS_INVALID,
                "\"%s\" comes twice in local time, as the clocks are put back; write \"%s\" or "
                "\"%s\"",
                text, format_local(moments[0]).text, format_local(moments[1]).text);
}

static ncs_status parse_relative(const char *text, int64_t now, int64_t *utc) {
    int64_t span = 0;
    if (parse_duration(text + 1, 0, &span))
        return fail(NCS_INVALID, "in \"%.80s\", %s", text, ncs_last_error());
    if (!__builtin_add_overflow(now, *text == '-' ? -span : span, utc)) return NCS_OK;
    return fail(NCS_INVALID, "\"%s\" is outside the years 1678 to 2261", text);
}

static ncs_status refuse(const char *text, const reading *shown, const char *rest) {
    int64_t span = 0;
    if (!parse_duration(text, 0, &span))
        return fail(NCS_INVALID, "\"%s\" needs a sign: -%s is in the past, and +%s in the future",
                    text, text, text);
    if (shown->has_clock && isalpha((unsigned char)rest[strspn(rest, " ")]))
        return fail(NCS_INVALID,
                    "\"%.80s\" has an unknown ending; write the time on the 24-hour clock, and "
                    "then Z, UTC, an offset such as -03:00, or nothing for local time",
                    text);
    return fail(NCS_INVALID,
                "\"%.80s\" is not a time; write one such as -5min, 03:12, 2026-12-25, "
                "\"2026-12-25 19:00\" or, as in RFC 3339, 2026-12-25T19:00:00Z",
                text);
}

/* A time of day alone is looked for from `anchor`. */
static ncs_status parse_near(const char *text, int64_t now, int64_t anchor,
                             time_direction direction, typed_time *time) {
    *time = (typed_time){now, .is_assumed = true};
    if (!strcasecmp(text, "now")) return NCS_OK;
    if (*text == '-' || *text == '+') return parse_relative(text, now, &time->utc);
    time->is_assumed = parse_time(text, &time->utc) != NCS_OK;
    if (!time->is_assumed) return NCS_OK;

    reading shown = {0};
    const char *rest = read_zone(read_clock(read_date(text, &shown), &shown), &shown);
    if (rest[strspn(rest, " ")] || !(shown.has_date || shown.has_clock))
        return refuse(text, &shown, rest);
    tzset();
    time_t moment = shown.has_date           ? 0
                    : direction == TIME_NEXT ? next_such_time(&shown, anchor)
                                             : last_such_time(&shown, anchor);
    if (shown.has_date && on_its_date(text, &shown, &moment)) return NCS_INVALID;
    *time = (typed_time){moment * SECOND + shown.fraction, !shown.has_date || !shown.has_offset};
    return NCS_OK;
}

ncs_status typed_time_parse(const char *text, int64_t now, time_direction direction,
                            typed_time *time) {
    return parse_near(text, now, now, direction, time);
}

static bool is_time_of_day(const char *text) {
    reading shown = {0};
    read_clock(text, &shown);
    return shown.has_clock;
}

/* 0 stands for no bound, so an earlier time becomes the first that can be one. */
static ncs_status parse_bound(const char *flag_name, const char *text, int64_t now, int64_t anchor,
                              time_direction direction, typed_time *time) {
    if (parse_near(text, now, MIN(anchor, NEVER - 3 * SECOND * DAY), direction, time))
        return fail(NCS_INVALID, "%s: %s", flag_name, ncs_last_error());
    time->utc = MAX(time->utc, 1);
    return NCS_OK;
}

/* Whether `until`, a time of day, is earlier in the day than the window's start. */
static bool runs_past_midnight(const char *until, time_window window) {
    reading shown = {0};
    read_zone(read_clock(until, &shown), &shown);
    time_t start = window.from / SECOND;
    return (start + offset_at(&shown, start)) % DAY >= shown.second;
}

/* Swapped times of day make a window of nearly a day. It is refused if it ends in the future, as
 * it does after such a slip about today. Otherwise it may be meant. */
static ncs_status check_for_swap(const char *from, const char *until, int64_t now,
                                 time_window window) {
    if (window.until - window.from <= LONGEST_NIGHT || !runs_past_midnight(until, window))
        return NCS_OK;
    if (is_time_of_day(from) && window.until > now)
        return fail(NCS_INVALID,
                    "--until \"%s\" is before --from \"%s\"; swap them, or give --until a date "
                    "if the window should last until the next day",
                    until, from);
    command_say("warning: --until \"%s\" is earlier in the day than --from \"%s\", so the window "
                "lasts until the next day",
                until, from);
    return NCS_OK;
}

ncs_status typed_window_parse(const char *from, const char *until, int64_t now,
                              time_direction lone_until, time_window *window) {
    if (from && !strcasecmp(from, "start")) {
        from = NULL;
        lone_until = TIME_LAST;
    }
    typed_time first = {0}, end = {0};
    /* "--from 03:10 --until +5min" is five minutes, and "--from +1h --until +2h" is one hour. */
    bool is_length = from && until && *until == '+' && *from != '+';
    bool until_follows = is_length || (from && until && is_time_of_day(until));
    ncs_status status = NCS_OK;
    if (until && !until_follows) status = parse_bound("--until", until, now, now, lone_until, &end);
    if (!status && from)
        status =
            parse_bound("--from", from, now, end.utc ? MIN(now, end.utc) : now, TIME_LAST, &first);
    if (!status && until_follows)
        status =
            parse_bound("--until", until, is_length ? first.utc : now, first.utc, TIME_NEXT, &end);
    if (status) return status;
    if (first.is_assumed) typed_time_say("--from", from, first.utc);
    if (end.is_assumed) typed_time_say("--until", until, end.utc);
    *window = (time_window){first.utc, end.utc};
    if (until && first.utc >= end.utc)
        return fail(NCS_INVALID, "--until \"%s\" is not after --from \"%s\"", until, from);
    return until_follows && !is_length ? check_for_swap(from, until, now, *window) : NCS_OK;
}

void typed_time_say(const char *what, const char *text, int64_t utc) {
    tzset();
    command_say("took %s \"%s\" as %s, which is %.19sZ", what, text,
                format_local(utc / SECOND).text, format_time(utc).text);
}
