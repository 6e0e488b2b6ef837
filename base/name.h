/* The names of channels, types, domains, services and clients, and patterns over them. */
#ifndef BASE_NAME_H
#define BASE_NAME_H

#include <ncs/status.h>

enum { NAME_MAX_CHANNEL = 200, NAME_MAX_WORD = 255 };

#define DEFAULT_DOMAIN "ALMA"
#define DEFAULT_SERVICE "default"
#define DEFAULT_NAMING "tcp://127.0.0.1:7300"

/* In the place of naming's endpoint: this process's own channels. A folder may follow. */
#define LOCAL_ENDPOINT "local:"

bool endpoint_is_local(const char *endpoint);

/* Each check fails with NCS_INVALID, and calls the name `what` in its message. */

/* Up to 200 of A-Z a-z 0-9 _ . - that do not start with a dot, with an optional @DOMAIN. */
ncs_status name_check_channel(const char *name);

/* Up to 255 of A-Z a-z 0-9 _ . - */
ncs_status name_check_word(const char *what, const char *name);

/* A word that may also hold * wildcards. */
ncs_status name_check_pattern(const char *what, const char *pattern);

/* Free text that people read: 1 to 255 bytes of UTF-8. */
ncs_status name_check_label(const char *what, const char *label);

/* Whether `pattern`, in which * stands for any run of characters, covers all of `name`. */
bool name_matches(const char *pattern, const char *name);

/* Orders the subscriptions that match an event: the highest rank gets it. The type decides before
 * the domain; an exact name beats any wildcard, and more literal characters beat fewer. Returns -1
 * if the patterns do not match. */
int name_rank(const char *domain_pattern, const char *type_pattern, const char *domain,
              const char *type);

/* A type's name without its package: what follows the last dot. It points into `name`. */
const char *name_last_part(const char *name);

/* A channel name in lower case: the key under which names that differ only in case collide. */
typedef struct name_key {
    char text[NAME_MAX_CHANNEL + 1];
} name_key;

name_key name_fold(const char *channel);

#endif
