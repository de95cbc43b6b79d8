/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "scratch.h"

#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <unistd.h>

enum {
  MOST_FILES = 8,   /* more than any job has outputs */
  FILE_MODE = 0666, /* before the umask */
};

static char *names[MOST_FILES];
static volatile sig_atomic_t count;

void scratch_remove_all(void) {
  for (int i = 0; i < count; i++)
    unlink(names[i]);
}

static void on_signal(int number) {
  scratch_remove_all();
  raise(number);
}

static void catch_signals(void) {
  static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM};
  const struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESETHAND};
  for (gsize i = 0; i < G_N_ELEMENTS(numbers); i++) {
    struct sigaction before;
    if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
      sigaction(numbers[i], &action, NULL);
  }
  /* A file past the size limit then fails like one on a full disk. */
  signal(SIGXFSZ, SIG_IGN);
}

const char *scratch_create(const char *folder) {
  g_assert(count < MOST_FILES);
  catch_signals();
  g_autofree char *name = g_build_filename(folder, ".sysident-XXXXXX", NULL);
  const int file = g_mkstemp_full(name, O_WRONLY, FILE_MODE);
  if (file < 0)
    return NULL;
  close(file);
  names[count] = g_steal_pointer(&name);
  return names[count++];
}
