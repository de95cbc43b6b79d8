# What train.py loads. It runs where it is built, and is never installed.
native_args = meson.is_cross_build() ? [] : cc.get_supported_arguments('-march=native')
trainer = shared_module('trainer',
  'examples.c',
  'gradient.c',
  'tap.c',
  '../../src/echo/bank.c',
  '../../src/echo/network.c',
  '../../src/echo/pools.c',
  c_args: core_args + native_args,
  dependencies: core_dep,
  name_prefix: '',
  build_by_default: false,
)
