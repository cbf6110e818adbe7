#include "workers/codec/fault.h"

#include "workers/sandbox/trespass.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define HOG_BYTES (2048 * KILN_MIB)

enum {
    MAX_HANG_SECONDS = 60
};

static void provoke(const char *name, struct kiln_codec_reply *reply)
{
    if (strcmp(name, "crash") == 0) {
        signal(SIGSEGV, SIG_DFL); /* no sanitizer's report: the crash is meant */
        raise(SIGSEGV);
    } else if (strcmp(name, "kill") == 0) {
        raise(SIGKILL);
    } else if (strcmp(name, "hang") == 0) {
        sleep(MAX_HANG_SECONDS);
    } else if (strcmp(name, "hog") == 0) {
        void *volatile block = malloc(HOG_BYTES);
        if (!block)
            kiln_fail_memory(&reply->error);
        free(block);
    } else if (strcmp(name, "lose_context") == 0) {
        kiln_fail(&reply->error, KILN_DEVICE_FAULT, "A codec claims that the device failed.");
    } else if (strcmp(name, "nonsense") == 0) {
        reply->following_bytes = UINT64_MAX;
    } else if (strcmp(name, "tall_planes") == 0) {
        reply->planes.height += 1000;
    } else if (strcmp(name, "trespass") == 0) {
        kiln_trespass(&reply->error);
    }
    if (reply->error.status != KILN_OK)
        reply->following_bytes = 0;
}

void kiln_fault_in_codec(const struct kiln_codec_request *request, struct kiln_codec_reply *reply)
{
    static const char prefixes[][16] = {
        [KILN_CODEC_READ_HEADER] = "header:",    [KILN_CODEC_DECODE] = "decode:",
        [KILN_CODEC_ENCODE] = "encode:",         [KILN_CODEC_DESCRIBE_SPACE] = "profile:",
        [KILN_CODEC_READ_FRAME] = "read_frame:", [KILN_CODEC_WRITE_FRAME] = "write_frame:",
        [KILN_CODEC_DECODE_PLANES] = "decode:",
    };
    const char *prefix = prefixes[request->call];
    if (strncmp(request->fault, prefix, strlen(prefix)) == 0)
        provoke(request->fault + strlen(prefix), reply);
}
