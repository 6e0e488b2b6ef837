/* Makes one channel's settings from the files that cover it, key by key, and checks the result. */
#ifndef CDB_MERGE_H
#define CDB_MERGE_H

#include "cdb/channel_file.h"

enum { MAX_PATTERNS = 256 };

/* Files as channel_file_read gives them, borrowed. Each wins over those after it. */
typedef struct file_stack {
    const json_t *files[MAX_PATTERNS + 1];
    size_t count;
} file_stack;

/* Fills `values`, which must be cleared afterwards whatever was reported. `subject` is the channel
 * or the pattern, for messages. `told` may be NULL; otherwise it is a JSON object that keeps a
 * line from being reported again for each channel that its file covers. */
void merge_settings(const file_stack *stack, const char *subject, problem_list *problems,
                    json_t *told, settings *values);
void merge_clear(settings *values);

/* The file that gave each value, as in {"Events.Door.MaxProcessTime": "channels/fridge.yaml"}.
 * Defaults are left out. `values` is what merge_settings made. NULL when out of memory. */
json_t *merge_origins(const file_stack *stack, const settings *values);

#endif
