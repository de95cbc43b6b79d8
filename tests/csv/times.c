/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The time column: which it is, what each row's time is, and where the rows do not follow. */
#include "reading.h"
#include "util/random.h"

#include <math.h>

typedef struct {
  const char *name;
  const char *text;
  const char *settings;
  /* "COLUMN every PERIOD: TIMES; breaks ROWS; MESSAGES", where * stands for any text. */
  const char *expected;
} Log;

#define NONE "none: nan nan nan;;"

/* clang-format off */
static const Log logs[] = {
  {"named/plain", "u,Time\n5,0\n6,2\n7,4\n", "columns=u", "Time every 2: 0 2 4;;"},
  {"named/unit", "Time (ms),u\n0,5\n20,6\n40,7\n", "", "Time (ms) every 0.02 s: 0 0.02 0.04;;"},
  {"named/joined-unit", "u,ElapsedTimeMin\n5,1\n6,2\n7,3\n", "", "* every 60 s: 60 120 180;;"},
  {"named/unit-below", "Zeit;u\nSekunden;V\n0;5\n0,5;6\n1;7\n", "columns=u", "Zeit every 0.5 s: 0 0.5 1;;"},
  {"named/other-unit-below", "time,u\nticks,V\n0,5\n1,6\n2,7\n", "columns=time,u", "time every 1: 0 1 2;;"},
  {"named/in-the-cells", "time=0ms,u=5\ntime=20ms,u=6\ntime=40ms,u=7\n", "", "time every 0.02 s: 0 0.02 0.04;;"},
  {"named/shuffled", "time,u\n1,5\n0,6\n2,7\n", "", "time every *: 1 0 2; 1 2; *backwards*"},
  {"hinted/t", ",t,u\n0,0.5,5\n1,1.0,6\n2,1.5,7\n", "", "t every 0.5: 0.5 1 1.5;;"},
  {"hinted/t-with-unit", "t_us,u\n0,5\n5,6\n10,7\n", "", "t_us every 5e-06 s: 0 5e-06 1e-05;;"},
  {"hinted/unit-alone", "millis,u\n0,5\n100,6\n200,7\n", "", "millis every 0.1 s: 0 0.1 0.2;;"},
  {"hinted/oscilloscope", "x-axis,1\nsecond,Volt\n-1.5,5.5\n-0.5,6.5\n0.5,7.5\n", "", "x-axis every 1 s: -1.5 -0.5 0.5;;"},
  {"not/row-number", "n,u\n1,5\n2,6\n4,7\n", "", NONE},
  {"not/no-header", "0.5,5\n1.5,6\n2.5,7\n", "", NONE},
  {"not/temperature", "T,u\n20,5\n21,6\n23,7\n", "", NONE},
  {"not/temperature-with-unit", "t,u\n°C,V\n20,5\n21,6\n23,7\n", "", NONE},
  {"not/t-among-others", "u,t\n5,20\n3,21\n7,23\n", "", NONE},
  {"not/speed", "speed (m/s),u\n1,5\n2,6\n4,7\n", "", NONE},
  {"not/duration", "reaction time (ms),u\n1,5\n2,6\n4,7\n", "", NONE},
  {"not/hour-of-day", "hour,u\n21,5\n22,6\n23,7\n", "", NONE},
  {"not/one-date", "d,u\n2024-01-15,5\n2024-01-15,6\n2024-01-15,7\n", "", NONE},
  {"given/none", "time,u\n0,5\n0,6\n7,7\n", "time-column=none", NONE},
  {"given/name", "time,age (h)\n0,5\n0,6\n7,7\n", "time-column=AGE~(h)", "age (h) every 3600 s: 18000 21600 25200;;"},
  {"given/position", "5,0\n6,2\n7,4\n", "time-column=#1", "#1 every 2: 0 2 4;;"},
  {"given/unknown", "u,y\n1,2\n", "time-column=when", "*no column \"when\"*"},
  {"given/text", "n,y\na,2\n", "time-column=n", "*column \"n\" holds no numbers, dates*"},

  {"stamps/zones", "d,u\n2024-03-31T01:59:59.5+01:00,5\n2024-03-31T03:00:00+0200,6\n2024-03-31T01:00:00.5Z,7\n", "", "d every 0.5 s: 0 0.5 1;;"},
  {"stamps/midnight", "23:59:58,5\n23:59:59,6\n00:00:00,7\n", "", "#0 every 1 s: 0 1 2;;"},
  {"stamps/minutes-and-seconds", "59:59.0,5\n59:59.5,6\n00:00.0,7\n", "", "#0 every 0.5 s: 0 0.5 1;;"},
  {"stamps/past-a-day", "0:00:00,5\n24:00:00,6\n48:00:00,7\n", "", "#0 every 86400 s: 0 86400 172800;;"},
  {"stamps/noon", "1/2/24 11:00 AM,5\n1/2/24 12:00 PM,6\n1/2/24 1:00 PM,7\n", "", "#0 every 3600 s: 0 3600 7200;;"},
  {"stamps/two-columns", "Date;Time;u\n28.02.2024;12:00;5\n29.02.2024;12:00;6\n01.03.2024;12:00;7\n", "", "Date every 86400 s: 0 86400 172800;;"},
  {"stamps/day-first", "01/02/2024 23:00,5\n02/02/2024 00:00,6\n02/02/2024 01:00,7\n", "", "#0 every 3600 s: 0 3600 7200;;"},
  {"stamps/month-first", "02/01/2024 23:00,5\n02/02/2024 00:00,6\n02/02/2024 01:00,7\n", "", "#0 every 3600 s: 0 3600 7200;;"},
  {"stamps/first-of-the-month", "11/1/2023,5\n12/1/2023,6\n1/1/2024,7\n", "", "#0 every * s: 0 2.592e+06 5.2704e+06;;"},
  {"stamps/month-names", "31 Jan 2024,5\n1 Feb 2024,6\n2 Feb 2024,7\n", "", "#0 every 86400 s: 0 86400 172800;;"},
  {"stamps/ctime", "Sun Dec 31 23:59:59 2023,5\nMon Jan  1 00:00:00 2024,6\n", "", "#0 every 1 s: 0 1;;"},
  {"stamps/monitor", "10:15:00.1 -> 1.5,5\n10:15:00.6 -> 2.5,6\n10:15:01.1 -> 0.5,7\n", "", "#0 every 0.5 s: 0 0.5 1;;"},
  {"stamps/quarters", "2023Q4,5\n2024Q1,6\n", "", "#0 every * s: 0 7.9488e+06;;"},
  {"stamps/coarser-than-a-number", "d,time_ms,u\n12:00:00,0,5\n12:00:00,500,6\n12:00:01,1000,7\n", "", "time_ms every 0.5 s: 0 0.5 1;;"},

  {"steps/jitter", "time,u\n0,5\n1.1,6\n1.9,7\n3,8\n", "", "time every 1: 0 1.1 1.9 3;;"},
  {"steps/gaps", "time,u\n0,5\n2,6\n3,7\n4,8\n7,9\n", "", "time every 1: *; 1 4; warning: Line 3: *gap*time-column=none*spaced."},
  {"steps/newest-first", "time,u\n4,5\n2,6\n0,7\n", "", "time every 2: 4 2 0; 1 2; warning: Line 3: *goes backwards*"},
  {"steps/doubled", "time,u\n0,5\n0,5\n1,6\n1,6\n", "", "time every 1: 0 0 1 1; 1 3; warning: Line 3: *repeats*"},
  {"steps/state-before-a-step", "time,u\n0,0\n0,50\n1,50\n2,50\n", "", "time every 1: 0 0 1 2;;"},
  {"steps/coarse", "time,u\n0,5\n0,6\n1,7\n1,8\n", "", "time every 1: 0 0 1 1; 1 3; *repeats*"},
  {"steps/missing", "time,u\n0,5\n1,6\n,7\n3,8\n4,9\n", "", "time every 1: 0 1 nan 3 4; 2 3; *is missing*"},
  {"steps/long-format", "id,v,d\na,1,12:00\na,2,12:01\na,3,12:02\nb,4,12:00\nb,5,12:01\n", "", "d every 60 s: *; 3; warning: Line 5: *\"a\" to \"b\"*two signals*"},
  {"steps/long-format-in-turns", "time,id,v\n0,a,1\n0,b,2\n1,a,3\n1,b,4\n", "", "*; 1 3; warning: Line 3: *two signals*"},
};
/* clang-format on */

