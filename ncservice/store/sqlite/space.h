/* The store's use of the disk: keeping a reserve, bounding the log, and giving space back. */
#ifndef STORE_SQLITE_SPACE_H
#define STORE_SQLITE_SPACE_H

#include "ncservice/store/sqlite/database.h"

/* The bytes in the pages that hold rows. */
uint64_t space_used(const database *file);

/* NCS_FULL if that many bytes of payloads would eat into the reserve, which is kept for erasing. */
ncs_status space_admit(database *file, uint64_t payloads);

/* The work that is due after a write, and that its job need not wait for. */
void space_after_write(database *file);

/* Whether enough is free to be worth giving back when there is nothing else to do. */
bool space_has_slack(const database *file);

/* Gives some back, in a short step. Returns whether another step would give more. */
bool space_give_back(database *file);

#endif
