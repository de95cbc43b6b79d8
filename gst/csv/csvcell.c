/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "csvcell.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum {
  EXACT_DIGITS = 15, /* so many always fit a double's 53 bits */
  EXACT_POWER = 22,  /* the largest power of ten that a double holds exactly */
  GROUP_DIGITS = 3,
  CASE_BIT = 0x20, /* all that tells an ASCII letter from its capital */
  HUGE_EXPONENT = 100000,
  HASH_FACTOR = 65599,

  MINUS_SIGN = 0x2212,
  FULL_WIDTH_FIRST = 0xff01, /* ASCII from '!' on, as East Asian keyboards type it */
  FULL_WIDTH_LAST = 0xff5e,
};

/* Tables, because a branch on the sign of noise is mispredicted every other time. */
static const guint8 sign_length[256] = {['+'] = 1, ['-'] = 1};
static const gint8 minus[256] = {['-'] = -1};

gboolean csv_is_one_of(const char *text, const char *const *words) {
  for (; *words; words++)
    if ((*text | CASE_BIT) == (**words | CASE_BIT) && g_ascii_strcasecmp(text, *words) == 0)
      return TRUE;
  return FALSE;
}

static const char *scan_digits(const char *text, guint64 *digits) {
  guint64 sum = *digits;
  for (guint64 digit; (digit = (guint8)*text - (guint64)'0') < 10; text++)
    sum = sum * 10 + digit;
  *digits = sum;
  return text;
}

/* What follows the letter of an exponent, to the end of the cell. */
static gboolean scan_exponent(const char *text, gssize *exponent) {
  const gssize sign = 1 + 2 * minus[(guint8)*text];
  text += sign_length[(guint8)*text];
  const char *const first = text;
  gssize size = 0;
  for (; *text >= '0' && *text <= '9'; text++)
    size = MIN(size * 10 + (*text - '0'), HUGE_EXPONENT);
  *exponent = sign * size;
  return !*text && text > first;
}

/* Not inlined, to keep its stack frame out of the quick path. */
__attribute__((noinline)) static double convert(const char *text, gboolean respell) {
  if (!respell)
    return g_ascii_strtod(text, NULL);
  /* GLib wants a point, and an E where Fortran writes a D. */
  g_autofree char *copy = g_strdup(text);
  return g_ascii_strtod(g_strdelimit(g_strdelimit(copy, ",", '.'), "dD", 'e'), NULL);
}

/* Checking the syntax yields the digits as an integer. If that and the power of ten are both exact
 * doubles, one operation rounds just as g_ascii_strtod() does (Clinger, 1990), in a fraction of
 * its time. GLib converts every other number. */
gboolean csv_cell_read_plain(const char *text, CsvCell *cell) {
  static const double powers[EXACT_POWER + 1] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                 1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                                 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
  const char *const first = text + sign_length[(guint8)*text];
  guint64 digits = 0;
  const char *end = scan_digits(first, &digits);
  const gssize whole = end - first;
  gssize decimals = 0;
  char mark = 0;
  if (*end == '.' || (*end == ',' && whole > 0 && g_ascii_isdigit(end[1]))) {
    mark = *end;
    end = scan_digits(end + 1, &digits);
    decimals = end - first - whole - 1;
  }
  if (whole + decimals == 0)
    return FALSE;
  const gboolean fortran = *end == 'd' || *end == 'D';
  gssize power = 0;
  if (*end &&
      !((*end == 'e' || *end == 'E' || (fortran && mark)) && scan_exponent(end + 1, &power)))
    return FALSE;
  power -= decimals;

  double value;
  if (FLT_EVAL_METHOD == 0 && whole + decimals <= EXACT_DIGITS && ABS(power) <= EXACT_POWER) {
    value = copysign((double)(gint64)digits, minus[(guint8)*text]);
    value = power < 0 ? value / powers[-power] : value * powers[power];
  } else {
    value = convert(text, mark == ',' || fortran);
    if (isinf(value))
      return FALSE;
  }
  const gboolean doubtful =
      decimals == GROUP_DIGITS && !*end && whole > 0 && whole <= GROUP_DIGITS && *first != '0';
  *cell = (CsvCell){.value = value, .kind = CSV_NUMBER, .mark = mark, .doubtful = doubtful};
  return TRUE;
}

gboolean csv_matches(GRegex **regex, const char *pattern, const char *text, GMatchInfo **match) {
  if (g_once_init_enter(regex))
    g_once_init_leave(regex, g_regex_new(pattern, G_REGEX_CASELESS, 0, NULL));
  return g_regex_match(*regex, text, 0, match);
}

