/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* GLib reads only ISO 8601 and the locale's own dates, so the fields are picked out here. */
#include "csvstamp.h"

#include <math.h>
#include <string.h>

enum {
  MINUTE = 60,
  HOUR = 60 * MINUTE,
  DAY = 24 * HOUR,
  LONGEST_MONTH = 31,
  LEAP_YEAR = 2000, /* for a date without a year, and the century of one like 24 */
};

typedef struct {
  guint date[3]; /* as written */
  guint fields;
  guint named_month; /* 1 + the field that was a month's name, or 0 */
  double seconds;    /* since midnight, less the zone's offset */
  guint cycle;       /* the seconds after which its clock starts again; 0 without a clock */
} Stamp;

static guint scan_number(const char **text) {
  guint number = 0;
  for (; g_ascii_isdigit(**text); (*text)++)
    number = 10 * number + (guint)(**text - '0');
  return number;
}

/* After the first field of h:mm, h:mm:ss, h:mm:ss.f or, as spreadsheets cut it, mm:ss.f. */
static const char *scan_clock(Stamp *stamp, double value, const char *text) {
  guint fields = 1;
  for (; fields < 3 && *text == ':'; fields++) {
    text++;
    value = MINUTE * value + scan_number(&text);
  }
  const gboolean fraction = (*text == '.' || *text == ',' || *text == ':') && *++text;
  for (double place = 0.1; fraction && g_ascii_isdigit(*text); place *= 0.1)
    value += place * (*text++ - '0');
  stamp->seconds = fields == 2 && !fraction ? MINUTE * value : value;
  stamp->cycle = fields == 2 && fraction ? HOUR : DAY;
  text += *text == ' ';
  const char half = g_ascii_tolower(*text);
  if ((half == 'a' || half == 'p') && g_ascii_tolower(text[1]) == 'm')
    stamp->seconds = fmod(stamp->seconds, DAY / 2.0) + (half == 'p' ? DAY / 2.0 : 0);
  if ((*text == '+' || *text == '-') && g_ascii_isdigit(text[1])) {
    const double sign = *text++ == '+' ? 1 : -1;
    guint zone = scan_number(&text);
    if (*text == ':' && *++text)
      zone = 100 * zone + scan_number(&text);
    const guint offset = zone / 100 * HOUR + zone % 100 * MINUTE;
    stamp->seconds -= sign * offset;
  }
  return text;
}

/* From 1, or 0 if no month's name starts here. The second dozen is German. */
static guint month_at(const char *text) {
  static const char *const months[] = {"jan", "feb", "mar", "apr", "may", "jun", "jul", "aug",
                                       "sep", "oct", "nov", "dec", "jan", "feb", "mä",  "apr",
                                       "mai", "jun", "jul", "aug", "sep", "okt", "nov", "dez"};
  for (guint i = 0; i < G_N_ELEMENTS(months); i++)
    if (g_ascii_strncasecmp(text, months[i], 3) == 0)
      return 1 + i % 12;
  return 0;
}

/* It stops at the arrow in "12:00:00 -> 1.5". */
static void scan(Stamp *stamp, const char *text) {
  for (const char *const start = text; *text && *text != '>';) {
    const gboolean quarter = text > start && text[-1] == 'Q';
    guint field = g_ascii_isalpha(text[0]) && !g_ascii_isdigit(text[1]) ? month_at(text) : 0;
    if (field)
      stamp->named_month = stamp->fields + 1;
    if (g_ascii_isdigit(*text))
      field = scan_number(&text);
    else if (*text++ && !field)
      continue;
    if (*text == ':')
      text = scan_clock(stamp, field, text);
    else if (stamp->fields < 3)
      stamp->date[stamp->fields++] = quarter ? 3 * field - 2 : field;
  }
}

static double seconds_of(const Stamp *stamp, CsvDateOrder order) {
  if (stamp->fields == 0)
    return stamp->cycle ? stamp->seconds : NAN;
  const guint month_field = order == CSV_MONTH_FIRST ? 0 : 1;
  guint year = stamp->date[order == CSV_YEAR_FIRST ? 0 : 2];
  guint day = stamp->date[order == CSV_YEAR_FIRST ? 2 : 1 - month_field];
  if (stamp->fields == 2 && !stamp->cycle) { /* 2024-01 or Jan 24 */
    year = stamp->date[1 - month_field];
    day = 1;
  }
  year += year < 100 ? LEAP_YEAR : 0;
  const GDateMonth month = stamp->date[month_field];
  if ((stamp->named_month && stamp->named_month != month_field + 1) || day > LONGEST_MONTH ||
      year > G_MAXUINT16 || !g_date_valid_dmy((GDateDay)day, month, (GDateYear)year))
    return NAN;
  GDate date;
  g_date_clear(&date, 1);
  g_date_set_dmy(&date, (GDateDay)day, month, (GDateYear)year);
  /* Counted from near today, so that microseconds survive in a double. */
  return DAY * (g_date_get_julian(&date) - 365.0 * LEAP_YEAR) + stamp->seconds;
}

double csv_calendar_read(CsvCalendar *calendar, const char *text, const char *more) {
  Stamp stamp = {0};
  scan(&stamp, text);
  scan(&stamp, more);
  double nearest = NAN;
  guint ruled_out = calendar->ruled_out;
  for (guint order = 0; order < CSV_DATE_ORDERS; order++) {
    double time = ruled_out >> order & 1 ? NAN : seconds_of(&stamp, order);
    if (!calendar->started)
      calendar->origin[order] = time;
    time -= calendar->origin[order];
    if (stamp.fields == 0 && stamp.seconds < stamp.cycle) /* it may have passed midnight */
      time += stamp.cycle * rint((calendar->latest - time) / stamp.cycle);
    ruled_out |= isnan(time) ? 1U << order : 0;
    calendar->ambiguous |= fabs(time - nearest) > 1;
    if (isnan(nearest) || fabs(time - calendar->latest) < fabs(nearest - calendar->latest))
      nearest = time;
  }
  if (!isnan(nearest)) {
    calendar->ruled_out = ruled_out;
    calendar->started = TRUE;
    calendar->latest = nearest;
  }
  return nearest;
}
