/* Formats the path to a field of a body, such as track[2].name, for an error message. */
#include "schemas/field_path.h"

#include <stdio.h>
#include <string.h>

field_path_text field_path_format(const field_path *path) {
    static const char cut[] = "...";
    field_path_text out = {{0}};
    size_t start = sizeof out.text - 1;
    for (; path; path = path->parent) {
        char step[128];
        if (path->name)
            snprintf(step, sizeof step, "%s%.120s", path->parent ? "." : "", path->name);
        else if (path->key)
            snprintf(step, sizeof step, "[\"%.60s\"]", path->key);
        else
            snprintf(step, sizeof step, "[%zu]", path->index);
        size_t length = strlen(step);
        if (length + strlen(cut) > start) break;
        start -= length;
        memcpy(out.text + start, step, length);
    }
    if (path) {
        start += out.text[start] == '.';
        start -= sizeof cut - 1;
        memcpy(out.text + start, cut, sizeof cut - 1);
    }
    memmove(out.text, out.text + start, sizeof out.text - start);
    return out;
}
