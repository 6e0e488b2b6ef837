/* Maps the shim's control file, and has programs preload the shim. */
#include "tests/system/shimmed_disk.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static const char *sanitizer_options; /* as they were before the shim */

bool mend_disk(void *object) {
    disk_control *disk = object;
    disk->hold = disk->hold_backlog = false;
    disk->write_error = disk->marked_error = disk->sync_error = 0;
    return true;
}

static bool unmap_control(void *disk) {
    return munmap(disk, sizeof(disk_control)) == 0;
}

disk_control *shimmed_disk_begin(site *s) {
    static const char zeros[sizeof(disk_control)];
    const char *path = site_write_bytes(s, "disk-control", zeros, sizeof zeros);
    int file = open(path, O_RDWR | O_CLOEXEC);
    require(file >= 0);
    disk_control *disk = mmap(NULL, sizeof *disk, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    require(disk != MAP_FAILED);
    site_defer(s, STAGE_UNBLOCK, mend_disk, disk);
    site_defer(s, STAGE_MEMORY, unmap_control, disk);

    const char *build = getenv("NCS_BUILD"), *given = getenv("ASAN_OPTIONS");
    sanitizer_options = site_format(s, "%s", given ? given : "");
    setenv(DISK_CONTROL, path, 1);
    setenv("LD_PRELOAD", site_format(s, "%s/tests/system/disk.so", build ? build : "build"), 1);
    /* AddressSanitizer otherwise insists on being the first library. */
    setenv("ASAN_OPTIONS", site_format(s, "%s:verify_asan_link_order=0", sanitizer_options), 1);
    return disk;
}

void shimmed_disk_end(void) {
    setenv("ASAN_OPTIONS", sanitizer_options, 1);
    unsetenv("LD_PRELOAD");
}
