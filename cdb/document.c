/* One YAML file, read strictly.
 *
 * libyaml's loader takes cyclic aliases, passes over a second document and needs quadratic time for
 * deep nesting. So the file is first screened as a stream of events, and only then loaded. */
#include "cdb/document.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/macros.h"
#include "base/name.h"

#define MAX_FILE_SIZE MIB
#define BLANKS " \t\r\n"
#define QUOTE_STARS "put a pattern that starts with * in quotes"

enum { MAX_DEPTH = 16 };

/* Returns what is wrong, or NULL. */
static const char *read_descriptor(int descriptor, buffer *bytes) {
    struct stat facts;
    if (fstat(descriptor, &facts)) return strerror(errno);
    if (!S_ISREG(facts.st_mode)) return "it is not a regular file";
    while (bytes->size <= MAX_FILE_SIZE && !bytes->failed) {
        char chunk[4096];
        ssize_t count = read(descriptor, chunk, sizeof chunk);
        if (count < 0 && errno != EINTR) return strerror(errno);
        if (count >= 0) buffer_append(bytes, chunk, (size_t)count);
        if (count == 0) break;
    }
    return bytes->size > MAX_FILE_SIZE ? "it is larger than the limit of 1 MiB" : NULL;
}

static bool read_file(document *file, buffer *bytes) {
    /* Without O_NONBLOCK, opening a named pipe would wait for a writer. */
    int descriptor = open(file->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    const char *wrong = descriptor < 0 ? strerror(errno) : read_descriptor(descriptor, bytes);
    if (descriptor >= 0) close(descriptor);
    if (wrong) document_problem(file, 0, "cannot read the file: %s", wrong);
    if (bytes->failed) file->problems->out_of_memory = true;
    return !wrong && !bytes->failed;
}

/* Encoding errors carry a byte offset, not a line. */
static size_t line_at(const buffer *bytes, size_t offset, yaml_encoding_t encoding) {
    size_t width = encoding == YAML_UTF16LE_ENCODING || encoding == YAML_UTF16BE_ENCODING ? 2 : 1;
    size_t low = encoding == YAML_UTF16BE_ENCODING, line = 1;
    bool after_return = false;
    for (size_t i = 0; i + width <= MIN(offset, bytes->size); i += width) {
        uint8_t unit = width == 2 && bytes->data[i + 1 - low] ? 0 : bytes->data[i + low];
        line += unit == '\r' || (unit == '\n' && !after_return);
        after_return = unit == '\r';
    }
    return line;
}

/* A no-break space, pasted from a web page, looks like a space but is none to YAML. No key or value
 * may hold one, and any later message about it would look absurd. */
static bool check_spaces(document *file, const buffer *bytes) {
    bool in_comment = false;
    for (size_t i = 0; i + 1 < bytes->size; i++) {
        const uint8_t *at = bytes->data + i;
        if (*at == 0xfe || *at == 0xff) break; /* not UTF-8 */
        if (*at == '#' || *at == '\n' || *at == '\r') in_comment = *at == '#';
        if (in_comment || at[0] != 0xc2 || at[1] != 0xa0) continue;
        document_problem(file, line_at(bytes, i, YAML_UTF8_ENCODING),
                         "the line holds a no-break space (U+00A0); type an ordinary one");
        return false;
    }
    return true;
}

/* What to do about the commonest slips, which libyaml describes in its own terms. */
static const char *remedy(const yaml_parser_t *parser) {
    const char *context = parser->context ? parser->context : "";
    if (strstr(context, "an alias")) return "; " QUOTE_STARS;
    if (strstr(parser->problem, "tab character") || strstr(parser->problem, "cannot start any"))
        return "; indent with spaces, not tabs, and quote text that starts with @, % or `";
    if (strstr(context, "quoted")) return "; check the quotes";
    return "; write \"Key: value\", one to a line, and check the indentation";
}

static void report_parser(document *file, const yaml_parser_t *parser, const buffer *bytes) {
    if (parser->error == YAML_MEMORY_ERROR || !parser->problem) {
        file->problems->out_of_memory = true;
    } else if (parser->error == YAML_READER_ERROR) {
        document_problem(file, line_at(bytes, parser->problem_offset, parser->encoding),
                         "bad encoding: %s; save the file as UTF-8", parser->problem);
    } else {
        /* An open quote or a missing colon is noticed lines after the place to mend. */
        bool late = parser->error == YAML_SCANNER_ERROR && parser->context &&
                    !strstr(parser->problem, "tab character");
        document_problem(file, (late ? parser->context_mark : parser->problem_mark).line + 1,
                         "bad YAML: %s%s", parser->problem, remedy(parser));
    }
}

static bool is_plain_tag(const yaml_char_t *tag) {
    static const char *const plain[] = {YAML_STR_TAG,  YAML_INT_TAG, YAML_FLOAT_TAG,
                                        YAML_BOOL_TAG, YAML_MAP_TAG, YAML_SEQ_TAG};
    for (size_t i = 0; tag && i < COUNT_OF(plain); i++) {
        if (!strcmp((const char *)tag, plain[i])) return true;
    }
    return !tag;
}

typedef struct screening {
    int depth;
    int documents; /* those with content, since a stray --- loses nothing */
} screening;

/* Returns what is wrong with the event, or NULL. */
static const char *screen_event(screening *state, const yaml_event_t *event) {
    const yaml_char_t *anchor = NULL, *tag = NULL;
    bool top = state->depth == 0;
    switch (event->type) {
    case YAML_ALIAS_EVENT:
        return "YAML aliases are not allowed; write the value out, and " QUOTE_STARS;
    case YAML_SCALAR_EVENT:
        if (memchr(event->data.scalar.value, '\0', event->data.scalar.length))
            return "the text holds a NUL character";
        anchor = event->data.scalar.anchor;
        tag = event->data.scalar.tag;
        top = top && event->data.scalar.length > 0;
        break;
    case YAML_MAPPING_START_EVENT:
        anchor = event->data.mapping_start.anchor;
        tag = event->data.mapping_start.tag;
        state->depth++;
        break;
    case YAML_SEQUENCE_START_EVENT:
        anchor = event->data.sequence_start.anchor;
        tag = event->data.sequence_start.tag;
        state->depth++;
        break;
    case YAML_MAPPING_END_EVENT:
    case YAML_SEQUENCE_END_EVENT:
        state->depth--;
        return NULL;
    default:
        return NULL;
    }
    if (top && ++state->documents > 1)
        return "a second YAML document starts here; remove the --- above it";
    if (state->depth > MAX_DEPTH) return "nested deeper than the limit of 16 levels";
    if (anchor) return "YAML anchors and aliases are not allowed; write the value out";
    return is_plain_tag(tag) ? NULL : "this YAML tag is not allowed; write the plain value";
}

static bool screen(document *file, yaml_parser_t *parser) {
    screening state = {0};
    for (bool ended = false; !ended;) {
        yaml_event_t event;
        if (!yaml_parser_parse(parser, &event)) return false;
        const char *wrong = screen_event(&state, &event);
        if (wrong) document_problem(file, event.start_mark.line + 1, "%s", wrong);
        ended = event.type == YAML_STREAM_END_EVENT;
        yaml_event_delete(&event);
        if (wrong) return false;
    }
    return true;
}

/* Loads the one document with content, or else the empty one that marks the end. */
static bool load(document *file, yaml_parser_t *parser) {
    while (yaml_parser_load(parser, &file->yaml)) {
        const yaml_node_t *root = yaml_document_get_root_node(&file->yaml);
        if (!root || root->type != YAML_SCALAR_NODE || root->data.scalar.length) return true;
        yaml_document_delete(&file->yaml);
    }
    return false;
}

static bool run_pass(document *file, const buffer *bytes,
                     bool (*pass)(document *, yaml_parser_t *)) {
    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser)) {
        file->problems->out_of_memory = true;
        return false;
    }
    /* The encoding is left unset: setting it turns off the detection of byte-order marks. */
    yaml_parser_set_input_string(&parser, bytes->data, bytes->size);
    size_t known = file->problems->count;
    bool passed = pass(file, &parser);
    if (!passed && file->problems->count == known) report_parser(file, &parser, bytes);
    yaml_parser_delete(&parser);
    return passed;
}

