#include "support/jpeg_damage.h"

#include <string.h>

void test_jpeg_append_bits(struct kiln_bytes *file, const char *text)
{
    uint32_t byte = 1; /* the bits so far, after a leading 1 */
    uint8_t restart[] = {0xff, 0xd0};
    while (*text || byte > 1) {
        if (*text == '|' && byte == 1) {
            kiln_bytes_append(file, restart, sizeof(restart));
            restart[1]++;
            text++;
        } else if (*text == '|' || !*text) {
            byte = byte << 1 | 1;
        } else if (*text++ != ' ') {
            byte = byte << 1 | (text[-1] == '1');
        }
        if (byte > 0xff) {
            kiln_bytes_append(file, (uint8_t[]){(uint8_t)byte, 0}, byte == 0x1ff ? 2 : 1);
            byte = 1;
        }
    }
}

void test_jpeg_append_end(struct kiln_bytes *file)
{
    kiln_bytes_append(file, (uint8_t[]){0xff, 0xd9}, 2);
}

void test_jpeg_mutate(struct kiln_bytes *file, size_t scan, uint64_t *seed)
{
    size_t first = test_random(seed) % 3 && scan < file->size ? scan : 0;
    size_t at = first + test_random(seed) % (file->size - first);
    size_t run = 1 + test_random(seed) % KILN_MIN(file->size - at, 8);
    uint8_t *place = file->data + at;
    switch (test_random(seed) % 8) {
    case 0:
        *place = (uint8_t)test_random(seed);
        break;
    case 1:
        memset(place, test_random(seed) % 2 ? 0 : 0xfe, run);
        break;
    case 2:
        memmove(place, place + run, file->size - at - run);
        file->size -= run;
        break;
    case 3:
        assert_non_null(kiln_bytes_reserve(file, run));
        memmove(file->data + at + run, file->data + at, file->size - at);
        file->size += run;
        break;
    case 4:
        file->size = at;
        test_jpeg_append_end(file);
        break;
    default:
        *place ^= 1 << test_random(seed) % 8;
    }
}
