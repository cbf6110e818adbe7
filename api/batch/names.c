#include "api/batch/names.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unicase.h>
#include <unictype.h>
#include <unistr.h>

enum {
    /* With an output's name and an extension, it stays within a file system's 255 bytes. */
    MAX_COMPONENT_BYTES = 160,
    MAX_FOLDERS = 16,
    MAX_EXTENSION_BYTES = 6, /* with the dot */
};

/* A leading dot would hide the file or climb, and a leading dash would make it a command's flag. */
static bool is_safe(ucs4_t letter, bool is_first)
{
    if (letter < 0x80)
        return letter >= ' ' && !strchr("\x7f\"\\:*?<>|", (int)letter) &&
               !(is_first && strchr(".- ", (int)letter));
    return !uc_is_cntrl(letter) && !uc_is_property_bidi_control(letter);
}

/* Returns how many bytes it wrote. */
static size_t write_component(char *out, const char *text, size_t length)
{
    size_t size = 0;
    for (size_t at = 0; at < length;) {
        ucs4_t letter = 0;
        int bytes = u8_mbtoucr(&letter, (const uint8_t *)text + at, length - at);
        bool is_kept = bytes > 0 && is_safe(letter, at == 0);
        size_t written = is_kept ? (size_t)bytes : 1;
        if (size + written > MAX_COMPONENT_BYTES)
            break;
        memcpy(out + size, is_kept ? text + at : "_", written);
        size += written;
        at += (size_t)KILN_MAX(bytes, 1);
    }
    return size;
}

/* What follows the last dot is no extension in "scan 1.5 final" or "frame.0001". */
static size_t length_without_extension(const char *name)
{
    const char *dot = strrchr(name, '.');
    bool has_extension = dot && dot > name && strlen(dot) <= MAX_EXTENSION_BYTES &&
                         !strchr(dot, ' ') && (!dot[1] || dot[1 + strspn(dot + 1, "0123456789")]);
    return has_extension ? (size_t)(dot - name) : strlen(name);
}

void kiln_file_stem(const struct kiln_uploads *uploads, uint32_t index, char out[KILN_STEM_BYTES])
{
    const char *name = kiln_uploads_name(uploads, index);
    size_t size = 0;
    int folders = 0;
    for (const char *slash; (slash = strchr(name, '/')); name = slash + 1) {
        size_t length = (size_t)(slash - name);
        bool fits = folders < MAX_FOLDERS && size + 2 * MAX_COMPONENT_BYTES + 2 <= KILN_STEM_BYTES;
        if (fits && strspn(name, ".") < length) {
            size += write_component(out + size, name, length);
            out[size++] = '/';
            folders++;
        }
    }
    if (name[strspn(name, ".")])
        out[size + write_component(out + size, name, length_without_extension(name))] = '\0';
    else
        (void)snprintf(out + size, KILN_STEM_BYTES - size, "%u", index);
}

/* Returns how often the name has been wanted, this time included. */
static json_int_t want(struct kiln_file_names *names, const char *name, size_t length)
{
    size_t size = 0;
    char *key = (char *)u8_casefold((const uint8_t *)name, length, NULL, UNINORM_NFD, NULL, &size);
    json_int_t count = key ? json_integer_value(json_object_getn(names->taken, key, size)) + 1 : 1;
    if (!key || json_object_setn_new_nocheck(names->taken, key, size, json_integer(count)) != 0)
        names->failed = true;
    free(key);
    return count;
}

void kiln_file_names_begin(struct kiln_file_names *names, const struct kiln_uploads *uploads)
{
    names->taken = json_object();
    for (uint32_t i = 0; uploads && i < uploads->count; i++) {
        char stem[KILN_STEM_BYTES];
        kiln_file_stem(uploads, i, stem);
        for (const char *slash = stem; (slash = strchr(slash, '/')); slash++)
            (void)want(names, stem, (size_t)(slash - stem));
    }
}

/* The output's own extension, if that is a spelling of the file's; else NULL. */
static const char *own_extension(const char *output, const char *extension)
{
    static const struct {
        const char *usual;
        const char *other;
    } spellings[] = {{"jpg", "jpeg"}, {"tiff", "tif"}, {"heic", "heif"}};
    const char *dot = strrchr(output, '.');
    if (!dot)
        return NULL;
    for (size_t i = 0; i < KILN_COUNT(spellings); i++)
        if (strcmp(extension, spellings[i].usual) == 0 &&
            strcasecmp(dot + 1, spellings[i].other) == 0)
            return dot + 1;
    return strcasecmp(dot + 1, extension) == 0 ? dot + 1 : NULL;
}

void kiln_file_names_take(struct kiln_file_names *names, const char *stem, const char *output,
                          const char *extension, char out[KILN_FILE_NAME_BYTES])
{
    const char *own = own_extension(output, extension);
    int output_length = own ? (int)(own - 1 - output) : (int)strlen(output);
    int base = snprintf(out, KILN_FILE_NAME_BYTES, "%s%s%.*s", stem,
                        stem[0] && output[0] ? "-" : "", output_length, output);
    extension = own ? own : extension;
    size_t room = KILN_FILE_NAME_BYTES - (size_t)base;
    json_int_t count;
    do {
        (void)snprintf(out + base, room, ".%s", extension);
        count = want(names, out, strlen(out));
        if (count > 1)
            (void)snprintf(out + base, room, "-%" JSON_INTEGER_FORMAT ".%s", count, extension);
    } while (count > 1 && want(names, out, strlen(out)) > 1 && !names->failed);
}

void kiln_file_names_destroy(struct kiln_file_names *names)
{
    json_decref(names->taken);
    names->taken = NULL;
}
