/* The two kinds of ACS file, each into the text of its YAML file. Only names that have passed the
 * checks of base/name.h are written, so quotes around them are all the escaping they need. */
#ifndef CDB_IMPORT_TRANSLATE_H
#define CDB_IMPORT_TRANSLATE_H

#include "base/buffer.h"
#include "cdb/import/xml.h"

typedef void translate_fn(xml_file *file, buffer *yaml);

/* <EventChannel>, into a file for channels/. */
translate_fn translate_channel;

/* <Channels>, into services.yaml. */
translate_fn translate_mapping;

#endif
