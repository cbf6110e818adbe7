#include "server/sources/address.h"

#include "core/base/util.h"

#include <arpa/inet.h>
#include <string.h>

struct network {
    uint8_t prefix[16];
    unsigned bits;
};

/* From IANA's registries of special-purpose addresses. */
static const struct network special_v4[] = {
    {{0}, 8},                 /* this network; Linux dials 0.0.0.0 as loopback */
    {{10}, 8},                /* private */
    {{100, 64}, 10},          /* behind carriers' NAT */
    {{127}, 8},               /* loopback */
    {{168, 63, 129, 16}, 32}, /* not special, but Azure's services for its machines */
    {{169, 254}, 16},         /* link-local, with most clouds' metadata */
    {{172, 16}, 12},          /* private */
    {{192, 0, 0}, 24},        /* protocol assignments */
    {{192, 0, 2}, 24},        /* documentation */
    {{192, 88, 99}, 24},      /* 6to4 relays */
    {{192, 168}, 16},         /* private */
    {{198, 18}, 15},          /* benchmarks */
    {{198, 51, 100}, 24},     /* documentation */
    {{203, 0, 113}, 24},      /* documentation */
    {{224}, 3},               /* multicast, reserved and broadcast */
};

static const struct network global_v6 = {{0x20}, 3};
static const struct network special_v6[] = {
    {{0x20, 0x01}, 23},             /* protocol assignments, with Teredo */
    {{0x20, 0x01, 0x0d, 0xb8}, 32}, /* documentation */
    {{0x3f, 0xff}, 20},             /* documentation */
};

/* In each of these, an IPv4 address follows the prefix. */
static const struct network carriers_of_v4[] = {
    {{[10] = 0xff, 0xff}, 96},      /* mapped */
    {{0x00, 0x64, 0xff, 0x9b}, 96}, /* NAT64 */
    {{0x20, 0x02}, 16},             /* 6to4 */
};

static bool contains(const struct network *network, const uint8_t *address)
{
    size_t whole = network->bits / 8;
    unsigned rest = network->bits % 8;
    return memcmp(network->prefix, address, whole) == 0 &&
           (rest == 0 || (network->prefix[whole] ^ address[whole]) >> (8 - rest) == 0);
}

static const struct network *find(const struct network *networks, size_t count,
                                  const uint8_t *address)
{
    for (size_t i = 0; i < count; i++)
        if (contains(&networks[i], address))
            return &networks[i];
    return NULL;
}

static bool is_public_v4(const uint8_t *address)
{
    return !find(special_v4, KILN_COUNT(special_v4), address);
}

static bool is_public_v6(const uint8_t *address)
{
    const struct network *carrier = find(carriers_of_v4, KILN_COUNT(carriers_of_v4), address);
    if (carrier)
        return is_public_v4(address + carrier->bits / 8);
    return contains(&global_v6, address) && !find(special_v6, KILN_COUNT(special_v6), address);
}

bool kiln_address_is_public(const struct sockaddr *address)
{
    const void *any = address;
    if (address->sa_family == AF_INET)
        return is_public_v4((const uint8_t *)&((const struct sockaddr_in *)any)->sin_addr);
    return address->sa_family == AF_INET6 &&
           is_public_v6(((const struct sockaddr_in6 *)any)->sin6_addr.s6_addr);
}

bool kiln_address_text_is_public(const char *text)
{
    uint8_t address[16];
    if (inet_pton(AF_INET, text, address) == 1)
        return is_public_v4(address);
    return inet_pton(AF_INET6, text, address) == 1 && is_public_v6(address);
}
