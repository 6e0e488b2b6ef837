/* Lists the folders of a configuration tree, and tells settings from the other files there. */
#ifndef CDB_FOLDER_H
#define CDB_FOLDER_H

#include "cdb/problems.h"

typedef struct folder_item {
    const char *path;
    const char *name;
    const char *stem; /* the name without .yaml or .yml, in any case; NULL if it has neither */
    bool is_folder;
} folder_item;

/* `item` is borrowed for the call. */
typedef void folder_visit_fn(const folder_item *item, void *user);

/* Visits what the folder holds in the order of the names, leaving out documentation, backups and
 * the files that editors and desktops drop. */
void folder_walk(const char *path, problem_list *problems, folder_visit_fn *visit, void *user);

/* Whether the item is a file whose name suggests settings in any format, or a folder that has YAML
 * or XML files within a few levels. */
bool folder_item_holds_settings(const folder_item *item, problem_list *problems);

#endif
