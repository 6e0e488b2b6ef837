/* The tests that every storage must pass. */
#ifndef TESTS_STORE_CONTRACT_H
#define TESTS_STORE_CONTRACT_H

#include "tests/unit/store/jobs.h"

/* `setup` makes the state point to a backend with an empty storage. Returns how many failed. */
int contract_run(const char *name, CMFixtureFunction setup, CMFixtureFunction teardown);

#endif
