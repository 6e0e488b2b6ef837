/* Reads a file under channels/, which holds the settings of one channel or of a family. */
#ifndef CDB_CHANNEL_FILE_H
#define CDB_CHANNEL_FILE_H

#include "cdb/problems.h"
#include "cdb/settings.h"

/* The key that makes a file a family's. */
#define FAMILY_KEY "Channels"

/* Returns what the file gives, without any defaults; NULL when out of memory.
 *
 *     {"path": "cdb/channels/antennas.yaml",
 *      "Channels": [["ANT_*", LINE]],
 *      "Timeout": [VALUE, LINE],
 *      "Events": {"door": {"name": "Door", "MaxProcessTime": [VALUE, LINE]}}}
 *
 * Each VALUE is as setting_get gives it. A section's entries go by their names in lower case. */
json_t *channel_file_read(const char *path, problem_list *problems);

static inline const char *channel_file_path(const json_t *file) {
    return json_string_value(json_object_get(file, "path"));
}

/* The LINE of one of those pairs, or 0 for NULL. */
static inline size_t channel_file_line(const json_t *pair) {
    return (size_t)json_integer_value(json_array_get(pair, 1));
}

#endif
