#include "server/tenants/account.h"

#include <stdio.h>
#include <string.h>

struct kiln_account_name kiln_account_name(const char *id, uint32_t number)
{
    struct kiln_account_name name;
    if (number > 0)
        (void)snprintf(name.text, sizeof name.text, "%s#%u", id, number);
    else
        (void)snprintf(name.text, sizeof name.text, "%s", id);
    return name;
}

void kiln_account_id(const char *name, char id[KILN_TENANT_ID_BYTES])
{
    (void)snprintf(id, KILN_TENANT_ID_BYTES, "%.*s", (int)strcspn(name, "#"), name);
}
