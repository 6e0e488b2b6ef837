/* Backups under traffic: rule 17 of history.h. */
#ifndef TESTS_SOAK_BACKUPS_H
#define TESTS_SOAK_BACKUPS_H

#include "tests/system/site.h"

/* The copies go into `folder` for as long as they are needed. */
void backups_create(site *s, const char *folder);

/* Backs a service up while a durable consumer is away, starts a service from the copy, and collects
 * that consumer's backlog there. It works through console.h. */
void backups_act(int service);

#endif
