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

/* Says on standard error what the text was taken as. `what` is the flag or the header's name. */
void typed_time_say(const char *what, const char *text, int64_t utc);

#endif
