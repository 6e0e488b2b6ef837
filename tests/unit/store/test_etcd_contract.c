/* The store in etcd is a storage. */
#include "tests/unit/store/contract.h"
#include "tests/unit/store/etcd_fixture.h"

int main(void) {
    return contract_run("etcd", etcd_fixture_setup, etcd_fixture_teardown);
}
