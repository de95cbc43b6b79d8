/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "files.h"

#include "console.h"
#include "scratch.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
  CHUNK_BYTES = 1 << 18
};

typedef struct {
  Output output;
  char *target;    /* with links resolved */
  gboolean stream; /* a pipe or a device, which is written to and not replaced */
} Pending;

static GSList *inputs;  /* of struct stat */
static GSList *outputs; /* of Pending */

G_NORETURN static void cannot_write(const char *name) {
  fail("Cannot write \"%s\": %s.", name, g_strerror(errno));
}

void input_declare(const char *name) {
  struct stat status;
  if (stat(name, &status) != 0 || access(name, R_OK) != 0)
    fail("Cannot read \"%s\": %s.", name, g_strerror(errno));
  if (S_ISDIR(status.st_mode))
    fail("Cannot read \"%s\": %s.", name, g_strerror(EISDIR));
  inputs = g_slist_prepend(inputs, g_memdup2(&status, sizeof status));
}

static void check_existing(const char *name, const struct stat *status) {
  for (const GSList *link = inputs; link; link = link->next) {
    const struct stat *input = link->data;
    if (input->st_dev == status->st_dev && input->st_ino == status->st_ino)
      fail_usage("\"%s\" is also an input. Give the output another name.", name);
  }
  errno = EISDIR;
  if (S_ISDIR(status->st_mode) || access(name, W_OK) != 0)
    cannot_write(name);
}

static char *resolve(const char *name, gboolean exists) {
  g_autofree char *folder = g_path_get_dirname(name);
  g_autofree char *base = g_path_get_basename(name);
  g_autofree char *real = realpath(exists ? name : folder, NULL);
  if (!real || !*name)
    cannot_write(name);
  return exists ? g_steal_pointer(&real) : g_build_filename(real, base, NULL);
}

/* As /dev/stdout is when the shell has sent it to a file. */
static gboolean is_standard_output(const struct stat *status) {
  struct stat own;
  return fstat(STDOUT_FILENO, &own) == 0 && own.st_dev == status->st_dev &&
         own.st_ino == status->st_ino;
}

const Output *output_declare(const char *name) {
  if (!name)
    return NULL;
  struct stat status;
  const gboolean exists = stat(name, &status) == 0;
  if (exists)
    check_existing(name, &status);
  else if (errno != ENOENT)
    cannot_write(name);
  const gboolean shares_stdout = exists && is_standard_output(&status);
  if (shares_stdout)
    console_mute_say();

  Pending *pending = g_new0(Pending, 1);
  pending->stream = shares_stdout || (exists && !S_ISREG(status.st_mode));
  pending->target = pending->stream ? g_strdup(name) : resolve(name, exists);
  for (const GSList *link = outputs; link && !pending->stream; link = link->next)
    if (g_str_equal(((Pending *)link->data)->target, pending->target))
      fail_usage("\"%s\" is named for two outputs. Give each its own name.", name);

  g_autofree char *folder = g_path_get_dirname(pending->target);
  const char *scratch = scratch_create(pending->stream ? g_get_tmp_dir() : folder);
  if (!scratch || (exists && !pending->stream && chmod(scratch, status.st_mode & ACCESSPERMS) != 0))
    cannot_write(name);
  pending->output = (Output){name, scratch};
  outputs = g_slist_append(outputs, pending);
  return &pending->output;
}

void output_append(const Output *output, GString *text, gboolean last) {
  if (!last && text->len < CHUNK_BYTES)
    return;
  FILE *file = fopen(output->scratch, "a");
  if (!file || fwrite(text->str, 1, text->len, file) != text->len || fclose(file) != 0)
    cannot_write(output->name);
  g_string_truncate(text, 0);
}

static gboolean copy(const char *from, const char *to) {
  FILE *source = fopen(from, "r");
  FILE *target = fopen(to, "a");
  g_autofree char *chunk = g_malloc(CHUNK_BYTES);
  gboolean whole = source && target;
  for (size_t size; whole && (size = fread(chunk, 1, CHUNK_BYTES, source)) > 0;)
    whole = fwrite(chunk, 1, size, target) == size;
  if (source)
    fclose(source);
  return target && fclose(target) == 0 && whole;
}

void outputs_commit(void) {
  /* Streams first: they are the likelier to fail, and no file has been replaced by then. */
  for (const GSList *link = outputs; link; link = link->next) {
    const Pending *pending = link->data;
    if (pending->stream && !copy(pending->output.scratch, pending->target))
      cannot_write(pending->output.name);
  }
  for (const GSList *link = outputs; link; link = link->next) {
    const Pending *pending = link->data;
    if (!pending->stream && rename(pending->output.scratch, pending->target) != 0)
      cannot_write(pending->output.name);
  }
  scratch_remove_all();
}

gboolean has_ending(const char *name, const char *endings) {
  g_autofree char *pattern = g_strdup_printf("\\.(%s)$", endings);
  return g_regex_match_simple(pattern, name, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}
