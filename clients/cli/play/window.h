/* Reads --from and --until for a recording, where times count from the recording and not from
 * now. */
#ifndef CLI_PLAY_WINDOW_H
#define CLI_PLAY_WINDOW_H

#include <ncs/status.h>

typedef struct time_span {
    int64_t start, end;
} time_span;

/* `recorded` has the first and the last log time, and either text may be NULL. The window's end is
 * exclusive. It says what a text was taken as, where that is not plain. NCS_INVALID for a bad time,
 * and for a window that lies outside the recording. */
ncs_status play_window_parse(const char *from, const char *until, time_span recorded,
                             time_span *window);

#endif
