/* Reading a whole file. */
#include "tests/system/text_file.h"

#include <stdio.h>
#include <sys/stat.h>

char *text_file_read(site *s, const char *path, size_t *size) {
    struct stat status;
    if (stat(path, &status) != 0) FAIL("there is no file %s", path);
    size_t length = (size_t)status.st_size;
    char *text = site_alloc(s, length + 1);
    FILE *file = fopen(path, "rbe");
    require(file);
    size_t got = fread(text, 1, length, file);
    require(fclose(file) == 0 && got == length);
    if (size) *size = length;
    return text;
}
