/* A transfer over HTTP, as one libcurl handle: what it asks, where it may go, and what the answer
 * means. Its loop runs it. */
#ifndef KILN_SERVER_SOURCES_DOWNLOAD_H
#define KILN_SERVER_SOURCES_DOWNLOAD_H

#include "server/sources/transfer.h"

#include <curl/curl.h>

/* What is known of the request in progress. Each redirect starts another. */
struct kiln_hop {
    enum kiln_source_reach reach;
    bool met_barred_address;
    bool has_dialed;
    bool is_compressed;
    size_t ignored_bytes; /* of headers, and of a body that is not the source */
};

struct kiln_download {
    struct kiln_source_transfer *transfer;
    CURL *easy; /* its private pointer is the download */
    struct curl_slist *headers;
    uint64_t redirects;
    struct kiln_hop hop;

    bool is_resolving;
    unsigned *lookups; /* its loop's count of the downloads that are */
    TAILQ_ENTRY(kiln_download) in_loop;
};

/* NULL, with the transfer's error set, if memory ran out. */
struct kiln_download *kiln_download_create(struct kiln_source_transfer *transfer,
                                           unsigned *lookups);

/* Takes libcurl's outcome. Returns true if the handle must run again, for a redirect; otherwise the
 * transfer has its result. */
bool kiln_download_conclude(struct kiln_download *download, CURLcode outcome);

void kiln_download_destroy(struct kiln_download **download);

#endif
