/* The file backlog.db, which is the scratch store. A start finds it empty, unless the last run
 * stopped cleanly and left a token in backlog.saved to say that it is whole. */
#ifndef NCSERVICE_BACKLOG_FILE_H
#define NCSERVICE_BACKLOG_FILE_H

#include "base/log.h"
#include "ncservice/data_folder.h"
#include "ncservice/store/store.h"

/* The token, or 0 if there is none. */
uint64_t backlog_file_token(const data_folder *folder);

/* Opens it: with what the last run left if `keeps` is set, and otherwise empty. The token is gone
 * afterwards, as the file is about to change. */
ncs_status backlog_file_open(const data_folder *folder, bool keeps, const logger *log,
                             store **opened);

/* Closes it. With a token it is synced and kept, and otherwise removed. */
ncs_status backlog_file_close(const data_folder *folder, uint64_t token, store **closed);

#endif
