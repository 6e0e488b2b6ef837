/* Divides a schema into files, by finding the cycles in the graph of its definitions. Nothing
 * recurses, so a long chain of messages costs no stack. */
#include "schemas/export/schema_files.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/macros.h"
#include "base/table.h"

#define GOOGLE "google.protobuf"

typedef struct edge {
    struct node *to;
    struct edge *next;
} edge;

/* A definition. Its edges lead to the types of its fields, and to what must share its file. */
typedef struct node {
    schema_definition is;
    const char *package;
    const char *usual_file; /* of a well-known type, and otherwise "" */
    bool proto2, is_used_by_proto3;
    size_t level; /* how often the imports below it pass to another group, within its component */
    size_t file;
    edge *edges;

    /* From find_components. */
    size_t component, visit, lowest;
    const edge *unfollowed;
    struct node *parent, *below;
} node;

typedef struct division {
    memory_pool *pool;
    const type_model *model;
    size_t count;
    node *nodes;     /* the messages, then the enums */
    node **sorted;   /* in the order that the present step needs */
    node **finished; /* by component */
    bool out_of_memory;
} division;

/* The graph */

static node *target_of(const division *self, const model_field *field) {
    const type_model *model = self->model;
    if (field->message) return &self->nodes[field->message - model->messages];
    if (!field->enumeration) return NULL;
    return &self->nodes[model->message_count + (size_t)(field->enumeration - model->enums)];
}

/* Gives the next message or enum that the node's fields use, or NULL. Start `field` at 0. */
static node *next_target(const division *self, const node *user, size_t *field) {
    node *target = NULL;
    while (!target && user->is.message && *field < user->is.message->field_count)
        target = target_of(self, &user->is.message->fields[(*field)++]);
    return target;
}

static void add_edge(division *self, node *from, node *to) {
    edge *added = pool_array(self->pool, 1, sizeof *added);
    if (!added) {
        self->out_of_memory = true;
        return;
    }
    *added = (edge){to, from->edges};
    from->edges = added;
}

/* Puts both in one component. */
static void tie(division *self, node *one, node *other) {
    add_edge(self, one, other);
    add_edge(self, other, one);
}

/* Tarjan's algorithm. It numbers the strongly connected components from 1, each after all that it
 * reaches, and lists their nodes in `finished` in that order. */
static void find_components(division *self) {
    size_t visits = 0, components = 0, finished = 0;
    for (node *each = self->nodes; each < self->nodes + self->count; each++) {
        each->component = each->visit = 0;
        each->parent = NULL;
    }
    node *stack = NULL;
    for (node *start = self->nodes; start < self->nodes + self->count; start++) {
        for (node *at = start->visit ? NULL : start; at;) {
            if (!at->visit) {
                at->visit = at->lowest = ++visits;
                at->unfollowed = at->edges;
                at->below = stack;
                stack = at;
            }
            node *next = at->unfollowed ? at->unfollowed->to : NULL;
            if (next && !next->visit) {
                next->parent = at;
                at = next;
            } else if (next) {
                if (!next->component) at->lowest = MIN(at->lowest, next->lowest);
                at->unfollowed = at->unfollowed->next;
            } else {
                components += at->lowest == at->visit;
                for (; at->lowest == at->visit && !at->component && stack; stack = stack->below) {
                    stack->component = components;
                    self->finished[finished++] = stack;
                }
                at = at->parent;
            }
        }
    }
}

/* Orders */

static int compare_names(const void *left, const void *right) {
    return strcmp((*(node *const *)left)->is.name, (*(node *const *)right)->is.name);
}

/* A group is what would be one file, if imports could form cycles. */
static int compare_groups(const void *left, const void *right) {
    const node *one = *(node *const *)left, *other = *(node *const *)right;
    int order = strcmp(one->package, other->package);
    if (!order) order = strcmp(one->usual_file, other->usual_file);
    return order ? order : one->proto2 - other->proto2;
}

static int compare_files(const void *left, const void *right) {
    const node *one = *(node *const *)left, *other = *(node *const *)right;
    int order = COMPARE(one->component, other->component);
    if (!order) order = COMPARE(one->level, other->level);
    return order ? order : compare_groups(left, right);
}

static int compare_places(const void *left, const void *right) {
    int order = compare_files(left, right);
    return order ? order : compare_names(left, right);
}

static void sort_nodes(division *self, int (*compare)(const void *, const void *)) {
    qsort((void *)self->sorted, self->count, sizeof(node *), compare);
}

/* The steps */

/* The length of the full name of the outermost message that holds it, or of its own. */
static size_t outermost_length(const node *of) {
    size_t package = *of->package ? strlen(of->package) + 1 : 0;
    return package + strcspn(of->is.name + package, ".");
}