static Reading *read_with(const char *text, const char *settings, gboolean emit_time, gsize piece) {
  g_autoptr(CsvOptions) options = options_new(settings);
  options->emit_time = emit_time;
  return read_text(options, text, strlen(text), piece);
}

static void check_log(gconstpointer data) {
  const Log *log = data;
  g_autoptr(Reading) plain = read_with(log->text, log->settings, FALSE, 1);
  g_autoptr(Reading) timed = read_with(log->text, log->settings, TRUE, G_MAXSIZE);
  g_autoptr(GString) found = g_string_new(plain->time_column ? plain->time_column : "none");
  if (plain->period > 0)
    g_string_append_printf(found, " every %g%s", plain->period, plain->time_is_seconds ? " s" : "");
  g_string_append(found, ":");
  for (guint i = timed->channels; i > 0 && i <= timed->values->len; i += timed->channels)
    g_string_append_printf(found, " %g", g_array_index(timed->values, double, i - 1));
  g_string_append_printf(found, ";%s; %s%s", plain->breaks->str, plain->warnings->str,
                         plain->error ? plain->error : "");
  if (!g_pattern_match_simple(log->expected, g_strchomp(found->str)))
    g_assert_cmpstr(found->str, ==, log->expected);
  g_assert_null(strchr(g_strchomp(plain->warnings->str), '\n')); /* one warning at most */
  g_assert_cmpstr(timed->breaks->str, ==, "");
  if (!plain->error) {
    g_assert_cmpuint(timed->channels, ==, plain->channels + 1);
    g_assert_cmpstr(timed->names[plain->channels], ==, "time");
  }
}

