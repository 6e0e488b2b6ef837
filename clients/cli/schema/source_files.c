/* Gathering several files and their imports into one list. */
#include "clients/cli/schema/source_files.h"

#include "clients/cli/events/proto_file.h"
#include "schemas/descriptor_proto.h"

bool source_file_is_well_known(const char *name) {
    return strncmp(name, "google/protobuf/", strlen("google/protobuf/")) == 0;
}

/* Whether both have the same records of that number. */
static bool agree_in(const source_file *one, const source_file *other, uint32_t number) {
    field_record rest = one->descriptor, other_rest = other->descriptor, part, other_part;
    while (descriptor_take(&rest, number, &part))
        if (!descriptor_take(&other_rest, number, &other_part) || part.bits != other_part.bits ||
            memcmp(part.data, other_part.data, part.bits) != 0)
            return false;
    return !descriptor_take(&other_rest, number, &other_part);
}

static bool define_the_same(const source_file *one, const source_file *other) {
    return agree_in(one, other, FILE_PACKAGE) && agree_in(one, other, FILE_MESSAGE) &&
           agree_in(one, other, FILE_ENUM);
}

static ncs_status check_new(const source_files *self, const source_file *file) {
    field_record rest = file->descriptor, import;
    while (descriptor_take(&rest, FILE_IMPORT, &import))
        if (!table_find(&self->by_name, import.data, import.bits))
            return fail(NCS_INVALID,
                        "the descriptor set lacks %.*s, which %s imports; make it with protoc "
                        "--include_imports",
                        (int)import.bits, (const char *)import.data, file->name);
    if (!file->parts.counts[FILE_MESSAGE] && !file->parts.counts[FILE_ENUM]) return NCS_OK;
    TABLE_EACH (each, &self->by_name, source_file, in_table)
        if (define_the_same(each, file))
            return fail(NCS_CONFLICT, "%s and %s define the same types", each->name, file->name);
    return NCS_OK;
}

static ncs_status add_file(source_files *self, const field_record *descriptor) {
    source_file *file = pool_array(&self->pool, 1, sizeof *file);
    if (!file) return fail_memory();
    file->descriptor = *descriptor;
    ncs_status status = descriptor_split(descriptor, &file->parts);
    if (status) return status;
    const field_record *name = &file->parts.bytes[DEFINITION_NAME];
    if (!name->bits) return fail(NCS_INVALID, "the descriptor set has a file with no name");
    if (!(file->name = pool_text(&self->pool, name->data, name->bits))) return fail_memory();
    const source_file *namesake = table_find_text(&self->by_name, file->name);
    if (namesake && !source_file_is_well_known(file->name) && !define_the_same(namesake, file))
        return fail(NCS_CONFLICT, "two different files are named %s", file->name);
    if (namesake) return NCS_OK;
    status = check_new(self, file);
    if (status) return status;
    bool added = table_add(&self->by_name, &file->in_table, file, file->name, strlen(file->name));
    return added ? NCS_OK : fail_memory();
}

static ncs_status append_file(source_files *self, const char *path, const flag_list *folders) {
    buffer own = {0};
    type_declarations checked = {0};
    ncs_status status = proto_file_read(path, folders, &own);
    if (!status && (status = declarations_read(&checked, own.data, own.size)))
        error_set("%s: %s", path, ncs_last_error());
    buffer_append(&self->set, own.data, own.size);
    declarations_free(&checked);
    buffer_free(&own);
    return !status && self->set.failed ? fail_memory() : status;
}

static ncs_status read_all(source_files *self, const operands *paths, const flag_list *folders) {
    ncs_status status = NCS_OK;
    for (size_t i = 0; i < paths->count && !status; i++)
        status = append_file(self, paths->items[i], folders);
    field_record rest = {.bits = self->set.size, .data = self->set.data}, file;
    while (!status && descriptor_take(&rest, SET_FILE, &file)) status = add_file(self, &file);
    return status;
}

ncs_status source_files_read(source_files *self, const operands *paths, const flag_list *folders) {
    ncs_status status = read_all(self, paths, folders);
    /* lab/a.proto is named "a.proto", and also "lab/a.proto" if another file imports it so. The
     * names then start from the working folder, as they do for protoc. */
    if (status == NCS_CONFLICT && folders->count < FLAG_MAX_REPEATS) {
        flag_list more = *folders;
        more.items[more.count++] = ".";
        source_files_free(self);
        status = read_all(self, paths, &more);
    }
    if (status != NCS_CONFLICT) return status;
    return fail(NCS_INVALID, "%s; give -I the one folder that imports start from",
                ncs_last_error());
}

void source_files_free(source_files *self) {
    table_clear(&self->by_name);
    pool_free(&self->pool);
    buffer_free(&self->set);
    *self = (source_files){0};
}
