/* What an answer with stored events needs besides them: the filter that chooses them, and the
 * descriptions of their sources. Dead letters and history are read in such pages. */
#ifndef ENGINE_EVENT_PAGE_H
#define ENGINE_EVENT_PAGE_H

#include "ncservice/engine/channel/announce.h"
#include "ncservice/engine/channel/selector.h"

/* Start from {0}. Once it has looked at a source, it must be freed before the engine goes on. */
typedef struct event_page {
    selector selector;
    char filter_error[ERROR_SIZE]; /* why the filter failed on some event, or "" */
    table sources;                 /* that it has looked at, each with a reference */
    announcements told;
    buffer described; /* Ncs__Source */
    Ncs__Source **listed;
} event_page;

ncs_status event_page_open(event_page *self, const Ncs__Subscription *wanted);
void event_page_free(event_page *self);

/* What the page does with each of the source's offers. NULL when out of memory. */
const type_match *event_page_types(event_page *self, source *from);
bool event_page_wants(event_page *self, const type_match *types, const event_record *event,
                      int64_t accepted);

/* Adds the description of a source whose types were asked for, unless the page has it. */
ncs_status event_page_describe(event_page *self, const source *from);
/* Whether its schemas are so large that no more sources should be added. */
bool event_page_is_full(const event_page *self);
/* The descriptions, which it owns. Call this once. NULL when out of memory. */
Ncs__Source **event_page_sources(event_page *self, size_t *count);

#endif
