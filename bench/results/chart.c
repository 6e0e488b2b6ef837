/* Writing the SVG. Each panel has a scale of its own, from zero. */
#include "bench/results/chart.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "bench/peers/peers.h"

#define INK "#222"
#define FAINT "#666"

enum {
    MARGIN = 20,
    HEADER = 64,
    COLUMNS = 2,
    PANEL_WIDTH = 600,
    LINE = 20,
    NAME_WIDTH = 120,
    BAR_WIDTH = 370
};

static void draw_text(FILE *file, int x, int y, const char *colour, const char *text) {
    fprintf(file, "<text x='%d' y='%d' fill='%s'>", x, y, colour);
    for (; *text; text++) {
        if (strchr("<>&", *text))
            fprintf(file, "&#%d;", *text);
        else
            fputc(*text, file);
    }
    fputs("</text>\n", file);
}

static void draw_bar(FILE *file, int x, int y, const series *entry, double longest) {
    spread values = series_figure(entry, 0);
    double unit = longest > 0 ? BAR_WIDTH / longest : 0;
    double shown = values.median / entry->load.method->metrics[0].scale;
    int left = x + NAME_WIDTH;
    draw_text(file, x, y, INK, entry->peer->name);
    fprintf(file, "<rect x='%d' y='%d' width='%.1f' height='14' fill='%s'/>\n", left, y - 12,
            values.median * unit, entry->peer == &ncs_peer ? "#4a90d9" : "#bbb");
    fprintf(file, "<path d='M%.1f %dH%.1f' stroke='" INK "'/>\n", left + values.least * unit, y - 5,
            left + values.most * unit);
    char label[48];
    snprintf(label, sizeof label, "%.*f%s", shown < 10 ? 2 : shown < 100, shown,
             series_undisturbed(entry) ? "" : " unreliable");
    draw_text(file, left + (int)(values.most * unit) + 6, y, INK, label);
}

static void draw_panel(FILE *file, int x, int y, const comparison *contest) {
    const scenario *load = &contest->load;
    fprintf(file, "<text x='%d' y='%d' font-weight='bold'>%s: %s</text>\n", x, y, load->name,
            load->method->metrics[0].title);
    draw_text(file, x, y += LINE, FAINT, load->about);
    double longest = 0;
    for (size_t i = 0; i < contest->count; i++)
        longest = MAX(longest, series_figure(&contest->entries[i], 0).most);
    for (size_t i = 0; i < contest->count; i++)
        draw_bar(file, x, y += LINE, &contest->entries[i], longest);
    for (const target *goal = load->targets; goal->key; goal++) {
        verdict found = comparison_judge(contest, goal);
        draw_text(file, x, y += LINE,
                  !found.judged ? FAINT
                  : found.met   ? "#176b2c"
                                : "#b3261e",
                  found.text);
    }
}

/* Of the row of panels that starts at `first`. */
static int row_height(const comparison *contests, size_t count, size_t first) {
    size_t most = 0;
    for (size_t i = first; i < MIN(first + COLUMNS, count); i++) {
        size_t lines = contests[i].count;
        for (const target *goal = contests[i].load.targets; goal->key; goal++) lines++;
        most = MAX(most, lines);
    }
    return (int)(most + 3) * LINE;
}

ncs_status chart_write(const machine *host, const comparison *contests, size_t count,
                       const char *path) {
    FILE *file = fopen(path, "we");
    if (!file) return fail(NCS_SYSTEM, "cannot write %s: %s", path, strerror(errno));
    int height = HEADER;
    for (size_t i = 0; i < count; i += COLUMNS) height += row_height(contests, count, i);
    fprintf(
        file,
        "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' font-family='sans-serif' "
        "font-size='12'>\n<rect width='100%%' height='100%%' fill='white'/>\n",
        2 * MARGIN + COLUMNS * PANEL_WIDTH, height);
    char title[400];
    snprintf(title, sizeof title,
             "%s, %d cores, %s. Bars are medians, and lines the range of the runs.",
             host->processor, host->cores, host->system);
    draw_text(file, MARGIN, MARGIN + 8, FAINT, title);
    int y = HEADER;
    for (size_t i = 0; i < count; i++) {
        if (i && i % COLUMNS == 0) y += row_height(contests, count, i - COLUMNS);
        draw_panel(file, MARGIN + (int)(i % COLUMNS) * PANEL_WIDTH, y, &contests[i]);
    }
    fputs("</svg>\n", file);
    bool written = !ferror(file);
    if (fclose(file) == 0 && written) return NCS_OK;
    return fail(NCS_SYSTEM, "cannot write %s: %s", path, strerror(errno));
}
