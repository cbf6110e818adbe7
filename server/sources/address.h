/* Which addresses a wildcard host may reach. */
#ifndef KILN_SERVER_SOURCES_ADDRESS_H
#define KILN_SERVER_SOURCES_ADDRESS_H

#include <stdbool.h>
#include <sys/socket.h>

/* Whether it is a unicast address of the internet. An IPv4 address inside an IPv6 one is judged as
 * itself. */
bool kiln_address_is_public(const struct sockaddr *address);

/* Likewise for an address as text. Any other text is not public. */
bool kiln_address_text_is_public(const char *text);

#endif