bool document_open(document *file, const char *path, problem_list *problems, entry *root) {
    *file = (document){.path = path, .problems = problems};
    buffer bytes = {0};
    bool loaded = read_file(file, &bytes) && check_spaces(file, &bytes) &&
                  run_pass(file, &bytes, screen) && run_pass(file, &bytes, load);
    buffer_free(&bytes);
    if (!loaded) return false;
    const yaml_node_t *node = yaml_document_get_root_node(&file->yaml);
    *root = (entry){"the file", node ? node->start_mark.line + 1 : 1, node};
    return true;
}

void document_close(document *file) {
    yaml_document_delete(&file->yaml);
}

static const char *trimmed(const yaml_node_t *scalar) {
    char *text = (char *)scalar->data.scalar.value;
    for (size_t end = strlen(text); end > 0 && strchr(BLANKS, text[end - 1]);) text[--end] = '\0';
    return text + strspn(text, BLANKS);
}

static bool is_null(const yaml_node_t *node) {
    if (!node) return true;
    if (node->type != YAML_SCALAR_NODE) return false;
    const char *text = trimmed(node);
    bool plain = node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    return !*text || (plain && (!strcmp(text, "~") || !strcasecmp(text, "null")));
}

size_t document_count(document *file, const entry *parent) {
    const yaml_node_t *node = parent->value;
    if (is_null(node)) return 0;
    if (node->type == YAML_MAPPING_NODE)
        return (size_t)(node->data.mapping.pairs.top - node->data.mapping.pairs.start);
    if (node->type == YAML_SCALAR_NODE)
        document_problem(file, parent->line,
                         "%.80s must hold \"Key: value\" lines, with a space after the colon, not "
                         "\"%.80s\"",
                         parent->key, trimmed(node));
    else if (node->data.sequence.items.top != node->data.sequence.items.start)
        document_problem(file, parent->line,
                         "%.80s must hold \"Key: value\" lines, not a list; remove the dashes",
                         parent->key);
    return 0;
}

