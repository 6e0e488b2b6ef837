/* Makes the key files that transport/key_file.h reads. */
#ifndef TRANSPORT_CZMQ_KEYGEN_H
#define TRANSPORT_CZMQ_KEYGEN_H

#include "transport/key_file.h"

/* Makes a pair and writes both its files, or neither. NCS_CONFLICT if either exists. It changes the
 * umask for a moment, so no other thread may be creating files. */
ncs_status key_files_create(const char *public_path, const char *secret_path, key_text *public);

#endif
