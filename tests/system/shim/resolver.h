/* A library that a test preloads in place of the name server, so that no query leaves the process.
 *
 * Each name is a file in the folder that RESOLVER_FOLDER names. It holds addresses with blanks
 * between them, or RESOLVER_HANG, with which a lookup waits until the file changes. A name with no
 * file does not resolve. Each lookup adds a byte to the file NAME.asked. */
#ifndef TESTS_SYSTEM_SHIM_RESOLVER_H
#define TESTS_SYSTEM_SHIM_RESOLVER_H

#define RESOLVER_FOLDER "NCS_TEST_RESOLVER_FOLDER"
#define RESOLVER_HANG "hang"

#endif