static const char *usual_file_of(const node *of) {
    static const char *const files[][2] = {
        {"Any", "any"},
        {"Duration", "duration"},
        {"Empty", "empty"},
        {"FieldMask", "field_mask"},
        {"Timestamp", "timestamp"},
        {"Struct", "struct"},
        {"Struct.FieldsEntry", "struct"},
        {"Value", "struct"},
        {"ListValue", "struct"},
        {"NullValue", "struct"},
    };
    if (strcmp(of->package, GOOGLE) != 0) return "";
    if (of->is.message && of->is.message->known == KNOWN_WRAPPER) return "wrappers";
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (strcmp(of->is.name + sizeof GOOGLE, files[i][0]) == 0) return files[i][1];
    return "";
}

static void add_nodes(division *self) {
    const type_model *model = self->model;
    for (size_t i = 0; i < self->count; i++) {
        node *each = self->sorted[i] = &self->nodes[i];
        if (i < model->message_count) {
            const model_message *message = &model->messages[i];
            *each = (node){{message->name, message, NULL}, .package = message->package};
            each->proto2 = message->proto2 && !model->needs_edition;
        } else {
            const model_enum *labels = &model->enums[i - model->message_count];
            *each = (node){{labels->name, NULL, labels}, .package = labels->package};
            each->proto2 = !model_label_numbered(labels, 0) && !model->needs_edition;
        }
        each->usual_file = usual_file_of(each);
        size_t field = 0;
        for (node *target; (target = next_target(self, each, &field));)
            add_edge(self, each, target);
    }
}

/* A dot sorts before any character of a name, so all that one message encloses lie together. */
static ncs_status tie_nested(division *self) {
    sort_nodes(self, compare_names);
    for (size_t i = 1; i < self->count; i++) {
        node *one = self->sorted[i - 1], *next = self->sorted[i];
        size_t length = outermost_length(one), whole = strlen(one->is.name);
        if (strncmp(one->is.name, next->is.name, whole) == 0 &&
            (!next->is.name[whole] || (one->is.enumeration && next->is.name[whole] == '.')))
            return fail(NCS_UNSUPPORTED, "it defines %s twice", one->is.name);
        if (strncmp(one->is.name, next->is.name, length) == 0 && next->is.name[length] == '.')
            tie(self, one, next);
    }
    return NCS_OK;
}

/* Where the component that starts at this position of `finished` ends. */
static size_t component_end(const division *self, size_t first) {
    size_t end = first;
    while (end < self->count && self->finished[end]->component == self->finished[first]->component)
        end++;
    return end;
}

/* A component must be in one file, and so has one syntax. Protobuf-c does not tell the syntax of a
 * message that has only lists, but one that uses a proto2 enum must be proto2 itself. */
static ncs_status unify_component(division *self, size_t first, size_t end) {
    const node *head = self->finished[first];
    bool proto2 = false, one_usual_file = true;
    for (size_t i = first; i < end; i++) {
        const node *each = self->finished[i];
        if (strcmp(each->package, head->package) != 0)
            return fail(NCS_UNSUPPORTED, "%s and %s need each other, but are in different packages",
                        head->is.name, each->is.name);
        one_usual_file &= strcmp(each->usual_file, head->usual_file) == 0;
        proto2 |= each->proto2;
        size_t field = 0;
        for (const node *target; (target = next_target(self, each, &field));)
            proto2 |= target->is.enumeration && target->proto2;
    }
    for (size_t i = first; i < end; i++) {
        node *each = self->finished[i];
        each->proto2 = proto2;
        if (!one_usual_file) each->usual_file = "";
        size_t field = 0;
        for (node *target; (target = next_target(self, each, &field));)
            target->is_used_by_proto3 |= !proto2;
    }
    return NCS_OK;
}

/* A schema has no syntax for enums, so they take that of their users. */
static void choose_enum_syntax(division *self, size_t first, size_t end) {
    for (size_t i = first; i < end; i++) {
        const node *each = self->finished[i];
        if (each->is.message || each->is_used_by_proto3 || *each->usual_file) return;
    }
    for (size_t i = first; i < end; i++) self->finished[i]->proto2 = true;
}

static ncs_status choose_syntaxes(division *self) {
    find_components(self);
    ncs_status status = NCS_OK;
    for (size_t first = 0; first < self->count && !status; first = component_end(self, first))
        status = unify_component(self, first, component_end(self, first));
    if (self->model->needs_edition) return status;
    for (size_t first = 0; first < self->count; first = component_end(self, first))
        choose_enum_syntax(self, first, component_end(self, first));
    return status;
}

