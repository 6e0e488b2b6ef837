/* Reports on standard output, as JSON or as aligned text. */
#include "clients/cli/output/report.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistr.h>
#include <uniwidth.h>

#include "base/macros.h"
#include "base/text.h"
#include "base/units.h"
#include "clients/monitor/counters.h"

/* A text is shortened to READABLE_WIDTH before any column goes, and to LEAST_WIDTH after. */
enum { GAP = 2, READABLE_WIDTH = 16, LEAST_WIDTH = 7 };

ncs_status report_parse(char *text, json_t **report) {
    json_error_t error;
    *report = json_loads(text, 0, &error);
    ncs_free(text);
    return *report ? NCS_OK : fail(NCS_PROTOCOL, "cannot read the report: %s", error.text);
}

ncs_status report_json(const json_t *value) {
    /* With jansson's 17 digits, 0.1 would read 0.10000000000000001. */
    char *text = value ? json_dumps(value, JSON_COMPACT | JSON_REAL_PRECISION(15)) : NULL;
    if (!text) return fail_memory();
    puts(text);
    free(text);
    return NCS_OK;
}

ncs_status report_new(json_t *value) {
    ncs_status status = report_json(value);
    json_decref(value);
    return status;
}

void report_append_text(json_t **array, const char *text) {
    if (json_array_append_new(*array, json_string(text)) == 0) return;
    json_decref(*array);
    *array = NULL;
}

