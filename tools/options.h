/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The command line. */
#pragma once

#include "files.h"

#define NOT_GIVEN (-1)

/* Each job takes some of these. A number that is not given is NOT_GIVEN. */
typedef struct {
  char **files;
  char *input, *output, *time, *validate, *variance;
  gboolean is_static, equaliser, json;
  int order, dead_time, modes, taps;
  guint iq; /* the rate of raw I/Q files; 0 for others */
  double length, suppression;
  char **set;
  const Output *save, *track, *table, *plot;
} Options;

typedef struct {
  const char *name;
  const char *purpose;
  const char *operands;
  guint least_files, most_files;
  const char *const *options;  /* beside those of every job; ends with NULL */
  const char *const *required; /* among them; may be NULL */
  const char *save_operand, *save_help;
  const char *examples;
  void (*run)(const Options *options);
} Job;

/* Takes the words from the job's name on, and declares the files that they name. Exits after
 * --help, and fails on bad usage. */
const Options *options_parse(const Job *job, char **words);
