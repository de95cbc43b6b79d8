/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* sysident apply: runs a saved model or response over audio or a log. */
#include "apply.h"

#include "audioin.h"
#include "console.h"
#include "elements.h"
#include "gstsysidentreport.h"
#include "ident/gstidentstored.h"
#include "jobs.h"
#include "pipeline.h"
#include "result.h"

static gpointer keep_report(const GstStructure *report, GError **error) {
  g_autoptr(GstSysidentModel) model = gst_sysident_model_from_report(report, error);
  return model ? gst_structure_copy(report) : NULL;
}

static GstStructure *load_report(const char *name) {
  g_autoptr(Pipeline) pipeline = pipeline_new(NULL);
  g_autoptr(GError) error = NULL;
  GstStructure *report =
      gst_ident_stored_read(pipeline_add(pipeline, NULL, element_new("rlsident")), name,
                            keep_report, "rlsident or jmlsident", &error);
  if (!report)
    fail("%s", error->message);
  pipeline_poll(pipeline);
  return report;
}

/* Audio and logs are real, and each of their rows stays in its place. */
static void check_model(const Options *options, const GstSysidentModel *model) {
  if (model && model->layout.is_complex && !options->iq)
    fail("The model in \"%s\" is complex. Give it a cf32 file, and --iq RATE.", options->files[0]);
  if (model && model->layout.target_delay && !options->iq)
    fail("The model in \"%s\" has a target-delay, which only --iq takes out. Run it in rlsident, "
         "with model-location and adapt=false.",
         options->files[0]);
}

static void run(const Options *options) {
  g_autoptr(GstStructure) stored =
      is_audio(options->files[0]) ? NULL : load_report(options->files[0]);
  g_autoptr(GstSysidentModel) model = stored ? result_model(stored) : NULL;
  check_model(options, model);
  const Saved saved = {model,
                       model &&
                           (model->switching || model->layout.states.count ||
                            model->layout.inputs.count == 0 || settings_find(options, "output")),
                       stored};
  const gboolean audio = options->iq || is_audio(options->files[1]);
  const char *factories[] = {"csvparse", NULL, NULL};
  if (saved.in_element)
    factories[1] = model->switching ? "jmlsident" : "rlsident";
  settings_check(options, factories + audio);
  if (options->iq)
    settings_refuse(options, (const char *[]){"output", NULL}, "a cf32 file holds only the input");
  if (audio && (options->input || options->output || options->time))
    fail_usage("\"%s\" is audio, and has no columns to choose.", options->files[1]);

  const Written written = (options->iq ? apply_to_iq
                           : audio     ? apply_to_audio
                                       : apply_to_log)(options, &saved);
  if (options->iq)
    say("Wrote %zu sample%s to \"%s\".\n", COUNTED(written.frames), options->save->name);
  else if (audio)
    say("Wrote %zu frame%s of %zu channel%s to \"%s\".\n", COUNTED(written.frames),
        COUNTED(written.channels), options->save->name);
  else
    say("Wrote %zu row%s of %zu column%s to \"%s\".\n", COUNTED(written.frames),
        COUNTED(written.channels), options->save->name);
  g_autoptr(GstStructure) report = gst_structure_new(
      "report", "format-version", G_TYPE_INT, GST_SYSIDENT_FORMAT_VERSION, "offset", G_TYPE_UINT64,
      written.frames, "channels", G_TYPE_INT, (gint)written.channels, NULL);
  if (model) {
    gst_sysident_report_set_layout(report, &model->layout, (const char *const *)model->names);
    gst_sysident_report_set_model(report, &model->model, model->switching);
  }
  result_print_json(options, report);
}

const Job job_apply = {
    .name = "apply",
    .purpose = "Runs a saved model or response over audio or a log.",
    .operands = "MODEL INPUT --save OUTPUT",
    .least_files = 2,
    .most_files = 2,
    .options = (const char *const[]){"input", "output", "time", "iq", "save", NULL},
    .required = (const char *const[]){"save", NULL},
    .save_operand = "OUTPUT",
    .save_help = "What the system would put out: audio for audio, CSV for a log",
    .examples =
        "The model runs from the inputs alone, and takes a log's columns by their names.\n"
        "--set output=prediction or residual looks one row ahead of the measured outputs.\n\n"
        "Examples:\n"
        "  sysident apply heater.jsonl plan.csv --save temperatures.csv\n"
        "  sysident apply path.wav speech.flac --save heard.flac\n"
        "  sysident apply --iq 1e6 equaliser.jsonl payload.cf32 --save symbols.cf32",
    .run = run,
};
