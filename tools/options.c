/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "options.h"

#include "console.h"

#include <math.h>
#include <string.h>
#include <sysident.h>

#define MODEL_LOCATION "model-location="
/* Beyond these, a number is a slip of the keys. */
#define MOST_ORDER 256
#define SHORTEST_LENGTH 1e-9
#define LONGEST_LENGTH 1e6

static Options options;
static char *save, *track, *table, *plot;
static char *order, *dead_time, *modes, *taps, *length, *suppression, *iq;

/* As a file name, a text is taken byte for byte in any locale. */
#define TEXT(name, place, operand, help)                                                           \
  { name, 0, 0, G_OPTION_ARG_FILENAME, place, help, operand }
#define FLAG(name, place, help)                                                                    \
  { name, 0, 0, G_OPTION_ARG_NONE, place, help, NULL }

static const GOptionEntry JOB_ENTRIES[] = {
    TEXT("input", &options.input, "COLUMNS", "What drives the system: names or #positions, as u,v"),
    TEXT("output", &options.output, "COLUMNS", "What is to be explained"),
    FLAG("static", &options.is_static, "A regression on the same row's inputs, with no memory"),
    TEXT("order", &order, "N", "The number of past outputs in the model"),
    TEXT("dead-time", &dead_time, "ROWS", "The lag at which the inputs start to act"),
    TEXT("modes", &modes, "N", "The number of regimes, if it is known"),
    TEXT("variance", &options.variance, "KIND",
         "shared by the regimes, or separate; found unless given"),
    TEXT("time", &options.time, "COLUMN", "The time column, or none; found unless given"),
    TEXT("validate", &options.validate, "LOG", "Score the model on another log"),
    TEXT("length", &length, "SECONDS", "The length to fit; found unless given"),
    TEXT("taps", &taps, "N", "The same in samples"),
    TEXT("iq", &iq, "RATE", "The files are raw I/Q pairs of 32-bit floats (cf32), at this rate"),
    FLAG("equaliser", &options.equaliser, "With --iq, fit the filter that undoes the channel"),
    TEXT("suppression", &suppression, "X", "0 only subtracts; up to 1 also mutes what is left"),
    TEXT("save", &save, NULL, NULL),
    TEXT("track", &track, "TRAJECTORY.csv", "Write each coefficient against time"),
    TEXT("table", &table, "SPECTRUM.csv", "Write gain and phase against frequency"),
};

static const GOptionEntry COMMON_ENTRIES[] = {
    TEXT("plot", &plot, "PICTURE.png", "Draw the result"),
    FLAG("json", &options.json, "Print the final report alone, as JSON"),
    {"set", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options.set,
     "Set a property of the job's elements; may be repeated", "PROPERTY=VALUE"},
    {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options.files, NULL, NULL},
    {0},
};

static void add_job_entries(GOptionContext *context, const Job *job) {
  for (gsize i = 0; i < G_N_ELEMENTS(JOB_ENTRIES); i++) {
    GOptionEntry entries[] = {JOB_ENTRIES[i], {0}};
    if (entries[0].arg_data == &save) {
      entries[0].arg_description = job->save_operand;
      entries[0].description = job->save_help;
    }
    if (g_strv_contains(job->options, entries[0].long_name))
      g_option_context_add_main_entries(context, entries, NULL);
  }
}

static double number(const char *name, const char *text, double least, double most) {
  if (!text)
    return NOT_GIVEN;
  char *end = NULL;
  const double value = g_ascii_strtod(text, &end);
  if (end == text || *end || !(value >= least && value <= most))
    fail_usage("--%s takes a number from %.10g to %.10g, not \"%s\".", name, least, most, text);
  return value;
}

static int whole_number(const char *name, const char *text, int least, int most) {
  const double value = number(name, text, least, most);
  if (value != floor(value))
    fail_usage("--%s takes a whole number, not \"%s\".", name, text);
  return (int)value;
}

static void read_numbers(void) {
  options.order = whole_number("order", order, 0, MOST_ORDER);
  options.dead_time = whole_number("dead-time", dead_time, 0, SYSIDENT_MAX_DELAY);
  options.modes = whole_number("modes", modes, 1, SYSIDENT_MAX_MODES);
  options.taps = whole_number("taps", taps, 1, SYSIDENT_MAX_LONG_REGRESSORS);
  options.length = number("length", length, SHORTEST_LENGTH, LONGEST_LENGTH);
  options.suppression = number("suppression", suppression, 0, 1);
  options.iq = iq ? (guint)round(number("iq", iq, 1, G_MAXINT)) : 0;
  if (options.equaliser && !iq)
    fail_usage("--equaliser needs --iq RATE.");
  if (taps && length)
    fail_usage("--length and --taps say the same thing. Give one of them.");
  if (options.is_static && (options.order > 0 || options.dead_time > 0))
    fail_usage("A model with --static has no --order and no --dead-time.");
}

static void check_complete(const Job *job) {
  const guint files = options.files ? g_strv_length(options.files) : 0;
  if (files < job->least_files || files > job->most_files)
    fail_usage("%u file%s given, but the usage is: sysident %s %s. See sysident %s --help.", files,
               files == 1 ? " was" : "s were", job->name, job->operands, job->name);
  for (gsize i = 0; job->required && i < G_N_ELEMENTS(JOB_ENTRIES); i++)
    if (g_strv_contains(job->required, JOB_ENTRIES[i].long_name) &&
        !*(char **)JOB_ENTRIES[i].arg_data)
      fail_usage("--%s is missing. The usage is: sysident %s %s.", JOB_ENTRIES[i].long_name,
                 job->name, job->operands);
}

static void declare_files(void) {
  for (char **file = options.files; *file; file++)
    input_declare(*file);
  if (options.validate)
    input_declare(options.validate);
  for (char **setting = options.set; setting && *setting; setting++)
    if (g_str_has_prefix(*setting, MODEL_LOCATION))
      input_declare(*setting + strlen(MODEL_LOCATION));
  if (plot && has_ending(plot, "svg|pdf|eps|jpg|jpeg"))
    fail_usage("--plot draws a PNG file, so \"%s\" should end in .png.", plot);
  options.save = output_declare(save);
  options.track = output_declare(track);
  options.table = output_declare(table);
  options.plot = output_declare(plot);
}

const Options *options_parse(const Job *job, char **words) {
  g_autofree char *program = g_strconcat("sysident ", job->name, NULL);
  g_set_prgname(program);
  /* g_print() would turn what the locale lacks into question marks. */
  g_set_print_handler(console_print);
  g_autoptr(GOptionContext) context = g_option_context_new(job->operands);
  g_option_context_set_summary(context, job->purpose);
  g_option_context_set_description(context, job->examples);
  add_job_entries(context, job);
  g_option_context_add_main_entries(context, COMMON_ENTRIES, NULL);

  g_auto(GStrv) rest = g_strdupv(words);
  g_autoptr(GError) error = NULL;
  if (!g_option_context_parse_strv(context, &rest, &error))
    fail_usage("%s. See %s --help.", error->message, program);
  if (options.json)
    console_mute_say();
  read_numbers();
  check_complete(job);
  declare_files();
  return &options;
}
