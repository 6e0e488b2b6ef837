/* Reports on standard output: JSON values shown as they are, or as text that is safe to read. */
#ifndef CLI_REPORT_H
#define CLI_REPORT_H

#include <jansson.h>

#include "base/buffer.h"

typedef struct column {
    const char *heading; /* NULL ends the list */
    const char *key;     /* the member of each row that it shows */
    /* If set, writes the cell instead, unescaped, given the whole row. */
    void (*format)(buffer *cell, const json_t *row);
} column;

enum { REPORT_MAX_COLUMNS = 16 };

/* Parses a report that the library handed over, and frees the text. */
ncs_status report_parse(char *text, json_t **report);

/* One line of JSON. A NULL value stands for a failed allocation. */
ncs_status report_json(const json_t *value);

/* An array of objects: one a line if `json`, and otherwise as a table, or nothing if it is empty.
 */
ncs_status report_rows(const column *columns, const json_t *rows, bool json);

/* One object, with a line for each of `fields`: its heading, then its value. */
ncs_status report_fields(const column *fields, const json_t *object);

/* Appends the value as a cell shows it, unescaped. */
void report_value(buffer *cell, const json_t *value);

/* Replaces what the buffer holds with its escaped form. A NUL lies just past the end. */
ncs_status report_escape(buffer *text);

#endif
