/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* All that the command prints. Control characters and broken UTF-8, which may come from any file or
 * name, are shown as escapes. */
#pragma once

#include <glib.h>

enum {
  EXIT_NO_RESULT = 1,
  EXIT_USAGE = 2,
};

/* The readable result, on standard output. It may hold line breaks. */
void say(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* One line on standard error: what was done to the input, and what casts doubt on the result. A
 * line is shown once, however often a file is read. */
void note(const char *format, ...) G_GNUC_PRINTF(1, 2);
void warn(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Print one line, remove the unfinished outputs, and exit. */
G_NORETURN void fail(const char *format, ...) G_GNUC_PRINTF(1, 2);
G_NORETURN void fail_usage(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* For "%zu row%s". */
#define COUNTED(count) (size_t)(count), (count) == 1 ? "" : "s"

/* On a terminal, shows how far work that takes long has come. A total of 0 is unknown. */
void show_progress(const char *work, guint64 done, guint64 total);

/* For --json and --help: prints the text as it is, and keeps say() out of it. */
void console_print(const char *text);
void console_mute_say(void);

/* Fails if standard output could not be written. */
void console_flush(void);
