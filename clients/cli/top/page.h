/* What ncs top shows of a monitor's snapshot, as lines of escaped text. */
#ifndef CLI_TOP_PAGE_H
#define CLI_TOP_PAGE_H

#include "clients/cli/output/report.h"

enum { TOP_MOST_CONSUMERS = 20 };

typedef enum line_style { LINE_PLAIN, LINE_HEADING, LINE_TROUBLE } line_style;

typedef struct page_line {
    char *text;
    line_style style;
    const column *table; /* these two are NULL unless it is a row of a table */
    json_t *row;
} page_line;

typedef struct page_view {
    const char *channel; /* NULL for the whole site */
    int width;
    size_t consumers; /* how many of the site's worst to list */
} page_view;

/* The first line is its title. */
typedef struct page {
    page_line *lines;
    size_t count;
} page;

/* The page holds on to what it needs of the snapshot. */
ncs_status page_write(json_t *snapshot, const page_view *view, page *written);
void page_free(page *self);

/* Whether lines of two pages are of the same service, channel, client or group. */
bool page_same_subject(const page_line *one, const page_line *other);

/* Lends the channel of that name in a snapshot, or gives NULL. */
json_t *page_find_channel(const json_t *snapshot, const char *name);

#endif