static void every_lost_row_is_a_break(void) {
  si_random random = {4};
  for (int round = 0; round < 100; round++) {
    g_autoptr(GString) text = g_string_new("time,u\n0,1\n");
    g_autoptr(GString) breaks = g_string_new(NULL);
    for (guint row = 1, tick = 0; row < 300; row++) {
      const guint before = tick++;
      while (si_random_below(&random, 10) < 4)
        tick++;
      g_string_append_printf(text, "%u,1\n", 1000 * tick + si_random_below(&random, 200));
      if (tick > before + 1)
        g_string_append_printf(breaks, " %u", row);
    }
    g_autoptr(Reading) reading = read_with(text->str, "", FALSE, 100);
    g_assert_cmpstr(reading->breaks->str, ==, breaks->str);
    g_assert_cmpfloat_with_epsilon(reading->period, 1000, 30);
  }
}

static void a_quick_start_does_not_set_the_period(void) {
  g_autoptr(GString) text = g_string_new("time,u\n");
  for (guint row = 0; row < 300; row++)
    g_string_append_printf(text, "%u,1\n", row < 10 ? row : 10 * row);
  g_autoptr(Reading) reading = read_with(text->str, "", FALSE, 100);
  g_assert_cmpfloat(reading->period, ==, 10);
  g_assert_cmpuint(g_ascii_strtoull(strrchr(reading->breaks->str, ' '), NULL, 10), <, 30);
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_set_nonfatal_assertions();
  for (gsize i = 0; i < G_N_ELEMENTS(logs); i++) {
    g_autofree char *path = g_strconcat("/", logs[i].name, NULL);
    g_test_add_data_func(path, &logs[i], check_log);
  }
  g_test_add_func("/every-lost-row-is-a-break", every_lost_row_is_a_break);
  g_test_add_func("/a-quick-start-does-not-set-the-period", a_quick_start_does_not_set_the_period);
  return g_test_run();
}
