/* Dates and times as the API writes them: RFC 3339, in UTC. Both count from 1970. */
#ifndef KILN_SERVER_CONFIG_CALENDAR_H
#define KILN_SERVER_CONFIG_CALENDAR_H

#include "core/base/util.h"

#define KILN_MS_PER_DAY INT64_C(86400000)

struct kiln_date_text {
    char text[sizeof "2027-01-31"];
};

int64_t kiln_wall_ms(void);
int64_t kiln_today(void); /* in days */

/* A date, a time and its offset, as in 2027-01-31T12:00:00Z. False for anything else. */
KILN_MUST_CHECK bool kiln_time_read(const char *text, int64_t *ms);

struct kiln_date_text kiln_date_format(int64_t day);
KILN_MUST_CHECK bool kiln_date_read(const char *text, int64_t *day);

#endif
