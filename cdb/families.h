/* The settings files that cover channels by pattern. In these calls a `name` is a channel, or a
 * pattern that stands for the channels which only it and wider patterns match. */
#ifndef CDB_FAMILIES_H
#define CDB_FAMILIES_H

#include "cdb/merge.h"

typedef struct families families;

/* NULL when out of memory. */
families *families_new(void);
void families_free(families *self);

/* Adds the patterns of a file as channel_file_read gave it, and takes references to that. */
void families_add(families *self, json_t *file, problem_list *problems);

/* Checks the settings of each pattern, and of each two that overlap. `told` is as for
 * merge_settings. */
void families_check(const families *self, problem_list *problems, json_t *told);

/* The patterns as they were written, each winning over those after it, and then NULL. */
const char *families_pattern(const families *self, size_t index);

/* Appends the files that cover the name. */
void families_stack(const families *self, const char *name, file_stack *stack);

/* The settings that those files give together, which last as long as `self`. NCS_INVALID if they
 * do not go together. A name that has succeeded once never fails. */
ncs_status families_settings(families *self, const char *name, const settings **values);

#endif
