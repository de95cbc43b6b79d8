/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Makes elements, and gives them the user's --set. */
#pragma once

#include "options.h"

#include <gst/gst.h>

/* Fails if GStreamer lacks it. The reference is floating. */
GstElement *element_new(const char *factory);

/* Fails unless each --set names a property of one of these elements, and a value that it takes. */
void settings_check(const Options *options, const char *const *factories);

/* Fails if --set names one of these properties. */
void settings_refuse(const Options *options, const char *const *properties, const char *reason);

/* Sets those that the element has. */
void settings_apply(const Options *options, GstElement *element);

/* The text that --set gives a property, or NULL. */
const char *settings_find(const Options *options, const char *property);

/* The same as a whole number, or `fallback`. Call settings_check() first. */
gint64 settings_number(const Options *options, const char *property, gint64 fallback);

/* The taps that --taps, --length or --set ask for, or 0. Fails above `most`. */
guint options_taps(const Options *options, guint rate, guint most);

/* Sets a list of channels to first, first + 1, ... */
void element_set_channels(GstElement *element, const char *property, guint first, guint count);
