/* Reads the channels' accounts when an SQLite file is opened, and brings an older file up to date.
 */
#ifndef STORE_SQLITE_ACCOUNTING_H
#define STORE_SQLITE_ACCOUNTING_H

#include "ncservice/store/sqlite/database.h"

/* It reads no batches, except for the sizes of those whose account is damaged or, in a file of
 * format 1, not there yet. */
ncs_status accounting_open(database *in);

#endif
