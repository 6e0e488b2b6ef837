/* The rights that access.yaml can grant on a channel, as bits, and what it can reserve. */
#ifndef CDB_RIGHTS_H
#define CDB_RIGHTS_H

typedef enum right {
    RIGHT_PUBLISH = 1,
    RIGHT_SUBSCRIBE = 2,
    RIGHT_ADMIN = 4,
    RIGHT_READ = 8,
    RIGHT_RESPOND = 16,
    RIGHT_SEE_EVENTS = RIGHT_SUBSCRIBE | RIGHT_READ, /* either of them */
    RIGHT_ANY = 31, /* which is enough to see the channel in listings */
} right;

/* The names that access.yaml can reserve for keys. */
typedef enum reservation { RESERVED_DURABLE, RESERVED_GROUP } reservation;

#endif
