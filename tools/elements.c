/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "elements.h"

#include "align.h"
#include "console.h"
#include "gstsysidentvalues.h"
#include "ident/gstidentstored.h"

#include <math.h>
#include <string.h>

/* What the command itself relies on. */
static const char *const RESERVED[] = {"name",      "parent",  "post-messages",
                                       "emit-time", "columns", NULL};

GstElement *element_new(const char *factory) {
  GstElement *element = gst_element_factory_make(factory, NULL);
  if (!element)
    fail("GStreamer has no %s. Install its base and good plugins.", factory);
  return element;
}

/* A name may be that of a child's property, as sink::offset is. Gives a reference to its owner. */
static GParamSpec *find_property(GstElement *element, const char *name, GObject **owner) {
  GParamSpec *spec = NULL;
  if (GST_IS_CHILD_PROXY(element))
    return gst_child_proxy_lookup(GST_CHILD_PROXY(element), name, owner, &spec) ? spec : NULL;
  *owner = g_object_ref(G_OBJECT(element));
  return g_object_class_find_property(G_OBJECT_GET_CLASS(element), name);
}

static gboolean read_value(GValue *value, const char *text, GParamSpec *spec) {
  g_value_init(value, spec->value_type);
  if (G_VALUE_HOLDS_STRING(value)) {
    g_value_set_string(value, text);
    return TRUE;
  }
  return *text && gst_value_deserialize_with_pspec(value, text, spec) &&
         !g_param_value_validate(spec, value);
}

/* FALSE if the element has no such property. */
static gboolean apply(GstElement *element, const char *setting) {
  const char *equals = strchr(setting, '=');
  if (!equals)
    fail_usage("--set takes PROPERTY=VALUE, not \"%s\".", setting);
  g_autofree char *name = g_strndup(setting, equals - setting);
  g_autoptr(GObject) owner = NULL;
  GParamSpec *spec = find_property(element, name, &owner);
  if (!spec)
    return FALSE;
  /* Other spellings, as with an underscore, would escape settings_find(). */
  if (!g_str_has_suffix(name, spec->name))
    fail_usage("--set %s is spelt %s.", name, spec->name);
  if (g_strv_contains(RESERVED, spec->name) || !(spec->flags & G_PARAM_WRITABLE) ||
      spec->flags & G_PARAM_CONSTRUCT_ONLY)
    fail_usage("--set cannot change %s, which the command sets itself.", name);
  g_auto(GValue) value = G_VALUE_INIT;
  if (!read_value(&value, equals + 1, spec))
    fail_usage("\"%s\" is no value for %s: %s.", equals + 1, name, g_param_spec_get_blurb(spec));
  g_object_set_property(owner, spec->name, &value);
  return TRUE;
}

/* Only the jobs with --iq know of complex models and delayed targets. */
static void refuse_complex(const Options *options) {
  static const char reason[] = "I/Q signals and equalisers are for sysident response --iq";
  settings_refuse(options, (const char *[]){"complex", "target-delay", NULL}, reason);
  const char *location = settings_find(options, "model-location");
  if (!location || !g_file_test(location, G_FILE_TEST_IS_REGULAR))
    return;
  g_autoptr(GstElement) element = gst_object_ref_sink(element_new("rlsident"));
  g_autoptr(GstSysidentModel) stored = gst_ident_stored_load(element, location, NULL);
  if (stored && (stored->layout.is_complex || stored->layout.target_delay))
    fail("The model in \"%s\" %s: %s.", location,
         stored->layout.is_complex ? "is complex" : "has a target-delay", reason);
}

void settings_check(const Options *options, const char *const *factories) {
  if (!options->iq && g_strv_contains(factories, "rlsident"))
    refuse_complex(options);
  for (char **setting = options->set; setting && *setting; setting++) {
    gboolean known = FALSE;
    for (const char *const *factory = factories; *factory && !known; factory++) {
      g_autoptr(GstElement) element = gst_object_ref_sink(element_new(*factory));
      known = apply(element, *setting);
    }
    if (known)
      continue;
    g_autofree char *names = g_strjoinv(" or ", (char **)factories);
    if (*factories)
      fail_usage("--set %s names no property of %s.", *setting, names);
    fail_usage("--set %s has no element to go to in this job.", *setting);
  }
}

void settings_apply(const Options *options, GstElement *element) {
  for (char **setting = options->set; setting && *setting; setting++)
    apply(element, *setting);
}

const char *settings_find(const Options *options, const char *property) {
  const char *found = NULL;
  const size_t length = strlen(property);
  for (char **setting = options->set; setting && *setting; setting++)
    if (strncmp(*setting, property, length) == 0 && (*setting)[length] == '=')
      found = *setting + length + 1;
  return found;
}

gint64 settings_number(const Options *options, const char *property, gint64 fallback) {
  const char *text = settings_find(options, property);
  g_auto(GValue) value = G_VALUE_INIT;
  g_value_init(&value, G_TYPE_INT64);
  return text && gst_value_deserialize(&value, text) ? g_value_get_int64(&value) : fallback;
}

guint options_taps(const Options *options, guint rate, guint most) {
  double taps = (double)settings_number(options, "taps", MAX(options->taps, 0));
  if (options->length != NOT_GIVEN)
    taps = fmax(1, round(options->length * rate));
  if (taps > most)
    fail("That length is %.0f taps at %u Hz, and the limit for this input is %u (%.1f ms).", taps,
         rate, most, MS_PER_SECOND * most / rate);
  return (guint)taps;
}

void element_set_channels(GstElement *element, const char *property, guint first, guint count) {
  g_auto(GValue) list = G_VALUE_INIT;
  gst_value_array_init(&list, count);
  for (guint i = 0; i < count; i++)
    gst_sysident_value_append_int(&list, (gint)(first + i));
  g_object_set_property(G_OBJECT(element), property, &list);
}

void settings_refuse(const Options *options, const char *const *properties, const char *reason) {
  for (; *properties; properties++)
    if (settings_find(options, *properties))
      fail_usage("--set cannot change %s here: %s.", *properties, reason);
}
