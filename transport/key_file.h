/* Key files, in the layout of czmq's zcert: NAME.key holds a public key, and NAME.key_secret both
 * halves of the pair. */
#ifndef TRANSPORT_KEY_FILE_H
#define TRANSPORT_KEY_FILE_H

#include <ncs/status.h>

#include "base/key.h"

#define KEY_ENDING ".key"
#define SECRET_KEY_ENDING ".key_secret"

/* NCS_INVALID, naming the file, if it cannot be read or lacks what is asked for. */
ncs_status key_file_read_pair(const char *path, key_pair *pair);
ncs_status key_file_read_public(const char *path, key_text *key);

/* Reads what a client of naming needs: its own pair and naming's public key. Give both paths or
 * neither; NULL and "" mean none. */
ncs_status key_files_read(const char *own_path, const char *naming_path, key_pair *own,
                          key_text *naming);

#endif
