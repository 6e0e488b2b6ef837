/* The SQLite store is a storage, in both its modes. */
#include "tests/unit/store/contract.h"
#include "tests/unit/store/fixture.h"

int main(void) {
    return contract_run("durable", fixture_durable, fixture_teardown) +
           contract_run("scratch", fixture_scratch, fixture_teardown);
}
