/* Reading a whole file. */
#include "tests/system/text_file.h"

#include <stdio.h>
#include <string.h>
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

const char *text_file_block(site *s, const char *path, const char *language) {
    const char *fence = site_format(s, "```%s\n", language);
    const char *start = strstr(text_file_read(s, path, NULL), fence);
    const char *end = start ? strstr(start, "\n```\n") : NULL;
    if (!end) FAIL("%s has no block of %s", path, language);
    start += strlen(fence);
    return site_format(s, "%.*s\n", (int)(end - start), start);
}
