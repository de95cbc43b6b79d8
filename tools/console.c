/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "console.h"

#include "scratch.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

/* Work that is over sooner shows no progress. */
#define PROGRESS_MICROSECONDS (G_USEC_PER_SEC / 2)
#define ERASE_LINE "\r\033[K"

static gboolean muted, progress_shown;

static void erase_progress(void) {
  if (progress_shown)
    fputs(ERASE_LINE, stderr);
  progress_shown = FALSE;
}

static char *harmless(const char *text, gboolean keep_lines) {
  g_autofree char *valid = g_utf8_make_valid(text, -1);
  GString *shown = g_string_new(NULL);
  for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
    const gunichar letter = g_utf8_get_char(at);
    if (g_unichar_iscntrl(letter) && !(keep_lines && letter == '\n'))
      g_string_append_printf(shown, "\\x%02x", letter);
    else
      g_string_append_unichar(shown, letter);
  }
  return g_string_free(shown, FALSE);
}

void say(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  g_autofree char *text = g_strdup_vprintf(format, arguments);
  va_end(arguments);
  g_autofree char *shown = harmless(text, TRUE);
  if (!muted)
    console_print(shown);
}

G_GNUC_PRINTF(2, 0) static void tell(const char *kind, const char *format, va_list arguments) {
  static GHashTable *told;
  if (!told)
    told = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  g_autofree char *text = g_strdup_vprintf(format, arguments);
  char *shown = harmless(text, FALSE);
  if (!g_hash_table_add(told, shown))
    return;
  erase_progress();
  fflush(stdout);
  fprintf(stderr, "sysident: %s%s\n", kind, shown);
}

#define TELL(kind, format)                                                                         \
  va_list arguments;                                                                               \
  va_start(arguments, format);                                                                     \
  tell(kind, format, arguments);                                                                   \
  va_end(arguments)

void note(const char *format, ...) {
  TELL("", format);
}

void warn(const char *format, ...) {
  TELL("warning: ", format);
}

/* Streaming threads may still be running, so no library's exit handlers may. */
G_NORETURN static void quit(int status) {
  scratch_remove_all();
  _exit(status);
}

void fail(const char *format, ...) {
  TELL("error: ", format);
  quit(EXIT_NO_RESULT);
}

void fail_usage(const char *format, ...) {
  TELL("error: ", format);
  quit(EXIT_USAGE);
}

void show_progress(const char *work, guint64 done, guint64 total) {
  static gint64 due;
  const gint64 now = g_get_monotonic_time();
  if (due && now < due)
    return;
  if (due && isatty(STDERR_FILENO)) {
    if (total)
      fprintf(stderr, ERASE_LINE "%s: %.0f%%", work, 100 * MIN((double)done / (double)total, 1));
    else
      fprintf(stderr, ERASE_LINE "%s: %" G_GUINT64_FORMAT, work, done);
    progress_shown = TRUE;
  }
  due = now + PROGRESS_MICROSECONDS;
}

void console_print(const char *text) {
  erase_progress();
  fputs(text, stdout);
}

void console_mute_say(void) {
  muted = TRUE;
}

void console_flush(void) {
  erase_progress();
  if (fflush(stdout) != 0 || ferror(stdout))
    fail("Cannot write to standard output: %s.", g_strerror(errno));
}
