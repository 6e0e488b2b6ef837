/* Serving the page's files. No request reaches the file system. */
#include <string.h>

#include "base/embedded_file.h"
#include "base/macros.h"
#include "base/status.h"
#include "clients/browser/routes.h"

extern const embedded_file page_files[];

static const char *type_of(const char *name) {
    static const char *const types[][2] = {
        {".html", "text/html; charset=utf-8"},
        {".js", "text/javascript; charset=utf-8"},
        {".css", "text/css; charset=utf-8"},
        {".svg", "image/svg+xml"},
    };
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (!strcmp(strrchr(name, '.'), types[i][0])) return types[i][1];
    return "application/octet-stream";
}

reply route_file(const request *asked) {
    const char *path = strcmp(asked->path, "/") ? asked->path : "/index.html";
    for (const embedded_file *file = page_files; file->name && *path == '/'; file++) {
        if (strcmp(file->name, path + 1) != 0) continue;
        return (reply){MHD_HTTP_OK, type_of(file->name),
                       MHD_create_response_from_buffer(file->size, (void *)file->bytes,
                                                       MHD_RESPMEM_PERSISTENT)};
    }
    return reply_failure(fail(NCS_NOT_FOUND, "there is nothing at \"%.300s\"", asked->path));
}