/* Groups that import each other are cut into levels, so that each import leads to a lower one. */
static ncs_status break_import_cycles(division *self) {
    /* The order and the extent of the components so far, which the next search replaces. */
    node **order = pool_array(self->pool, self->count, sizeof(node *));
    size_t *ends = pool_array(self->pool, self->count, sizeof *ends);
    if (!order || !ends) return fail_memory();
    memcpy((void *)order, (void *)self->finished, self->count * sizeof(node *));
    for (size_t first = 0; first < self->count; first = ends[first])
        ends[first] = component_end(self, first);

    sort_nodes(self, compare_groups);
    for (node **each = self->sorted + 1; each < self->sorted + self->count; each++)
        if (!compare_groups((void *)(each - 1), (void *)each)) tie(self, each[-1], *each);
    find_components(self);

    for (size_t first = 0; first < self->count; first = ends[first]) {
        size_t level = 0;
        for (size_t i = first; i < ends[first]; i++) {
            size_t field = 0;
            for (node *target; (target = next_target(self, order[i], &field));) {
                bool is_import = compare_groups((void *)&target, (void *)&order[i]) != 0;
                if (target->component == order[i]->component)
                    level = MAX(level, target->level + is_import);
            }
        }
        for (size_t i = first; i < ends[first]; i++) order[i]->level = level;
    }
    return self->out_of_memory ? fail_memory() : NCS_OK;
}

typedef struct file_stem {
    char text[TYPE_MAX_NAME + sizeof "no-package"];
    unsigned uses;
    table_node in_table;
} file_stem;

/* No package has a hyphen, so these names cannot clash. NULL when memory runs out. */
static const char *name_file(memory_pool *pool, table *stems, const node *first) {
    file_stem *made = pool_array(pool, 1, sizeof *made);
    if (!made) return NULL;
    snprintf(made->text, sizeof made->text, "%s%s%s",
             *first->package ? first->package : "no-package", *first->usual_file ? "." : "",
             first->usual_file);
    for (char *dot = made->text; (dot = strchr(dot, '.'));) *dot = '/';
    file_stem *stem = table_find_text(stems, made->text);
    if (!stem && !table_add(stems, &made->in_table, made, made->text, strlen(made->text)))
        return NULL;
    if (!stem) stem = made;
    char name[sizeof stem->text + 32];
    int length = ++stem->uses > 1
                     ? snprintf(name, sizeof name, "%s-%u.proto", stem->text, stem->uses)
                     : snprintf(name, sizeof name, "%s.proto", stem->text);
    return pool_text(pool, name, (size_t)length);
}

static ncs_status list_files(division *self, const schema_file **listed, size_t *count) {
    size_t field_count = 0;
    for (size_t i = 0; i < self->model->message_count; i++)
        field_count += self->model->messages[i].field_count;
    schema_file *files = pool_array(self->pool, self->count, sizeof *files), *file = NULL;
    schema_definition *definitions = pool_array(self->pool, self->count, sizeof *definitions);
    size_t *imports = pool_array(self->pool, field_count, sizeof *imports);
    const schema_file **importers = pool_array(self->pool, self->count, sizeof(schema_file *));
    if (!files || !definitions || !imports || !importers) return fail_memory();

    sort_nodes(self, compare_places);
    for (node **each = self->sorted + 1; each < self->sorted + self->count; each++)
        (*each)->file = each[-1]->file + (compare_files((void *)(each - 1), (void *)each) != 0);
    table stems = {0};
    for (size_t i = 0; i < self->count; i++) {
        const node *each = self->sorted[i];
        file = &files[each->file];
        if (!file->name)
            *file = (schema_file){.name = name_file(self->pool, &stems, each),
                                  .package = each->package,
                                  .proto2 = each->proto2,
                                  .is_well_known = *each->usual_file != '\0',
                                  .definitions = &definitions[i],
                                  .imports = imports};
        self->out_of_memory |= !file->name;
        definitions[i] = each->is;
        file->definition_count++;
        size_t field = 0;
        for (const node *target; (target = next_target(self, each, &field));) {
            if (target->file == each->file || importers[target->file] == file) continue;
            importers[target->file] = file;
            *imports++ = target->file;
            file->import_count++;
        }
        *count = each->file + 1;
    }
    for (size_t i = 0; i < *count; i++)
        files[i].is_edition = self->model->needs_edition && !files[i].is_well_known;
    table_clear(&stems);
    *listed = files;
    return self->out_of_memory ? fail_memory() : NCS_OK;
}

ncs_status schema_files_divide(memory_pool *pool, const type_model *model,
                               const schema_file **files, size_t *count) {
    division self = {pool, model, .count = model->message_count + model->enum_count};
    self.nodes = pool_array(pool, self.count, sizeof *self.nodes);
    self.sorted = pool_array(pool, self.count, sizeof(node *));
    self.finished = pool_array(pool, self.count, sizeof(node *));
    if (!self.nodes || !self.sorted || !self.finished) return fail_memory();
    add_nodes(&self);
    ncs_status status = tie_nested(&self);
    if (!status) status = choose_syntaxes(&self);
    if (!status) status = break_import_cycles(&self);
    return status ? status : list_files(&self, files, count);
}
