/* An account is what the store files a tenant's jobs and usage under. The tenants that POST
 * /v1/tenants makes with one id have the accounts 1, 2 and so on, so none inherits anything from an
 * earlier one. A tenant of the config file has the account 0. */
#ifndef KILN_SERVER_TENANTS_ACCOUNT_H
#define KILN_SERVER_TENANTS_ACCOUNT_H

#include "server/async/store/store.h"

struct kiln_account_name {
    char text[KILN_ACCOUNT_BYTES];
};

/* "shop#2", or for the account 0 just "shop". */
struct kiln_account_name kiln_account_name(const char *id, uint32_t number);

/* The tenant's id in such a name. */
void kiln_account_id(const char *name, char id[KILN_TENANT_ID_BYTES]);

#endif
