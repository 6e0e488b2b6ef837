/* One XML file of an ACS tree, as nodes whose lines are known. A translator takes the nodes that it
 * understands, and closing the file reports the others, so that nothing is dropped unseen. */
#ifndef CDB_IMPORT_XML_H
#define CDB_IMPORT_XML_H

#include "base/macros.h"
#include "cdb/import/import.h"

/* As for our own files. */
#define MAX_FILE_SIZE MIB

typedef enum xml_kind { XML_ELEMENT, XML_ATTRIBUTE, XML_TEXT } xml_kind;

typedef struct xml_node {
    xml_kind kind;
    char *name;  /* with no namespace prefix; empty for text */
    char *value; /* without the blanks around it; empty for an element */
    size_t line;
    bool taken;
    struct xml_node *parent, *first, *last, *next;
} xml_node;

typedef struct xml_file {
    const char *path; /* borrowed */
    import *job;
    xml_node *root;
} xml_file;

/* Reads the file, whose top element must be `root`. Close it only if this succeeds; if it does not,
 * it has reported why. */
bool xml_open(xml_file *file, const char *path, const char *root, import *job);
void xml_close(xml_file *file);

/* Takes the first such child of `parent`. Names compare as keys do. NULL if there is none, or if
 * `parent` is NULL. */
xml_node *xml_take(xml_node *parent, xml_kind kind, const char *name);

/* Takes the next <_> of `list` after `previous`, or the first if that is NULL. */
xml_node *xml_take_entry(xml_node *list, xml_node *previous);

/* Takes an attribute that ACS requires. NULL after a report. */
xml_node *xml_require(xml_file *file, xml_node *element, const char *name);

/* `kind` is one of the import's reports. */
#define xml_report(file, kind, node, ...)                                                          \
    problems_add(&(file)->job->kind, (file)->path, (node)->line, __VA_ARGS__)

#endif
