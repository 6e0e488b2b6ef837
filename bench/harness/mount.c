/* Makes and reads the event of the typed cases, the status of a telescope's mount. */
#include "bench/harness/mount.h"

Bench__MountStatus mount_sample(void) {
    Bench__MountStatus mount = BENCH__MOUNT_STATUS__INIT;
    mount.sent = 1;
    mount.antenna = "DV01";
    mount.azimuth = 182.5;
    mount.elevation = 47.25;
    mount.azimuth_error = 0.002;
    mount.elevation_error = -0.001;
    mount.on_source = true;
    mount.note = "tracking the calibrator, with the pointing model of the last night";
    return mount;
}

void mount_number(Bench__MountStatus *mount, uint64_t sequence) {
    mount->sequence = sequence;
    mount->mode = (int32_t)(sequence % MOUNT_MODES) + 1;
}

void mount_take(consumer_count *counter, const void *body, size_t size) {
    Bench__MountStatus *mount = bench__mount_status__unpack(NULL, size, body);
    if (!mount) {
        shared_fail(counter->shared, "a body of %zu bytes does not unpack", size);
        return;
    }
    if (counter->shared->stride == 1 || mount->mode == MOUNT_MODES)
        count_sequence(counter, mount->sequence);
    bench__mount_status__free_unpacked(mount, NULL);
}
