/* VP8's boolean decoder (RFC 6386, section 7). Its answers are nearly random, so it takes no branch
 * on them: it walks a graph in which every answer leads along an edge. */
#ifndef KILN_CORE_CODECS_WEBP_DECISIONS_H
#define KILN_CORE_CODECS_WEBP_DECISIONS_H

#include <endian.h>
#include <string.h>

#include "core/base/bytes.h"

struct kiln_vp8_reader {
    uint64_t value; /* its top byte compares with the range */
    uint64_t range; /* from 128 to 255, in the second byte from the top */
    int spare_bits; /* of `value`, below its top byte */
    size_t loaded_bytes;
    struct kiln_span partition;
};

static inline struct kiln_vp8_reader kiln_vp8_reader_of(struct kiln_span partition)
{
    return (struct kiln_vp8_reader){0, UINT64_C(255) << 48, -8, 0, partition};
}

/* Zeros follow the partition. */
static inline __attribute__((always_inline)) void kiln_vp8_refill(struct kiln_vp8_reader *reader)
{
    uint64_t bits = 0;
    size_t at = reader->loaded_bytes;
    if (at + sizeof bits <= reader->partition.size) {
        memcpy(&bits, reader->partition.data + at, sizeof bits);
        bits = be64toh(bits);
    } else {
        for (int shift = 56; at < reader->partition.size; shift -= 8)
            bits |= (uint64_t)reader->partition.data[at++] << shift;
    }
    reader->value |= bits >> 8 << -reader->spare_bits;
    reader->spare_bits += 56;
    reader->loaded_bytes += 7;
}

static inline bool kiln_vp8_has_overrun(const struct kiln_vp8_reader *reader)
{
    return 8 * (int64_t)reader->loaded_bytes - reader->spare_bits >
           8 * (int64_t)reader->partition.size;
}

/* Gives `no` or `yes`. The probability is that of `no`, in 256ths. */
static inline __attribute__((always_inline)) uint32_t
kiln_vp8_choose(struct kiln_vp8_reader *reader, uint64_t probability, uint32_t no, uint32_t yes)
{
    if (__builtin_expect(reader->spare_bits < 0, 0))
        kiln_vp8_refill(reader);
    uint64_t rounding = (256 - probability) << 48;
    __asm__("" : "+r"(rounding)); /* so it is computed without waiting for the range */
    uint64_t range = (reader->range * probability + rounding) & UINT64_C(255) << 56;
    uint64_t upper = (reader->range << 8) - range;
    uint64_t value = reader->value;
    uint64_t rest = value;
#ifdef __x86_64__ /* compilers turn three selections on one condition into a branch */
    __asm__("sub %[range], %[rest]\n\tcmovae %[upper], %[range]\n\t"
            "cmovae %[yes], %[no]\n\tcmovae %[rest], %[value]"
            : [range] "+&r"(range), [rest] "+&r"(rest), [no] "+&r"(no), [value] "+&r"(value)
            : [upper] "r"(upper), [yes] "rm"(yes)
            : "cc");
#else
    bool is_yes = rest >= range;
    value = is_yes ? rest - range : value;
    range = is_yes ? upper : range;
    no = is_yes ? yes : no;
#endif
    int shift = __builtin_clzll(range);
    reader->range = range >> 8 << shift;
    reader->value = value << shift;
    reader->spare_bits -= shift;
    return no;
}

static inline __attribute__((always_inline)) uint32_t
kiln_vp8_decide(struct kiln_vp8_reader *reader, uint8_t probability)
{
    return kiln_vp8_choose(reader, probability, 0, 1);
}

#endif
