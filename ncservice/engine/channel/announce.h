/* Introductions: the sources that a consumer or a watcher knows on its present connection. Each
 * call takes that member's table of them. */
#ifndef ENGINE_INTRODUCTION_H
#define ENGINE_INTRODUCTION_H

#include "ncservice/engine/channel/member.h"

/* Tells the member what it does not yet know of the source. False when out of memory. */
bool introduction_make(table *all, const member *reader, const source *from);

/* Tells the member, if it knows the source, that no more will come from it. */
void introduction_end(table *all, const member *reader, const source *gone);

/* The connection is gone, and the next must be told each source anew. */
void introductions_clear(table *all);

#endif
