benchmark('prune', executable('bench-prune', 'bench-prune.c', dependencies: support_dep),
  timeout: 900,
)