static void report_scalar(buffer *cell, const json_t *value) {
    if (json_is_string(value))
        buffer_printf(cell, "%s", json_string_value(value));
    else if (json_is_integer(value))
        buffer_printf(cell, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else if (json_is_real(value))
        buffer_printf(cell, "%.15g", json_real_value(value));
    else if (json_is_boolean(value))
        buffer_printf(cell, "%s", json_is_true(value) ? "true" : "false");
    else
        buffer_printf(cell, "-");
}

void report_value(buffer *cell, const json_t *value) {
    if (json_array_size(value) == 0) report_scalar(cell, value);
    for (size_t i = 0; i < json_array_size(value); i++) {
        if (i > 0) buffer_printf(cell, ", ");
        report_scalar(cell, json_array_get(value, i));
    }
}

ncs_status report_escape(buffer *text) {
    char *raw = NULL;
    size_t size = 0;
    ncs_status status = buffer_finish(text, &raw, &size);
    if (status) return status;
    char *escaped = (char *)buffer_extend(text, 4 * size + 1);
    if (escaped) {
        text_escape(escaped, text->size, raw);
        text->size = strlen(escaped);
    }
    free(raw);
    return escaped ? NCS_OK : fail_memory();
}

/* The counter of that key, if it is a quantity. A key has one unit, whatever it is said of. */
static const counter *find_quantity(const char *key) {
    for (const counter *each = counters; key && each->name; each++) {
        bool quantity = each->kind == COUNTER_LEVEL || each->kind == COUNTER_BYTES ||
                        each->kind == COUNTER_SECONDS;
        if (quantity && !strcmp(each->key, key)) return each;
    }
    return NULL;
}

static void report_age(buffer *cell, double seconds) {
    if (seconds < 100)
        buffer_printf(cell, "%.*fs", seconds > 0 && seconds < 10, seconds);
    else if (seconds < 100 * 60)
        buffer_printf(cell, "%.0fmin", seconds / 60);
    else
        buffer_printf(cell, "%.1fh", seconds / 3600);
}

static void report_member(buffer *cell, const json_t *row, const char *key) {
    const counter *quantity = find_quantity(key);
    double value = 0;
    if (!quantity || !counter_read(quantity, row, &value))
        report_value(cell, json_object_get(row, key));
    else if (quantity->kind == COUNTER_BYTES)
        buffer_printf(cell, "%s", format_size((uint64_t)value).text);
    else if (quantity->kind == COUNTER_SECONDS)
        report_age(cell, value);
    else
        buffer_printf(cell, "%.0f", value);
}

/* Leaves the escaped text in `cell`: the heading if there is no row. */
static ncs_status fill_cell(buffer *cell, const column *source, const json_t *row) {
    cell->size = 0;
    if (!row)
        buffer_printf(cell, "%s", source->heading);
    else if (source->format)
        source->format(cell, row);
    else
        report_member(cell, row, source->key);
    return report_escape(cell);
}

/* In terminal columns, of which a character may take none, one or two. */
static int cell_width(const buffer *cell) {
    return u8_width(cell->data, cell->size, "UTF-8");
}

size_t report_fit(const char *text, int width) {
    const uint8_t *start = (const uint8_t *)text, *end = start, *next = NULL;
    ucs4_t character = 0;
    while ((next = u8_next(&character, end))) {
        width -= MAX(0, uc_width(character, "UTF-8"));
        if (width < 0) break;
        end = next;
    }
    return (size_t)(end - start);
}

typedef struct layout {
    const column *columns;
    size_t count;
    int widths[REPORT_MAX_COLUMNS]; /* 0 for a column that is left out */
    bool numeric[REPORT_MAX_COLUMNS];
    buffer cell, line;
} layout;

static ncs_status measure_row(layout *table, const json_t *row) {
    for (size_t i = 0; i < table->count; i++) {
        const column *source = &table->columns[i];
        ncs_status status = fill_cell(&table->cell, source, row);
        if (status) return status;
        table->widths[i] = MAX(table->widths[i], cell_width(&table->cell));
        if (json_is_number(json_object_get(row, source->key))) table->numeric[i] = true;
        if (!row && !source->format && find_quantity(source->key)) table->numeric[i] = true;
    }
    return NCS_OK;
}

/* The table's width if no text were wider than `limit`. */
static int width_within(const layout *table, int limit) {
    int total = -GAP;
    for (size_t i = 0; i < table->count; i++) {
        if (table->widths[i])
            total += GAP + (table->numeric[i] ? table->widths[i] : MIN(table->widths[i], limit));
    }
    return total;
}

static bool drop_spare_column(layout *table) {
    int most = 0, *width = NULL;
    for (size_t i = 0; i < table->count; i++) {
        if (!table->widths[i] || table->columns[i].spare <= most) continue;
        most = table->columns[i].spare;
        width = &table->widths[i];
    }
    if (width) *width = 0;
    return width != NULL;
}

static void narrow(layout *table, int width) {
    if (width_within(table, INT_MAX) <= width) return;
    while (width_within(table, READABLE_WIDTH) > width && drop_spare_column(table)) continue;
    int limit = MAX(width, LEAST_WIDTH);
    while (limit > LEAST_WIDTH && width_within(table, limit) > width) limit--;
    for (size_t i = 0; i < table->count; i++) {
        if (!table->numeric[i]) table->widths[i] = MIN(table->widths[i], limit);
    }
}

static ncs_status write_row(layout *table, const json_t *row, report_line_fn *take, void *user) {
    buffer *cell = &table->cell, *line = &table->line;
    line->size = 0;
    int owed = 0; /* spaces are written only before a cell, so that no line ends in them */
    for (size_t i = 0; i < table->count; i++) {
        if (!table->widths[i]) continue;
        ncs_status status = fill_cell(cell, &table->columns[i], row);
        if (status) return status;
        bool cut = cell_width(cell) > table->widths[i];
        if (cut) cell->size = report_fit((char *)cell->data, table->widths[i] - 1);
        int slack = table->widths[i] - cell_width(cell) - cut;
        buffer_printf(line, "%*s%.*s%s", owed + (table->numeric[i] ? slack : 0), "",
                      (int)cell->size, (char *)cell->data, cut ? "…" : "");
        owed = GAP + (table->numeric[i] ? 0 : slack);
    }
    buffer_append(line, "", 1);
    return line->failed ? fail_memory() : take((char *)line->data, row, user);
}

ncs_status report_table(const column *columns, const json_t *rows, int width, report_line_fn *take,
                        void *user) {
    size_t count = json_array_size(rows);
    if (count == 0) return NCS_OK;
    layout table = {.columns = columns};
    while (table.count < REPORT_MAX_COLUMNS && columns[table.count].heading) table.count++;
    ncs_status status = measure_row(&table, NULL);
    for (size_t i = 0; i < count && !status; i++)
        status = measure_row(&table, json_array_get(rows, i));
    narrow(&table, width);
    if (!status) status = write_row(&table, NULL, take, user);
    for (size_t i = 0; i < count && !status; i++)
        status = write_row(&table, json_array_get(rows, i), take, user);
    buffer_free(&table.cell);
    buffer_free(&table.line);
    return status;
}

static ncs_status print_line(const char *line, const json_t *row, void *user) {
    (void)row;
    (void)user;
    puts(line);
    return NCS_OK;
}

ncs_status report_rows(const column *columns, const json_t *rows, bool json) {
    if (!json) return report_table(columns, rows, INT_MAX, print_line, NULL);
    ncs_status status = NCS_OK;
    for (size_t i = 0; i < json_array_size(rows) && !status; i++)
        status = report_json(json_array_get(rows, i));
    return status;
}

ncs_status report_fields(const column *fields, const json_t *object) {
    int width = 0;
    for (const column *field = fields; field->heading; field++)
        width = MAX(width, (int)strlen(field->heading));
    buffer cell = {0};
    ncs_status status = NCS_OK;
    for (const column *field = fields; field->heading && !status; field++) {
        status = fill_cell(&cell, field, object);
        if (!status) printf("%-*s%s\n", width + GAP, field->heading, (char *)cell.data);
    }
    buffer_free(&cell);
    return status;
}
