/* Makes and reads the event of the typed cases, the status of a telescope's mount. */
#include "bench/harness/mount.h"

#include "base/clock.h"
#include "bench/harness/noise.h"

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

/* Within an arcsecond either way, in degrees, and with every bit of its mantissa in use. */
static double pointing_error(uint64_t *noise) {
    return (double)(int64_t)noise_next(noise) / 0x1p63 / 3600;
}

void mount_measure(Bench__MountStatus *mount, uint64_t *noise) {
    static const char *const antennas[] = {"DV01", "DV02", "DV17", "DA41", "DA55", "PM03", "CM07"};
    const int64_t start = 1800000000 * SECOND;
    double seconds = (double)mount->sequence / 1000;
    mount->sent = start + (int64_t)mount->sequence * MILLISECOND +
                  (int64_t)(noise_next(noise) % (100 * MICROSECOND));
    mount->antenna = (char *)antennas[noise_next(noise) % (sizeof antennas / sizeof *antennas)];
    mount->azimuth_error = pointing_error(noise);
    mount->elevation_error = pointing_error(noise);
    mount->azimuth = 182.5 + seconds / 240 + pointing_error(noise);
    mount->elevation = 47.25 + seconds / 900 + pointing_error(noise);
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
