/* Writing a command's files into a folder. */
#include "clients/cli/schema/output_files.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "clients/cli/output/report.h"

typedef struct output_file {
    table_node in_table;
    buffer text;
    char path[];
} output_file;

ncs_status output_files_add(output_files *self, const char *name, buffer *text) {
    size_t length = strlen(self->folder), size = length + strlen(name) + 2;
    output_file *file = text->failed ? NULL : calloc(1, sizeof *file + size);
    ncs_status status = file ? NCS_OK : fail_memory();
    if (file) {
        bool has_slash = length && self->folder[length - 1] == '/';
        snprintf(file->path, size, "%s%s%s", self->folder, has_slash ? "" : "/", name);
        file->text = *text;
        if (!length)
            status = fail(NCS_INVALID, "--output needs a folder's name");
        else if (*name == '/' || !strncmp(name, "../", 3) || strstr(name, "/../"))
            status = fail(NCS_INVALID, "the file \"%s\" would lie outside %s", name, self->folder);
        else if (!table_add(&self->by_path, &file->in_table, file, file->path, strlen(file->path)))
            status = fail_memory();
    }
    if (status) {
        buffer_free(text);
        free(file);
    }
    *text = (buffer){0};
    return status;
}

static bool is_on_disk(const output_file *file) {
    FILE *in = fopen(file->path, "re");
    if (!in) return false;
    size_t same = 0;
    while (same < file->text.size && getc(in) == file->text.data[same]) same++;
    bool whole = same == file->text.size && getc(in) == EOF;
    fclose(in);
    return whole;
}

static ncs_status write_file(output_file *file) {
    for (char *slash = file->path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(file->path, 0777); /* if a failure matters, fopen reports it */
        *slash = '/';
    }
    FILE *out = fopen(file->path, "we");
    bool written = out && fwrite(file->text.data, 1, file->text.size, out) == file->text.size;
    if (out && fclose(out) == 0 && written) return NCS_OK;
    return fail(NCS_SYSTEM, "cannot write %s: %s", file->path, strerror(errno));
}

ncs_status output_print_path(const char *path, bool json) {
    if (json) return report_new(json_pack("{ss}", "file", path));
    buffer line = {0};
    buffer_printf(&line, "%s", path);
    ncs_status status = report_escape(&line);
    if (!status) puts((const char *)line.data);
    buffer_free(&line);
    return status;
}

ncs_status output_files_write(const output_files *self, bool overwrite, bool json) {
    TABLE_EACH (each, &self->by_path, output_file, in_table)
        if (!overwrite && access(each->path, F_OK) == 0 && !is_on_disk(each))
            return fail(NCS_CONFLICT,
                        "%s exists with other contents, so nothing was written; choose another "
                        "folder, or add --force",
                        each->path);
    TABLE_EACH (each, &self->by_path, output_file, in_table) {
        ncs_status status = !overwrite && is_on_disk(each) ? NCS_OK : write_file(each);
        if (!status) status = output_print_path(each->path, json);
        if (status) return status;
    }
    return NCS_OK;
}

void output_files_free(output_files *self) {
    TABLE_EACH (each, &self->by_path, output_file, in_table) {
        table_remove(&self->by_path, &each->in_table);
        buffer_free(&each->text);
        free(each);
    }
}
