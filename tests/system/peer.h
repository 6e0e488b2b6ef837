/* A peer is a client in a process of its own, which a test directs and can freeze or kill. It is
 * the test program run again, so that program's main begins:
 *
 *     if (argc > 1) return peer_main(argv);
 *
 * The commands are "supply" and "consume", which open its supplier or one more consumer of samples,
 * "send N", which sends the next N samples with its process id as their source, and "drain".
 * Its consumers print "sample NUMBER SOURCE" for each event and "gap" for each loss. */
#ifndef TESTS_SYSTEM_PEER_H
#define TESTS_SYSTEM_PEER_H

#include "tests/system/process.h"

typedef struct peer {
    process *process;
    site *site;
    int commands;
} peer;

int peer_main(char **argv);

/* Returns once its client is open. */
peer *peer_start(site *s, const char *name, const char *channel);

/* Gives a command; waits until all that were given are done; does both. */
void peer_tell(peer *p, const char *command);
void peer_await(peer *p);
void peer_do(peer *p, const char *command);

/* How often it has printed the text. */
size_t peer_printed(peer *p, const char *text);

/* Has it close its client, and checks that it exits with 0. */
void peer_finish(peer *p);

#endif
