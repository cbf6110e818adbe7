#include "server/sources/s3.h"

#include <stdio.h>
#include <string.h>

#include "api/percent.h"
#include "api/text.h"

#define UNRESERVED_MARKS "-._~"
#define BUCKET_LABEL_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789-"

/* libcurl signs the URL as it is given, so it must be in Signature Version 4's canonical form. */
void kiln_s3_write_url(struct kiln_bytes *out, const struct kiln_s3_config *s3,
                       const struct kiln_source_url *object)
{
    const struct kiln_source_url *endpoint = &s3->endpoint;
    const char *bucket = object->host;
    /* A store's wildcard certificate covers one label, so a bucket with dots goes in the path. */
    bool is_in_path = s3->path_style || bucket[strspn(bucket, BUCKET_LABEL_LETTERS)];
    kiln_bytes_printf(out, "%s://%s%s%s", kiln_scheme_name(endpoint->scheme),
                      is_in_path ? "" : bucket, is_in_path ? "" : ".", endpoint->host);
    if (endpoint->port)
        kiln_bytes_printf(out, ":%u", endpoint->port);
    size_t length = strlen(endpoint->path);
    kiln_bytes_printf(out, "%.*s", (int)length - (endpoint->path[length - 1] == '/'),
                      endpoint->path);
    if (is_in_path)
        kiln_bytes_printf(out, "/%s", bucket);
    kiln_percent_encode_keeping(out, kiln_span_of(object->path), UNRESERVED_MARKS "/");
    if (object->query[0]) {
        kiln_bytes_printf(out, "?versionId=");
        kiln_percent_encode_keeping(out, kiln_span_of(object->query), UNRESERVED_MARKS);
    }
}

bool kiln_s3_sign(CURL *easy, const struct kiln_s3_config *s3)
{
    char scope[96];
    (void)snprintf(scope, sizeof scope, "aws:amz:%.64s:s3", s3->region);
    return curl_easy_setopt(easy, CURLOPT_AWS_SIGV4, scope) == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_USERNAME, s3->access_key) == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_PASSWORD, s3->secret_key) == CURLE_OK;
}
