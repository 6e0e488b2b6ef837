/* One XML file of an ACS tree.
 *
 * libxml2's own tree has no lines for attributes, and ACS files put one on each line. So the nodes
 * are built from its SAX calls. None of those that load a DTD or an entity is set, and so it reads
 * nothing but the file. */
#include "cdb/import/xml.h"

#include <errno.h>
#include <fcntl.h>
#include <libxml/parser.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cdb/word.h"

#define BLANKS " \t\r\n"
#define SCHEMA_INSTANCE "http://www.w3.org/2001/XMLSchema-instance"

enum { MAX_DEPTH = 16 };

/* How libxml2 passes an attribute. */
typedef struct sax_attribute {
    const xmlChar *name, *prefix, *uri, *value, *value_end;
} sax_attribute;

typedef struct reader {
    xml_file *file;
    xmlParserCtxt *parser;
    xml_node *open; /* the element being read */
    int depth;
    bool failed;
} reader;

/* Only the first fault is told: the others follow from it. */
static void refuse(reader *in, int line, const char *what, const char *detail) {
    if (!in->failed)
        problems_add(&in->file->job->problems, in->file->path, (size_t)MAX(line, 0), "%s%.*s", what,
                     (int)strcspn(detail, "\n"), detail);
    in->failed = true;
}

static void stop(reader *in, const char *why) {
    refuse(in, in->parser->input->line, why, "");
    xmlStopParser(in->parser);
}

/* The parser knows only the line on which a start tag ends, so the tag's text is walked again. */
typedef struct tag_walk {
    const char *at, *end;
    size_t line;
} tag_walk;

/* Starts just past the name of the element that has been parsed, whose line it then holds. */
static tag_walk walk_tag(const xmlParserInput *input) {
    tag_walk walk = {(const char *)input->cur, (const char *)input->cur, (size_t)input->line};
    while (walk.at > (const char *)input->base && *walk.at != '<') walk.line -= *--walk.at == '\n';
    walk.at += strcspn(walk.at, BLANKS ">");
    return walk;
}

static void walk_to(tag_walk *walk, const char *place) {
    for (; walk->at < place; walk->at++) walk->line += *walk->at == '\n';
}

/* Passes the next attribute that declares no namespace, and returns the line of its value. */
static size_t walk_attribute(tag_walk *walk) {
    for (bool found = false; !found;) {
        const char *open = strpbrk(walk->at, "'\""), *close = open ? strchr(open + 1, *open) : NULL;
        if (!close || close >= walk->end) break; /* a default from the DOCTYPE */
        found = strncmp(walk->at + strspn(walk->at, BLANKS), "xmlns", strlen("xmlns")) != 0;
        walk_to(walk, close + 1);
    }
    return walk->line;
}

static xml_node *add_node(reader *in, xml_kind kind, const xmlChar *name, const xmlChar *value,
                          size_t size, size_t line) {
    for (; size > 0 && strchr(BLANKS, *value); size--) value++;
    while (size > 0 && strchr(BLANKS, value[size - 1])) size--;
    size_t name_size = strlen((const char *)name) + 1;
    xml_node *node = calloc(1, sizeof *node + name_size + size + 1);
    if (!node) {
        in->failed = in->file->job->problems.out_of_memory = true;
        return NULL;
    }
    *node = (xml_node){kind, (char *)(node + 1), .line = line, .parent = in->open};
    node->value = node->name + name_size;
    memcpy(node->name, name, name_size);
    memcpy(node->value, value, size);
    if (!in->open) return in->file->root = node;
    *(in->open->last ? &in->open->last->next : &in->open->first) = node;
    return in->open->last = node;
}

static void on_start(void *user, const xmlChar *name, const xmlChar *prefix, const xmlChar *uri,
                     int namespace_count, const xmlChar **namespaces, int attribute_count,
                     int defaulted_count, const xmlChar **attributes) {
    (void)prefix, (void)uri, (void)namespace_count, (void)namespaces, (void)defaulted_count;
    reader *in = user;
    if (++in->depth > MAX_DEPTH) stop(in, "nested deeper than the limit of 16 levels");
    if (in->failed) return;
    tag_walk walk = walk_tag(in->parser->input);
    in->open = add_node(in, XML_ELEMENT, name, BAD_CAST "", 0, walk.line);

    const sax_attribute *each = (const sax_attribute *)attributes;
    for (int i = 0; i < attribute_count && !in->failed; i++, each++) {
        size_t line = walk_attribute(&walk);
        if (!xmlStrEqual(each->uri, BAD_CAST SCHEMA_INSTANCE))
            add_node(in, XML_ATTRIBUTE, each->name, each->value,
                     (size_t)(each->value_end - each->value), line);
    }
}

static void on_end(void *user, const xmlChar *name, const xmlChar *prefix, const xmlChar *uri) {
    (void)name, (void)prefix, (void)uri;
    reader *in = user;
    in->depth--;
    if (!in->failed) in->open = in->open->parent;
}

