#include "api/imgproxy/entity_tag.h"

#include "api/text.h"

#include <inttypes.h>
#include <libdeflate.h>
#include <stdio.h>

#define WEAK "W/"

struct kiln_validator kiln_validator_of(const char *etag, const char *last_modified,
                                        struct kiln_span source)
{
    struct kiln_validator validator = {*etag ? KILN_VALIDATOR_ETAG : KILN_VALIDATOR_DATE};
    (void)snprintf(validator.text, sizeof validator.text, "%s", *etag ? etag : last_modified);
    if (!validator.text[0]) {
        /* It need only notice a change, and a cryptographic hash would cost more than the job. */
        (void)snprintf(validator.text, sizeof validator.text, "%zx-%08" PRIx32, source.size,
                       libdeflate_crc32(0, source.data, source.size));
        validator.kind = KILN_VALIDATOR_HASH;
    }
    return validator;
}

static void write_start(struct kiln_bytes *out, const struct kiln_image_url *url)
{
    kiln_bytes_printf(out, "\"");
    kiln_base64url_encode(out, (struct kiln_span){url->variant, sizeof url->variant});
    kiln_bytes_printf(out, ".");
}

void kiln_entity_tag_write(struct kiln_bytes *out, const struct kiln_image_url *url,
                           const struct kiln_validator *validator)
{
    kiln_bytes_printf(out, WEAK);
    write_start(out, url);
    kiln_bytes_printf(out, "%c", validator->kind);
    kiln_base64url_encode(out, kiln_span_of(validator->text));
    kiln_bytes_printf(out, "\"");
}

/* The text goes into a header of the fetch, and a client may have put any bytes in the tag. */
static bool read_validator(const char *marked, struct kiln_validator *out)
{
    if (*marked != KILN_VALIDATOR_ETAG && *marked != KILN_VALIDATOR_DATE)
        return false;
    struct kiln_bytes text = {0};
    struct kiln_span encoded = {(const uint8_t *)marked + 1, strcspn(marked + 1, "\"")};
    bool is_valid =
        kiln_base64url_decode(&text, encoded) && text.size > 0 && text.size < sizeof out->text;
    for (size_t i = 0; is_valid && i < text.size; i++)
        is_valid = text.data[i] >= ' ' && text.data[i] <= '~';
    if (is_valid) {
        out->kind = (enum kiln_validator_kind)marked[0];
        memcpy(out->text, text.data, text.size + 1);
    }
    kiln_bytes_free(&text);
    return is_valid;
}

bool kiln_entity_tag_read(const char *if_none_match, const struct kiln_image_url *url,
                          struct kiln_validator *out)
{
    if (!if_none_match)
        return false;
    struct kiln_bytes start = {0};
    write_start(&start, url);
    const char *tag = start.failed ? NULL : strstr(if_none_match, (const char *)start.data);
    bool is_read = tag && read_validator(tag + start.size, out);
    kiln_bytes_free(&start);
    return is_read;
}

bool kiln_entity_tag_is_among(const char *tag, const char *if_none_match)
{
    return if_none_match &&
           (strcmp(if_none_match, "*") == 0 || strstr(if_none_match, tag + strlen(WEAK)));
}
