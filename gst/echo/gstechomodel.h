/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A saved canceller, on its way into the last report and back out of an identlog file. */
#pragma once

#include <gst/gst.h>
#include <sysident.h>

GBytes *gst_echo_model_save(sysident_echo *canceller);

/* The sound model in a file's last report. NULL once `element` has
 * posted an error. */
GBytes *gst_echo_model_read(GstElement *element, const gchar *location);

guint gst_echo_model_references(GBytes *model);

/* Starts a new canceller from it, on the rest of the same recording or on another one. */
sysident_status gst_echo_model_load(GBytes *model, sysident_echo *canceller, sysident_error *error);