#define MONTH "(jan|feb|m[aä]r|apr|ma[iy]|ju[nl]|aug|sep|o[ck]t|nov|de[cz])\\pL*\\.?"
#define WEEKDAY "((mon|tue|wed|thu|fri|sat|sun)\\pL*,? )"
#define DATE                                                                                       \
  "(\\d{1,4}(-\\d\\d?-|/\\d\\d?/|\\.\\d\\d?\\.)\\d{1,4}|\\d{4}([-/]\\d\\d|-?Q\\d)|"                \
  "(\\d\\d?\\.?[- ])?" MONTH "[- ](\\d\\d?,? )?\\d{2,4})"
#define TIME "(\\d+:\\d\\d?(:\\d\\d?)?([.,:]\\d+)?( ?[AP]M)?( ?(Z|UTC|GMT|[+-]\\d\\d:?\\d\\d))?)"
#define STAMP                                                                                      \
  "^(" WEEKDAY "?" DATE "(,?[ T_]+" TIME ")?|" TIME "|" WEEKDAY "?" MONTH " +\\d\\d? " TIME        \
  "( \\d{4})?)$"
#define DAMAGED                                                                                    \
  "^(?!\\d+\\.\\d+\\.\\d)[^\\pL\\pN#]*+\\pN++([.,;|\\s]++\\pN++)*+(e[+-]?\\pN++)?\\PN*+$"
#define GROUPED                                                                                    \
  "^[+-]?[1-9][0-9]{0,2}([,.\u00a0\u2009\u202f'’])[0-9]{3}(\\1[0-9]{3})*+((?!\\1)[.,][0-9]+)?$"

gboolean csv_is_spreadsheet_error(const char *text) {
  static GRegex *regex;
  return text[0] == '#' && csv_matches(&regex, "^#(?-i)(N/A|NV|[A-Z/0]{3,}[!?])$", text, NULL);
}

gboolean csv_is_summary_label(const char *text) {
  static const char *const labels[] = {
      "total", "totals",  "total:", "grand total", "sum", "sum:",    "summe", "gesamt",     "mean",
      "avg",   "average", "median", "minimum",     "min", "maximum", "max",   "mittelwert", NULL};
  return g_ascii_isalpha(text[0]) && csv_is_one_of(text, labels);
}

double csv_time_unit(const char *word) {
  static const double sizes[] = {1e-9, 1e-6, 1e-3, 1, 60, 3600, 86400};
  static GRegex *regex;
  const char *units = "^(?:(?:(n|nano)|([uµμ]|micro)|(m|milli)|())(?:s|sec(?:ond)?s?|sekunden)|"
                      "(min(?:ute)?[sn]?)|(h|hrs?|hours?)|(d|days))$";
  g_autoptr(GMatchInfo) hit = NULL;
  return csv_matches(&regex, units, word, &hit) ? sizes[g_match_info_get_match_count(hit) - 2] : 0;
}

static gboolean read_grouped(const char *text, CsvCell *cell) {
  static GRegex *regex;
  if (!strpbrk(text, "0123456789") || !csv_matches(&regex, GROUPED, text, NULL))
    return FALSE;
  const char group = text[strspn(text, "+-0123456789")];
  g_autoptr(GString) bare = g_string_new(NULL);
  for (; *text; text++)
    if (*text != group && strchr("0123456789-.,", *text))
      g_string_append_c(bare, *text);
  if (!csv_cell_read_plain(bare->str, cell))
    return FALSE;
  cell->grouped = group == '.' || group == ',';
  if (cell->grouped)
    cell->mark = group == '.' ? ',' : '.';
  return TRUE;
}

static gboolean read_non_finite(const char *text, CsvCell *cell) {
  static const char *const nans[] = {"nan", "nan(ind)", "1.#QNAN", "1.#IND", NULL};
  static const char *const infinities[] = {"inf", "infinity", "∞", "1.#INF", NULL};
  const char *word = text + (*text == '-' || *text == '+');
  *cell = (CsvCell){.value = NAN, .kind = CSV_NUMBER};
  if (!csv_is_one_of(word, infinities))
    return csv_is_one_of(word, nans);
  cell->value = *text == '-' ? -INFINITY : INFINITY;
  return TRUE;
}

static gboolean read_number(const char *text, CsvCell *cell) {
  return csv_cell_read_plain(text, cell) || read_non_finite(text, cell) || read_grouped(text, cell);
}

const char *csv_after_arrow(const char *text) {
  const char *arrow = g_ascii_isdigit(*text) ? strstr(text, " -> ") : NULL;
  return arrow && memchr(text, ':', (gsize)(arrow - text)) ? arrow + strlen(" -> ") : text;
}

