/* Writes an XMP packet again without the properties that must go. A property is an element or an
 * attribute, known by its namespace and not by its prefix, which each writer chooses freely. */
#include "core/codecs/metadata/metadata.h"

#include <expat.h>
#include <string.h>

#define RDF "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
#define ADOBE "http://ns.adobe.com/"
#define GOOGLE "http://ns.google.com/photos/1.0/"
#define PACKET_HEAD "<?xpacket begin=\"\xEF\xBB\xBF\" id=\"W5M0MpCehiHzreSzNTczkc9d\"?>"
#define PACKET_TAIL "<?xpacket end=\"w\"?>"

/* Expat gives a name as its namespace, its local part and its prefix, with this between them. Each
 * pattern below is the start of such a name. */
#define SEPARATOR ' '

static const char *const copyright_names[] = {
    "http://purl.org/dc/elements/1.1/ creator ",
    "http://purl.org/dc/elements/1.1/ rights ",
    ADOBE "xap/1.0/rights/ ",
    ADOBE "photoshop/1.0/ Credit ",
    ADOBE "tiff/1.0/ Artist ",
    ADOBE "tiff/1.0/ Copyright ",
    "http://creativecommons.org/ns# ",
    "http://ns.useplus.org/ldf/xmp/1.0/ ",
    NULL,
};

static const char *const dropped_names[] = {
    /* Other pictures, which show what a crop removed, and references to those that the reply lacks.
     */
    ADOBE "xap/1.0/ Thumbnails ",
    ADOBE "xap/1.0/g/img/ ",
    ADOBE "exif/1.0/ MakerNote ",
    ADOBE "hdr-gain-map/",
    ADOBE "xmp/note/ ",
    GOOGLE "camera/ ",
    GOOGLE "container/",
    GOOGLE "depthmap/ ",
    GOOGLE "image/ ",
    /* What would be untrue of the reply's pixels. */
    ADOBE "exif/1.0/ ColorSpace ",
    ADOBE "exif/1.0/ Pixel",
    ADOBE "photoshop/1.0/ ColorMode ",
    ADOBE "photoshop/1.0/ ICCProfile ",
    ADOBE "tiff/1.0/ ImageLength ",
    ADOBE "tiff/1.0/ ImageWidth ",
    ADOBE "tiff/1.0/ Orientation ",
    ADOBE "tiff/1.0/ ResolutionUnit ",
    ADOBE "tiff/1.0/ XResolution ",
    ADOBE "tiff/1.0/ YResolution ",
    "http://ns.microsoft.com/photo/1.2/ RegionInfo ",
    "http://www.metadataworkinggroup.com/schemas/regions/ ",
    /* A list of identifiers that often outgrows a JPEG's segment. */
    ADOBE "photoshop/1.0/ DocumentAncestors ",
    NULL,
};

/* Sought in the whole name, as drones have namespaces of their own. One maker's spelling is wrong.
 * Those of W3C's geo:lat, GeoRSS and Darwin Core's footprints are last. */
static const char *const place_words[] = {"gps",          "latitude",    "longitude", "longtitude",
                                          "altitude",     "coordinates", "wgs84",     "georss",
                                          "footprintWKT", NULL};

struct xmp_copy {
    XML_Parser parser;
    enum kiln_metadata_level level;
    struct kiln_bytes *out;
    struct kiln_bytes declarations; /* of namespaces, for the element that starts next */
    uint32_t depth;                 /* of the open element; 1 for the root */
    uint32_t property_depth;        /* two below rdf:RDF, or 0 before that */
    uint32_t dropped_depth;         /* of the open element that is left out, or 0 */
    bool has_property;
    bool is_complete;
};

static bool starts_with(const char *name, const char *start)
{
    return strncmp(name, start, strlen(start)) == 0;
}

static bool is_among(const char *name, const char *const *patterns)
{
    while (*patterns && !starts_with(name, *patterns))
        patterns++;
    return *patterns != NULL;
}

static bool is_place(const char *name)
{
    const char *const *word = place_words;
    while (*word && !strcasestr(name, *word))
        word++;
    return *word != NULL;
}

/* A field is a part of a property that is kept. */
static bool keeps(struct xmp_copy *copy, const char *name, bool is_field)
{
    if (is_place(name) || is_among(name, dropped_names))
        return false;
    bool is_kept = is_field || copy->level == KILN_METADATA_ALL || is_among(name, copyright_names);
    copy->has_property |= is_kept;
    return is_kept;
}

static void append_name(struct kiln_bytes *out, const char *name)
{
    const char *first = strchr(name, SEPARATOR);
    const char *local = first ? first + 1 : name;
    const char *prefix = strchr(local, SEPARATOR);
    if (prefix)
        kiln_bytes_printf(out, "%s:", prefix + 1);
    kiln_bytes_append(out, local, prefix ? (size_t)(prefix - local) : strlen(local));
}

