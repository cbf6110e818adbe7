/* JSON from text that nobody has vouched for. */
#ifndef KILN_API_JSON_H
#define KILN_API_JSON_H

#include "core/base/bytes.h"
#include "core/base/error.h"

#include <jansson.h>

/* Appends a quoted string. Bytes that are not UTF-8 become U+FFFD, and controls are escaped. */
void kiln_json_quote(struct kiln_bytes *out, const char *text);

/* The same as a value; null for a text that is NULL or empty. NULL if memory ran out. */
json_t *kiln_json_text(const char *text);

/* Milliseconds since 1970 as an RFC 3339 time; null for 0. NULL if memory ran out. */
json_t *kiln_json_time(int64_t ms);

/* Parses a document, after any byte-order mark, and refuses repeated keys. The error starts with
 * `subject` and names the line; it quotes none of the text, which may hold secrets. */
KILN_MUST_CHECK enum kiln_status kiln_json_parse(struct kiln_span text, const char *subject,
                                                 json_t **out, struct kiln_error *err);

/* Appends the value as a parameter's text: a string as it stands, anything else as JSON. A NUL
 * follows it. */
void kiln_json_append_plain(struct kiln_bytes *out, const json_t *value);

/* Appends the value and a newline, and releases it. NULL makes `out` fail. */
void kiln_json_dump(struct kiln_bytes *out, json_t *value);

/* Appends an item to a list, consuming both. If either is NULL, so is the result. */
KILN_MUST_CHECK json_t *kiln_json_push(json_t *list, json_t *item);

/* A member's value, or NULL if it is absent or null. `object` may be NULL. */
json_t *kiln_json_member(const json_t *object, const char *key);

/* True for NULL too. */
bool kiln_json_is_list_of_texts(const json_t *list);

/* KILN_INVALID_REQUEST, with the detail "KEY" must be EXPECTED. */
enum kiln_status kiln_json_fail_member(struct kiln_error *err, const char *key,
                                       const char *expected);

/* Fails unless every key of the object is in `known`, which ends with NULL. */
KILN_MUST_CHECK enum kiln_status kiln_json_check_keys(json_t *object, const char *const *known,
                                                      struct kiln_error *err);

#endif
