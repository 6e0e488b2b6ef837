/* What the commands of ncs share: common flags, messages, exit statuses, and connecting to the
 * daemons. */
#ifndef CLI_SUPPORT_COMMAND_H
#define CLI_SUPPORT_COMMAND_H

#include <ncs.h>
#include <stdlib.h>

#include "base/flags.h"
#include "base/name.h"
#include "base/status.h"

/* A history query gave all that there is, and that may not be all that was asked for. */
enum { EXIT_INCOMPLETE = 3 };

/* The key files that command_connect uses, or NULL. NAMING_FLAG sets them. */
extern const char *command_key, *command_server_key;

/* Rows for a table of flags. The first gives all that it takes to reach the daemons. */
/* clang-format off */
#define NAMING_FLAG(target)                                                                        \
    {"naming", FLAG_STRING, (target), "EP,...", "the naming daemons", "NCS_NAMING",                     \
     .fallback = DEFAULT_NAMING},                                                                  \
    {"key", FLAG_STRING, &command_key, "FILE", "your secret key, if the daemons use keys",         \
     .variable = "NCS_KEY"},                                                                       \
    {"server-key", FLAG_STRING, &command_server_key, "FILE", "the naming daemon's public key",     \
     .variable = "NCS_SERVER_KEY"}
#define PROTO_FLAGS(file, folders)                                                                 \
    {"proto", FLAG_STRING, (file), "FILE",                                                         \
     .help = "the .proto file or descriptor set that defines the types"},                          \
    {"proto-path", FLAG_LIST, (folders), "DIR", .letter = 'I',                                     \
     .help = "a folder to search for imports"}
/* clang-format on */
#define CDB_FLAG(target)                                                                           \
    { "cdb", FLAG_STRING, (target), "DIR", "the configuration tree", .variable = "NCS_CDB" }
#define JSON_FLAG(target)                                                                          \
    { "json", FLAG_BOOL, (target), .help = "print one JSON object a line" }

/* Parses as flags_parse does, and starts later messages with the command's name. An operand that
 * the usage calls CHANNEL, which comes first, is checked here, before any daemon is asked. So is
 * CHANNELS, which may also be a pattern or a list. */
bool command_parse(const usage *syntax, int argc, char **argv, operands *rest, int *exit_status);

/* Joins the operands with commas, and checks them as a list of channels. The caller frees it, also
 * if the check fails. */
ncs_status command_join_channels(const operands *rest, char **channels);

/* One escaped line on standard error. Any thread may call it. */
void command_say(const char *format, ...) PRINTF_LIKE(1);

/* Says the last error if `status` is one, and returns the exit status that goes with it. */
int command_result(ncs_status status);

/* Opens a client that logs through command_say, waiting `wait` nanoseconds for the daemons. */
ncs_status command_connect(const char *naming, int64_t wait, ncs_client **client);

/* The same without waiting, and with another log sink unless `log` is NULL: a monitor_connect_fn.
 */
ncs_status command_connect_now(const char *naming, ncs_log_fn *log, void *user,
                               ncs_client **client);

/* A duration as the library takes it: rounded up, and cut to the longest that it can express. */
int command_milliseconds(int64_t duration);

/* "s", unless the count is 1. */
const char *plural(uint64_t count);

#endif
