/* Reports on standard output: JSON values shown as they are, or as text that is safe to read. */
#ifndef CLI_OUTPUT_REPORT_H
#define CLI_OUTPUT_REPORT_H

#include <jansson.h>

#include "base/buffer.h"

typedef struct column {
    const char *heading; /* NULL ends the list */
    const char *key;     /* the member of each row that it shows, in its unit if it is a counter */
    /* If set, writes the cell instead, unescaped, given the whole row. */
    void (*format)(buffer *cell, const json_t *row);
    int spare; /* where room is short the highest goes first, and those with 0 stay */
} column;

enum { REPORT_MAX_COLUMNS = 16 };

/* Parses a report that the library handed over, and frees the text. */
ncs_status report_parse(char *text, json_t **report);

/* One line of JSON. A NULL value stands for a failed allocation. */
ncs_status report_json(const json_t *value);

/* The same for a value that was made to be printed, which it releases. */
ncs_status report_new(json_t *value);

/* Out of memory, it releases the array and leaves NULL, which json_pack then refuses. */
void report_append_text(json_t **array, const char *text);

/* An array of objects: one a line if `json`, and otherwise as a table, or nothing if it is empty.
 */
ncs_status report_rows(const column *columns, const json_t *rows, bool json);

/* Takes an escaped line of a table, with its row, or with NULL for the headings. */
typedef ncs_status report_line_fn(const char *line, const json_t *row, void *user);

/* Lays the same table out for a terminal of that width, leaving out spare columns and shortening
 * texts. Numbers stay whole, so a line may still be too long. */
ncs_status report_table(const column *columns, const json_t *rows, int width, report_line_fn *take,
                        void *user);

/* How many bytes of the text fit in that many terminal columns. */
size_t report_fit(const char *text, int width);

/* One object, with a line for each of `fields`: its heading, then its value. */
ncs_status report_fields(const column *fields, const json_t *object);

/* Appends the value as a cell shows it, unescaped. */
void report_value(buffer *cell, const json_t *value);

/* Replaces what the buffer holds with its escaped form. A NUL lies just past the end. */
ncs_status report_escape(buffer *text);

#endif
