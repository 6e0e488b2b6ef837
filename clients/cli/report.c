/* Reports on standard output, as JSON or as aligned text. */
#include "clients/cli/report.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uniwidth.h>

#include "base/macros.h"
#include "base/text.h"

enum { GAP = 2 };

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

/* Leaves the escaped text in `cell`: the heading if there is no row. */
static ncs_status fill_cell(buffer *cell, const column *source, const json_t *row) {
    cell->size = 0;
    if (!row)
        buffer_printf(cell, "%s", source->heading);
    else if (source->format)
        source->format(cell, row);
    else
        report_value(cell, json_object_get(row, source->key));
    return report_escape(cell);
}

/* In terminal columns, of which a character may take none, one or two. */
static int cell_width(const buffer *cell) {
    return u8_width(cell->data, cell->size, "UTF-8");
}

typedef struct table {
    const column *columns;
    size_t count;
    int widths[REPORT_MAX_COLUMNS];
    bool numeric[REPORT_MAX_COLUMNS];
    buffer cell;
} table;

static ncs_status measure_row(table *layout, const json_t *row) {
    for (size_t i = 0; i < layout->count; i++) {
        const column *source = &layout->columns[i];
        ncs_status status = fill_cell(&layout->cell, source, row);
        if (status) return status;
        layout->widths[i] = MAX(layout->widths[i], cell_width(&layout->cell));
        if (json_is_number(json_object_get(row, source->key))) layout->numeric[i] = true;
    }
    return NCS_OK;
}

static ncs_status print_row(table *layout, const json_t *row) {
    int owed = 0; /* spaces are printed only before a cell, so that no line ends in them */
    for (size_t i = 0; i < layout->count; i++) {
        ncs_status status = fill_cell(&layout->cell, &layout->columns[i], row);
        if (status) return status;
        int slack = layout->widths[i] - cell_width(&layout->cell);
        printf("%*s%s", owed + (layout->numeric[i] ? slack : 0), "", (char *)layout->cell.data);
        owed = GAP + (layout->numeric[i] ? 0 : slack);
    }
    putchar('\n');
    return NCS_OK;
}

ncs_status report_rows(const column *columns, const json_t *rows, bool json) {
    size_t count = json_array_size(rows);
    ncs_status status = NCS_OK;
    if (json || count == 0) {
        for (size_t i = 0; i < count && !status; i++) status = report_json(json_array_get(rows, i));
        return status;
    }
    table layout = {.columns = columns};
    while (layout.count < REPORT_MAX_COLUMNS && columns[layout.count].heading) layout.count++;
    status = measure_row(&layout, NULL);
    for (size_t i = 0; i < count && !status; i++)
        status = measure_row(&layout, json_array_get(rows, i));
    if (!status) status = print_row(&layout, NULL);
    for (size_t i = 0; i < count && !status; i++)
        status = print_row(&layout, json_array_get(rows, i));
    buffer_free(&layout.cell);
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
