/* Standard output without stdio's buffer, for a command that must know what has been written. */
#ifndef CLI_SUPPORT_UNBUFFERED_H
#define CLI_SUPPORT_UNBUFFERED_H

#include "base/buffer.h"

/* NCS_CLOSED if the reader has left. Call stop_on_signals first. */
ncs_status unbuffered_write(const buffer *text);

/* If the output is a pipe, the first shrinks it to one page. The second then waits until the reader
 * has taken all that was written or has left, or until a stop is requested. */
void unbuffered_shrink_pipe(void);
void unbuffered_await_reader(void);

#endif
