/* The rights that access.yaml can grant on a channel, as bits. */
#ifndef CDB_RIGHTS_H
#define CDB_RIGHTS_H

typedef enum right {
    RIGHT_PUBLISH = 1,
    RIGHT_SUBSCRIBE = 2,
    RIGHT_ADMIN = 4,
    RIGHT_ANY = 7, /* which is enough to see the channel in listings */
} right;

#endif
