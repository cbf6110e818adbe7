#include "api/imgproxy/url.h"

#include "api/text.h"

#include <math.h>
#include <sodium.h>
#include <stdlib.h>

#define MIN_HINTED_DPR 0.1
#define MAX_HINTED_DPR 8

static enum kiln_status fail_url(struct kiln_error *err, const char *detail)
{
    return kiln_fail(err, KILN_NOT_FOUND, "%s", detail);
}

/* Browsers name the new formats that they show, so a wildcard does not count. */
static uint32_t named_formats(const char *accept, uint32_t formats)
{
    for (enum kiln_format format = 0; format < KILN_FORMAT_COUNT; format++)
        if (formats & 1U << format &&
            !(accept && strstr(accept, kiln_codec_get(format)->media_type)))
            formats &= ~(1U << format);
    return formats;
}

/* The width is in the screen's own pixels. A hint that makes no sense is passed over. */
static void apply_hints(const struct kiln_url_headers *headers, struct kiln_layout *layout)
{
    double dpr = headers->dpr ? strtod(headers->dpr, NULL) : 0;
    if (dpr >= MIN_HINTED_DPR && dpr <= MAX_HINTED_DPR)
        layout->dpr = dpr;
    double width = headers->width ? strtod(headers->width, NULL) : 0;
    if (width > 0 && width <= KILN_MAX_SIDE)
        layout->width = (int32_t)round(width / layout->dpr);
}

static void take_variant(struct kiln_image_url *url, struct kiln_span path)
{
    const double chosen[] = {url->accepted, url->options.layout.dpr, url->options.layout.width};
    crypto_generichash_state state;
    uint8_t digest[crypto_generichash_BYTES_MIN];
    crypto_generichash_init(&state, NULL, 0, sizeof digest);
    crypto_generichash_update(&state, url->rules->digest, sizeof url->rules->digest);
    crypto_generichash_update(&state, (const uint8_t *)chosen, sizeof chosen);
    crypto_generichash_update(&state, path.data, path.size);
    crypto_generichash_final(&state, digest, sizeof digest);
    memcpy(url->variant, digest, sizeof url->variant);
}

/* Both of these leave *rest at the source. */
static enum kiln_status read_preset_list(struct kiln_image_url *url, struct kiln_span *rest,
                                         struct kiln_error *err)
{
    enum kiln_status status = KILN_OK;
    for (struct kiln_span names = kiln_span_cut(rest, '/'); status == KILN_OK && names.data;)
        status = kiln_url_options_apply_preset(&url->options, url->rules,
                                               kiln_span_cut(&names, ':'), err);
    return status;
}

static enum kiln_status read_options(struct kiln_image_url *url, struct kiln_span *rest,
                                     struct kiln_error *err)
{
    for (;;) {
        struct kiln_span after = *rest;
        struct kiln_span segment = kiln_span_cut(&after, '/');
        if (!kiln_span_has(segment, ':'))
            return KILN_OK;
        if (kiln_url_options_apply(&url->options, url->rules, segment, err) != KILN_OK)
            return err->status;
        *rest = after;
    }
}

static struct kiln_span without_last_segment(struct kiln_span text)
{
    const uint8_t *slash = memrchr(text.data, '/', text.size);
    return slash ? (struct kiln_span){text.data, (size_t)(slash - text.data)} : text;
}

/* The extension is empty if there is none. */
static enum kiln_status decode_source(const struct kiln_url_rules *rules, struct kiln_span text,
                                      struct kiln_bytes *source, struct kiln_span *extension,
                                      struct kiln_error *err)
{
    *extension = text;
    struct kiln_span kind = kiln_span_cut(extension, '/');
    if (kiln_span_is(kind, "enc"))
        return fail_url(err, "'enc' sources belong to imgproxy Pro, and Kiln lacks them.");
    if (kiln_span_is(kind, "-"))
        return fail_url(err, "Chains ('-') belong to imgproxy Pro. Put the later steps in 'ops'.");
    if (kiln_span_is(kind, "plain")) {
        kiln_span_unescape(source, kiln_span_cut(extension, '@'));
        return kiln_span_has(*extension, '@')
                   ? fail_url(err, "The source has a second '@'. Write its own as %40.")
                   : KILN_OK;
    }
    *extension = rules->base64_includes_filename ? without_last_segment(text) : text;
    if (!kiln_base64url_decode(source, kiln_span_cut(extension, '.')) && !source->failed)
        return fail_url(err, "The source is not in base64url. Encode it, or put 'plain/' before "
                             "it. An option needs a colon, as in w:300.");
    return KILN_OK;
}

static enum kiln_status read_extension_of(struct kiln_image_url *url, struct kiln_span extension,
                                          struct kiln_error *err)
{
    enum kiln_format format;
    if (extension.size == 0)
        return KILN_OK;
    if (!kiln_imgproxy_format(extension, &format))
        return kiln_fail(err, KILN_NOT_FOUND,
                         "The URL ends in the format '%.*s'. Use jpg, png, webp, avif, jxl, gif or "
                         "tiff. A source's own '@' is written %%40.",
                         KILN_QUOTED(extension));
    url->options.format = (int32_t)format;
    return KILN_OK;
}

static enum kiln_status read_source(struct kiln_image_url *url, struct kiln_span text,
                                    struct kiln_error *err)
{
    struct kiln_bytes source = {0};
    struct kiln_span extension = {0};
    enum kiln_status status =
        text.size ? decode_source(url->rules, text, &source, &extension, err) : KILN_OK;
    if (source.failed)
        status = kiln_fail_memory(err);
    else if (status == KILN_OK && source.size == 0)
        status = fail_url(err, "The URL has no source. End it with one, as in /plain/s3://b/a.jpg");
    else if (status == KILN_OK && memchr(source.data, 0, source.size))
        status = fail_url(err, "The source has a NUL byte in it.");
    if (status == KILN_OK)
        kiln_url_rules_locate(url->rules, (const char *)source.data, &url->source);
    kiln_bytes_free(&source);
    if (url->source.failed)
        return kiln_fail_memory(err);
    return status == KILN_OK ? read_extension_of(url, extension, err) : status;
}

enum kiln_status kiln_image_url_parse(const struct kiln_url_rules *rules, struct kiln_span path,
                                      const struct kiln_url_headers *headers,
                                      struct kiln_image_url *url, struct kiln_error *err)
{
    *url = (struct kiln_image_url){
        .rules = rules,
        .options = kiln_url_options_default(),
        .accepted = named_formats(headers->accept, rules->auto_formats | rules->enforced_formats),
    };
    if (rules->client_hints)
        apply_hints(headers, &url->options.layout);
    if (json_object_get(rules->presets, "default") &&
        kiln_url_options_apply_preset(&url->options, rules, kiln_span_of("default"), err) !=
            KILN_OK)
        return err->status;
    struct kiln_span rest = path;
    kiln_span_cut(&rest, '/');
    if ((rules->only_presets ? read_preset_list : read_options)(url, &rest, err) != KILN_OK ||
        read_source(url, rest, err) != KILN_OK)
        return err->status;
    take_variant(url, path);
    return KILN_OK;
}

void kiln_image_url_destroy(struct kiln_image_url *url)
{
    kiln_bytes_free(&url->source);
}