bool document_entry(document *file, const entry *parent, size_t index, entry *child) {
    const yaml_node_pair_t *pair = &parent->value->data.mapping.pairs.start[index];
    const yaml_node_t *key = yaml_document_get_node(&file->yaml, pair->key);
    size_t line = key->start_mark.line + 1;
    if (key->type != YAML_SCALAR_NODE) {
        document_problem(file, line, "a key must be a name, not a list or a mapping");
        return false;
    }
    *child = (entry){trimmed(key), line, yaml_document_get_node(&file->yaml, pair->value)};
    return true;
}

const char *document_text(document *file, const entry *item) {
    if (is_null(item->value))
        document_problem(file, item->line, "%.80s has no value; give one or remove the line",
                         item->key);
    else if (item->value->type != YAML_SCALAR_NODE)
        document_problem(file, item->line, "%.80s takes a single value, not a list or a mapping",
                         item->key);
    else
        return trimmed(item->value);
    return NULL;
}

size_t document_list_count(const entry *parent) {
    const yaml_node_t *node = parent->value;
    if (is_null(node)) return 0;
    if (node->type != YAML_SEQUENCE_NODE) return 1;
    return (size_t)(node->data.sequence.items.top - node->data.sequence.items.start);
}

entry document_list_item(document *file, const entry *parent, size_t index) {
    if (parent->value->type != YAML_SEQUENCE_NODE) return *parent;
    const yaml_node_t *node =
        yaml_document_get_node(&file->yaml, parent->value->data.sequence.items.start[index]);
    return (entry){parent->key, node->start_mark.line + 1, node};
}

bool document_once(document *file, const entry *item, size_t *first_line) {
    if (*first_line) {
        document_problem(file, item->line, "duplicate key \"%.80s\"; it is first set on line %zu",
                         item->key, *first_line);
        return false;
    }
    *first_line = item->line;
    return true;
}

bool document_name_once(document *file, const entry *item, json_t *seen) {
    name_key key = name_fold(item->key);
    size_t line = (size_t)json_integer_value(json_object_get(seen, key.text));
    if (!document_once(file, item, &line)) return false;
    if (!json_object_set_new_nocheck(seen, key.text, json_integer((json_int_t)line))) return true;
    file->problems->out_of_memory = true;
    return false;
}
