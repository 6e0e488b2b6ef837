/* Times as people type them on the command line. Settings files and the library take none of the
 * forms that depend on the clock or on the local zone. */
#ifndef CLI_SUPPORT_TYPED_TIME_H
#define CLI_SUPPORT_TYPED_TIME_H

#include <ncs/status.h>

typedef struct typed_time {
    int64_t utc;     /* nanoseconds since 1970 */
    bool is_assumed; /* it depends on the clock or on the local zone */
} typed_time;

/* What a time of day alone means: the last such time up to now, or the next from now on. */
typedef enum time_direction { TIME_LAST, TIME_NEXT } time_direction;

/* Takes "now", "-5min", "+1h", a date, a time of day or both, the last three with or without a
 * zone. NCS_INVALID says what would do. */
ncs_status typed_time_parse(const char *text, int64_t now, time_direction direction,
                            typed_time *time);

/* From inclusive to until exclusive, in nanoseconds since 1970. Each is 0 for no bound. */
typedef struct time_window {
    int64_t from, until;
} time_window;

/* Reads the values of --from and --until, either of which may be NULL, and says what it assumed.
 * `from` may also be "start", for no bound. A time of day alone means for `from` the last such time
 * up to `now` and `until`, and for `until` the first one from `from` on. With no `from` it goes by
 * `lone_until`. An `until` of "+5min" counts from `from`, unless that has a plus sign too.
 * NCS_INVALID names the flag, and also refuses a window that is empty or whose ends look swapped.
 */
ncs_status typed_window_parse(const char *from, const char *until, int64_t now,
                              time_direction lone_until, time_window *window);

/* Says on standard error what the text was taken as. `what` is the flag or the header's name. */
void typed_time_say(const char *what, const char *text, int64_t utc);

#endif
