/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The properties of csvparse, which it keeps in a structure under their own names. */
#pragma once

#include "csvoptions.h"

#include <gst/gst.h>

void gst_csv_settings_install(GObjectClass *object_class);

/* The strings belong to `settings`. */
CsvOptions gst_csv_settings_options(const GstStructure *settings);
