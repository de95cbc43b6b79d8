/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Lays a scene out as one picture. */
#pragma once

#include "scene.h"

#include <cairo.h>

#define PICTURE_DEFAULT_WIDTH 960
#define PICTURE_DEFAULT_HEIGHT 600

/* Covers the whole of an image surface. A small one gets only the most telling panels. */
void picture_draw(cairo_surface_t *surface, const Scene *scene);
