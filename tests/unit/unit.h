/* cmocka, for unit tests. Include this instead of <cmocka.h>, whose fail() would clash with the one
 * in base/status.h; after it, fail is cmocka's. */
#ifndef TESTS_UNIT_UNIT_H
#define TESTS_UNIT_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include "base/status.h"
#undef fail

#include <cmocka.h>

#endif
