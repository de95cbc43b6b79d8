/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The properties of csvparse. Construction sets their defaults; the element does the locking. */
#pragma once

#include "csvoptions.h"

#include <glib-object.h>

typedef struct {
  CsvOptions options;
  guint rate;
} GstCsvSettings;

void gst_csv_settings_install(GObjectClass *object_class);
void gst_csv_settings_set(GstCsvSettings *settings, guint id, const GValue *value);
void gst_csv_settings_get(const GstCsvSettings *settings, guint id, GValue *value);

/* `copy` must hold nothing. */
void gst_csv_settings_copy(GstCsvSettings *copy, const GstCsvSettings *settings);

/* Frees the strings and leaves all zero. */
void gst_csv_settings_clear(GstCsvSettings *settings);
