/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "scenes.h"

#include "gstsysidentmodel.h"
#include "gstsysidentreport.h"
#include "gstsysidentvalues.h"

GstHarness *scope_new(const gchar *launch, const gchar *video_caps) {
  g_autofree gchar *line =
      g_strdup_printf("%s ! capsfilter name=wanted caps=\"%s\"", launch, video_caps);
  return harness_new(line, GST_AUDIO_FORMAT_F64, RATE, 1);
}

GstStructure *report_new(const gchar *element, guint number) {
  return gst_structure_new(element, "element", G_TYPE_STRING, element, "offset", G_TYPE_UINT64,
                           (number + (guint64)1) * FRAMES_PER_REPORT, "timestamp", G_TYPE_UINT64,
                           number * REPORT_DURATION, "duration", G_TYPE_UINT64, REPORT_DURATION,
                           NULL);
}

GstStructure *model_report(guint number, guint inputs, guint taps, guint modes,
                           const gdouble *coefficients, gdouble std_error) {
  GstStructure *report = report_new(modes > 1 ? "jmlsident" : "rlsident", number);
  g_autofree guint *channels = g_new(guint, inputs + 1);
  for (guint channel = 0; channel <= inputs; channel++)
    channels[channel] = channel;
  const sysident_layout layout = {.channels = inputs + 1,
                                  .inputs = {channels, inputs},
                                  .outputs = {channels + inputs, 1},
                                  .taps = taps};
  gst_sysident_report_set_layout(report, &layout, NULL);

  const guint count = modes * inputs * taps;
  g_autofree gdouble *std_errors = g_new(gdouble, count);
  g_autofree gdouble *occupancy = g_new(gdouble, modes);
  g_autofree gdouble *transition = g_new0(gdouble, (gsize)modes * modes);
  for (guint i = 0; i < count; i++)
    std_errors[i] = std_error;
  for (gsize mode = 0; mode < modes; mode++) {
    occupancy[mode] = 1.0 / modes;
    transition[mode * (modes + 1)] = 1;
  }
  const sysident_model model = {.modes = modes,
                                .targets = 1,
                                .regressors = inputs * taps,
                                .coefficients = coefficients,
                                .std_errors = std_errors,
                                .occupancy = modes > 1 ? occupancy : NULL,
                                .transition = modes > 1 ? transition : NULL};
  gst_sysident_report_set_model(report, &model, modes > 1);
  gst_sysident_set_array(report, "residual-rms", &std_error, 1, (guint[]){1});
  gst_sysident_set_array(report, "output-rms", coefficients, 1, (guint[]){1});
  return report;
}

GstStructure *plain_report(guint number) {
  return model_report(number, 1, 1, 1, (gdouble[]){1.0 + number}, 0.1);
}

GstBuffer *buffer_with(GstStructure *report) {
  static const gdouble silence[FRAMES_PER_REPORT];
  GstBuffer *buffer = buffer_from_doubles(GST_AUDIO_FORMAT_F64, silence, FRAMES_PER_REPORT);
  gst_structure_get_uint64(report, "timestamp", &GST_BUFFER_PTS(buffer));
  gst_sysident_report_send(NULL, report, buffer, FALSE);
  return buffer;
}

GstBuffer *draw(GstHarness *harness, GstStructure *report) {
  ck_assert_int_eq(gst_harness_push(harness, buffer_with(report)), GST_FLOW_OK);
  ck_assert_uint_eq(gst_harness_buffers_in_queue(harness), 1);
  return gst_harness_pull(harness);
}

GstVideoInfo video_info_of(GstHarness *harness) {
  g_autoptr(GstCaps) caps = gst_pad_get_current_caps(harness->sinkpad);
  GstVideoInfo info;
  ck_assert(gst_video_info_from_caps(&info, caps));
  return info;
}
