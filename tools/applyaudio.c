/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A model holds only at its own rate, so other audio is resampled to that and back. */
#include "apply.h"
#include "audioout.h"
#include "console.h"
#include "resampler.h"

/* Further apart than this, the model is not one of this kind of signal. */
#define MOST_RATE_RATIO 50

static Filter *make_filter(const Options *options, const Saved *saved, const AudioFile *file,
                           guint *rate) {
  const GstSysidentModel *model = saved->model;
  Impulse *impulse = model ? NULL : impulse_load(options->files[0]);
  *rate = model ? model->rate : impulse->rate;
  if (model && model->period > 0)
    *rate = (guint)CLAMP(round(1 / model->period), 1, G_MAXINT);
  if (*rate == 0 || (model && sysident_layout_history(&model->layout) == 0))
    *rate = file->rate;
  if (MAX(*rate, file->rate) / MIN(*rate, file->rate) > MOST_RATE_RATIO)
    fail("The model is for %u Hz and \"%s\" is at %u Hz, which is too far apart to resample.",
         *rate, file->name, file->rate);
  if (*rate != file->rate)
    note("The model is for %u Hz, so the audio was resampled to that and back.", *rate);
  return !model              ? filter_from_impulse(impulse, file->channels)
         : saved->in_element ? filter_from_element(options, model, *rate, file->channels, NULL)
                             : filter_from_model(model, file->channels);
}

/* Returns the number of samples that were clipped. */
static guint64 filter_file(const Options *options, const Saved *saved, const AudioFile *file,
                           const GstAudioFormatInfo *format, Written *written) {
  guint rate = 0;
  g_autoptr(Filter) filter = make_filter(options, saved, file, &rate);
  AudioFile like = *file;
  like.format = format;
  like.channels = filter_outputs(filter);
  like.channel_mask = like.channels == file->channels ? file->channel_mask : 0;
  AudioWriter *writer = audio_create(options->save, &like);
  g_autoptr(AudioReader) reader = audio_open(file, (AudioView){.rate = rate});
  g_autoptr(Resampler) back =
      resampler_new(like.channels, rate, file->rate, GST_AUDIO_RESAMPLER_QUALITY_MAX);
  const gsize block = filter_block(filter);
  g_autofree double *in = g_new(double, block * file->channels);
  g_autofree double *out = g_new(double, block *like.channels);
  g_autoptr(GArray) ready = g_array_new(FALSE, FALSE, sizeof(double));
  Levels levels = levels_new(options);

  *written = (Written){0, like.channels};
  for (guint64 done = 0, frames = block; frames == block; done += frames) {
    frames = audio_read(reader, in, block);
    filter_process(filter, in, frames, out);
    levels_follow(&levels, 0, in, frames, file->channels, done, rate);
    levels_follow(&levels, 1, out, frames, like.channels, done, rate);
    resampler_process(back, out, frames, g_array_set_size(ready, 0));
    if (frames < block)
      resampler_drain(back, ready);
    const gsize count =
        MIN(ready->len / like.channels, audio_frames_read(reader) - written->frames);
    audio_write(writer, (const double *)(gpointer)ready->data, count);
    written->frames += count;
    show_progress("Filtering", written->frames, file->frames);
  }
  levels_save(&levels, options);
  return audio_finish(writer);
}

Written apply_to_audio(const Options *options, const Saved *saved) {
  const AudioFile file = audio_probe(options->files[1]);
  Written written;
  const guint64 clipped = filter_file(options, saved, &file, file.format, &written);
  if (clipped) {
    note("%zu sample%s would be clipped at %d bits, so the output needs floats.", COUNTED(clipped),
         file.format->depth);
    filter_file(options, saved, &file, gst_audio_format_get_info(GST_AUDIO_FORMAT_F32), &written);
  }
  return written;
}
