/* Checks how generated code encodes its fields, and publishes a reading. */
#include <assert.h>
#include <ncs.h>
#include <stdio.h>
#include <string.h>

#include "edition.pb-c.h"
#include "lab/reading.pb-c.h"

static void check_edition(void) {
    int32_t pair[] = {1, 2};
    Modern__Drive drive = MODERN__DRIVE__INIT;
    assert(drive.limit == 2.5 && drive.gear == MODERN__GEAR__SECOND);
    drive.has_explicit_speed = true;
    drive.n_packed = drive.n_expanded = 2;
    drive.packed = drive.expanded = pair;
    const uint8_t expected[] = {8, 0, 24, 0, 50, 2, 1, 2, 56, 1, 56, 2};
    uint8_t bytes[64];
    assert(modern__drive__pack(&drive, bytes) == sizeof expected);
    assert(memcmp(bytes, expected, sizeof expected) == 0);
    assert(!modern__drive__unpack(NULL, 2, bytes)); /* it lacks the required serial */
}

static void check_presence(void) {
    Lab__Reading *read = lab__reading__unpack(NULL, 2, (const uint8_t[]){24, 0});
    assert(read && read->has_offset && !read->has_gain && !read->note && !*read->sensor);
    assert(lab__reading__get_packed_size(read) == 2);
    lab__reading__free_unpacked(read, NULL);
}

int main(void) {
    check_edition();
    check_presence();
    Google__Protobuf__Timestamp time = GOOGLE__PROTOBUF__TIMESTAMP__INIT;
    time.seconds = 86400;
    Lab__Reading reading = LAB__READING__INIT;
    reading.time = &time;
    reading.has_gain = true;
    reading.count = 7;
    Modern__Drive drive = MODERN__DRIVE__INIT;
    drive.implicit_speed = 3;

    ncs_client *client = NULL;
    ncs_supplier *lab = NULL, *drives = NULL;
    int failed = ncs_client_open(NULL, NULL, &client) ||
                 ncs_supplier_open(client, "lab", NULL, &lab) ||
                 ncs_supplier_open(client, "drives", NULL, &drives) ||
                 ncs_publish(lab, &reading.base, NULL) || ncs_publish(drives, &drive.base, NULL) ||
                 ncs_flush(lab, 30000) || ncs_flush(drives, 30000);
    if (failed) fprintf(stderr, "%s\n", ncs_last_error());
    ncs_client_close(&client);
    return failed;
}
