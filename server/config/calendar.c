#include "server/config/calendar.h"

#include <ctype.h>
#include <string.h>
#include <time.h>

enum {
    DATE_LENGTH = sizeof(struct kiln_date_text) - 1,
    SECONDS_PER_DAY = 86400,
};

int64_t kiln_wall_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * INT64_C(1000) + now.tv_nsec / 1000000;
}

int64_t kiln_today(void)
{
    return kiln_wall_ms() / KILN_MS_PER_DAY;
}

struct kiln_date_text kiln_date_format(int64_t day)
{
    struct kiln_date_text date = {""};
    struct tm utc;
    if (gmtime_r(&(time_t){(time_t)(day * SECONDS_PER_DAY)}, &utc))
        (void)strftime(date.text, sizeof date.text, "%Y-%m-%d", &utc);
    return date;
}

/* strptime takes 31 February and 2027-1-1, so the date must also be written back as it came. */
static bool read_leading_date(const char *text, int64_t *day)
{
    struct tm utc = {0};
    if (strptime(text, "%Y-%m-%d", &utc) == NULL)
        return false;
    *day = timegm(&utc) / SECONDS_PER_DAY;
    return *day >= 0 && strncmp(kiln_date_format(*day).text, text, DATE_LENGTH) == 0;
}

bool kiln_date_read(const char *text, int64_t *day)
{
    return strlen(text) == DATE_LENGTH && read_leading_date(text, day);
}

bool kiln_time_read(const char *text, int64_t *ms)
{
    int64_t day = 0;
    struct tm clock = {0};
    if (strlen(text) <= DATE_LENGTH || !strchr("Tt ", text[DATE_LENGTH]) ||
        !read_leading_date(text, &day) ||
        !(text = strptime(text + DATE_LENGTH + 1, "%H:%M:%S", &clock)))
        return false;
    *ms = day * KILN_MS_PER_DAY + ((clock.tm_hour * 60 + clock.tm_min) * 60 + clock.tm_sec) * 1000;
    if (*text == '.')
        for (int worth_ms = 100; isdigit((unsigned char)*++text); worth_ms /= 10)
            *ms += (*text - '0') * worth_ms;
    const char *end = *text == 'z' ? text + 1 : strptime(text, "%z", &clock);
    *ms -= clock.tm_gmtoff * 1000;
    return end && !*end;
}