static gboolean is_currency(const char *text) {
  return g_unichar_type(g_utf8_get_char(text)) == G_UNICODE_CURRENCY_SYMBOL;
}

/* Its only digit may be a power, as in m/s2, which tells it from the rest of 0x10 or 1h30. */
static gboolean is_unit(const char *text) {
  const char *digit = strpbrk(text, "0123456789");
  return (!digit || (digit > text && strchr("ms^", digit[-1]) && !g_ascii_isdigit(digit[1]))) &&
         (!*text || g_unichar_isalpha(g_utf8_get_char(text)) || is_currency(text) ||
          g_utf8_strchr("%‰°℃℉", -1, g_utf8_get_char(text)));
}

static gboolean read_truth(const char *text, CsvCell *cell) {
  static const char *const truths[] = {"true", "on", "yes", "wahr", NULL};
  static const char *const falsehoods[] = {"false", "off", "no", "falsch", NULL};
  *cell = (CsvCell){.value = csv_is_one_of(text, truths)};
  return cell->value == 1 || csv_is_one_of(text, falsehoods);
}

static const char *skip_spaces(const char *text) {
  while (g_unichar_isspace(g_utf8_get_char(text)))
    text = g_utf8_next_char(text);
  return text;
}

/* [time -> ] [label: or label=] [currency] value [unit] */
gboolean csv_cell_read_affixed(const char *text, CsvCell *cell) {
  const char *const label = csv_after_arrow(text);
  const char *colon = g_unichar_isalpha(g_utf8_get_char(label)) ? strpbrk(label, ":=") : NULL;
  const char *start = colon ? skip_spaces(colon + 1) : label;
  start = is_currency(start) ? g_utf8_next_char(start) : start;
  const char *end = start + strspn(start, "+-0123456789.,'");
  if (end == start) /* a word, such as nan or TRUE */
    end += strcspn(end, " %");
  else if ((*end | CASE_BIT) == 'e' && strspn(end + 1, "+-0123456789"))
    end += 1 + strspn(end + 1, "+-0123456789");
  g_autofree char *value = g_strndup(start, (gsize)(end - start));
  const char *const unit = skip_spaces(end);
  if (!is_unit(unit) || !((!*unit && read_truth(value, cell)) || read_number(value, cell)))
    return FALSE;
  cell->affix = g_str_hash(unit);
  for (const char *c = label; c < start; c++)
    cell->affix = *c == ' ' ? cell->affix : HASH_FACTOR * cell->affix + (guint8)*c;
  return TRUE;
}

/* Without the spaces that quotes protected, and with other forms of digits and signs as ASCII. Not
 * by Unicode normalisation, which would make 102 of 10². */
static GString *tidy(const char *text) {
  text = skip_spaces(text);
  const char *end = text + strlen(text);
  while (end > text && g_unichar_isspace(g_utf8_get_char(g_utf8_prev_char(end))))
    end = g_utf8_prev_char(end);
  GString *tidied = g_string_new(NULL);
  for (; text < end; text = g_utf8_next_char(text)) {
    gunichar character = g_utf8_get_char(text);
    if (character >= FULL_WIDTH_FIRST && character <= FULL_WIDTH_LAST)
      character -= FULL_WIDTH_FIRST - '!';
    g_string_append_unichar(tidied, character == MINUS_SIGN ? '-' : character);
  }
  return tidied;
}

static CsvKind kind_of_other(const char *text) {
  static const char *const missing[] = {"NA", "N/A", "#N/A", "#NV", "<NA>", "null", "none", NULL};
  static GRegex *stamp, *damaged;
  if (!*text || csv_is_one_of(text, missing))
    return *text ? CSV_MISSING : CSV_EMPTY;
  if (csv_is_spreadsheet_error(text))
    return CSV_DAMAGED;
  if (csv_matches(&stamp, STAMP, text, NULL))
    return CSV_STAMP;
  return csv_matches(&damaged, DAMAGED, csv_after_arrow(text), NULL) ? CSV_DAMAGED : CSV_TEXT;
}

CsvCell csv_cell_read(const char *text, char *const *missing) {
  CsvCell cell = {.value = NAN, .kind = *text ? CSV_MISSING : CSV_EMPTY};
  if (!*text || (missing && csv_is_one_of(text, (const char *const *)missing)) ||
      csv_cell_read_plain(text, &cell))
    return cell;
  g_autoptr(GString) tidied = tidy(text);
  if (read_number(tidied->str, &cell))
    return cell;
  const CsvKind kind = kind_of_other(tidied->str);
  if (kind < CSV_DAMAGED || !csv_cell_read_affixed(tidied->str, &cell))
    cell = (CsvCell){.value = NAN};
  cell.kind = kind;
  return cell;
}