static void on_text(void *user, const xmlChar *text, int size) {
    reader *in = user;
    int blanks = 0;
    while (blanks < size && strchr(BLANKS, text[blanks])) blanks++;
    if (in->failed || blanks == size) return;
    if (in->open->last && in->open->last->kind == XML_TEXT) return; /* it comes in pieces */
    add_node(in, XML_TEXT, BAD_CAST "", text, (size_t)size, in->open->line);
}

static void on_entity(void *user, const xmlChar *name, int type, const xmlChar *public_id,
                      const xmlChar *system_id, xmlChar *content) {
    (void)name, (void)type, (void)public_id, (void)system_id, (void)content;
    stop(user, "XML entities are not read; write the text out");
}

static void on_error(void *user, xmlError *error) {
    if (error->level >= XML_ERR_ERROR)
        refuse(user, error->line, "bad XML: ", error->message ? error->message : "");
}

static bool parse(xml_file *file, int descriptor) {
    reader in = {file, .parser = xmlNewParserCtxt()};
    if (!in.parser) {
        file->job->problems.out_of_memory = true;
        return false;
    }
    *in.parser->sax = (xmlSAXHandler){
        .initialized = XML_SAX2_MAGIC,
        .startElementNs = on_start,
        .endElementNs = on_end,
        .characters = on_text,
        .entityDecl = on_entity,
    };
    in.parser->userData = &in;
    /* Not the parser's own handler, which never hears of faults in the encoding. */
    xmlSetStructuredErrorFunc(&in, (xmlStructuredErrorFunc)on_error);
    /* With no entity declared, NOENT only turns &amp; into &. */
    xmlFreeDoc(xmlCtxtReadFd(in.parser, descriptor, NULL, NULL, XML_PARSE_NONET | XML_PARSE_NOENT));
    xmlSetStructuredErrorFunc(NULL, NULL);
    if (!in.parser->wellFormed || !file->root) refuse(&in, 0, "bad XML", "");
    xmlFreeParserCtxt(in.parser);
    return !in.failed;
}

/* Returns what is wrong, or NULL. */
static const char *check_descriptor(int descriptor) {
    struct stat facts;
    if (descriptor < 0 || fstat(descriptor, &facts)) return strerror(errno);
    if (!S_ISREG(facts.st_mode)) return "it is not a regular file";
    return (size_t)facts.st_size > MAX_FILE_SIZE ? "it is larger than the limit of 1 MiB" : NULL;
}

static void free_nodes(xml_node *node) {
    for (xml_node *next; node; node = next) {
        next = node->next;
        free_nodes(node->first);
        free(node);
    }
}

bool xml_open(xml_file *file, const char *path, const char *root, import *job) {
    *file = (xml_file){path, job, NULL};
    /* Without O_NONBLOCK, opening a named pipe would wait for a writer. */
    int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    const char *wrong = check_descriptor(descriptor);
    if (wrong) problems_add(&job->problems, path, 0, "cannot read the file: %s", wrong);
    bool parsed = !wrong && parse(file, descriptor);
    if (descriptor >= 0) close(descriptor);
    if (parsed && word_equals(file->root->name, root)) return true;
    if (parsed)
        xml_report(file, problems, file->root, "the top element is <%.80s>, but must be <%s>",
                   file->root->name, root);
    free_nodes(file->root);
    return false;
}

static void report_untaken(xml_file *file, const xml_node *parent) {
    for (const xml_node *node = parent->first; node; node = node->next) {
        if (node->taken)
            report_untaken(file, node);
        else if (node->kind == XML_ATTRIBUTE)
            xml_report(file, omitted, node, "%.80s=\"%.80s\" has no counterpart in <%.80s>",
                       node->name, node->value, parent->name);
        else if (node->kind == XML_ELEMENT)
            xml_report(file, omitted, node, "<%.80s> is not expected here in <%.80s>", node->name,
                       parent->name);
        else
            xml_report(file, omitted, node, "the text \"%.80s\" is not expected in <%.80s>",
                       node->value, parent->name);
    }
}

void xml_close(xml_file *file) {
    report_untaken(file, file->root);
    free_nodes(file->root);
}

static xml_node *take_from(xml_node *node, xml_kind kind, const char *name) {
    while (node && (node->kind != kind || !word_equals(node->name, name))) node = node->next;
    if (node) node->taken = true;
    return node;
}

xml_node *xml_take(xml_node *parent, xml_kind kind, const char *name) {
    return parent ? take_from(parent->first, kind, name) : NULL;
}

xml_node *xml_take_entry(xml_node *list, xml_node *previous) {
    return previous ? take_from(previous->next, XML_ELEMENT, "_")
                    : xml_take(list, XML_ELEMENT, "_");
}

xml_node *xml_require(xml_file *file, xml_node *element, const char *name) {
    xml_node *attribute = xml_take(element, XML_ATTRIBUTE, name);
    if (attribute && *attribute->value) return attribute;
    xml_report(file, problems, element, "<%s> needs a value for %s", element->name, name);
    return NULL;
}
