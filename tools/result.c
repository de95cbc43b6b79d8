/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "result.h"

#include "console.h"
#include "ident/gstidentjson.h"
#include "ident/gstidentsummary.h"

void result_keep_last(GstStructure *report, gpointer user_data) {
  GstStructure **last = user_data;
  gst_clear_structure(last);
  *last = gst_structure_copy(report);
}

GstSysidentModel *result_model(const GstStructure *report) {
  g_autoptr(GError) error = NULL;
  GstSysidentModel *model = report ? gst_sysident_model_from_report(report, &error) : NULL;
  if (!model)
    fail("There is no model: %s.", error ? error->message : "nothing was learnt");
  return model;
}

void result_drop_state(GstStructure *report) {
  gst_structure_remove_field(report, "state");
}

void result_say_model(const GstStructure *report) {
  /* These cover only the frames since the report before; each job scores the whole itself. */
  g_autoptr(GstStructure) model = gst_structure_copy(report);
  gst_structure_remove_fields(model, "residual-rms", "output-rms", NULL);
  GstIdentSummary summary = {0};
  g_autoptr(GString) text = g_string_new(NULL);
  gst_ident_summary_add(&summary, model);
  gst_ident_summary_append(&summary, text);
  gst_ident_summary_clear(&summary);
  say("%s", g_strchug(text->str));
}

void result_say_response(const GstStructure *report, const char *name, guint64 history) {
  g_autoptr(GstStructure) named = gst_structure_copy(report);
  guint64 frames = 0;
  gst_structure_get_uint64(report, "offset", &frames);
  gst_structure_set(named, "element", G_TYPE_STRING, name, "offset", G_TYPE_UINT64,
                    frames - MIN(frames, history), NULL);
  result_say_model(named);
}

void result_print_json(const Options *options, const GstStructure *report) {
  if (!options->json)
    return;
  g_autoptr(GString) text = g_string_new(NULL);
  gst_ident_json_append(text, report);
  console_print(text->str);
}

void result_save(const Output *output, const GstStructure *report) {
  if (!output)
    return;
  g_autoptr(GString) text = g_string_new(NULL);
  gst_ident_json_append(text, report);
  output_append(output, text, TRUE);
}

void check_status(sysident_status status, const sysident_error *error) {
  if (status != SYSIDENT_OK)
    fail("%s", error->message);
}
