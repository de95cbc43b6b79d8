if have_command
  benchmark('command', python,
    args: files('command.py'),
    env: environment(element_variables + script_variables),
    depends: [plugin, command],
    timeout: 600,
  )
endif
