/* Publishes where the mount points, once. */
#include <ncs.h>
#include <stdio.h>
#include <time.h>

#include "lab/mount.pb-c.h"

int main(void) {
    Google__Protobuf__Timestamp now = GOOGLE__PROTOBUF__TIMESTAMP__INIT;
    now.seconds = time(NULL);
    Lab__Sky__Direction direction = LAB__SKY__DIRECTION__INIT;
    direction.azimuth = 180;
    direction.elevation = 45;
    Lab__Pointing pointing = LAB__POINTING__INIT;
    pointing.time = &now;
    pointing.direction = &direction;
    pointing.has_wind = true; /* a calm, which differs from no reading */
    pointing.wind = 0;

    ncs_client *client = NULL;
    ncs_supplier *supplier = NULL;
    int failed = ncs_client_open(NULL, NULL, &client) ||
                 ncs_supplier_open(client, "mount", NULL, &supplier) ||
                 ncs_publish(supplier, &pointing.base, NULL) || ncs_flush(supplier, 10000);
    if (failed) fprintf(stderr, "%s\n", ncs_last_error());
    ncs_client_close(&client);
    return failed;
}
