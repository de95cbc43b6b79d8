/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* sysident: from a user's files to a model, in one line. docs/command.md is its manual.
 *
 * It drives the elements, which are built into it, and the library. It holds no estimation maths.
 */
#include "config.h"

#include "console.h"
#include "jobs.h"

#include <gst/gst.h>

GST_PLUGIN_STATIC_DECLARE(sysident);

static const Job *const JOBS[] = {&job_fit, &job_regimes, &job_response, &job_cancel, &job_apply};

static void say_help(void) {
  say("Usage: sysident JOB FILE... [OPTION...]\n\n"
      "Finds the model of a system from what went into it and what came out.\n");
  for (gsize i = 0; i < G_N_ELEMENTS(JOBS); i++)
    say("\n  sysident %s %s\n      %s\n", JOBS[i]->name, JOBS[i]->operands, JOBS[i]->purpose);
  say("\nExamples:\n"
      "  sysident fit heater.csv --input volts --output temp --plot heater.png\n"
      "  sysident cancel microphone.flac played.mp3 --save clean.wav\n\n"
      "sysident JOB --help lists a job's options, with more examples. See also man sysident.\n");
}

static const Job *find_job(const char *name) {
  for (gsize i = 0; i < G_N_ELEMENTS(JOBS); i++)
    if (g_str_equal(name, JOBS[i]->name))
      return JOBS[i];
  fail_usage("\"%s\" is no job. The jobs are fit, regimes, response, cancel and apply; see "
             "sysident --help.",
             name);
}

static void run(const Job *job, char **words) {
  const Options *options = options_parse(job, words);
  gst_init(NULL, NULL);
  /* A registry that is rebuilt without its scanner program loads the plugin, types and all. */
  g_autoptr(GstPlugin) plugin = gst_registry_find_plugin(gst_registry_get(), "sysident");
  if (!plugin || !gst_plugin_is_loaded(plugin))
    gst_plugin_sysident_register();
  job->run(options);
}

int main(int count, char **words) {
  if (count < 2 || g_strv_contains((const char *[]){"--help", "-h", "help", NULL}, words[1]))
    say_help();
  else if (g_str_equal(words[1], "--version"))
    say("sysident %s\n", VERSION);
  else
    run(find_job(words[1]), words + 1);
  console_flush();
  outputs_commit();
  return count < 2 ? EXIT_USAGE : 0;
}
