#include "api/imgproxy/options.h"

#include "api/imgproxy/catalog.h"
#include "api/steps.h"
#include "api/text.h"

struct kiln_url_options kiln_url_options_default(void)
{
    const struct kiln_anchor center = {KILN_GRAVITY_CENTER};
    return (struct kiln_url_options){
        .layout = {.zoom_x = 1,
                   .zoom_y = 1,
                   .dpr = 1,
                   .anchor = center,
                   .extension.anchor = center,
                   .aspect_extension.anchor = center,
                   .watermark_anchor = center},
        .format = KILN_UNSET,
        .auto_rotate = true,
        .strip_metadata = true,
        .keep_copyright = true,
        .strip_color_profile = true,
        .max_source_megapixels = 50,
        .max_frames = 1,
    };
}

static bool names_presets(struct kiln_span name)
{
    return kiln_span_is(name, "pr") || kiln_span_is(name, "preset");
}

// NOLINTBEGIN(misc-no-recursion): presets nest at most KILN_MAX_USED_PRESETS deep
static enum kiln_status read_option(struct kiln_option_reader *reader)
{
    const struct kiln_url_option *option = kiln_url_option_find(reader->name);
    if (option) {
        option->read(reader);
    } else if (names_presets(reader->name)) {
        while (kiln_option_has_more(reader))
            reader->status = kiln_url_options_apply_preset(reader->options, reader->rules,
                                                           kiln_option_text(reader), reader->err);
    } else {
        kiln_option_fail_unknown(reader);
    }
    while (kiln_option_has_more(reader))
        if (kiln_option_is_given(reader))
            kiln_option_fail(reader, "has too many arguments, from '%.*s' on.",
                             KILN_QUOTED(reader->rest));
    return reader->status;
}

enum kiln_status kiln_url_options_apply_preset(struct kiln_url_options *options,
                                               const struct kiln_url_rules *rules,
                                               struct kiln_span name, struct kiln_error *err)
{
    const json_t *preset = json_object_getn(rules->presets, (const char *)name.data, name.size);
    if (!preset)
        return kiln_fail(err, KILN_NOT_FOUND, "There is no preset '%.*s'.", KILN_QUOTED(name));
    for (size_t i = 0; i < options->used_preset_count; i++)
        if (options->used_presets[i] == preset)
            return KILN_OK;
    if (options->used_preset_count == KILN_MAX_USED_PRESETS)
        return kiln_fail(err, KILN_NOT_FOUND, "A URL may use %d presets.", KILN_MAX_USED_PRESETS);
    options->used_presets[options->used_preset_count++] = preset;

    for (struct kiln_span rest = kiln_span_of(json_string_value(preset)); rest.size > 0;) {
        struct kiln_option_reader reader = {
            .rest = kiln_span_cut(&rest, '/'), .options = options, .rules = rules, .err = err};
        reader.name = kiln_span_cut(&reader.rest, ':');
        if (!reader.rest.data)
            kiln_option_fail(&reader, "needs a colon and its arguments.");
        if (read_option(&reader) != KILN_OK)
            return reader.status;
    }
    return KILN_OK;
}
// NOLINTEND(misc-no-recursion)

static bool is_allowed(const json_t *allowed, struct kiln_span name)
{
    for (size_t i = 0; i < json_array_size(allowed); i++)
        if (kiln_span_is(name, json_string_value(json_array_get(allowed, i))))
            return true;
    return !allowed;
}

enum kiln_status kiln_url_options_apply(struct kiln_url_options *options,
                                        const struct kiln_url_rules *rules,
                                        struct kiln_span segment, struct kiln_error *err)
{
    struct kiln_option_reader reader = {
        .rest = segment, .options = options, .rules = rules, .err = err};
    reader.name = kiln_span_cut(&reader.rest, ':');
    const struct kiln_url_option *option = kiln_url_option_find(reader.name);
    if (!is_allowed(rules->allowed_options, reader.name)) {
        kiln_option_fail(&reader, "is not among this tenant's \"allowed_options\".");
    } else if (option && option->is_security && !rules->allow_security_options) {
        kiln_option_fail(&reader, "changes a limit. Put it in a preset, or set "
                                  "\"allow_security_options\".");
        return err->status = KILN_FORBIDDEN;
    }
    return read_option(&reader);
}

enum kiln_status kiln_url_options_add_ops(const struct kiln_url_options *options,
                                          uint32_t max_steps, struct kiln_chain *chain, bool *draw,
                                          struct kiln_error *err)
{
    if (options->ops.size == 0)
        return KILN_OK;
    struct kiln_bytes text = {0};
    json_t *steps = NULL;
    enum kiln_status status =
        kiln_base64url_decode(&text, options->ops)
            ? kiln_steps_parse("ops", kiln_bytes_span(&text), &steps, err)
            : kiln_fail_param(err, "ops", "It takes a JSON list of steps, in base64url.");
    if (status == KILN_OK)
        status = kiln_steps_read(steps, chain->count + max_steps, chain, draw, err);
    json_decref(steps);
    kiln_bytes_free(&text);
    if (status == KILN_OK || status == KILN_OUT_OF_MEMORY)
        return status;
    err->status = KILN_NOT_FOUND;
    return kiln_error_prefix(err, "The option 'ops': ");
}

enum kiln_status kiln_url_options_check_ops(const struct kiln_url_options *options,
                                            uint32_t max_steps, struct kiln_error *err)
{
    struct kiln_chain chain;
    chain.count = 0;
    bool draw = false;
    enum kiln_status status = kiln_url_options_add_ops(options, max_steps, &chain, &draw, err);
    kiln_chain_truncate(&chain, 0);
    return status;
}

bool kiln_imgproxy_format(struct kiln_span name, enum kiln_format *format)
{
    static const struct {
        const char *name;
        enum kiln_format format;
    } formats[] = {
        {"jpg", KILN_FORMAT_JPEG},  {"jpeg", KILN_FORMAT_JPEG}, {"png", KILN_FORMAT_PNG},
        {"webp", KILN_FORMAT_WEBP}, {"avif", KILN_FORMAT_AVIF}, {"jxl", KILN_FORMAT_JXL},
        {"gif", KILN_FORMAT_GIF},   {"ico", KILN_FORMAT_ICO},   {"svg", KILN_FORMAT_SVG},
        {"heic", KILN_FORMAT_HEIC}, {"bmp", KILN_FORMAT_BMP},   {"tiff", KILN_FORMAT_TIFF},
    };
    for (size_t i = 0; i < KILN_COUNT(formats); i++) {
        if (kiln_span_is(name, formats[i].name)) {
            *format = formats[i].format;
            return true;
        }
    }
    return false;
}

bool kiln_imgproxy_can_write(enum kiln_format format)
{
    const struct kiln_codec *codec = kiln_codec_get(format);
    return codec && codec->encode;
}
