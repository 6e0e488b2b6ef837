/* What an operator works with while the traffic goes on: the ncs command, and seats that it has
 * taken away from the dice. All of it is for a time without faults. */
#ifndef TESTS_SOAK_CONSOLE_H
#define TESTS_SOAK_CONSOLE_H

#include "tests/soak/seats.h"

/* Every call here runs `traffic` while it waits. */
void console_create(site *s, void (*traffic)(void));
void console_wait(void);

/* Runs ncs. It is a fault, and gives false, unless that exits with `status`. */
#define console_run(status, ...) console_run_command((status), ARGS("bin/ncs", __VA_ARGS__))
bool console_run_command(int status, const char *const *command);

/* The first returns once all the channel's seats are open, and reserved. */
void console_reserve(const channel_history *channel);
void console_release(const channel_history *channel);

/* For a reserved seat. Each returns once its peer has answered, the second with whether every
 * call succeeded. */
void console_tell(seat *at, verb doing);
bool console_publish(seat *at, uint32_t count);

/* Returns once the fate of every event of the reserved channel's suppliers has been told. */
void console_flush(const channel_history *channel);

#endif