static void append_escaped(struct kiln_bytes *out, const char *text, size_t length,
                           const char *special)
{
    for (size_t i = 0; i < length; i++) {
        if (strchr(special, text[i]))
            kiln_bytes_printf(out, "&#%d;", text[i]);
        else
            kiln_bytes_append(out, &text[i], 1);
    }
}

static void append_value(struct kiln_bytes *out, const char *value)
{
    kiln_bytes_printf(out, "=\"");
    append_escaped(out, value, strlen(value), "&<\"\t\n\r");
    kiln_bytes_printf(out, "\"");
}

static void on_namespace(void *user, const char *prefix, const char *uri)
{
    struct xmp_copy *copy = user;
    kiln_bytes_printf(&copy->declarations, " xmlns%s%s", prefix ? ":" : "", prefix ? prefix : "");
    append_value(&copy->declarations, uri ? uri : "");
}

static bool is_in_property(const struct xmp_copy *copy)
{
    return copy->property_depth > 0 && copy->depth >= copy->property_depth;
}

static void append_start_tag(struct xmp_copy *copy, const char *name, const char **attributes)
{
    kiln_bytes_printf(copy->out, "<");
    append_name(copy->out, name);
    kiln_bytes_append(copy->out, copy->declarations.data, copy->declarations.size);
    for (; *attributes; attributes += 2) {
        bool is_syntax = starts_with(attributes[0], RDF " ");
        if (!is_syntax &&
            (copy->property_depth == 0 || !keeps(copy, attributes[0], is_in_property(copy))))
            continue;
        kiln_bytes_printf(copy->out, " ");
        append_name(copy->out, attributes[0]);
        append_value(copy->out, attributes[1]);
    }
    kiln_bytes_printf(copy->out, ">");
}

static void on_start(void *user, const char *name, const char **attributes)
{
    struct xmp_copy *copy = user;
    copy->depth++;
    if (copy->property_depth == 0 && starts_with(name, RDF " RDF"))
        copy->property_depth = copy->depth + 2;
    if (!copy->dropped_depth && is_in_property(copy) &&
        !keeps(copy, name, copy->depth > copy->property_depth))
        copy->dropped_depth = copy->depth;
    if (!copy->dropped_depth)
        append_start_tag(copy, name, attributes);
    copy->declarations.size = 0;
}

static void on_end(void *user, const char *name)
{
    struct xmp_copy *copy = user;
    if (!copy->dropped_depth) {
        kiln_bytes_printf(copy->out, "</");
        append_name(copy->out, name);
        kiln_bytes_printf(copy->out, ">");
    }
    if (copy->dropped_depth == copy->depth)
        copy->dropped_depth = 0;
    copy->is_complete = --copy->depth == 0;
}

static void on_text(void *user, const char *text, int length)
{
    struct xmp_copy *copy = user;
    if (!copy->dropped_depth && is_in_property(copy))
        append_escaped(copy->out, text, (size_t)length, "&<>\r");
}

/* XMP allows no document type, whose entities could expand without end. */
static void on_document_type(void *user, const char *name, const char *system, const char *public,
                             int has_subset)
{
    (void)name;
    (void)system;
    (void)public;
    (void)has_subset;
    XML_StopParser(((struct xmp_copy *)user)->parser, XML_FALSE);
}

/* What follows the root, such as a padding of zeros, may fail the parse and does not matter. */
void kiln_xmp_filter(struct kiln_span xmp, enum kiln_metadata_level level, struct kiln_bytes *out)
{
    if (xmp.size == 0)
        return;
    struct xmp_copy copy = {
        .parser = XML_ParserCreateNS(NULL, SEPARATOR), .level = level, .out = out};
    if (!copy.parser) {
        out->failed = true;
        return;
    }
    XML_SetUserData(copy.parser, &copy);
    XML_SetReturnNSTriplet(copy.parser, true);
    XML_SetStartNamespaceDeclHandler(copy.parser, on_namespace);
    XML_SetElementHandler(copy.parser, on_start, on_end);
    XML_SetCharacterDataHandler(copy.parser, on_text);
    XML_SetStartDoctypeDeclHandler(copy.parser, on_document_type);

    size_t start = out->size;
    kiln_bytes_printf(out, PACKET_HEAD);
    XML_Parse(copy.parser, (const char *)xmp.data, (int)xmp.size, true);
    kiln_bytes_printf(out, PACKET_TAIL);
    if (!copy.is_complete || !copy.has_property)
        out->size = start;
    out->failed |= copy.declarations.failed || XML_GetErrorCode(copy.parser) == XML_ERROR_NO_MEMORY;
    XML_ParserFree(copy.parser);
    kiln_bytes_free(&copy.declarations);
}
