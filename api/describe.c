#include "api/describe.h"

#include "api/options.h"
#include "core/ops/op.h"

#include <string.h>

static json_t *describe_number(const struct kiln_param *param, double value)
{
    return param->type == KILN_PARAM_INT ? json_integer((json_int_t)value) : json_real(value);
}

static json_t *describe_default(const struct kiln_param *param)
{
    if (param->presence != KILN_PARAM_DEFAULTED)
        return NULL;
    switch (param->type) {
    case KILN_PARAM_BOOL:
        return json_boolean(param->default_value != 0);
    case KILN_PARAM_CHOICE:
        return json_string(param->choices[(size_t)param->default_value]);
    case KILN_PARAM_COLOR:
        return json_sprintf("%08x", (uint32_t)param->default_value);
    case KILN_PARAM_NUMBERS:
    case KILN_PARAM_TEXT:
        return NULL;
    default:
        return describe_number(param, param->default_value);
    }
}

static json_t *describe_choices(const char *const *choices)
{
    if (!choices)
        return NULL;
    json_t *list = json_array();
    for (const char *const *choice = choices; *choice; choice++)
        list = kiln_json_push(list, json_string(*choice));
    return list;
}

static json_t *describe_param(const struct kiln_param *param)
{
    static const char *const types[] = {
        [KILN_PARAM_INT] = "integer",  [KILN_PARAM_FLOAT] = "number",
        [KILN_PARAM_BOOL] = "boolean", [KILN_PARAM_CHOICE] = "choice",
        [KILN_PARAM_COLOR] = "color",  [KILN_PARAM_NUMBERS] = "numbers",
        [KILN_PARAM_TEXT] = "string",
    };
    bool has_range = param->type == KILN_PARAM_INT || param->type == KILN_PARAM_FLOAT ||
                     param->type == KILN_PARAM_NUMBERS;
    return json_pack("{ss ss ss sb so* so* so* so* so* so* ss*}", "name", param->name, "type",
                     types[param->type], "description", param->help, "required",
                     param->presence == KILN_PARAM_REQUIRED, "default", describe_default(param),
                     "min", has_range ? describe_number(param, param->min) : NULL, "max",
                     has_range ? describe_number(param, param->max) : NULL, "choices",
                     describe_choices(param->choices), "min_count",
                     param->max_count ? json_integer(KILN_MAX(param->min_count, 1)) : NULL,
                     "max_count", param->max_count ? json_integer(param->max_count) : NULL, "word",
                     param->word);
}

// NOLINTBEGIN(misc-no-recursion): as deep as the constant tables nest
static json_t *describe_fields(struct kiln_result_fields fields);

static json_t *describe_field(const struct kiln_result_field *field)
{
    static const char *const types[] = {
        [KILN_FIELD_FLOAT] = "number",   [KILN_FIELD_UINT] = "integer",
        [KILN_FIELD_UINT16] = "integer", [KILN_FIELD_UINT8] = "integer",
        [KILN_FIELD_FLAG] = "boolean",   [KILN_FIELD_TEXT] = "string",
        [KILN_FIELD_LIST] = "array",     [KILN_FIELD_RECORD] = "object",
    };
    static const char *const figures[] = {
        [KILN_FIGURE_POINTS] = "points",       [KILN_FIGURE_LINES] = "lines",
        [KILN_FIGURE_ARROWS] = "arrows",       [KILN_FIGURE_BOXES] = "boxes",
        [KILN_FIGURE_HISTOGRAM] = "histogram",
    };
    return json_pack(
        "{ss* ss ss* so* so* so* ss* so* so* so*}", "name", field->name, "type", types[field->type],
        "description", field->help, "min", field->max ? json_integer(field->min) : NULL, "max",
        field->max ? json_integer(field->max) : NULL, "choices", describe_choices(field->choices),
        "figure", figures[field->figure], "items", field->item ? describe_field(field->item) : NULL,
        "fields", describe_fields(field->members), "optional",
        field->is_optional ? json_true() : NULL);
}

/* NULL if there are none. */
static json_t *describe_fields(struct kiln_result_fields fields)
{
    json_t *list = fields.count ? json_array() : NULL;
    for (size_t i = 0; i < fields.count; i++)
        list = kiln_json_push(list, describe_field(&fields.items[i]));
    return list;
}
// NOLINTEND(misc-no-recursion)

static json_t *describe_parts(const struct kiln_op *op)
{
    json_t *list = json_array();
    uint32_t required = op->required_parts | KILN_PART_BIT(KILN_PART_IMAGE);
    for (enum kiln_part part = 0; part < KILN_PART_COUNT; part++) {
        bool repeats = op->takes_clip && part == KILN_PART_NEXT;
        if (kiln_op_parts(op) & KILN_PART_BIT(part))
            list =
                kiln_json_push(list, json_pack("{ss sb so*}", "name", kiln_part_name(part),
                                               "required", (required >> part & 1) != 0, "max_count",
                                               repeats ? json_integer(KILN_MAX_NEXT_PARTS) : NULL));
    }
    return list;
}

static json_t *describe_op(const struct kiln_op *op)
{
    json_t *params = json_array();
    for (size_t i = 0; i < op->params.count; i++)
        params = kiln_json_push(params, describe_param(&op->params.items[i]));
    return json_pack("{ss sb ss ss ss* so so so*}", "name", op->name, "takes_draw",
                     kiln_op_takes_draw(op), "kind", kiln_op_is_analysis(op) ? "analysis" : "image",
                     "summary", op->summary, "details", op->details, "params", params, "parts",
                     describe_parts(op), "results", describe_fields(op->results));
}

static json_t *describe_options(uint32_t default_timeout_ms)
{
    struct kiln_params params = kiln_job_option_params();
    json_t *list = json_array();
    for (size_t i = 0; i < params.count; i++) {
        struct kiln_param param = params.items[i];
        if (strcmp(param.name, "timeout_ms") == 0)
            param.default_value = default_timeout_ms;
        list = kiln_json_push(list, describe_param(&param));
    }
    return list;
}

static json_t *describe_formats(void)
{
    json_t *list = json_array();
    for (enum kiln_format format = 0; format < KILN_FORMAT_COUNT; format++) {
        const struct kiln_codec *codec = kiln_codec_get(format);
        if (codec)
            list = kiln_json_push(list,
                                  json_pack("{ss ss sb}", "name", codec->name, "media_type",
                                            codec->media_type, "writable", codec->encode != NULL));
    }
    return list;
}

json_t *kiln_describe_ops(uint32_t default_timeout_ms)
{
    json_t *ops = json_array();
    for (uint32_t i = 0; i < kiln_op_count(); i++)
        ops = kiln_json_push(ops, describe_op(kiln_op_at(i)));
    return json_pack("{so so so}", "ops", ops, "options", describe_options(default_timeout_ms),
                     "formats", describe_formats());
}
