/* Opens a store that keeps its rows in one SQLite file. */
#ifndef STORE_SQLITE_SQLITE_STORE_H
#define STORE_SQLITE_SQLITE_STORE_H

#include "ncservice/store/store.h"

/* Creates the file if it is not there. NCS_UNSUPPORTED, naming both versions, for a newer format.
 */
ncs_status store_open_sqlite(const char *path, store_mode mode, store **opened);

#endif
