#include "server/routes/input.h"

#include "core/base/suggest.h"

#include <string.h>

enum kiln_status kiln_route_read_query(struct kiln_exchange *exchange, const char *const *names,
                                       const char **values)
{
    struct kiln_field query[KILN_MAX_QUERY_FIELDS];
    size_t count = 0;
    if (kiln_route_query(exchange, query, &count) != KILN_OK)
        return exchange->error.status;
    for (size_t i = 0; i < count; i++) {
        struct kiln_suggestion suggestion = {.typed = query[i].name};
        size_t k = 0;
        for (; names[k] && strcmp(names[k], query[i].name) != 0; k++)
            kiln_suggestion_offer(&suggestion, names[k]);
        if (!names[k])
            return kiln_fail_param(
                &exchange->error, query[i].name, "This route has no parameter '%.60s'. %s",
                query[i].name, names[0] ? kiln_suggestion_advice(&suggestion) : "Leave it out.");
        if (query[i].value.size > 0)
            values[k] = (const char *)query[i].value.data;
    }
    return KILN_OK;
}

enum kiln_status kiln_route_read_body(struct kiln_exchange *exchange, const char *const *known,
                                      json_t **out)
{
    struct kiln_error *err = &exchange->error;
    struct kiln_field query[KILN_MAX_QUERY_FIELDS];
    size_t count = 0;
    if (kiln_route_query(exchange, query, &count) != KILN_OK)
        return err->status;
    if (count > 0)
        return kiln_fail_param(err, query[0].name,
                               "This route takes no query. Its options go in a JSON body.");
    struct kiln_span text = kiln_bytes_span(&kiln_request_of(exchange)->upload);
    if (text.size == 0)
        return KILN_OK;
    if (kiln_json_parse(text, "The body", out, err) != KILN_OK)
        return kiln_error_blame(err, "body");
    if (!json_is_object(*out))
        return kiln_fail_param(err, "body", "The body must be a JSON object.");
    return known ? kiln_json_check_keys(*out, known, err) : KILN_OK;
}
