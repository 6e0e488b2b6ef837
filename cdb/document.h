/* One YAML file, read strictly: mappings and single values whose lines are known. Each call that
 * says no has reported why. */
#ifndef CDB_DOCUMENT_H
#define CDB_DOCUMENT_H

#include <jansson.h>
#include <yaml.h>

#include "cdb/problems.h"

typedef struct document {
    const char *path; /* borrowed */
    problem_list *problems;
    yaml_document_t yaml;
} document;

/* One "key: value" of a mapping, borrowed from the document. */
typedef struct entry {
    const char *key;
    size_t line;
    const yaml_node_t *value; /* NULL stands for an empty mapping */
} entry;

/* Reads the file, and gives its content as `root`. Close it only if this succeeds. */
bool document_open(document *file, const char *path, problem_list *problems, entry *root);
void document_close(document *file);

#define document_problem(file, line, ...)                                                          \
    problems_add((file)->problems, (file)->path, line, __VA_ARGS__)

/* The number of entries in the mapping under `parent`: none if it has no value, or, after a
 * report, if it is something else. */
size_t document_count(document *file, const entry *parent);

/* The entry at `index`, which is below that count. False if its key is not a name. */
bool document_entry(document *file, const entry *parent, size_t index, entry *child);

/* The entry's single value without the blanks around it, or NULL. */
const char *document_text(document *file, const entry *item);

/* The number of values under `parent`, which holds one, a list of them, or nothing. */
size_t document_list_count(const entry *parent);

/* The value at `index`, which is below that count, under its parent's key. */
entry document_list_item(document *file, const entry *parent, size_t index);

/* Notes in `first_line`, which starts at 0, that the entry was met; false if it was before. */
bool document_once(document *file, const entry *item, size_t *first_line);

/* The same for keys that users choose, which may not differ in letter case alone. `seen` is a JSON
 * object that starts empty. */
bool document_name_once(document *file, const entry *item, json_t *seen);

#endif
