/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gstechomodel.h"

#include "../ident/gstidentstored.h"
#include "gstechodebug.h"
#include "gstsysidentreport.h"

/* Every identlog file gets a copy, and many channels with a long tail would make it 500 MB. */
#define LARGEST_STATE ((gsize)8 << 20)

GBytes *gst_echo_model_save(sysident_echo *canceller) {
  size_t (*const save)(sysident_echo *, void *, size_t) =
      sysident_echo_save(canceller, NULL, 0) <= LARGEST_STATE ? sysident_echo_save
                                                              : sysident_echo_save_responses;
  const gsize size = save(canceller, NULL, 0);
  gpointer bytes = g_malloc(size);
  save(canceller, bytes, size);
  return g_bytes_new_take(bytes, size);
}

#define REFUSE(error, ...)                                                                         \
  (g_set_error(error, GST_STREAM_ERROR, GST_STREAM_ERROR_FORMAT, __VA_ARGS__), NULL)

static gpointer parse_model(const GstStructure *report, GError **error) {
  if (g_strcmp0(gst_structure_get_string(report, "element"), "rlsecho") != 0)
    return REFUSE(error, "it holds no echo model, since it is not from rlsecho");
  const gchar *text = gst_structure_get_string(report, GST_SYSIDENT_ECHO_STATE);
  if (!text)
    return REFUSE(error,
                  "it holds no echo model: it has no " GST_SYSIDENT_ECHO_STATE
                  ", which is written when the stream ends with EOS, as under gst-launch-1.0 -e");
  gsize size = 0;
  guchar *bytes = g_base64_decode(text, &size);
  g_autoptr(GBytes) model = g_bytes_new_take(bytes, size);
  sysident_echo_settings settings = sysident_echo_default_settings();
  sysident_error refusal;
  if (sysident_echo_saved_settings(bytes, size, &settings, &refusal) != SYSIDENT_OK)
    return REFUSE(error, "its " GST_SYSIDENT_ECHO_STATE " is refused (%s)", refusal.message);
  return g_steal_pointer(&model);
}

GBytes *gst_echo_model_read(GstElement *element, const gchar *location) {
  g_autoptr(GError) error = NULL;
  GBytes *model = gst_ident_stored_read(element, location, parse_model, "rlsecho", &error);
  if (model)
    GST_INFO_OBJECT(element, "read a model of %" G_GSIZE_FORMAT " bytes", g_bytes_get_size(model));
  else
    gst_element_post_message(element, gst_message_new_error(GST_OBJECT(element), error, NULL));
  return model;
}

guint gst_echo_model_references(GBytes *model) {
  sysident_echo_settings settings = sysident_echo_default_settings();
  sysident_echo_saved_settings(g_bytes_get_data(model, NULL), g_bytes_get_size(model), &settings,
                               NULL);
  return settings.references;
}

sysident_status gst_echo_model_load(GBytes *model, sysident_echo *canceller,
                                    sysident_error *error) {
  const sysident_status status =
      sysident_echo_load(canceller, g_bytes_get_data(model, NULL), g_bytes_get_size(model), error);
  if (status != SYSIDENT_OK)
    return status;
  sysident_echo_splice(canceller);
  /* The first report is about this stream alone. */
  sysident_echo_take_erle(canceller);
  return SYSIDENT_OK;
}
